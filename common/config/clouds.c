#include "config/clouds.h"

#include <math.h>

#include "util/text.h"

static const char spot_suffix[] = ":spot";

struct cloud_config *cloud_config_create(const char *name)
{
    struct cloud_config *cloud = xcalloc(1, sizeof(*cloud));

    cloud->name = xstrdup(name);
    cloud->max_calls_per_second = 10;
    cloud->max_concurrent_creates = 8;
    cloud->max_creates_per_second = cloud->max_instances_per_second = -1;
    cloud->instance_burst = -1;
    return cloud;
}

void cloud_config_free(struct cloud_config *cloud)
{
    if (!cloud)
        return;
    section_release(&cloud_section, cloud);
    free(cloud->name);
    free(cloud);
}

/* Negative unless all of 'text' is a plain decimal number. */
static double parse_amount(const char *text)
{
    char *end = NULL;
    double amount = strtod(text, &end);

    return end == text || *end || text[strspn(text, "0123456789.")] || !isfinite(amount) ? -1 : amount;
}

double cloud_config_price(const struct cloud_config *cloud, const char *type, bool spot)
{
    double on_demand = -1;

    if (!type)
        return -1;
    strvec_foreach(entry, &cloud->prices) {
        if (!str_starts(entry, type))
            continue;

        const char *rest = entry + strlen(type);
        if (*rest == '=')
            on_demand = parse_amount(rest + 1);
        else if (spot && str_starts(rest, spot_suffix) && rest[strlen(spot_suffix)] == '=')
            return parse_amount(rest + strlen(spot_suffix) + 1);
    }
    return on_demand;
}

static bool is_price(const char *entry, const char *priced)
{
    size_t length = strlen(priced);
    const char *market = strchr(priced, ':');

    return length && entry[length] == '=' && priced[length - 1] != ' ' &&
           parse_amount(entry + length + 1) >= 0 &&
           (!market || (market != priced && str_eq(market, spot_suffix)));
}

static int check_prices(const struct reader *reader, const struct strvec *prices, int line)
{
    auto_strvec struct strvec keys = { 0 };
    auto_strmap struct strmap seen = { 0 };

    strvec_foreach(entry, prices) {
        char *priced = xstrndup(entry, strcspn(entry, "="));

        strvec_adopt(&keys, priced);
        if (!is_price(entry, priced))
            return reader_fail(
                reader, line,
                "\"%.80s\" is not a price; write \"TYPE=0.085\" or \"TYPE:spot=0.03\", with no "
                "spaces or currency",
                entry);
        if (strmap_get(&seen, priced))
            return reader_fail(reader, line, "%.80s has two prices; remove one", priced);
        strmap_put(&seen, priced, priced);
    }
    return 0;
}

int read_cloud(struct reader *reader, const config_setting_t *group)
{
    struct cloud_config *cloud = cloud_config_create(config_setting_name(group));

    ptrvec_add(&reader->config->clouds, cloud);
    cloud->line = setting_line(group);
    if (read_section(reader, group, &cloud_section, cloud) < 0)
        return -1;
    if (!cloud->driver)
        return reader_fail(reader, cloud->line, "cloud %s has no driver; add one, such as driver = \"ec2\";",
                           cloud->name);
    reader_watch(reader, cloud->credentials_file);
    reader_watch(reader, cloud->ca_file);
    reader_watch(reader, cloud->program);
    return check_prices(reader, &cloud->prices, member_line(group, "prices"));
}
