/* machines.c - an instance's own life: whose it is, when it is billed, and when it is gone */
#include "plan/pass.h"

/* How long one that is gone is remembered, at least. */
static const double TOMBSTONE_SECONDS = 600;

void set_goal(struct pass *pass, struct machine *machine, enum goal goal, const char *why)
{
    static const char *const kinds[] = {
        [GOAL_RUN] = "start", [GOAL_PARK] = "stop", [GOAL_REMOVE] = "remove"
    };
    if (machine->goal == goal || machine->goal == GOAL_REMOVE)
        return;
    machine->goal = goal;
    machine->goal_at = pass->now;
    machine->accepted_at = machine->next_call_at = machine->orphaned_at = 0;
    machine->calls = 0;
    machine->start_due = goal == GOAL_RUN;
    report(pass, LEVEL_INFO, kinds[goal], about_machine(machine), "%s", why);
}

const struct offer *machine_offer(const struct pass *pass, const struct machine *machine)
{
    const struct offer *asked = strmap_get(&pass->catalog->offer_by_key, machine->offer);
    const struct pool_offers *entry = strmap_get(&pass->catalog->pool_by_name, machine->pool);
    if (machine->offer || !entry)
        return asked;
    ptrvec_foreach(const struct offer, offer, &entry->offers) {
        const struct offering *offering = offer->offering;
        if (str_eq(offer->site->watch, machine->watch) && str_eq(offering->recipe->digest, machine->recipe) &&
            offering->spot == machine->spot &&
            (!offering->type || !machine->type || str_eq(offering->type, machine->type)))
            return offer;
    }
    return NULL;
}

bool machine_has_vanished(const struct pass *pass, const struct machine *machine)
{
    return machine->missing >= 2 && machine_is_current(pass, machine);
}

static void judge_ownership(struct pass *pass, struct machine *machine)
{
    const struct watch *watch = table_get(&pass->memory->watches, machine->watch);
    const struct slurm_view *view = pass->world->slurm;
    const char *maker = machine->controller;
    if (!view)
        return;
    machine->ours = (watch && watch->taking_over) || str_eq(maker, pass->world->host) ||
                    (maker && strvec_has(&view->settings.controllers, maker));
    if (machine->ours)
        report(pass, LEVEL_INFO, "found", about_machine(machine), "found an instance that the ledger lacked");
    else if (!machine->foreign_reported)
        report(pass, LEVEL_WARNING, "foreign", about_machine(machine),
               "an instance has this cluster's name but was made by %s; it is left alone until "
               "`scloud reconcile --take-over`",
               str_or(maker, "an unknown host"));
    machine->foreign_reported = !machine->ours;
}

static void keep_account(struct pass *pass, struct machine *machine)
{
    bool billed = machine->ours && !machine->gone_at && !machine_is_parked(machine) &&
                  machine->state != INSTANCE_FAILED && machine->state != INSTANCE_TERMINATED;
    if (billed && !machine->billed_from) {
        /* Of one that was only found, earlier time may be in the history already. */
        machine->billed_from =
            machine->adopted || machine->goal != GOAL_RUN ? pass->now : machine->started_at;
    } else if (!billed && machine->billed_from) {
        struct usage *usage = xcalloc(1, sizeof(*usage));
        *usage = (struct usage){ xstrdup(machine->pool),
                                 xstrdup(machine->node),
                                 xstrdup(machine->type),
                                 machine->spot,
                                 machine->price,
                                 machine->billed_from,
                                 pass->now,
                                 machine->up_at };
        ptrvec_add(&pass->plan->usages, usage);
        machine->billed_from = 0;
    }
}

/* One that is meant to run is given up by the rules for its node, and one that is merely missing is deleted
 * first, in case the listings are wrong. */
static bool is_gone(const struct machine *machine)
{
    if (machine->in_call || (machine->ours && machine->goal != GOAL_REMOVE))
        return false;
    if (machine->state == INSTANCE_TERMINATED)
        return true;
    return machine->missing > 0 && (machine->accepted_at > 0 || !machine->ours);
}

void settle_machines(struct pass *pass)
{
    table_foreach(struct machine, machine, &pass->memory->machines) {
        if (!machine->ours && !machine->gone_at)
            judge_ownership(pass, machine);
        if (!machine->gone_at && is_gone(machine)) {
            machine->gone_at = pass->now;
            if (machine->ours)
                report(pass, LEVEL_INFO, "gone", about_machine(machine), "the instance is gone");
        }
        keep_account(pass, machine);
        machine->record.dropped =
            (!machine->ours && !table_get(&pass->memory->watches, machine->watch)) ||
            (machine->gone_at &&
             pass->now > machine->gone_at + fmax(TOMBSTONE_SECONDS, pass->policy->orphan_grace));
    }
    table_foreach(struct watch, watch, &pass->memory->watches) {
        if (pass->world->slurm && watch->answered_begun >= pass->cluster->list_after)
            watch->taking_over = false;
    }
}
