/* last_resort.h - when no worker can start, jobs must still hear why */
#pragma once
#include "config/config.h"

/* Wait a few seconds, in case a worker is alive after all. Then fail with 'cause' those nodes on the list
 * that are still powering up with no address and no running job. 'config' is NULL if it could not be read. */
void fail_unserved_nodes(const struct config *config, const char *config_path, const char *hostlist,
                         const struct error *cause);
