#include "cloud/gce/listing.h"
#include "cloud/gce/names.h"
#include "gce_json.h"

#define LAUNCH "6f1c1a52-0b0e-4c57-9d53-1f0a6f0c2b11"
/* Names are a stored format: running instances must be recognised by every later release. */
#define SECOND_NAME "gpu-2-1a35bf07a234e6a3-1"
#define MARKS(nodes)                                                                                         \
    "`metadata`:{`items`:[{`key`:`scloud-cluster`,`value`:`lab`},{`key`:`scloud-launch`,`value`:`" LAUNCH    \
    "`},{`key`:`scloud-nodes`,`value`:`" nodes "`}]}"
#define ITEM(name, nodes, more)                                                                              \
    "{`name`:`" name "`,`zone`:`https://h/zones/us-east1-b`," MARKS(nodes) more "}"
#define OURS(more) ITEM(SECOND_NAME, "GPU_[1-2]", more)
#define MAINTENANCE(policy)                                                                                  \
    ",`status`:`RUNNING`,`scheduling`:{`onHostMaintenance`:`" policy "`},"                                   \
    "`resourceStatus`:{`upcomingMaintenance`:{`windowStartTime`:`2026-01-02T03:04:05Z`}}"

static const struct {
    const char *item, *node;
    enum instance_state state;
    bool spot, fault, notice;
} items[] = {
    { OURS(",`status`:`PROVISIONING`"), "GPU_2", INSTANCE_PENDING },
    { OURS(",`status`:`TERMINATED`"), "GPU_2", INSTANCE_STOPPED },
    { OURS(",`status`:`REPAIRING`"), "GPU_2", INSTANCE_UNKNOWN },
    { OURS(",`status`:7,`networkInterfaces`:[3]"), "GPU_2", INSTANCE_UNKNOWN },
    { OURS(",`scheduling`:{`preemptible`:true}"), "GPU_2", .spot = true },
    { OURS(",`status`:`TERMINATED`,`statusMessage`:`host error`"), "GPU_2", INSTANCE_STOPPED, .fault = true },
    { OURS(MAINTENANCE("TERMINATE")), "GPU_2", INSTANCE_RUNNING, .notice = true },
    { OURS(MAINTENANCE("MIGRATE")), "GPU_2", INSTANCE_RUNNING },
    { ITEM(SECOND_NAME "-1", "GPU_[1-2]", ""), NULL },
    { ITEM("copy", "GPU_[1-2]", ""), NULL },
    { ITEM(SECOND_NAME, "GPU_1", ""), NULL },
    { ITEM(SECOND_NAME, "GPU_[1-", ""), NULL },
};

START_TEST(item)
{
    auto_free char *text = xasprintf("{`items`:[%s]}", items[_i].item);
    auto_json json_object *page = parse_ticked(text);
    auto_gce_listing struct gce_listing listing = { .cluster = "lab" };
    struct error err;

    ck_assert_int_eq(gce_listing_add_page(&listing, page, &err), 0);
    ck_assert_uint_eq(listing.instances.count, 1);

    const struct instance *instance = listing.instances.items[0];
    ck_assert_pstr_eq(instance->node, items[_i].node);
    ck_assert_int_eq(instance->state, items[_i].state);
    ck_assert_int_eq(instance->spot, items[_i].spot);
    ck_assert_int_eq(instance->fault != NULL, items[_i].fault);
    ck_assert_int_eq(instance->notice != NULL, items[_i].notice);
}
END_TEST

#define IN_ZONE(zone, members) "{`items`:{`zones/" zone "`:{" members "}}}"

static const struct {
    const char *page;
    enum error_class cls;
    size_t count;
} pages[] = {
    { "{}", ERR_NONE, 0 },
    { "{`items`:[" OURS("") "," OURS("") "]}", ERR_NONE, 1 },
    { "{`items`:[{`name`:`a`,`zone`:`z`,`labels`:{`scloud-cluster`:`lab`}}]}", ERR_NONE, 0 },
    { IN_ZONE("us-east1-b", "`instances`:[" OURS("") "]"), ERR_NONE, 1 },
    { IN_ZONE("us-east1-b", "`warning`:{`code`:`NO_RESULTS_ON_PAGE`}"), ERR_NONE, 0 },
    { IN_ZONE("us-east1-b", "`warning`:{`code`:`UNREACHABLE`}"), ERR_OUTAGE },
    { IN_ZONE("us-east10-b", "`warning`:{`code`:`UNREACHABLE`}"), ERR_NONE, 0 },
    { IN_ZONE("us-east1-b", "`instances`:{}"), ERR_UNCERTAIN },
    { "{`unreachables`:[`zones/us-west1-a`,`regions/us-west1`]}", ERR_NONE, 0 },
    { "{`unreachables`:[`regions/us-east1`]}", ERR_OUTAGE },
    { "{`unreachables`:[`who knows`]}", ERR_OUTAGE },
    { "{`unreachables`:[null]}", ERR_OUTAGE },
    { "{`warning`:{`code`:`PARTIAL_SUCCESS`}}", ERR_OUTAGE },
    { "{`items`:`none`}", ERR_UNCERTAIN },
    { "{`items`:[null]}", ERR_UNCERTAIN },
    { "{`items`:[" ITEM("../disks/d", "n1", "") "]}", ERR_UNCERTAIN },
};

START_TEST(page)
{
    auto_json json_object *body = parse_ticked(pages[_i].page);
    auto_gce_listing struct gce_listing listing = { .cluster = "lab", .region = "us-east1" };
    struct error err = { 0 };

    ck_assert_int_eq(gce_listing_add_page(&listing, body, &err), pages[_i].cls == ERR_NONE ? 0 : -1);
    ck_assert_int_eq(err.cls, pages[_i].cls);
    ck_assert_uint_eq(listing.instances.count, pages[_i].count);
}
END_TEST

static const struct {
    const char *name, *list, *id, *address;
    enum instance_state state;
    long created;
} samples[] = {
    { "instances-list", "body.items", "us-central1-c/instance-1", "10.128.0.2", INSTANCE_STOPPING,
      1531061587 },
    { "instances-aggregated-list", "body.items.zones/us-east1-b.instances", "us-east1-b/custodian-dev",
      "10.142.0.3", INSTANCE_STOPPED, 1493667272 },
};

START_TEST(sample)
{
    auto_json json_object *recording = read_sample(samples[_i].name);
    auto_json json_object *marks = parse_ticked("{" MARKS("n1") "}");
    auto_gce_listing struct gce_listing listing = { .cluster = "lab" };
    struct error err;

    json_merge(json_object_array_get_idx(json_array(recording, samples[_i].list), 0), marks);
    ck_assert_int_eq(gce_listing_add_page(&listing, json_at(recording, "body"), &err), 0);
    ck_assert_uint_eq(listing.instances.count, 1);

    const struct instance *instance = listing.instances.items[0];
    ck_assert_str_eq(instance->id, samples[_i].id);
    ck_assert_str_eq(instance->address, samples[_i].address);
    ck_assert_str_eq(instance->type, "n1-standard-1");
    ck_assert_int_eq(instance->state, samples[_i].state);
    ck_assert_int_eq((long)instance->created, samples[_i].created);
}
END_TEST

static const char *const nodes[] = {
    "n1", "007", "_", "é", "9123456789012345678901234567890123456789012345678901234567890123456789"
};

START_TEST(any_node_gets_a_legal_name)
{
    auto_free char *name = gce_instance_name(nodes[_i], LAUNCH, 9999);

    ck_assert_msg(gce_is_name(name), "%s", name);
    ck_assert_str_eq(strrchr(name, '-'), "-9999");
}
END_TEST

static const struct {
    const char *text, *path;
} resources[] = {
    { "rocky", "projects/p/global/images/rocky" },
    { "family/rocky", "projects/p/global/images/family/rocky" },
    { "global/images/rocky", "projects/p/global/images/rocky" },
    { "projects/q/global/images/rocky", "projects/q/global/images/rocky" },
    { "https://www.googleapis.com/compute/v1/projects/q/global/images/i", "projects/q/global/images/i" },
};

START_TEST(resource)
{
    auto_free char *path = gce_resource(resources[_i].text, "p", "global/images");

    ck_assert_str_eq(path, resources[_i].path);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table(tests, item, items);
    add_table(tests, page, pages);
    add_table(tests, any_node_gets_a_legal_name, nodes);
    add_table(tests, resource, resources);
    if (have_samples())
        add_table(tests, sample, samples);
}
