/* administrator.c - commands that may come at any moment */
#include "simulation.h"

static struct model_node *pick_node(struct simulation *sim)
{
    struct model_node *node = &sim->slurm.saved.nodes[one_of(sim, sim->slurm.saved.node_count)];
    return node->partition < 0 || one_in(sim, 2) ? sim->slurm.saved.nodes : node;
}

static void update(struct simulation *sim, struct model_node *node, enum slurm_verb verb, const char *word)
{
    bool claims = verb == SLURM_DOWN || verb == SLURM_DRAIN;
    tell(sim, "admin", "scontrol %s %s", word, node->name);
    model_update_node(&sim->slurm, node, verb, claims ? "admin: mine" : NULL);
    if (claims)
        node->claimed = ++sim->slurm.moment;
}

void command_slurm(struct simulation *sim)
{
    static const struct {
        enum slurm_verb verb;
        const char *word;
    } commands[] = {
        { SLURM_DOWN, "down" },         { SLURM_DRAIN, "drain" },
        { SLURM_DOWN, "down" },         { SLURM_DRAIN, "drain" },
        { SLURM_RESUME, "resume" },     { SLURM_POWER_DOWN, "power_down" },
        { SLURM_POWER_UP, "power_up" }, { SLURM_POWER_DOWN_FORCE, "force" },
    };
    if (!slurm_is_up(sim))
        return;
    int choice = one_of(sim, ARRAY_SIZE(commands) + 2);
    if (choice < (int)ARRAY_SIZE(commands)) {
        update(sim, pick_node(sim), commands[choice].verb, commands[choice].word);
    } else if (one_in(sim, 2) || sim->slurm.saved.node_count > 10) {
        foreach_node(node, &sim->slurm) {
            if (node->partition >= 0)
                update(sim, node, SLURM_POWER_UP, "power_up");
        }
    } else if (sim->slurm.saved.job_count > 0) {
        struct model_job *job = &sim->slurm.saved.jobs[one_of(sim, sim->slurm.saved.job_count)];
        tell(sim, "admin", "scancel %d", job->id);
        job->told |= model_update_job(&sim->slurm, job, SLURM_CANCEL, NULL);
    }
}

static bool release(struct simulation *sim)
{
    lift_restraints(sim);
    sim->released = ++sim->slurm.moment;
    return submit_request(sim, sim->active, (struct request){ .kind = REQUEST_RELEASE });
}

void command_scloud(struct simulation *sim)
{
    int choice = one_of(sim, 7);
    if (choice < 4)
        sim->restrained = ++sim->slurm.moment;
    if (choice < 2) {
        char pool[] = { pick_node(sim)->name[0], '\0' };
        submit_request(sim, sim->active, (struct request){ .kind = REQUEST_PAUSE, .pool = pool });
    } else if (choice < 4) {
        submit_request(sim, sim->active,
                       (struct request){ .kind = REQUEST_KEEP, .nodes = pick_node(sim)->name });
    } else if (choice < 6) {
        release(sim);
    } else {
        submit_request(sim, sim->active, (struct request){ .kind = REQUEST_TAKE_OVER });
        sim->taken_over = true;
    }
}

void undo_commands(struct simulation *sim)
{
    foreach_node(node, &sim->slurm) {
        if (node->claimed || (str_starts(node->reason, "admin") && (node->state & (NODE_DOWN | NODE_DRAIN))))
            update(sim, node, SLURM_RESUME, "resume");
    }
    while (sim->restrained && !sim->broken && !release(sim))
        simulation_advance(sim, 1);
}
