/* watches.c - which clouds are listed, and when */
#include "plan/pass.h"

/* Seconds between listings while the cloud is changing an instance, and while a guest is booting. */
static const double CHANGING_INTERVAL = 2, BOOTING_INTERVAL = 5;

const struct driver *watch_driver(const struct pass *pass, const struct watch *watch)
{
    return pass->catalog->find_driver(watch->driver);
}

bool watch_is_current(const struct pass *pass, const struct watch *watch)
{
    return watch && watch->list_answered > 0 && !watch->problem &&
           watch->listed_at >= pass->cluster->doubt_since;
}

bool machine_is_current(const struct pass *pass, const struct machine *machine)
{
    return watch_is_current(pass, table_get(&pass->memory->watches, machine->watch));
}

void update_watches(struct pass *pass)
{
    ptrvec_foreach(const struct site, site, &pass->catalog->sites) {
        struct watch *watch = table_obtain(&pass->memory->watches, site->watch);
        str_set(&watch->cloud, site->cloud->name);
        str_set(&watch->driver, site->cloud->driver);
        str_set(&watch->cluster, pass->catalog->cluster);
        secret_free(watch->settings);
        watch->settings = cloud_config_save(site->cloud);
        watch->retired_at = 0;
    }
    table_foreach(struct watch, watch, &pass->memory->watches) {
        if (watch->retired_at || strmap_get(&pass->catalog->site_by_watch, watch->record.key))
            continue;
        watch->retired_at = pass->now;
        report(pass, LEVEL_INFO, "retired", (struct subject){ 0 },
               "cloud %s has changed or left the configuration; the old one is watched until it is empty",
               watch->cloud);
    }
}

/* What one cloud holds. */
struct contents {
    bool any, active;
    double interval;
};

/* Something that the cloud has been at for long is looked at less often. */
static double changing_interval(const struct pass *pass, double since)
{
    return fmax(fmin((pass->now - since) / 2 + 0.25, CHANGING_INTERVAL), (pass->now - since) / 30);
}

static double machine_interval(const struct pass *pass, const struct machine *machine)
{
    if (machine->goal != GOAL_RUN)
        return machine_is_parked(machine) ? INFINITY : changing_interval(pass, machine->goal_at);
    if (machine->missing == 1)
        return CHANGING_INTERVAL;
    if (machine->up_at || machine->stale)
        return INFINITY;
    return machine->state == INSTANCE_RUNNING && machine->address
               ? BOOTING_INTERVAL
               : changing_interval(pass, machine->started_at);
}

static struct contents survey(const struct pass *pass, const struct watch *watch)
{
    struct contents contents = { .interval = pass->policy->poll_interval };
    table_foreach(const struct machine, machine, &pass->memory->machines) {
        if (!machine->ours || machine->gone_at || !str_eq(machine->watch, watch->record.key))
            continue;
        contents.any = true;
        contents.active |= !machine_is_parked(machine);
        contents.interval = fmin(contents.interval, machine_interval(pass, machine));
    }
    table_foreach(const struct attempt, attempt, &pass->memory->attempts) {
        if (!str_eq(attempt->watch, watch->record.key))
            continue;
        contents.any = contents.active = true;
        if (attempt->in_doubt)
            contents.interval = fmin(contents.interval, changing_interval(pass, attempt->begun_at));
    }
    return contents;
}

static double listing_due(const struct pass *pass, const struct watch *watch, double interval)
{
    if (watch->list_begun == 0 || watch->list_begun < pass->cluster->list_after)
        return pass->now;
    if (watch->list_failures > 0)
        interval = fmax(interval, fmin(ldexp(1, watch->list_failures > 10 ? 10 : watch->list_failures - 1),
                                       pass->policy->poll_interval));
    /* A large cloud takes seconds to list, and must be left time for other calls. */
    double took = watch->problem ? 0 : watch->list_answered - watch->answered_begun;
    return watch->list_answered + fmax(interval, took);
}

static void plan_listing(struct pass *pass, struct watch *watch)
{
    struct plan *plan = pass->plan;
    struct contents contents = survey(pass, watch);
    bool calling = watch->listing || watch->creates_in_flight || watch->chores_in_flight;
    double barred_until = login_quiet_until(pass, watch);
    if (watch->retired_at && !contents.any && !calling && pass->world->slurm &&
        (watch->answered_begun >= watch->retired_at || barred_until)) {
        watch->record.dropped = true;
        return;
    }

    double due = fmax(listing_due(pass, watch, contents.interval), barred_until);
    if (!watch->listing && due <= pass->now) {
        call_cloud(pass, CALL_LIST, watch);
        watch->list_begun = pass->now;
    } else if (!watch->listing) {
        wake_at(pass, due);
    }
    plan->busy |= contents.active || calling || watch->listing;
    plan->listed_since = fmin(plan->listed_since, barred_until ? pass->now : watch->answered_begun);
    if (!plan->problem && (watch->problem || barred_until))
        plan->problem = xasprintf("cloud %s could not be listed: %s", watch->cloud,
                                  str_or(watch->problem, "it has refused the credentials"));
}

void plan_listings(struct pass *pass)
{
    pass->plan->listed_since = pass->now;
    table_foreach(struct watch, watch, &pass->memory->watches)
        plan_listing(pass, watch);
    if (pass->world->slurm && !pass->plan->problem)
        pass->cluster->passed_at = fmax(pass->cluster->passed_at, pass->plan->listed_since);
}
