#include "cloud/gce/preemption.h"

#include <pthread.h>

#include "cloud/gce/names.h"
#include "cloud/instance.h"
#include "util/clock.h"
#include "util/text.h"

#define PREEMPTED "compute.instances.preempted"

enum {
    MEMORY = 600 /* seconds for which a vanished instance is looked for, and reported */
};

struct sighting {
    char *cluster;
    struct instance *instance; /* as it will be reported once it is gone */
    double seen;
    bool forgotten;
};

struct gce_spots {
    pthread_mutex_t lock;
    struct ptrvec sightings;
    struct strmap by_id;
};

struct gce_spots *gce_spots_create(void)
{
    struct gce_spots *spots = xcalloc(1, sizeof(*spots));

    pthread_mutex_init(&spots->lock, NULL);
    return spots;
}

static void sighting_free(struct sighting *sighting)
{
    free(sighting->cluster);
    instance_free(sighting->instance);
    free(sighting);
}

void gce_spots_destroy(struct gce_spots *spots)
{
    ptrvec_foreach(struct sighting, sighting, &spots->sightings)
        sighting_free(sighting);
    ptrvec_release(&spots->sightings);
    strmap_release(&spots->by_id);
    pthread_mutex_destroy(&spots->lock);
    free(spots);
}

static struct instance *remains_of(const struct instance *instance)
{
    struct instance *remains = xcalloc(1, sizeof(*remains));

    *remains = (struct instance){
        .id = xstrdup(instance->id),
        .node = xstrdup(instance->node),
        .controller = xstrdup(instance->controller),
        .pool = xstrdup(instance->pool),
        .launch = xstrdup(instance->launch),
        .recipe = xstrdup(instance->recipe),
        .type = xstrdup(instance->type),
        .spot = true,
        .state = INSTANCE_TERMINATED,
        .created = instance->created,
    };
    return remains;
}

void gce_spots_remember(struct gce_spots *spots, const char *cluster, const struct ptrvec *instances)
{
    pthread_mutex_lock(&spots->lock);
    ptrvec_foreach(const struct instance, instance, instances) {
        struct sighting *sighting = strmap_get(&spots->by_id, instance->id);

        if (!sighting && instance->spot) {
            sighting = xcalloc(1, sizeof(*sighting));
            sighting->cluster = xstrdup(cluster);
            sighting->instance = remains_of(instance);
            ptrvec_add(&spots->sightings, sighting);
            strmap_put(&spots->by_id, sighting->instance->id, sighting);
        }
        if (sighting)
            sighting->seen = clock_monotonic();
    }
    pthread_mutex_unlock(&spots->lock);
}

void gce_spots_forget(struct gce_spots *spots, const struct strvec *ids)
{
    pthread_mutex_lock(&spots->lock);
    strvec_foreach(id, ids) {
        struct sighting *sighting = strmap_get(&spots->by_id, id);

        if (sighting)
            sighting->forgotten = true;
    }
    pthread_mutex_unlock(&spots->lock);
}

static void drop_old_sightings(struct gce_spots *spots)
{
    double oldest = clock_monotonic() - MEMORY;
    size_t kept = 0;

    strmap_release(&spots->by_id);
    ptrvec_foreach(struct sighting, sighting, &spots->sightings)
        if (sighting->seen < oldest) {
            sighting_free(sighting);
        } else {
            spots->sightings.items[kept++] = sighting;
            strmap_put(&spots->by_id, sighting->instance->id, sighting);
        }
    spots->sightings.count = kept;
}

/* Fill 'vanished' with the remains of those that are not listed, and 'suspects' with them and the stopped. */
static void find_suspects(struct gce_spots *spots, const char *cluster, const struct ptrvec *instances,
                          struct ptrvec *vanished, struct ptrvec *suspects)
{
    auto_strmap struct strmap listed = { 0 };

    ptrvec_foreach(const struct instance, instance, instances)
        strmap_put(&listed, instance->id, instance);
    pthread_mutex_lock(&spots->lock);
    drop_old_sightings(spots);
    ptrvec_foreach(const struct sighting, sighting, &spots->sightings) {
        struct instance *instance = strmap_get(&listed, sighting->instance->id);

        if (sighting->forgotten || !str_eq(sighting->cluster, cluster))
            continue;
        if (!instance) {
            instance = remains_of(sighting->instance);
            ptrvec_add(vanished, instance);
        }
        if (instance->state != INSTANCE_PENDING && instance->state != INSTANCE_RUNNING)
            ptrvec_add(suspects, instance);
    }
    pthread_mutex_unlock(&spots->lock);
}

static int blame_preemptions(void *suspect_by_name, json_object *page, struct error *err)
{
    json_object *operations = json_array(page, "items");

    for (size_t i = 0; i < json_count(operations); i++) {
        json_object *operation = json_object_array_get_idx(operations, i);
        struct instance *instance =
            strmap_get(suspect_by_name, gce_last_segment(json_str(operation, "targetLink")));

        if (instance && str_eq(json_str(operation, "operationType"), PREEMPTED)) {
            error_set_code(err, ERR_PREEMPTED, PREEMPTED, "Compute Engine took back the Spot VM");
            instance_set_error(&instance->fault, err);
        }
    }
    return 0;
}

static void read_operations(struct gce_api *api, const struct ptrvec *suspects)
{
    auto_strmap struct strmap by_name = { 0 };
    auto_strvec struct strvec paths = { 0 };
    struct gce_query query = {
        .filter = "operationType = \"" PREEMPTED "\"",
        .kind = "compute#operationList",
        .fields = "items(operationType,targetLink)",
        .page_size = 500,
        .visit = blame_preemptions,
        .context = &by_name,
    };
    struct error ignored;

    ptrvec_foreach(const struct instance, instance, suspects) {
        auto_free char *path =
            xasprintf("zones/%.*s/operations", (int)strcspn(instance->id, "/"), instance->id);

        strmap_put(&by_name, gce_last_segment(instance->id), instance);
        if (!strvec_has(&paths, path))
            strvec_add(&paths, path);
    }
    strvec_foreach(path, &paths) {
        query.path = path;
        if (gce_each_page(api, &query, &ignored) < 0)
            break;
    }
}

void gce_spots_explain(struct gce_spots *spots, struct gce_api *api, const char *cluster,
                       struct ptrvec *instances)
{
    auto_ptrvec struct ptrvec vanished = { 0 };
    auto_ptrvec struct ptrvec suspects = { 0 };

    gce_spots_remember(spots, cluster, instances);
    find_suspects(spots, cluster, instances, &vanished, &suspects);
    read_operations(api, &suspects);
    ptrvec_foreach(struct instance, remains, &vanished)
        if (remains->fault)
            ptrvec_add(instances, remains);
        else
            instance_free(remains);
}
