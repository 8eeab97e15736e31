/* Any text is a sound configuration or gets "FILE:LINE: ...", and a cloud survives being stored. */
#include <assert.h>
#include <ctype.h>

#include "config/config.h"
#include "util/text.h"

#define PATH "/nonexistent/scloud.conf"

static void check_cloud(const struct cloud_config *cloud)
{
    struct error err = { 0 };
    auto_free char *saved = cloud_config_save(cloud);
    struct cloud_config *restored = cloud_config_restore(saved, &err);

    assert(restored && !strchr(saved, '\n'));
    auto_free char *saved_again = cloud_config_save(restored);
    assert(str_eq(saved, saved_again));
    cloud_config_free(restored);
}

static void check_pool(const struct config *config, const struct pool *pool)
{
    bool budgeted = pool->max_hourly_cost >= 0 || config->policy.max_hourly_cost >= 0;

    assert(pool->nodes.count && pool->offerings.count && config_pool(config, pool->name) == pool);
    strvec_foreach(node, &pool->nodes)
        assert(config_pool_of(config, node) == pool);
    ptrvec_foreach(const struct offering, offering, &pool->offerings)
        assert(offering->recipe->cloud && (!budgeted || offering->price >= 0));
}

/* As Windows would save it, with a last line that is a comment. */
static void check_resaved(const char *text, const struct config *config)
{
    auto_strbuf struct strbuf resaved = { 0 };
    struct error err = { 0 };

    strbuf_puts(&resaved, str_starts(text, "\ufeff") ? "" : "\ufeff");
    for (const char *at = text; *at; at++) {
        if (*at == '\n' && (at == text || at[-1] != '\r'))
            strbuf_putc(&resaved, '\r');
        strbuf_putc(&resaved, *at);
    }
    strbuf_puts(&resaved, "\n# the end");

    auto_config struct config *again = config_parse(resaved.data, PATH, &err);
    assert(again && again->digest == config->digest);
}

static void check_error(const struct error *err)
{
    assert(err->cls == ERR_CONFIG && text_is_utf8(err->text));
    assert(str_starts(err->text, PATH ":") && isdigit((unsigned char)err->text[strlen(PATH ":")]));
    /* The pre-scan must explain every mistake that libconfig cannot. */
    assert(!str_starts(strchr(err->text, ' '), " syntax error"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *text = xstrndup((const char *)data, size);
    struct error err = { 0 };
    struct cloud_config *stored = cloud_config_restore(text, &err);

    if (stored)
        check_cloud(stored);
    cloud_config_free(stored);

    auto_config struct config *config = config_parse(text, PATH, &err);
    if (!config) {
        check_error(&err);
        return 0;
    }
    ptrvec_foreach(const struct cloud_config, cloud, &config->clouds)
        check_cloud(cloud);
    ptrvec_foreach(const struct pool, pool, &config->pools)
        check_pool(config, pool);
    check_resaved(text, config);
    return 0;
}
