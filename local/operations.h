/* operations.h - the command driver's protocol, carried out on this machine */
#pragma once
#include "util/error.h"
#include "util/json.h"

#define DEFAULT_FOLDER "/var/lib/scloud/local"
#define DEFAULT_SLURMD "/usr/sbin/slurmd"

/* Add the operation's own members to 'reply'. */
int operation_run(json_object *request, json_object *reply, struct error *err);
