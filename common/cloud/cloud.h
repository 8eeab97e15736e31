/* cloud.h - the drivers by name, and one opened for a cloud */
#pragma once
#include "cloud/driver.h"

const struct driver *driver_find(const char *name); /* or NULL */
NEVER_NULL char *driver_names(void);                /* "a, b, c"; caller frees */

/* Have the drivers judge a loaded configuration. ERR_CONFIG, as "FILE:LINE: ...". */
int cloud_validate(const struct config *config, struct error *err);

struct cloud {
    const struct driver *driver;
    void *impl;
    struct cloud_config *config; /* its own copy */
    struct pacer *pacer;
};

/* Fails only for an unknown driver. */
struct cloud *cloud_open(const struct cloud_config *config, struct error *err);
void cloud_close(struct cloud *cloud); /* accepts NULL */
