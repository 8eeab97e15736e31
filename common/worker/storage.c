/* storage.c - the worker's use of the ledger, which may be full, corrupt or deleted at any moment */
#include "ledger/history.h"
#include "util/text.h"
#include "worker/internal.h"

static const double PRUNE_INTERVAL = 3600;

static bool set_aside_if_corrupt(struct worker *worker, const struct error *err)
{
    if (!str_eq(err->code, LEDGER_CORRUPT))
        return false;
    struct error notice;
    error_set_code(&notice, ERR_CONFIG, err->code,
                   "%s; it is now " LEDGER_FILE ".corrupt, and a new one is begun", err->text);
    note_trouble(worker, &worker->ledger_trouble, &notice);
    ledger_close(take(worker->ledger));
    ledger_set_aside(worker->config->state_dir);
    return true;
}

static int open_and_load(struct worker *worker, struct error *err)
{
    worker->ledger = ledger_open(worker->config->state_dir, LEDGER_OWN, err);
    if (worker->ledger && ledger_load(worker->ledger, &worker->memory, err) == 0)
        return 0;
    uint64_t seed = worker->memory.random;
    memory_release(&worker->memory);
    memory_init(&worker->memory, seed);
    return -1;
}

int storage_open(struct worker *worker, struct error *err)
{
    if (open_and_load(worker, err) < 0 &&
        (!set_aside_if_corrupt(worker, err) || open_and_load(worker, err) < 0))
        return -1;
    memory_recover(&worker->memory, worker_now(worker));
    return 0;
}

/* The memory is still good, and goes into the new file whole. Whatever that file holds is older. */
static int ensure_open(struct worker *worker, struct error *err)
{
    if (worker->ledger && !ledger_was_replaced(worker->ledger))
        return 0;
    ledger_close(take(worker->ledger));
    open_requests_release(worker);
    requests_release(&worker->unmarked);
    worker->last_request = 0;
    memory_mark_unstored(&worker->memory);
    worker->ledger = ledger_open(worker->config->state_dir, LEDGER_OWN, err);
    if (!worker->ledger && set_aside_if_corrupt(worker, err))
        worker->ledger = ledger_open(worker->config->state_dir, LEDGER_OWN, err);
    return worker->ledger ? 0 : -1;
}

static void note_failure(struct worker *worker, const struct error *err)
{
    if (!set_aside_if_corrupt(worker, err))
        note_trouble(worker, &worker->ledger_trouble, err);
}

void storage_read_requests(struct worker *worker, struct ptrvec *requests)
{
    struct error err;
    if (ensure_open(worker, &err) < 0 ||
        ledger_read_requests(worker->ledger, worker->last_request, requests, &err) < 0)
        note_failure(worker, &err);
}

int storage_save(struct worker *worker, const struct plan *plan, double now, struct error *err)
{
    for (int tries = 0; tries < 2; tries++) {
        if (ensure_open(worker, err) == 0 &&
            ledger_save(worker->ledger, &worker->memory, plan, now, err) == 0) {
            if (plan->events.count > 0)
                note_trouble(worker, &worker->ledger_trouble, NULL);
            return 0;
        }
        if (!set_aside_if_corrupt(worker, err))
            break;
    }
    note_trouble(worker, &worker->ledger_trouble, err);
    return -1;
}

/* The next worker repeats what is not marked. That is harmless only in order: a pause must not outlast the
 * release that followed it. */
void storage_finish(struct worker *worker, const struct ptrvec *requests, const char *problem)
{
    struct error err;
    if (!worker->ledger)
        return;
    if (ledger_finish_requests(worker->ledger, &worker->unmarked, "the ledger could not be written", &err) ==
        0) {
        requests_release(&worker->unmarked);
        if (ledger_finish_requests(worker->ledger, requests, problem, &err) == 0)
            return;
    }
    ptrvec_foreach(const struct request, request, requests) {
        struct request *copy = xcalloc(1, sizeof(*copy));
        copy->id = request->id;
        ptrvec_add(&worker->unmarked, copy);
    }
    note_failure(worker, &err);
}

void storage_keep_history(struct worker *worker, double now)
{
    struct error err;
    if (worker->ledger &&
        history_note_jobs(worker->ledger, worker->config, &worker->view.jobs, now, &err) < 0)
        note_failure(worker, &err);
    if (!worker->ledger || now < worker->pruned_at + PRUNE_INTERVAL)
        return;
    worker->pruned_at = now;
    if (history_prune(worker->ledger, worker->config->policy.history_days, now, &err) < 0)
        note_failure(worker, &err);
}
