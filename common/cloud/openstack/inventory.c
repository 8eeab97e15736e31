#include "cloud/openstack/inventory.h"

#include <pthread.h>

#include "cloud/openstack/errors.h"
#include "cloud/openstack/server.h"
#include "util/clock.h"
#include "util/text.h"

struct openstack_inventory {
    struct openstack_session *session;
    pthread_mutex_t lock;
    json_object *known;     /* a server's id to the text of its metadata; no part of it leaves the lock */
    struct strvec surveyed; /* the clusters that have had a whole listing */
};

struct listing {
    struct openstack_inventory *inventory;
    const char *cluster;
    struct ptrvec instances;
    struct strmap by_id;
    struct strvec stubs;
};

struct openstack_inventory *openstack_inventory_create(struct openstack_session *session)
{
    struct openstack_inventory *inventory = xcalloc(1, sizeof(*inventory));

    inventory->session = session;
    inventory->known = json_object_new_object();
    pthread_mutex_init(&inventory->lock, NULL);
    return inventory;
}

void openstack_inventory_destroy(struct openstack_inventory *inventory)
{
    json_object_put(inventory->known);
    strvec_release(&inventory->surveyed);
    pthread_mutex_destroy(&inventory->lock);
    free(inventory);
}

void openstack_inventory_remember(struct openstack_inventory *inventory, const char *id,
                                  json_object *metadata)
{
    pthread_mutex_lock(&inventory->lock);
    json_put_str(inventory->known, id, json_text(metadata));
    pthread_mutex_unlock(&inventory->lock);
}

void openstack_inventory_forget(struct openstack_inventory *inventory, const char *id)
{
    pthread_mutex_lock(&inventory->lock);
    json_object_object_del(inventory->known, id);
    pthread_mutex_unlock(&inventory->lock);
}

char *openstack_server_path(const char *id, const char *after, struct error *err)
{
    if (!*id || id[strspn(id, "0123456789abcdefABCDEF-")]) {
        error_set_code(err, ERR_CONFIG, "BadServerId", "\"%.60s\" is not the id of a server", id);
        return NULL;
    }
    return xasprintf("/servers/%s%s", id, after);
}

json_object *openstack_server_get(struct openstack_session *session, const char *id, struct error *err)
{
    auto_free char *path = openstack_server_path(id, "", err);
    auto_json json_object *reply = path ? openstack_get(session, OPENSTACK_COMPUTE, path, err) : NULL;

    if (!reply)
        return NULL;
    if (!str_eq(json_str(reply, "server.id"), id)) {
        openstack_bad_reply(err, "the server that was asked for");
        return NULL;
    }
    return json_object_get(json_at(reply, "server"));
}

static void add(struct listing *listing, json_object *server)
{
    struct instance *instance = instance_add(&listing->instances);

    openstack_server_parse(server, clock_wall(), instance);
    strmap_put(&listing->by_id, instance->id, instance);
    /* It is expected to vanish, and asking after each of a thousand would hold up the next listing. */
    if (instance->state == INSTANCE_TERMINATING || instance->state == INSTANCE_TERMINATED)
        openstack_inventory_forget(listing->inventory, instance->id);
    else
        openstack_inventory_remember(listing->inventory, instance->id, json_at(server, "metadata"));
}

/* Ask by id after a server of ours, of which 'earlier' is what is known so far. */
static int confirm(struct listing *listing, json_object *earlier, struct error *err)
{
    const char *id = json_str(earlier, "id");
    auto_json json_object *server = openstack_server_get(listing->inventory->session, id, err);

    if (!server && !openstack_not_found(err))
        return -1;
    if (server && openstack_server_is_stub(server))
        add(listing, earlier);
    else if (openstack_server_is_ours(server, listing->cluster))
        add(listing, server);
    else
        openstack_inventory_forget(listing->inventory, id);
    return 0;
}

static int visit_server(void *context, json_object *server, struct error *err)
{
    struct listing *listing = context;
    const char *id = json_str(server, "id");

    if (openstack_server_is_stub(server))
        strvec_add(&listing->stubs, id);
    if (!openstack_server_is_ours(server, listing->cluster) || strmap_get(&listing->by_id, id))
        return 0;
    if (openstack_server_lacks_fault(server))
        return confirm(listing, server, err);
    add(listing, server);
    return 0;
}

/* The cluster's remembered servers that are not in the listing, each with its marks and no status. */
static json_object *find_missing(struct listing *listing)
{
    json_object *missing = json_object_new_array();

    pthread_mutex_lock(&listing->inventory->lock);
    json_object_object_foreach(listing->inventory->known, id, saved) {
        if (strmap_get(&listing->by_id, id))
            continue;

        const char *text = json_object_get_string(saved);
        auto_json json_object *server = json_object_new_object();
        json_put_str(server, "id", id);
        json_object_object_add(server, "metadata", json_parse_object(text, strlen(text)));
        if (openstack_server_is_ours(server, listing->cluster))
            json_object_array_add(missing, take(server));
    }
    pthread_mutex_unlock(&listing->inventory->lock);
    return missing;
}

/* The first listing has no memory to go by, so it is of the whole project: only then does Nova own up to
 * servers that it cannot reach, and show one of ours that has lost its tag. Later ones are filtered. */
static char *listing_query(struct listing *listing, int microversion)
{
    pthread_mutex_lock(&listing->inventory->lock);
    bool surveyed = strvec_has(&listing->inventory->surveyed, listing->cluster);
    pthread_mutex_unlock(&listing->inventory->lock);

    auto_free char *tag = openstack_cluster_tag(listing->cluster);
    return surveyed && microversion >= NOVA_TAGS ? openstack_path("limit=250&tags=", tag, "") : xstrdup("");
}

static int fill(struct listing *listing, struct error *err)
{
    struct openstack_inventory *inventory = listing->inventory;
    int microversion = openstack_microversion(inventory->session, err);
    auto_free char *query = listing_query(listing, microversion);

    if (microversion < 0 ||
        openstack_each(inventory->session, "servers", query, visit_server, listing, err) < 0)
        return -1;

    auto_json json_object *missing = find_missing(listing);
    for (size_t i = 0; i < json_count(missing); i++)
        if (confirm(listing, json_object_array_get_idx(missing, i), err) < 0)
            return -1;
    strvec_foreach(id, &listing->stubs)
        if (!strmap_get(&listing->by_id, id))
            return error_set_code(err, ERR_UNCERTAIN, "PartialList",
                                  "Nova cannot tell whose server %.40s is; its cell may be down", id);

    pthread_mutex_lock(&inventory->lock);
    if (!strvec_has(&inventory->surveyed, listing->cluster))
        strvec_add(&inventory->surveyed, listing->cluster);
    pthread_mutex_unlock(&inventory->lock);
    return 0;
}

int openstack_inventory_list(struct openstack_inventory *inventory, const char *cluster,
                             struct ptrvec *instances, struct error *err)
{
    struct listing listing = { .inventory = inventory, .cluster = cluster };
    int rc = fill(&listing, err);

    ptrvec_foreach(struct instance, instance, &listing.instances) {
        if (rc == 0)
            ptrvec_add(instances, instance);
        else
            instance_free(instance);
    }
    ptrvec_release(&listing.instances);
    strmap_release(&listing.by_id);
    strvec_release(&listing.stubs);
    return rc;
}
