/* history.h - what has happened: events, counters, billed time and the jobs that used it */
#pragma once
#include "ledger/ledger.h"

/* An event as the ledger has it. The strings last only as long as the call that is given it. */
struct past_event {
    long long id;
    double at;
    enum level level;
    const char *kind, *message;
    const char *pool, *job, *nodes; /* each may be NULL; 'nodes' is a hostlist */
};

/* Visit the events with an id above 'after_id' and a time from 'since', oldest first. */
int history_visit_events(struct ledger *ledger, long long after_id, double since,
                         void (*visit)(const struct past_event *event, void *context), void *context,
                         struct error *err);

/* Note which jobs are running, or have run, on pools' nodes. */
int history_note_jobs(struct ledger *ledger, const struct config *config, const struct ptrvec *jobs,
                      double now, struct error *err);

/* Forget what is older than 'days', and all but the newest events past a fixed number. Counters stay. */
int history_prune(struct ledger *ledger, int days, double now, struct error *err);
