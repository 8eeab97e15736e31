/* room.c - caps and budgets. All that may be costing money counts, from before the call until it is gone. */
#include <limits.h>

#include "plan/pass.h"

void use_room(struct pass *pass, struct pool_state *pool, int count, double price)
{
    double cost = count * fmax(price, 0);
    pass->cost += cost;
    if (pool) {
        pool->instances += count;
        pool->cost += cost;
    }
}

static void count_leaving(struct pass *pass, struct pool_state *pool, int count, double price)
{
    double cost = count * fmax(price, 0);
    pass->leaving_cost += cost;
    if (pool) {
        pool->leaving += count;
        pool->leaving_cost += cost;
    }
}

static void count_attempt(struct pass *pass, const struct attempt *attempt)
{
    struct pool_state *pool = strmap_get(&pass->pool_by_name, attempt->pool);
    strvec_foreach(name, &attempt->nodes) {
        const struct slot *slot = strmap_get(&pass->slot_by_name, name);
        bool counted = false;
        for (size_t at = 0; slot && at < slot->machines.count; at++) {
            const struct machine *machine = slot->machines.items[at];
            counted |= str_eq(machine->launch, attempt->record.key);
        }
        if (counted)
            continue;
        use_room(pass, pool, 1, attempt->price);
        if (!slot || slot->attempt != attempt || !slot_is_wanted(slot))
            count_leaving(pass, pool, 1, attempt->price);
    }
}

void count_usage(struct pass *pass)
{
    table_foreach(struct machine, machine, &pass->memory->machines) {
        if (!machine->ours || machine->gone_at || machine_is_parked(machine) ||
            machine->state == INSTANCE_TERMINATED)
            continue;
        struct pool_state *pool = strmap_get(&pass->pool_by_name, machine->pool);
        const struct offer *offer = machine_offer(pass, machine);
        if (offer)
            machine->price = offer->offering->price;
        use_room(pass, pool, 1, machine->price);
        if (machine->goal != GOAL_RUN)
            count_leaving(pass, pool, 1, machine->price);
    }
    table_foreach(const struct attempt, attempt, &pass->memory->attempts)
        count_attempt(pass, attempt);
}

static int affordable(double budget, double spent, double price)
{
    if (budget < 0 || price <= 0)
        return INT_MAX;
    return (int)fmin(fmax(floor((budget - spent) / price + 1e-9), 0), INT_MAX);
}

int room_for(const struct pass *pass, const struct pool_state *pool, double price, bool after_leaving,
             struct error *cause)
{
    const struct pool *limits = pool->pool;
    int used = pool->instances - (after_leaving ? pool->leaving : 0);
    int by_cap = limits->max_instances < 0      ? INT_MAX
                 : limits->max_instances > used ? limits->max_instances - used
                                                : 0;
    int by_pool =
        affordable(limits->max_hourly_cost, pool->cost - (after_leaving ? pool->leaving_cost : 0), price);
    int by_cluster = affordable(pass->policy->max_hourly_cost,
                                pass->cost - (after_leaving ? pass->leaving_cost : 0), price);

    if (by_cap <= by_pool && by_cap <= by_cluster) {
        error_set_code(cause, ERR_LIMIT, "MaxInstances", "pool %s may have %d instance%s at once",
                       limits->name, limits->max_instances, limits->max_instances == 1 ? "" : "s");
        return by_cap;
    }
    if (by_pool <= by_cluster) {
        error_set_code(cause, ERR_LIMIT, "MaxHourlyCost", "pool %s may cost %g an hour", limits->name,
                       limits->max_hourly_cost);
        return by_pool;
    }
    error_set_code(cause, ERR_LIMIT, "MaxHourlyCost", "the cluster may cost %g an hour",
                   pass->policy->max_hourly_cost);
    return by_cluster;
}

double cheapest_price(const struct pool_state *pool)
{
    double cheapest = INFINITY;
    ptrvec_foreach(const struct offer, offer, pool->offers)
        cheapest = fmin(cheapest, offer->offering->price);
    return cheapest;
}

int most_instances(const struct pass *pass, const struct pool_state *pool)
{
    const struct pool_state empty = { .pool = pool->pool };
    const struct pass idle = { .policy = pass->policy };
    struct error unused;
    return room_for(&idle, &empty, cheapest_price(pool), false, &unused);
}

bool pool_is_closed(const struct pass *pass, const struct pool_state *pool, struct error *cause,
                    double *retry_at)
{
    const struct pool_memo *memo = pool->memo;
    *retry_at = 0;
    if (memo->paused) {
        error_set_code(cause, ERR_LIMIT, CODE_PAUSED, "an administrator has paused pool %s",
                       pool->pool->name);
        return true;
    }
    if (pass->now >= memo->broken_until || !reason_parse(memo->boot_cause, cause))
        return false;
    error_set_code(cause, ERR_BOOT, cause->code, "pool %s is paused after %d failed boot%s: %s",
                   pool->pool->name, memo->boot_failures, plural((size_t)memo->boot_failures), cause->text);
    *retry_at = memo->broken_until;
    return true;
}
