/* strbuf.h - a growing run of bytes, always followed by a NUL. Start from { 0 }. */
#pragma once
#include "util/alloc.h"

struct strbuf {
    char *data; /* NULL until something is added */
    size_t length, capacity;
};

void strbuf_add(struct strbuf *buf, const void *bytes, size_t length);
void strbuf_puts(struct strbuf *buf, const char *text);
void strbuf_putc(struct strbuf *buf, char c);
PRINTF_LIKE(2, 3) void strbuf_printf(struct strbuf *buf, const char *format, ...);
void strbuf_truncate(struct strbuf *buf, size_t length);

NEVER_NULL const char *strbuf_str(const struct strbuf *buf);
NEVER_NULL char *strbuf_take(struct strbuf *buf); /* the caller frees it; 'buf' is left empty */
void strbuf_release(struct strbuf *buf);
void strbuf_wipe(struct strbuf *buf); /* release, for secrets */
#define auto_strbuf __attribute__((cleanup(strbuf_release)))
