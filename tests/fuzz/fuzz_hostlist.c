/* Any text is refused whole or expands, and what it expands to survives compressing and summarising. */
#include <assert.h>
#include <stdint.h>

#include "slurm/hostlist.h"
#include "util/strmap.h"
#include "util/text.h"

enum {
    MOST_WORTH_CHECKING = 2000 /* longer lists find nothing new, slowly */
};

static void expand_own(const char *hostlist, struct strvec *names)
{
    struct error err = { 0 };
    int rc = hostlist_expand(hostlist, names, &err);

    assert(rc == 0);
}

static void check_compressed(const struct strvec *names)
{
    auto_free char *compressed = hostlist_compress(names->items, names->count);
    auto_strvec struct strvec again = { 0 };

    expand_own(compressed, &again);
    assert(again.count == names->count);
    for (size_t i = 0; i < again.count; i++)
        assert(str_eq(again.items[i], names->items[i]));
}

static void check_summary(const struct strvec *names)
{
    auto_free char *summary = hostlist_summarise(names);
    auto_strvec struct strvec set = { 0 };
    auto_strmap struct strmap seen = { 0 };

    expand_own(summary, &set);
    strvec_foreach(name, names)
        strmap_put(&seen, name, name);
    assert(set.count == seen.count);
    strvec_foreach(name, &set) {
        assert(strmap_get(&seen, name));
        strmap_put(&seen, name, NULL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *text = xstrndup((const char *)data, size);
    auto_strvec struct strvec names = { 0 };
    struct error err = { 0 };

    if (hostlist_expand(text, &names, &err) < 0) {
        assert(names.count == 0 && err.cls == ERR_CONFIG && text_is_utf8(err.text));
        return 0;
    }
    assert(names.count <= HOSTLIST_MAX_NAMES);
    if (names.count <= MOST_WORTH_CHECKING) {
        check_compressed(&names);
        check_summary(&names);
    }
    return 0;
}
