/* attempts.c - launching once: a create call, from its token to a certain outcome */
#include <inttypes.h>

#include "plan/pass.h"

enum {
    OUTAGE_TRIES = 3
};
static const double FIRST_BACKOFF = 0.5, LONGEST_BACKOFF = 20, BATCH_LIMIT_SECONDS = 60;

static char *new_token(struct memory *memory)
{
    uint64_t high = memory_random(memory), low = memory_random(memory);
    return xasprintf("%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64, high >> 32,
                     (high >> 16) & 0xffff, high & 0xfff, 0x8000 | (low >> 50),
                     low & UINT64_C(0xffffffffffff));
}

size_t batch_allowance(struct pass *pass, const struct site *site, size_t wanted)
{
    const struct watch *watch = table_get(&pass->memory->watches, site->watch);
    if (watch->creates_in_flight >= site->cloud->max_concurrent_creates)
        return 0;
    double size = fmin((double)wanted, (double)site->driver->traits.max_batch);
    if (watch->batch_limit > 0 && pass->now < watch->batch_limit_until)
        size = fmin(size, watch->batch_limit);

    /* While the account's allowance refills, a call is made for two seconds' worth at a time. */
    double least = floor(fmax(fmin(fmin(size, site->instances.burst), 2 * site->instances.per_second), 1));
    double delay = fmax(bucket_delay(&watch->creates, site->creates, pass->now, 1),
                        bucket_delay(&watch->instances, site->instances, pass->now, least));
    delay = fmax(delay, watch->throttled_until - pass->now);
    if (delay > 0) {
        wake_at(pass, pass->now + delay + 0.001);
        return 0;
    }
    return (size_t)fmax(fmin(size, floor(bucket_available(&watch->instances, site->instances, pass->now))),
                        1);
}

static void send_attempt(struct pass *pass, struct attempt *attempt, const struct offer *offer)
{
    struct watch *watch = table_get(&pass->memory->watches, attempt->watch);
    struct call *call = call_cloud(pass, CALL_CREATE, watch);
    call->launch_id = xstrdup(attempt->record.key);
    call->pool = xstrdup(attempt->pool);
    call->controller = xstrdup(pass->world->host);
    call->controller_address = xstrdup(attempt->controller_address);
    call->config = config_ref(pass->catalog->config);
    call->offering = offer->offering;
    call->min_count = (size_t)attempt->min_count;
    call->room_needed = (size_t)attempt->room_needed;
    call->repeat = attempt->in_doubt;
    strvec_add_all(&call->nodes, &attempt->nodes);
    strvec_add_all(&call->tags, &attempt->tags);

    attempt->calling = true;
    attempt->tries++;
    bucket_spend(&watch->creates, offer->site->creates, pass->now, 1);
    if (!attempt->in_doubt)
        bucket_spend(&watch->instances, offer->site->instances, pass->now, (double)attempt->nodes.count);
}

static void add_job_tags(struct strvec *tags, const struct order *order)
{
    if (order->job)
        strvec_addf(tags, "scloud-job=%s", order->job->label);
    if (order->owner && order->owner->user)
        strvec_addf(tags, "scloud-user=%s", order->owner->user);
    if (order->owner && order->owner->account)
        strvec_addf(tags, "scloud-account=%s", order->owner->account);
}

static void report_attempt(struct pass *pass, enum level level, const char *kind,
                           const struct attempt *attempt, const char *message)
{
    struct event *event =
        report(pass, level, kind, (struct subject){ attempt->pool, NULL, attempt->job }, "%s", message);
    strvec_add_all(&event->nodes, &attempt->nodes);
}

void begin_attempt(struct pass *pass, const struct order *order)
{
    const struct offering *offering = order->offer->offering;
    auto_free char *token = new_token(pass->memory);
    struct attempt *attempt = table_obtain(&pass->memory->attempts, token);
    attempt->watch = xstrdup(order->offer->site->watch);
    attempt->pool = xstrdup(order->pool->pool->name);
    attempt->offer = xstrdup(order->offer->key);
    attempt->job = order->job ? xstrdup(order->job->id) : NULL;
    attempt->type = xstrdup(offering->type);
    attempt->controller_address = xstrdup(
        str_or(pass->catalog->config->controller_address, pass->world->slurm->settings.controller_address));
    attempt->spot = offering->spot;
    attempt->price = offering->price;
    attempt->group = order->group;
    attempt->min_count = order->group > 1 ? (int)order->nodes.count : 1;
    attempt->room_needed = order->first_of_group ? order->group : attempt->min_count;
    attempt->begun_at = pass->now;
    strvec_add_all(&attempt->nodes, &order->nodes);
    strvec_add_all(&attempt->tags, &offering->recipe->tags);
    if (order->pool->pool->job_tags)
        add_job_tags(&attempt->tags, order);

    strvec_foreach(name, &order->nodes) {
        struct slot *slot = strmap_get(&pass->slot_by_name, name);
        slot->attempt = attempt;
        slot->needy = false;
    }
    auto_free char *message = xasprintf("asking for %s", order->offer->label);
    report_attempt(pass, LEVEL_INFO, "launch", attempt, message);
    send_attempt(pass, attempt, order->offer);
}

static void refuse(struct pass *pass, struct attempt *attempt, const struct error *err, double asked_at)
{
    const struct offer *offer = strmap_get(&pass->catalog->offer_by_key, attempt->offer);
    struct error cause = *err;
    if (offer)
        error_prefix(&cause, "%s", offer->label);
    report_attempt(pass, LEVEL_WARNING, "refused", attempt, reason_format(&cause, 0).text);
    begin_quiet(pass, (struct refusal){ err, attempt->watch, offer, attempt->group, asked_at });
    /* A repeat that is refused for lack of room would have found the first call's instances. Any other
     * refusal says nothing of the first call. */
    attempt->look_only = true;
    attempt->record.dropped = !attempt->in_doubt || err->cls == ERR_CAPACITY || err->cls == ERR_QUOTA;
}

static void retry_later(struct pass *pass, struct watch *watch, struct attempt *attempt,
                        const struct error *err)
{
    struct reason reason = reason_format(err, 0);
    if (attempt->tries == 1)
        report_attempt(pass, LEVEL_WARNING, "retry", attempt, reason.text);
    attempt->next_at =
        pass->now + fmax(backoff(pass, attempt->tries, FIRST_BACKOFF, LONGEST_BACKOFF), err->retry_after);
    if (err->cls == ERR_THROTTLED)
        watch->throttled_until = fmax(watch->throttled_until, attempt->next_at);
}

void take_create_answer(struct pass *pass, struct watch *watch, const struct call *call)
{
    const struct error *err = &call->err;
    struct attempt *attempt = table_get(&pass->memory->attempts, call->launch_id);
    watch->creates_in_flight--;
    if (!attempt)
        return;
    attempt->calling = false;
    if (err->cls == ERR_NONE || err->cls == ERR_LOST) {
        attempt->record.dropped = true;
        return;
    }
    str_set(&attempt->problem, reason_format(err, 0).text);
    if (err->cls == ERR_UNCERTAIN) {
        attempt->in_doubt = true;
        attempt->answered_at = pass->now;
    }
    if (err->batch_too_large && !attempt->in_doubt && attempt->nodes.count > 1) {
        watch->batch_limit = (int)(attempt->nodes.count / 2);
        watch->batch_limit_until = pass->now + BATCH_LIMIT_SECONDS;
        watch->instances.spent = fmax(watch->instances.spent - (double)attempt->nodes.count, 0);
        attempt->record.dropped = true;
    } else if (err->cls == ERR_UNCERTAIN || err->cls == ERR_THROTTLED ||
               (err->cls == ERR_OUTAGE && (attempt->in_doubt || attempt->tries < OUTAGE_TRIES))) {
        retry_later(pass, watch, attempt, err);
    } else {
        refuse(pass, attempt, err, call->begun_at);
    }
    if (!attempt->in_doubt && !err->batch_too_large)
        watch->instances.spent = fmax(watch->instances.spent - (double)attempt->nodes.count, 0);
}

/* Where an attempt's nodes stand. */
struct standing {
    size_t waiting, found;
    double half_time; /* of the first power-up to end */
};

static struct standing find_standing(const struct pass *pass, const struct attempt *attempt)
{
    struct standing standing = { .half_time = INFINITY };
    strvec_foreach(name, &attempt->nodes) {
        const struct slot *slot = strmap_get(&pass->slot_by_name, name);
        if (!slot)
            continue;
        ptrvec_foreach(const struct machine, machine, &slot->machines)
            standing.found += str_eq(machine->launch, attempt->record.key);
        if (slot->attempt == attempt && slot_is_wanted(slot) && !slot->primary) {
            standing.waiting++;
            standing.half_time = fmin(standing.half_time, (slot->memo->asked_at + slot->deadline) / 2);
        }
    }
    return standing;
}

static bool has_another_cloud(const struct pass *pass, const struct attempt *attempt)
{
    const struct pool_state *pool = strmap_get(&pass->pool_by_name, attempt->pool);
    for (size_t at = 0; pool && at < pool->offers->count; at++) {
        const struct offer *offer = pool->offers->items[at];
        if (!str_eq(offer->site->watch, attempt->watch) && !offer_quiet(pass, offer, attempt->group))
            return true;
    }
    return false;
}

static void repeat_when_due(struct pass *pass, struct attempt *attempt, const struct offer *offer)
{
    wake_at(pass, attempt->next_at);
    if (pass->now >= attempt->next_at && batch_allowance(pass, offer->site, attempt->nodes.count) > 0)
        send_attempt(pass, attempt, offer);
}

static void continue_attempt(struct pass *pass, struct attempt *attempt)
{
    const struct watch *watch = table_get(&pass->memory->watches, attempt->watch);
    const struct offer *offer = strmap_get(&pass->catalog->offer_by_key, attempt->offer);
    const struct pool_state *pool = strmap_get(&pass->pool_by_name, attempt->pool);
    const struct driver *driver = watch ? watch_driver(pass, watch) : NULL;
    struct standing standing = find_standing(pass, attempt);
    bool may_send = driver && offer && pool && !pool->memo->paused && !login_quiet_until(pass, watch);
    struct error cause;
    bool superseded =
        !may_send || standing.waiting < attempt->nodes.count || offer_quiet(pass, offer, attempt->group);

    if (!driver || standing.found >= attempt->nodes.count || (superseded && !attempt->in_doubt)) {
        attempt->record.dropped = true;
    } else if (attempt->in_doubt) {
        double settle_time = driver->traits.settle_time;
        attempt->look_only |= settle_time > 0 || !may_send || standing.waiting == 0;
        double settled_at =
            attempt->answered_at + (settle_time > 0 ? settle_time : pass->policy->orphan_grace);
        if (!attempt->look_only && offer)
            repeat_when_due(pass, attempt, offer);
        else
            attempt->record.dropped = watch->listed_at >= settled_at;
    } else if (pass->now >= standing.half_time && has_another_cloud(pass, attempt) &&
               reason_parse(attempt->problem, &cause)) {
        refuse(pass, attempt, &cause, attempt->begun_at);
    } else {
        wake_at(pass, standing.half_time);
        repeat_when_due(pass, attempt, offer);
    }
}

void continue_attempts(struct pass *pass)
{
    table_foreach(struct attempt, attempt, &pass->memory->attempts) {
        if (!attempt->calling)
            continue_attempt(pass, attempt);
    }
    ptrvec_foreach(struct slot, slot, &pass->slots) {
        if (slot->attempt && slot->attempt->record.dropped)
            slot->attempt = NULL;
        slot->needy =
            slot->pool && slot_is_wanted(slot) && !slot->primary && !slot->attempt && !slot->has_running_job;
    }
}
