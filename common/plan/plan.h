/* plan.h - every decision that scloud makes
 *
 * A pass is a function of the world and the memory: it does no I/O and reads no clock. It changes the memory
 * and returns what to do. The worker stores the memory first and acts second, and nothing is assumed to have
 * worked until a later pass sees that it has, so a crash between any two steps is the ordinary case.
 */
#pragma once
#include "plan/call.h"
#include "plan/catalog.h"
#include "plan/memory.h"
#include "slurm/state.h"

/* For a node that fails before it has an address: Slurm 22.05 would freeze on looking its name up. */
#define PLACEHOLDER_ADDRESS "127.255.255.255"

/* The ledger stores these numbers: add at the end only. */
enum request_kind {
    REQUEST_RESUME,
    REQUEST_REBOOT, /* Slurm 22.05 runs ResumeProgram for `sbatch --reboot` */
    REQUEST_SUSPEND,
    REQUEST_RESUME_FAIL,
    REQUEST_RECONCILE,
    REQUEST_CONTROLLER_STARTED,
    REQUEST_TAKE_OVER,
    REQUEST_PAUSE,
    REQUEST_KEEP,
    REQUEST_RELEASE,
};

struct request {
    long long id;
    enum request_kind kind;
    double at;
    char *nodes; /* a hostlist, or NULL */
    char *pool;  /* or NULL. With neither, a pause or release is of everything. */
    char *jobs;  /* ids from Slurm's resume file, with commas between; only for the log */
};

void request_free(struct request *request);
void requests_release(struct ptrvec *requests);
#define auto_requests __attribute__((cleanup(requests_release)))

struct world {
    double now;
    const char *host; /* this one's short name */
    const struct catalog *catalog;
    const char *config_stamp; /* changes when the configuration or a credentials file does */
    /* Read after the answers and requests were collected. NULL if Slurm could not be read. */
    const struct slurm_view *slurm;
    bool whole_queue;       /* the view has pending jobs too */
    struct ptrvec answers;  /* struct call, in the order that they finished */
    struct ptrvec requests; /* new ones, oldest first */
};

enum level {
    LEVEL_INFO,
    LEVEL_WARNING,
    LEVEL_ERROR
};

/* A change, for the log and the history. Those that differ only in their nodes are merged. */
struct event {
    enum level level;
    const char *kind; /* a literal, such as "launch" */
    char *pool, *job; /* or NULL */
    char *message;    /* in the form of plan/reason.h where there is a cause */
    struct strvec nodes;
    double seconds; /* of "up": the boot times, added together */
};

void event_free(struct event *event);

/* A stretch of time for which an instance was billed. */
struct usage {
    char *pool, *node, *type;
    bool spot;
    double price; /* per hour; negative if unknown */
    double from, to;
    double up_at; /* 0 if it never came up */
};

struct plan {
    struct ptrvec updates; /* struct slurm_update, in the order to make them */
    struct ptrvec calls;
    struct ptrvec events, usages;
    double wake_at;      /* the latest time for the next pass */
    bool wants_queue;    /* the next pass should see pending jobs */
    bool busy;           /* something is left that needs a worker */
    double listed_since; /* every cloud has answered, or refused, a listing begun at or after this */
    char *problem;       /* why one of them could not be listed, or NULL */
};

void plan_pass(const struct world *world, struct memory *memory, struct plan *plan);
void plan_release(struct plan *plan);
#define auto_plan __attribute__((cleanup(plan_release)))
