#include "picture.h"

#include "plan/reason.h"
#include "util/text.h"
#include "words.h"

void picture_release(struct picture *picture)
{
    ledger_close(picture->ledger);
    memory_release(&picture->memory);
    slurm_view_release(&picture->view);
    catalog_destroy(picture->catalog);
    config_unref(picture->config);
}

const char *picture_pool_of(const struct picture *picture, const char *node)
{
    const struct pool *pool = picture->config ? config_pool_of(picture->config, node) : NULL;
    return pool ? pool->name : NULL;
}

bool picture_manages(const struct picture *picture, const struct slurm_node *node)
{
    if (picture->config)
        return picture_pool_of(picture, node->name) != NULL;
    return (node->state & NODE_CLOUD) || reason_author(node->reason) == REASON_SCLOUD;
}

bool node_in_partition(const struct slurm_node *node, const char *partition)
{
    auto_strvec struct strvec names = { 0 };
    strvec_split(&names, node->partitions, ",");
    return strvec_has(&names, partition);
}

const char *standing_name(enum standing standing)
{
    static const char *const names[STANDING_COUNT] = {
        [STANDING_LAUNCHING] = "launching", [STANDING_BOOTING] = "booting",   [STANDING_RUNNING] = "running",
        [STANDING_ENDED] = "ended",         [STANDING_ORPHANED] = "orphaned", [STANDING_KEPT] = "kept",
        [STANDING_STOPPING] = "stopping",   [STANDING_STOPPED] = "stopped",   [STANDING_LEAVING] = "leaving",
        [STANDING_FOREIGN] = "foreign",
    };
    return names[standing];
}

static enum standing standing_of(const struct picture *picture, const struct machine *machine)
{
    const struct node_memo *memo = table_get(&picture->memory.nodes, machine->node);
    if (!machine->ours)
        return STANDING_FOREIGN;
    if (machine->goal == GOAL_REMOVE)
        return STANDING_LEAVING;
    if (machine->goal == GOAL_PARK)
        return machine_is_parked(machine) ? STANDING_STOPPED : STANDING_STOPPING;
    if (memo && memo->kept)
        return STANDING_KEPT;
    if (machine_is_dead(machine))
        return STANDING_ENDED;
    if (machine->orphaned_at > 0 || !machine->node)
        return STANDING_ORPHANED;
    return machine->up_at > 0 ? STANDING_RUNNING : STANDING_BOOTING;
}

static const char *cloud_of(const struct picture *picture, const char *watch_key)
{
    const struct watch *watch = table_get(&picture->memory.watches, watch_key);
    return watch ? watch->cloud : NULL;
}

static void add_sighting(struct ptrvec *sightings, const struct sighting *sighting)
{
    struct sighting *copy = xcalloc(1, sizeof(*copy));
    *copy = *sighting;
    ptrvec_add(sightings, copy);
}

void picture_sightings(const struct picture *picture, struct ptrvec *sightings)
{
    auto_strmap struct strmap launch_by_node = { 0 };
    table_foreach(const struct machine, machine, &picture->memory.machines) {
        if (machine->gone_at > 0)
            continue;
        if (machine->node)
            strmap_put(&launch_by_node, machine->node, machine->launch);
        add_sighting(sightings,
                     &(struct sighting){ .node = machine->node,
                                         .pool = machine->pool,
                                         .cloud = cloud_of(picture, machine->watch),
                                         .type = machine->type,
                                         .reason = machine->fault ? machine->fault : machine->notice,
                                         .standing = standing_of(picture, machine),
                                         .spot = machine->spot,
                                         .billed = machine->billed_from > 0,
                                         .price = machine->price,
                                         .since = machine->started_at,
                                         .machine = machine });
    }
    table_foreach(const struct attempt, attempt, &picture->memory.attempts) {
        strvec_foreach(name, &attempt->nodes) {
            if (str_eq(strmap_get(&launch_by_node, name), attempt->record.key))
                continue;
            add_sighting(sightings, &(struct sighting){ .node = name,
                                                        .pool = attempt->pool,
                                                        .cloud = cloud_of(picture, attempt->watch),
                                                        .type = attempt->type,
                                                        .reason = attempt->problem,
                                                        .standing = STANDING_LAUNCHING,
                                                        .spot = attempt->spot,
                                                        .billed = true,
                                                        .price = attempt->price,
                                                        .since = attempt->begun_at });
        }
    }
}

void sightings_release(struct ptrvec *sightings)
{
    ptrvec_foreach(struct sighting, sighting, sightings)
        free(sighting);
    ptrvec_release(sightings);
}

void put_sighting(json_object *object, const struct sighting *sighting)
{
    put_text(object, "node", sighting->node);
    put_text(object, "pool", sighting->pool);
    put_text(object, "cloud", sighting->cloud);
    json_put_str(object, "state", standing_name(sighting->standing));
    put_text(object, "type", sighting->type);
    json_put_bool(object, "spot", sighting->spot);
    if (sighting->price >= 0 && sighting->standing != STANDING_FOREIGN)
        json_put_number(object, "price", sighting->price);
    put_time(object, "since", sighting->since);
    put_reason(object, sighting->reason);
    if (!sighting->machine)
        return;
    put_text(object, "id", sighting->machine->id);
    put_text(object, "address", sighting->machine->address);
    put_text(object, "controller", sighting->machine->controller);
    json_put_str(object, "cloud_state", instance_state_name(sighting->machine->state));
}

static bool pool_meets(const struct pool_offers *entry, const struct quiet *quiet)
{
    ptrvec_foreach(const struct offer, offer, &entry->offers) {
        for (size_t scope = 0; scope < SCOPE_COUNT; scope++) {
            if (str_eq(offer->quiet_keys[scope], quiet->record.key))
                return true;
        }
    }
    return false;
}

void push_quiets(json_object *array, const struct picture *picture, const struct strvec *pools)
{
    table_foreach(const struct quiet, quiet, &picture->memory.quiets) {
        if (quiet->until <= picture->now)
            continue;
        auto_json json_object *met = json_object_new_array();
        bool wanted = !pools;
        ptrvec_foreach(const struct pool_offers, entry, &picture->catalog->pools) {
            if (!pool_meets(entry, quiet))
                continue;
            push_text(met, entry->pool->name);
            wanted = wanted || strvec_has(pools, entry->pool->name);
        }
        if (!wanted)
            continue;
        json_object *object = json_push_object(array);
        put_text(object, "cloud", cloud_of(picture, quiet->watch));
        json_object_object_add(object, "pools", take(met));
        json_put_int(object, "min_nodes", quiet->refused_count);
        put_time(object, "since", quiet->since);
        put_time(object, "until", quiet->until);
        put_reason(object, quiet->cause);
    }
}
