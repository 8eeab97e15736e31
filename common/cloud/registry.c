/* registry.c - every driver, one line each */
#include "cloud/cloud.h"
#include "util/text.h"

// clang-format off
#define DRIVERS(X) \
    X(azure) \
    X(gce) \
    X(ec2) \
    X(openstack) \
    X(command) \
    /* end of the list */
// clang-format on

#define DECLARE(name) extern const struct driver name##_driver;
DRIVERS(DECLARE)

#define ADDRESS(name) &name##_driver,
static const struct driver *const drivers[] = { DRIVERS(ADDRESS) NULL };

const struct driver *driver_find(const char *name)
{
    for (size_t i = 0; drivers[i]; i++)
        if (str_eq(drivers[i]->name, name))
            return drivers[i];
    return NULL;
}

char *driver_names(void)
{
    auto_strvec struct strvec names = { 0 };

    for (size_t i = 0; drivers[i]; i++)
        strvec_add(&names, drivers[i]->name);
    return strvec_join(&names, ", ");
}
