/* --live: one node's whole life, asked for through Slurm, so that it takes the path that a job's would. */
#include <signal.h>

#include "asking.h"
#include "check.h"
#include "util/clock.h"
#include "util/text.h"

#define SLURM_POLL 0.5
#define CLOUD_POLL 2.0
enum {
    POWER_SAVE_PATIENCE = 90, /* for Slurm's next look at its nodes */
    REMOVAL_PATIENCE = 600,
    UNAVAILABLE = NODE_DOWN | NODE_DRAIN | NODE_POWERING_DOWN | NODE_INVALID_REG,
    ON_THE_WAY = NODE_POWER_UP | NODE_POWERING_UP | NODE_POWERED_DOWN,
};

static volatile sig_atomic_t interrupted;

struct trial {
    struct check *check;
    const struct pool *pool;
    const char *name;
    struct slurm_node *node; /* as last seen */
    double step_started;
};

static void on_signal(int number)
{
    interrupted = number;
}

static void step_done(struct trial *trial, const char *key, const char *what)
{
    double now = clock_monotonic(), taken = now - trial->step_started;
    json_put_number(json_put_object(trial->check->report, "live"), key, (double)(long)(taken * 10) / 10);
    note(trial->check, PASSED, "live", NULL, "%s: %s after %.1f s", trial->name, what, taken);
    trial->step_started = now;
}

/* If Slurm does not answer, the last sight stands. */
static void look(struct trial *trial)
{
    struct ptrvec nodes = { 0 };
    struct error err = { 0 };
    slurm_read_nodes(trial->check->setup.slurm, &nodes, &err);
    ptrvec_foreach(struct slurm_node, node, &nodes) {
        if (!str_eq(node->name, trial->name))
            continue;
        nodes.items[node_at] = trial->node;
        trial->node = node;
    }
    slurm_nodes_release(&nodes);
}

static int tell_slurm(const struct trial *trial, enum slurm_verb verb)
{
    const struct setup *setup = &trial->check->setup;
    auto_slurm_update struct slurm_update update = { .verb = verb };
    struct error err = { 0 };
    auto_strmap struct strmap seen = { 0 };
    strvec_add(&update.targets, trial->name);
    strmap_put(&seen, trial->name, trial->node);
    if (update_nodes(setup->slurm, setup->view.settings.version, &seen, &update, &err) == 0)
        return 0;
    note(trial->check, FAILURE, "live", "Run scloud check --live as root or as SlurmUser, with slurmctld up.",
         "cannot power %s: %s", verb == SLURM_POWER_UP ? "up" : "down", err.text);
    return -1;
}

static bool has_started(const struct slurm_node *node)
{
    return !(node->state & (NODE_POWERED_DOWN | NODE_POWER_UP));
}

static bool is_up(const struct slurm_node *node)
{
    return !(node->state & (ON_THE_WAY | UNAVAILABLE));
}

static bool has_address(const struct slurm_node *node)
{
    return node->address || is_up(node);
}

static int await_node(struct trial *trial, bool (*arrived)(const struct slurm_node *), double deadline,
                      const char *what)
{
    auto_free char *remedy = xasprintf("\"scloud why %s\" says more.", trial->name);
    for (; !interrupted; clock_sleep(SLURM_POLL)) {
        look(trial);
        const struct slurm_node *node = trial->node;
        if (node && (node->state & UNAVAILABLE)) {
            note(trial->check, FAILURE, "live", remedy, "%s failed while waiting for %s: %s", trial->name,
                 what, str_or(node->reason, slurm_state_name(node->state).text));
            return -1;
        }
        if (node && arrived(node))
            return 0;
        if (clock_monotonic() > deadline) {
            note(trial->check, FAILURE, "live", remedy, "%s: gave up waiting for %s", trial->name, what);
            return -1;
        }
    }
    note(trial->check, FAILURE, "live", "Run it again.", "%s: interrupted while waiting for %s", trial->name,
         what);
    return -1;
}

static int boot(struct trial *trial, double resume_timeout)
{
    if (await_node(trial, has_started, clock_monotonic() + POWER_SAVE_PATIENCE,
                   "Slurm to run ResumeProgram") < 0)
        return -1;
    step_done(trial, "resume_seconds", "Slurm ran ResumeProgram");
    double started = clock_monotonic(), deadline = started + resume_timeout + POWER_SAVE_PATIENCE;
    if (await_node(trial, has_address, deadline, "an instance") < 0)
        return -1;
    step_done(trial, "launch_seconds", "it had an instance and an address");
    if (await_node(trial, is_up, deadline, "slurmd to register") < 0)
        return -1;
    step_done(trial, "boot_seconds", "slurmd registered");
    judge_boot_time(trial->check, trial->pool, clock_monotonic() - started, resume_timeout);
    return 0;
}

/* Whether every cloud of the pool says that the node costs no more compute. */
static bool is_removed(const struct trial *trial)
{
    struct setup *setup = &trial->check->setup;
    ptrvec_foreach(const struct recipe, recipe, &trial->pool->recipes) {
        const struct cloud *cloud = setup_cloud(setup, recipe->cloud);
        auto_instances struct ptrvec instances = { 0 };
        struct error err = { 0 };
        if (cloud->driver->list(cloud->impl, cluster_name(setup), &instances, &err) < 0)
            return false;
        ptrvec_foreach(const struct instance, instance, &instances) {
            bool parked = trial->pool->stop_on_suspend && instance->state == INSTANCE_STOPPED;
            if (str_eq(instance->node, trial->name) && instance->state != INSTANCE_TERMINATED && !parked)
                return false;
        }
    }
    return true;
}

static void remove_node(struct trial *trial, bool booted)
{
    look(trial);
    unsigned state = trial->node ? trial->node->state : 0;
    if (state & (NODE_ALLOCATED | NODE_COMPLETING)) {
        note(trial->check, WARNING, "live", "Nothing: Slurm powers it down once it is idle.",
             "%s has been given a job, so its removal is unchecked", trial->name);
        return;
    }
    /* A node that has failed is being removed already. One that is still booting heeds only force. */
    if (!(state & UNAVAILABLE) &&
        tell_slurm(trial, state & ON_THE_WAY ? SLURM_POWER_DOWN_FORCE : SLURM_POWER_DOWN) < 0)
        return;
    trial->step_started = clock_monotonic();
    interrupted = 0;
    while (!is_removed(trial)) {
        if (interrupted || clock_monotonic() > trial->step_started + REMOVAL_PATIENCE) {
            note(trial->check, FAILURE, "live", "See \"scloud status\": it may still be billed.",
                 "%s: its instance is not gone yet", trial->name);
            return;
        }
        clock_sleep(CLOUD_POLL);
    }
    if (booted)
        step_done(trial, "removal_seconds",
                  trial->pool->stop_on_suspend ? "its instance was stopped" : "its instance was gone");
}

static const struct slurm_node *choose_node(const struct setup *setup, const char *chosen)
{
    ptrvec_foreach(const struct pool, pool, &setup->config->pools) {
        strvec_foreach(name, &pool->nodes) {
            const struct slurm_node *node = strmap_get(&setup->view.node_by_name, name);
            bool wanted = !chosen || str_eq(chosen, pool->name) || str_eq(chosen, name);
            if (wanted && node &&
                (node->state & ~(unsigned)NODE_NOT_RESPONDING) ==
                    (NODE_IDLE | NODE_CLOUD | NODE_POWERED_DOWN))
                return node;
        }
    }
    return NULL;
}

void check_live(struct check *check, const char *pool_or_node)
{
    const struct slurm_node *node = choose_node(&check->setup, pool_or_node);
    if (!node) {
        note(check, FAILURE, "live", "See \"scloud status\", and try again when one is.",
             "%s has no node that is idle and powered down", str_or(pool_or_node, "the cluster"));
        return;
    }
    struct trial trial = { .check = check,
                           .pool = config_pool_of(check->setup.config, node->name),
                           .name = node->name,
                           .step_started = clock_monotonic() };
    json_put_str(json_put_object(check->report, "live"), "node", trial.name);
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    signal(SIGHUP, on_signal);
    signal(SIGPIPE, on_signal);
    if (tell_slurm(&trial, SLURM_POWER_UP) == 0)
        remove_node(&trial, boot(&trial, slurm_resume_timeout(&check->setup.view, node)) == 0);
    slurm_node_free(trial.node);
}
