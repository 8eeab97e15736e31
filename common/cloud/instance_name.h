/* instance_name.h - a name that every cloud accepts, and that is never used twice */
#pragma once
#include "util/alloc.h"

enum {
    INSTANCE_NAME_MAX = 63
};

/* What can be kept of 'node', then a dash and 16 hex digits drawn from the launch id and the whole node name.
 * It has only lower-case letters, digits and single dashes, starts with a letter and ends with no dash.
 *
 * The same arguments give the same name in every release: a repeated launch relies on that to make nothing
 * twice. Nothing is ever read back from a name. Caller frees. */
NEVER_NULL char *instance_name(const char *node, const char *launch_id);
