/* strmap.h - a hash index from strings to pointers. It owns neither, so a key must outlive its entry.
 * Start from { 0 }. It has no order: keep a vector beside it for that. */
#pragma once
#include <stddef.h>

struct strmap {
    struct strmap_slot *slots;
    size_t count, capacity;
};

void *strmap_get(const struct strmap *map, const char *key); /* NULL if absent, or if 'key' is NULL */
void strmap_put(struct strmap *map, const char *key, const void *value);
void strmap_release(struct strmap *map);
#define auto_strmap __attribute__((cleanup(strmap_release)))
