/* Any bytes as a site's user data, and as a node's name: the result is always ASCII */
#include <assert.h>

#include "cloud/user_data.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_strbuf struct strbuf site = { 0 };
    auto_free char *name = xstrndup((const char *)data, size < 40 ? size : 40);
    struct launch launch = { .nodes = &(struct strvec){ (char *[]){ name, "n1" }, 2 } };

    strbuf_add(&site, data, size);
    auto_free char *text = user_data_build(&launch, &site, "index=0");
    for (const char *at = text; *at; at++)
        assert((unsigned char)*at < 0x80);
    return 0;
}
