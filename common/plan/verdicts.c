/* verdicts.c - jobs that can never run: explained, then held or cancelled, once. In doubt they are left
 * alone. */
#include <limits.h>

#include "plan/pass.h"

/* The most that a partition could ever give one job. */
struct reach {
    bool judged; /* it has nodes of ours, and Slurm shows all of its nodes */
    bool capped;
    long nodes, cpus;
    long free_nodes; /* in service, with no job */
    int node_cpus, node_gpus;
    long node_memory_mib;
};

static bool list_has(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *item = list; item; item = strchr(item, ',') ? strchr(item, ',') + 1 : NULL) {
        if (strncmp(item, name, length) == 0 && (item[length] == ',' || item[length] == '\0'))
            return true;
    }
    return false;
}

static void add_node(struct reach *reach, const struct slurm_node *node)
{
    int gpus = node->gpus < 0 ? INT_MAX : node->gpus;
    unsigned unusable = NODE_DRAIN | NODE_RESERVED | NODE_COMPLETING | NODE_POWER_DOWN | NODE_POWERING_DOWN;
    bool responds = !(node->state & NODE_NOT_RESPONDING) || (node->state & NODE_POWERED_DOWN);
    reach->free_nodes += (node->state & NODE_IDLE) && !(node->state & unusable) && responds;
    reach->nodes++;
    reach->cpus += node->cpus;
    reach->node_cpus = node->cpus > reach->node_cpus ? node->cpus : reach->node_cpus;
    reach->node_gpus = gpus > reach->node_gpus ? gpus : reach->node_gpus;
    reach->node_memory_mib =
        node->memory_mib > reach->node_memory_mib ? node->memory_mib : reach->node_memory_mib;
}

static void apply_limits(const struct pass *pass, const char *partition, struct reach *reach)
{
    long cloud_nodes = 0;
    double cheapest = INFINITY;
    ptrvec_foreach(const struct pool_state, pool, &pass->pools) {
        struct reach share = { 0 };
        ptrvec_foreach(const struct slot, slot, &pool->slots) {
            if (slot->node && list_has(slot->node->partitions, partition))
                add_node(&share, slot->node);
        }
        long most = most_instances(pass, pool);
        if (share.nodes == 0)
            continue;
        reach->judged = true;
        cheapest = fmin(cheapest, cheapest_price(pool));
        cloud_nodes += most < share.nodes ? most : share.nodes;
        if (most >= share.nodes)
            continue;
        reach->capped = true;
        reach->nodes -= share.nodes - most;
        if (most * share.node_cpus < share.cpus)
            reach->cpus -= share.cpus - most * share.node_cpus;
    }
    double affordable = floor(pass->policy->max_hourly_cost / cheapest + 1e-9);
    if (pass->policy->max_hourly_cost >= 0 && cheapest > 0 && affordable < (double)cloud_nodes) {
        reach->capped = true;
        reach->nodes -= cloud_nodes - (long)affordable;
    }
}

static struct reach partition_reach(const struct pass *pass, const struct slurm_partition *partition)
{
    struct reach reach = { 0 };
    ptrvec_foreach(const struct slurm_node, node, &pass->world->slurm->nodes) {
        if (list_has(node->partitions, partition->name))
            add_node(&reach, node);
    }
    if (reach.nodes == partition->total_nodes)
        apply_limits(pass, partition->name, &reach);
    return reach;
}

/* Whether the job can never fit in the partition, and if so what would. */
static bool find_misfit(const struct slurm_job *job, const char *name, const struct reach *reach,
                        struct error *cause)
{
    const char *under = reach->capped ? " under scloud's caps and budgets" : "";
    /* A cap of nothing is how a site closes a pool for a while. */
    if (!reach->judged || reach->nodes == 0)
        return false;
    if (job->min_nodes > reach->nodes)
        error_set(cause, ERR_LIMIT, "the job needs %d nodes, and at most %ld fit in partition %s%s",
                  job->min_nodes, reach->nodes, name, under);
    else if (job->min_node_cpus > reach->node_cpus)
        error_set(cause, ERR_LIMIT, "the job needs %d CPUs on one node, and at most %d fit in partition %s",
                  job->min_node_cpus, reach->node_cpus, name);
    else if (job->min_node_memory_mib > reach->node_memory_mib)
        error_set(cause, ERR_LIMIT, "the job needs %ld MiB on one node, and at most %ld fit in partition %s",
                  job->min_node_memory_mib, reach->node_memory_mib, name);
    else if (job->min_node_gpus > reach->node_gpus)
        error_set(cause, ERR_LIMIT, "the job needs %d GPUs on one node, and at most %d fit in partition %s",
                  job->min_node_gpus, reach->node_gpus, name);
    else if (job->cpus > reach->cpus)
        error_set(cause, ERR_LIMIT, "the job needs %d CPUs, and at most %ld fit in partition %s%s", job->cpus,
                  reach->cpus, name, under);
    else
        return false;
    error_set_code(cause, ERR_LIMIT, CODE_NEVER_FITS, "%s", cause->text);
    return true;
}

static bool never_fits(const struct slurm_job *job, const struct strmap *reaches, struct error *cause)
{
    auto_strvec struct strvec names = { 0 };
    strvec_split(&names, job->partitions, ",");
    strvec_foreach(name, &names) {
        const struct reach *reach = strmap_get(reaches, name);
        if (!reach || !find_misfit(job, name, reach, cause))
            return false;
    }
    return names.count > 0 && !job->leader;
}

static bool waits_for_nodes(const struct slurm_job *job)
{
    return str_eq(job->reason, "Resources") || str_starts(job->reason, "ReqNodeNotAvail") ||
           str_starts(job->reason, "Nodes");
}

/* Once a job has been placed, Slurm no longer shows how few nodes it would accept. But its pool is rationed
 * after the refusal, so a job that could do with what the limits allow would be running on that by now. */
static bool declines_what_fits(struct pass *pass, const struct slurm_job *job, struct job_memo *memo,
                               const struct strmap *reaches, struct error *cause)
{
    enum {
        SCHEDULER_PATIENCE = 5
    };
    const struct reach *reach = strmap_get(reaches, job->partitions);
    if (!memo || !reach || !reach->judged || reach->nodes == 0 || memo->placed_on <= reach->nodes)
        return false;
    bool offered = reach->free_nodes >= reach->nodes && waits_for_nodes(job);
    memo->offered_since = !offered ? 0 : memo->offered_since ? memo->offered_since : pass->now;
    if (offered || pass->now < memo->failed_at + 2 * SCHEDULER_PATIENCE) {
        pass->plan->wants_queue = pass->plan->busy = true;
        wake_at(pass, pass->now + 1);
    }
    error_set_code(
        cause, ERR_LIMIT, CODE_NEVER_FITS,
        "the job needs %d nodes, and at most %ld fit in partition %s under scloud's caps and budgets",
        memo->placed_on, reach->nodes, job->partitions);
    return (offered && pass->now >= memo->offered_since + SCHEDULER_PATIENCE) ||
           reason_has_code(memo->cause, CODE_NEVER_FITS);
}

static bool comment_has(const struct slurm_job *job, const char *text)
{
    return job->admin_comment && strstr(job->admin_comment, text);
}

/* The comment is written by the command that holds the job, so it shows that this was done. A job that an
 * administrator has released since is theirs. */
static void pass_verdict(struct pass *pass, const struct slurm_job *job, const struct error *cause)
{
    bool cancel = pass->policy->cancel_unsatisfiable;
    struct job_memo *memo = remember_job(pass, job);
    struct reason reason = reason_format(cause, 0);
    auto_free char *mark = xasprintf(" %s: ", cause->code);
    memo->comment_due = memo->delayed = false;
    if (comment_has(job, mark) && !cancel) {
        str_set(&memo->comment, reason.text);
        memo->judged |= cause->cls == ERR_LIMIT;
        memo->attempts = 0;
        return;
    }
    if (!cancel && str_starts(job->reason, "JobHeld"))
        return;
    if (!str_eq(memo->cause, reason.text))
        report(pass, LEVEL_WARNING, cancel ? "job_cancelled" : "job_held", (struct subject){ .job = job->id },
               "%s", reason.text);
    str_set(&memo->cause, reason.text);
    if (!comment_has(job, mark)) {
        auto_free char *comment = comment_with_reason(job->admin_comment, memo->comment, reason.text);
        update_slurm(pass, cancel ? SLURM_COMMENT : SLURM_HOLD, job->label, comment);
    }
    if (cancel)
        update_slurm(pass, SLURM_CANCEL, job->label, NULL);
    pass->plan->wants_queue = true;
}

static void judge_job(struct pass *pass, const struct slurm_job *job, const struct strmap *reaches)
{
    struct job_memo *memo = table_get(&pass->memory->jobs, job->id) ? remember_job(pass, job) : NULL;
    struct error cause = { 0 };
    if (memo && memo->attempts >= pass->policy->max_job_attempts) {
        if (!reason_has_code(memo->cause, CODE_TOO_MANY_ATTEMPTS)) {
            reason_parse(memo->cause, &cause);
            error_set_code(&cause, ERR_BOOT, CODE_TOO_MANY_ATTEMPTS,
                           "its nodes failed to boot %d time%s; last: %s", memo->attempts,
                           plural((size_t)memo->attempts), cause.text);
        } else {
            reason_parse(memo->cause, &cause);
        }
        pass_verdict(pass, job, &cause);
    } else if (!(memo && memo->judged) && (!str_starts(job->reason, "JobHeld") || memo) &&
               (never_fits(job, reaches, &cause) || declines_what_fits(pass, job, memo, reaches, &cause))) {
        if (!str_starts(job->reason, "JobHeld") || comment_has(job, CODE_NEVER_FITS))
            pass_verdict(pass, job, &cause);
    }
}

void judge_jobs(struct pass *pass)
{
    const struct slurm_view *view = pass->world->slurm;
    auto_free struct reach *reaches = NULL;
    auto_strmap struct strmap by_name = { 0 };
    ptrvec_foreach(const struct slurm_job, job, &view->jobs) {
        if (job->state != JOB_PENDING)
            continue;
        if (!reaches) {
            reaches = xcalloc(view->partitions.count + 1, sizeof(*reaches));
            ptrvec_foreach(const struct slurm_partition, partition, &view->partitions) {
                reaches[partition_at] = partition_reach(pass, partition);
                strmap_put(&by_name, partition->name, &reaches[partition_at]);
            }
        }
        judge_job(pass, job, &by_name);
    }
}
