/* answers.c - takes what the clouds have said into the memory */
#include "plan/pass.h"

static void set_cause(char **field, const struct error *cause)
{
    str_set(field, cause ? reason_format(cause, 0).text : NULL);
}

static void inherit_from_attempt(struct machine *machine, const struct attempt *attempt)
{
    machine->ours = true;
    machine->offer = xstrdup(attempt->offer);
    machine->job = attempt->group > 1 ? xstrdup(attempt->job) : NULL;
    machine->group = attempt->group;
    machine->spot = attempt->spot;
    machine->price = attempt->price;
    machine->started_at = attempt->begun_at;
    if (!machine->type)
        machine->type = xstrdup(attempt->type);
}

/* By the watch's settings, since its cloud may have left the configuration. */
static double listed_price(const struct pass *pass, const struct machine *machine)
{
    const struct watch *watch = table_get(&pass->memory->watches, machine->watch);
    const struct site *site = strmap_get(&pass->catalog->site_by_watch, machine->watch);
    if (!machine->type)
        return -1;
    if (site)
        return cloud_config_price(site->cloud, machine->type, machine->spot);
    struct error unused;
    struct cloud_config *cloud = cloud_config_restore(watch->settings, &unused);
    double price = cloud ? cloud_config_price(cloud, machine->type, machine->spot) : -1;
    cloud_config_free(cloud);
    return price;
}

static void adopt(struct pass *pass, struct machine *machine, const struct instance *instance)
{
    const struct offer *offer = machine_offer(pass, machine);
    machine->adopted = true;
    machine->group = 1;
    machine->started_at = instance->created > 0 ? fmin(instance->created, pass->now) : pass->now;
    machine->price = offer ? offer->offering->price : listed_price(pass, machine);
}

/* The record for an instance, made if need be. NULL for one that ended without our ever knowing it. */
static struct machine *obtain_machine(struct pass *pass, const struct call *call,
                                      const struct instance *instance)
{
    const char *launch = str_or(call->launch_id, instance->launch);
    auto_free char *key = xasprintf("%s/%s", str_or(launch, ""), instance->id);
    struct machine *machine = table_get(&pass->memory->machines, key);
    const struct attempt *attempt = table_get(&pass->memory->attempts, launch);
    if (machine || (!attempt && instance->state == INSTANCE_TERMINATED))
        return machine;

    machine = table_obtain(&pass->memory->machines, key);
    machine->watch = xstrdup(call->watch);
    machine->id = xstrdup(instance->id);
    machine->launch = xstrdup(launch);
    machine->pool = xstrdup(str_or(call->pool, instance->pool));
    machine->recipe = xstrdup(call->offering ? call->offering->recipe->digest : instance->recipe);
    machine->controller = xstrdup(str_or(call->controller, instance->controller));
    machine->type = xstrdup(instance->type);
    machine->spot = instance->spot;
    if (attempt)
        inherit_from_attempt(machine, attempt);
    else
        adopt(pass, machine, instance);
    return machine;
}

/* Listings lag, so for a while one that was parked may still be shown so. */
static bool is_news_of_parking(const struct pass *pass, const struct machine *machine,
                               const struct instance *instance, double begun_at)
{
    if (machine->goal != GOAL_RUN || !machine->restarted ||
        (instance->state != INSTANCE_STOPPED && instance->state != INSTANCE_STOPPING))
        return false;
    if (machine->start_due || begun_at <= machine->accepted_at)
        return true;
    bool refused = instance->fault && instance->fault->cls != ERR_LOST;
    return !refused && begun_at < machine->accepted_at + pass->policy->orphan_grace;
}

static void take_state(struct pass *pass, struct machine *machine, const struct instance *instance,
                       double begun_at)
{
    if (machine->state == INSTANCE_TERMINATED || is_news_of_parking(pass, machine, instance, begun_at))
        return;
    machine->state = instance->state;
    machine->gone_at = 0;
    if (!machine->node)
        machine->node = xstrdup(instance->node);
    if (instance->address && !str_eq(instance->address, machine->address))
        str_set(&machine->address, instance->address);
    if (instance->fault || !machine_is_dead(machine))
        set_cause(&machine->fault, instance->fault);
    set_cause(&machine->notice, instance->notice);
    if (machine->state == INSTANCE_RUNNING && machine->goal == GOAL_RUN && !machine->up_at)
        offer_succeeded(pass, machine);
}

static void take_listing(struct pass *pass, struct watch *watch, const struct call *call)
{
    auto_strmap struct strmap seen = { 0 };
    ptrvec_foreach(const struct instance, instance, &call->instances) {
        struct machine *machine = obtain_machine(pass, call, instance);
        if (!machine)
            continue;
        /* Two entries may be one account: a cloud that was renamed, or listed twice. */
        const struct watch *owner = table_get(&pass->memory->watches, machine->watch);
        if (!owner || (owner->retired_at && !watch->retired_at))
            str_set(&machine->watch, call->watch);
        else if (owner != watch)
            continue;
        strmap_put(&seen, machine->record.key, machine);
        machine->listed = true;
        machine->missing = 0;
        take_state(pass, machine, instance, call->begun_at);
    }
    table_foreach(struct machine, machine, &pass->memory->machines) {
        if (!str_eq(machine->watch, call->watch) || strmap_get(&seen, machine->record.key))
            continue;
        bool had_time = machine->listed || call->begun_at >= machine->started_at + pass->policy->orphan_grace;
        if (had_time && call->begun_at >= machine->accepted_at && machine->missing < 2)
            machine->missing++;
    }
}

static void take_list_answer(struct pass *pass, struct watch *watch, const struct call *call)
{
    struct subject nobody = { 0 };
    watch->listing = false;
    watch->list_answered = pass->now;
    watch->answered_begun = call->begun_at;
    if (call->err.cls == ERR_NONE) {
        if (watch->problem)
            report(pass, LEVEL_INFO, "listed", nobody, "cloud %s answers again", watch->cloud);
        str_set(&watch->problem, NULL);
        watch->list_failures = 0;
        watch->listed_before = watch->listed_at;
        watch->listed_at = call->begun_at;
        take_listing(pass, watch, call);
        return;
    }

    struct error cause = call->err;
    if (!watch->problem || !reason_has_code(watch->problem, str_or(cause.code, "Unspecified"))) {
        error_prefix(&cause, "cannot list cloud %s", watch->cloud);
        report(pass, LEVEL_ERROR, "list_failed", nobody, "%s", reason_format(&cause, 0).text);
    }
    set_cause(&watch->problem, &call->err);
    watch->list_failures++;
    if (call->err.login_refused)
        begin_quiet(pass, (struct refusal){ &call->err, call->watch, NULL, 1, call->begun_at });
}

static void take_created(struct pass *pass, const struct call *call)
{
    ptrvec_foreach(const struct instance, instance, &call->instances) {
        struct machine *machine = obtain_machine(pass, call, instance);
        if (!machine)
            continue;
        /* A listing that has shown it already is newer than this reply. */
        if (!machine->listed)
            take_state(pass, machine, instance, call->begun_at);
        if (machine->goal == GOAL_RUN)
            machine->accepted_at = pass->now;
    }
}

void take_answers(struct pass *pass)
{
    ptrvec_foreach(const struct call, call, &pass->world->answers) {
        struct watch *watch = table_get(&pass->memory->watches, call->watch);
        if (!watch)
            continue;
        if (call->kind == CALL_LIST) {
            take_list_answer(pass, watch, call);
        } else if (call->kind == CALL_CREATE) {
            take_created(pass, call);
            take_create_answer(pass, watch, call);
        } else {
            take_chore_answer(pass, watch, call);
        }
    }
}
