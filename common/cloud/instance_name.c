#include "cloud/instance_name.h"

#include <inttypes.h>

#include "util/strbuf.h"
#include "util/text.h"

enum {
    STEM_MAX = INSTANCE_NAME_MAX - 1 - 16
};

/* Not <ctype.h>, whose answers depend on the locale. */
static char legal_form(char c)
{
    if (c >= 'A' && c <= 'Z')
        return (char)(c - 'A' + 'a');
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'))
        return c;
    return '-';
}

char *instance_name(const char *node, const char *launch_id)
{
    struct strbuf name = { 0 };

    if (legal_form(*node) < 'a')
        strbuf_puts(&name, "n-");
    for (const char *at = node; *at && name.length < STEM_MAX; at++) {
        char c = legal_form(*at);
        if (c != '-' || name.data[name.length - 1] != '-')
            strbuf_putc(&name, c);
    }
    if (name.data[name.length - 1] != '-')
        strbuf_putc(&name, '-');
    strbuf_printf(&name, "%016" PRIx64, hash_str(hash_str(HASH_START, launch_id), node));
    return strbuf_take(&name);
}
