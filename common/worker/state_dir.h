/* state_dir.h - the folder where programs meet the one worker: its lock, and the bell that wakes it */
#pragma once
#include "config/config.h"

/* Run as root, become the folder's owner for good, so that nothing in it ever belongs to anyone else. If
 * there is no such folder and 'create' is set, it is made, for SlurmUser. */
int state_dir_enter(const struct config *config, bool create, struct error *err);

enum {
    LOCK_TAKEN = -2
};

/* Returns a descriptor that holds the worker's lock, also in children; LOCK_TAKEN; or -1 with 'err' set. */
int worker_lock(const char *state_dir, struct error *err);
/* The same for a foreground worker, which waits while a detached one makes way. LOCK_TAKEN means that there
 * is another in the foreground. */
int worker_claim_lock(const char *state_dir, struct error *err);
bool worker_lock_is_claimed(int lock); /* by someone else */
void worker_unlock(int lock);
bool worker_relock(int lock);
bool worker_lock_was_replaced(const char *state_dir, int lock);
bool worker_is_alive(const char *state_dir);

/* Without a good configuration a hook cannot find state_dir, so the worker also shows itself by a lock on the
 * configuration's folder. Returns the descriptor that holds it, or -1. */
int worker_announce(const char *config_path);
bool worker_is_announced(const char *config_path);

/* Returns a descriptor that becomes readable when the bell is rung, or -1 with 'err' set. */
int bell_listen(const char *state_dir, struct error *err);
void bell_silence(int bell);
void bell_ring(const char *state_dir);

/* Where the console's output from a node's last failed boot is. Caller frees. */
NEVER_NULL char *console_path(const char *state_dir, const char *node);
