/* quiet.c - remembers refusals, so that a cloud is not asked again for what it has just refused */
#include "plan/pass.h"

static enum scope scope_of(const struct error *err)
{
    switch (err->cls) {
    case ERR_CAPACITY:
    case ERR_PREEMPTED:
        return SCOPE_CAPACITY;
    case ERR_QUOTA:
        return SCOPE_QUOTA;
    case ERR_THROTTLED:
    case ERR_OUTAGE:
    case ERR_UNCERTAIN:
        return SCOPE_CLOUD;
    default:
        return err->login_refused ? SCOPE_CLOUD : SCOPE_OFFER;
    }
}

static char *cloud_key(const char *watch)
{
    return xasprintf("cloud/%s", watch);
}

void begin_quiet(struct pass *pass, struct refusal refusal)
{
    enum scope scope = scope_of(refusal.err);
    if (scope != SCOPE_CLOUD && !refusal.offer)
        return;
    auto_free char *key =
        refusal.offer ? xstrdup(refusal.offer->quiet_keys[scope]) : cloud_key(refusal.watch);
    struct quiet *quiet = table_obtain(&pass->memory->quiets, key);
    int count = scope == SCOPE_CAPACITY || scope == SCOPE_QUOTA ? refusal.count : 1;

    /* Calls that were in flight together are one try. */
    if (pass->now < quiet->until || refusal.asked_at < quiet->since) {
        quiet->refused_count = count < quiet->refused_count ? count : quiet->refused_count;
        quiet->stops_listing |= refusal.err->login_refused;
        if (pass->now < quiet->until)
            return;
    } else {
        quiet->period =
            fmax(pass->policy->quiet_period, fmin(quiet->period * 2, pass->policy->max_quiet_period));
        quiet->refused_count = count;
        quiet->stops_listing = refusal.err->login_refused;
    }
    struct error cause = *refusal.err;
    if (refusal.offer && scope != SCOPE_CLOUD)
        error_prefix(&cause, "%s", refusal.offer->label);
    str_set(&quiet->watch, refusal.watch);
    str_set(&quiet->cause, reason_format(&cause, 0).text);
    quiet->since = pass->now;
    quiet->until = pass->now + quiet->period;
    report(pass, LEVEL_WARNING, "quiet", (struct subject){ 0 }, "%s",
           reason_format(&cause, quiet->until).text);
}

const struct quiet *offer_quiet(const struct pass *pass, const struct offer *offer, int count)
{
    const struct quiet *longest = NULL;
    for (size_t scope = 0; scope < SCOPE_COUNT; scope++) {
        const struct quiet *quiet = table_get(&pass->memory->quiets, offer->quiet_keys[scope]);
        if (quiet && quiet->until > pass->now && count >= quiet->refused_count &&
            (!longest || quiet->until > longest->until))
            longest = quiet;
    }
    return longest;
}

/* What was refused last time is asked for by one call, and the rest wait for its answer. */
bool offer_is_on_trial(const struct pass *pass, const struct offer *offer)
{
    for (size_t scope = 0; scope < SCOPE_COUNT; scope++) {
        const char *key = offer->quiet_keys[scope];
        const struct quiet *quiet = table_get(&pass->memory->quiets, key);
        if (!quiet)
            continue;
        table_foreach(const struct attempt, attempt, &pass->memory->attempts) {
            const struct offer *asked = strmap_get(&pass->catalog->offer_by_key, attempt->offer);
            if (asked && attempt->calling && attempt->begun_at >= quiet->since &&
                str_eq(asked->quiet_keys[scope], key))
                return true;
        }
    }
    return false;
}

void offer_succeeded(struct pass *pass, const struct machine *machine)
{
    const struct offer *offer = strmap_get(&pass->catalog->offer_by_key, machine->offer);
    for (size_t scope = 0; offer && scope < SCOPE_COUNT; scope++) {
        struct quiet *quiet = table_get(&pass->memory->quiets, offer->quiet_keys[scope]);
        /* The first of a job's instances does not show that there is room for all of them. */
        bool proves_room = machine->group == 1 ? quiet && quiet->refused_count == 1 : machine->up_at > 0;
        if (quiet && proves_room && machine->started_at > quiet->since &&
            machine->group >= quiet->refused_count)
            quiet->record.dropped = true;
    }
}

double login_quiet_until(const struct pass *pass, const struct watch *watch)
{
    auto_free char *key = cloud_key(watch->record.key);
    const struct quiet *quiet = table_get(&pass->memory->quiets, key);
    return quiet && quiet->stops_listing && quiet->until > pass->now ? quiet->until : 0;
}

double pool_quiet_until(const struct pass *pass, const struct pool_state *pool, int count,
                        struct error *cause)
{
    auto_strvec struct strvec other_codes = { 0 };
    double until = INFINITY;
    ptrvec_foreach(const struct offer, offer, pool->offers) {
        const struct quiet *quiet = offer_quiet(pass, offer, count);
        struct error found = { ERR_UNRECOGNISED };
        if (!quiet)
            return 0;
        until = fmin(until, quiet->until);
        reason_parse(quiet->cause, &found);
        if (offer_at == 0)
            *cause = found;
        else if (!str_eq(found.code, cause->code) && !strvec_has(&other_codes, found.code))
            strvec_add(&other_codes, found.code);
    }
    auto_free char *codes = strvec_join(&other_codes, ", ");
    if (pool->offers->count > 1)
        error_set_code(cause, cause->cls, cause->code, "%s (all %zu offerings refused%s%s)", cause->text,
                       pool->offers->count, *codes ? ", others with " : "", codes);
    return until;
}

static void end_pool_quiets(struct pass *pass, const struct pool_offers *entry)
{
    ptrvec_foreach(const struct offer, offer, &entry->offers) {
        for (size_t scope = 0; scope < SCOPE_COUNT; scope++) {
            struct quiet *quiet = table_get(&pass->memory->quiets, offer->quiet_keys[scope]);
            if (quiet)
                quiet->record.dropped = true;
        }
    }
    struct pool_memo *memo = table_obtain(&pass->memory->pools, entry->pool->name);
    memo->boot_failures = memo->ration_need = 0;
    memo->broken_until = memo->broken_period = 0;
    strvec_foreach(name, &entry->pool->nodes) {
        struct node_memo *node = table_get(&pass->memory->nodes, name);
        if (node)
            node->hold_until = 0;
    }
}

void end_quiets(struct pass *pass, const char *pool)
{
    ptrvec_foreach(const struct pool_offers, entry, &pass->catalog->pools) {
        if (!pool || str_eq(pool, entry->pool->name))
            end_pool_quiets(pass, entry);
    }
    table_foreach(struct quiet, quiet, &pass->memory->quiets)
        quiet->record.dropped = !pool;
}

void forget_old_quiets(struct pass *pass)
{
    table_foreach(struct quiet, quiet, &pass->memory->quiets) {
        const struct watch *watch = table_get(&pass->memory->watches, quiet->watch);
        bool logged_in = quiet->stops_listing && watch && watch->listed_at > quiet->since;
        quiet->record.dropped = logged_in || pass->now > quiet->until + pass->policy->max_quiet_period;
        wake_at(pass, quiet->until);
    }
}
