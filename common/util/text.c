#include "util/text.h"

/* The length of the well-formed UTF-8 sequence at 's', or 0. */
static size_t sequence_length(const unsigned char *s)
{
    if (s[0] < 0x80)
        return 1;
    if (s[0] < 0xc2 || s[0] > 0xf4)
        return 0;

    size_t length = s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
    unsigned char low = s[0] == 0xe0 ? 0xa0 : s[0] == 0xf0 ? 0x90 : 0x80;
    unsigned char high = s[0] == 0xed ? 0x9f : s[0] == 0xf4 ? 0x8f : 0xbf;
    if (s[1] < low || s[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((s[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

bool text_is_utf8(const char *text)
{
    size_t length = 1;

    for (const unsigned char *s = (const unsigned char *)text; *s && length; s += length)
        length = sequence_length(s);
    return length > 0;
}

/* Space, the C0 and C1 controls, and Unicode's line and paragraph separators. */
static bool is_blank(const unsigned char *s, size_t length)
{
    return (length == 1 && (s[0] <= ' ' || s[0] == 0x7f)) || (length == 2 && s[0] == 0xc2 && s[1] < 0xa0) ||
           (length == 3 && s[0] == 0xe2 && s[1] == 0x80 && (s[2] == 0xa8 || s[2] == 0xa9));
}

static size_t mark_cut(char *out, size_t used, size_t size)
{
    static const char dots[] = "...";

    if (size < sizeof(dots))
        return used;
    while (used + sizeof(dots) > size)
        do
            used--;
        while (used > 0 && ((unsigned char)out[used] & 0xc0) == 0x80);
    memcpy(out + used, dots, sizeof(dots));
    return used + sizeof(dots) - 1;
}

void text_clean_line(char *out, size_t size, const char *text)
{
    size_t used = 0;
    bool space_owed = false;

    for (const unsigned char *s = (const unsigned char *)text; *s;) {
        size_t length = sequence_length(s);
        size_t step = length ? length : 1;

        if (is_blank(s, length)) {
            space_owed = used > 0;
        } else if (used + space_owed + step >= size) {
            used = mark_cut(out, used, size);
            break;
        } else {
            if (space_owed)
                out[used++] = ' ';
            space_owed = false;
            memcpy(out + used, length ? (const char *)s : "?", step);
            used += step;
        }
        s += step;
    }
    out[used] = '\0';
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t hash_str(uint64_t hash, const char *text)
{
    return text ? hash_bytes(hash, text, strlen(text) + 1) : hash_bytes(hash, "\xff", 1);
}
