/* service.h - the worker as a process: real clocks, Slurm and clouds, and the waiting between its steps */
#pragma once
#include "config/config.h"

/* How it ended. A keeper reads these as exit statuses. */
enum service_end {
    SERVICE_DONE = 0,      /* nothing is left to do, or it was told to stop */
    SERVICE_FAILED = 1,    /* it could not begin */
    SERVICE_HAND_OVER = 3, /* to a new program, state_dir or lock file */
};

struct service_options {
    bool forever;        /* stay even when idle, or not in charge */
    bool echo;           /* say on stdout what goes to the log */
    const char *program; /* its own file, which an upgrade replaces */
};

/* 'config' has passed cloud_validate(), and 'lock' is from worker_lock(). If it returns with calls in flight
 * it ends the process instead, since they cannot be interrupted. */
enum service_end service_run(struct config *config, int lock, const struct service_options *options,
                             struct error *err);

/* Changes when the configuration's meaning does, or a file of credentials. Caller frees. */
NEVER_NULL char *config_stamp(const struct config *config);
