/* stories.c - faults that seeds have found, cut down, where the planner's tables cannot tell them */
#include <stdio.h>

#include "simulation.h"

static void ask(struct simulation *sim, enum request_kind kind)
{
    submit_request(sim, sim->active, (struct request){ .kind = kind });
}

static void restart_worker(struct simulation *sim)
{
    end_worker(sim->active);
    ask(sim, REQUEST_RECONCILE);
}

static void release_without_ledger(struct simulation *sim)
{
    ask(sim, REQUEST_PAUSE);
    simulation_advance(sim, 5);
    end_worker(sim->active);
    remove_ledger(sim->active, false);
    ask(sim, REQUEST_RELEASE);
}

static void pause_on_full_disk(struct simulation *sim)
{
    ask(sim, REQUEST_PAUSE);
    sim->spells[0][FAULT_FULL_DISK] = sim->now + 5;
    simulation_advance(sim, 6);
    ask(sim, REQUEST_RELEASE);
    simulation_advance(sim, 5);
    restart_worker(sim);
}

static void crash_after_release_and_pause(struct simulation *sim)
{
    ask(sim, REQUEST_RELEASE);
    ask(sim, REQUEST_PAUSE);
    step_worker(sim->active);
    restart_worker(sim);
}

static void find_under_old_name(struct simulation *sim)
{
    add_stray(sim, false, "old7");
    sim->site.cluster = true;
    sim->site.budget = 1;
    write_config(sim);
}

static const struct {
    const char *name;
    void (*play)(struct simulation *sim);
    const char *reason; /* how the first node's starts, five seconds later; NULL if it has none */
} stories[] = {
    { "a release ends a pause that only Slurm remembers", release_without_ledger, NULL },
    { "a pause that could not be marked as done is not repeated after its release", pause_on_full_disk,
      NULL },
    { "a release is not repeated without the pause that followed it", crash_after_release_and_pause,
      "scloud:limit Paused" },
    { "an instance found under the cluster's old name counts against the budget", find_under_old_name,
      "scloud:limit MaxHourlyCost" },
};

bool play_stories(void)
{
    static struct simulation sim;
    bool all_passed = true;
    for (size_t at = 0; at < ARRAY_SIZE(stories); at++) {
        simulation_begin(&sim, 1);
        sim.active->forever = true;
        restart_worker(&sim);
        simulation_advance(&sim, 5);
        stories[at].play(&sim);
        simulation_advance(&sim, 5);
        const char *reason = sim.slurm.saved.nodes[0].reason;
        bool passed = !sim.broken && (stories[at].reason ? str_starts(reason, stories[at].reason) : !*reason);
        printf("%s: %s\n", passed ? "passed" : "FAILED", stories[at].name);
        all_passed &= passed;
        simulation_end(&sim);
    }
    return all_passed;
}
