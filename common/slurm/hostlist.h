/* hostlist.h - Slurm's notation for lists of nodes, such as "cpu-[001-200],gpu1". Pure. */
#pragma once
#include "util/error.h"
#include "util/vec.h"

enum {
    HOSTLIST_MAX_NAMES = 100000,
    HOSTLIST_MAX_NAME_LENGTH = 255,
};

/* Append the names to 'names', keeping order and duplicates. A malformed list, or one past the limit, is
 * ERR_CONFIG and appends nothing. */
int hostlist_expand(const char *hostlist, struct strvec *names, struct error *err);

/* A short form that expands to the same names in the same order, in every Slurm version. No name may be empty
 * or hold a bracket, comma or space. Caller frees. */
NEVER_NULL char *hostlist_compress(char *const *names, size_t count);

/* The same for people and sets: sorted by prefix and number, without duplicates. */
NEVER_NULL char *hostlist_summarise(const struct strvec *names);
