/* requests.c - notes what the hooks and the administrator have asked for
 *
 * A hook's request never launches or removes anything by itself: Slurm's state decides that. It only says
 * when Slurm asked.
 */
#include "plan/pass.h"
#include "slurm/hostlist.h"

/* A reboot that follows a launch this closely is part of the same power-up. */
static const double SAME_POWER_UP = 5;

void request_free(struct request *request)
{
    free(request->nodes);
    free(request->pool);
    free(request->jobs);
    free(request);
}

void requests_release(struct ptrvec *requests)
{
    ptrvec_foreach(struct request, request, requests)
        request_free(request);
    ptrvec_release(requests);
}

static void take_for_node(struct pass *pass, const struct request *request, const char *name)
{
    const struct pool *pool = config_pool_of(pass->catalog->config, name);
    struct subject subject = { pool ? pool->name : NULL, name };
    bool starts = request->kind == REQUEST_RESUME || request->kind == REQUEST_REBOOT;
    if (!pool && starts) {
        report(pass, LEVEL_WARNING, "skipped", subject, "in no pool, so not scloud's to start");
        return;
    }
    struct node_memo *memo = table_obtain(&pass->memory->nodes, name);
    double at = fmin(request->at, pass->now);

    if (starts) {
        if (request->kind == REQUEST_REBOOT)
            memo->suspended_at = fmax(memo->suspended_at, at - SAME_POWER_UP);
        memo->asked_at = fmax(memo->asked_at, at);
        report(pass, LEVEL_INFO, "resume", subject, "Slurm asks for a power-up%s%s",
               request->jobs ? ", for job " : "", str_or(request->jobs, ""));
    } else if (request->kind == REQUEST_KEEP) {
        memo->kept = true;
        report(pass, LEVEL_INFO, "keep", subject, "kept by the administrator");
    } else if (request->kind == REQUEST_RELEASE) {
        memo->kept = false;
        memo->hold_until = 0;
        report(pass, LEVEL_INFO, "release", subject, "released by the administrator");
    } else {
        memo->suspended_at = fmax(memo->suspended_at, at);
        if (pool)
            report(pass, LEVEL_INFO, "suspend", subject, "Slurm %s",
                   request->kind == REQUEST_SUSPEND ? "asks for a power-down"
                                                    : "has given up on the power-up");
    }
}

static void take_for_nodes(struct pass *pass, const struct request *request)
{
    struct error err;
    auto_strvec struct strvec names = { 0 };
    if (hostlist_expand(request->nodes, &names, &err) < 0)
        report(pass, LEVEL_ERROR, "request", (struct subject){ 0 }, "%s", err.text);

    auto_strmap struct strmap released = { 0 };
    strvec_foreach(name, &names) {
        const struct node_memo *memo = table_get(&pass->memory->nodes, name);
        const struct pool *pool = config_pool_of(pass->catalog->config, name);
        /* A node that is withheld with its pool would only be withheld again. */
        if (request->kind == REQUEST_RELEASE && pool && memo && memo->cause && !memo->kept &&
            !strmap_get(&released, pool->name)) {
            strmap_put(&released, pool->name, pool);
            end_quiets(pass, pool->name);
        }
        take_for_node(pass, request, name);
    }
}

static void take_for_pools(struct pass *pass, const struct request *request)
{
    bool pause = request->kind == REQUEST_PAUSE;
    ptrvec_foreach(const struct pool, pool, &pass->catalog->config->pools) {
        if (request->pool && !str_eq(request->pool, pool->name))
            continue;
        struct pool_memo *memo = table_obtain(&pass->memory->pools, pool->name);
        memo->paused = pause;
        report(pass, LEVEL_INFO, pause ? "pause" : "release", (struct subject){ pool->name },
               "%s by the administrator", pause ? "paused" : "released");
    }
    if (pause)
        return;
    end_quiets(pass, request->pool);
    table_foreach(struct node_memo, memo, &pass->memory->nodes) {
        const struct pool *pool = config_pool_of(pass->catalog->config, memo->record.key);
        if (!request->pool || (pool && str_eq(pool->name, request->pool)))
            memo->kept = false;
    }
}

static void take_request(struct pass *pass, const struct request *request)
{
    struct cluster_memo *cluster = pass->cluster;
    if (request->nodes)
        take_for_nodes(pass, request);
    else if (request->kind == REQUEST_PAUSE || request->kind == REQUEST_RELEASE)
        take_for_pools(pass, request);

    if (request->kind == REQUEST_CONTROLLER_STARTED) {
        cluster->started_at = fmax(cluster->started_at, fmin(request->at, pass->now));
        cluster->doubt_since = pass->now;
    }
    if (request->kind == REQUEST_TAKE_OVER) {
        table_foreach(struct watch, watch, &pass->memory->watches)
            watch->taking_over = true;
    }
    if (request->kind != REQUEST_RESUME && request->kind != REQUEST_PAUSE && request->kind != REQUEST_KEEP)
        cluster->list_after = pass->now;
}

void take_requests(struct pass *pass)
{
    ptrvec_foreach(const struct request, request, &pass->world->requests)
        take_request(pass, request);
}
