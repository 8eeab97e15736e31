/* store.h - the local cloud's folder: its instances, their logs, and its capacity */
#pragma once
#include "util/error.h"
#include "util/json.h"

struct store {
    const char *folder;
    int lock;
    json_object *root;
    json_object *records; /* an array of instances as the protocol has them, with members of our own */
};

/* Makes the folder if need be, and waits for its lock. Close 'store' either way. */
int store_open(struct store *store, const char *folder, struct error *err);
int store_save(const struct store *store, struct error *err);
void store_close(struct store *store);

json_object *store_find(const struct store *store, const char *id);              /* or NULL */
NEVER_NULL char *store_log_path(const struct store *store, json_object *record); /* caller frees */

/* How many instances may run at once: the number in the file "capacity", or SIZE_MAX without that file. */
int store_capacity(const struct store *store, size_t *capacity, struct error *err);
