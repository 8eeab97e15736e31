/* keeper.h - the small process that holds the lock, and starts the worker again if it dies */
#pragma once
#include "config/config.h"

/* Unless there is a worker already, detach a keeper. Returns only in the caller, once the ledger is known to
 * be usable. 'config' has passed cloud_validate(), and this process has no threads. */
int keeper_start(struct config *config, struct error *err);
