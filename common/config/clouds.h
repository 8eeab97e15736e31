/* clouds.h - one entry of "clouds": reading it, its prices, and the form in which the ledger keeps it */
#pragma once
#include "config/reader.h"

/* A cloud with every default set. */
NEVER_NULL struct cloud_config *cloud_config_create(const char *name);

/* Read the group and add it to config->clouds. */
int read_cloud(struct reader *reader, const config_setting_t *group);
