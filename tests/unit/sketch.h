/* sketch.h - a picture built by hand: pool "cpu" has c[1-4], which Slurm has in partition "batch" */
#pragma once
#include "cloud/cloud.h"
#include "scloud/picture.h"
#include "unit.h"
#include "util/text.h"

#define NOON 1767268800.0 /* 2026-01-01T12:00:00Z */
#define assert_holds(text, part) ck_assert_msg(strstr(text, part), "\"%s\" is not in:\n%s", part, text)

static inline struct slurm_node *sketch_node(struct picture *picture, const char *name, const char *state,
                                             const char *reason)
{
    struct slurm_node *node = strmap_get(&picture->view.node_by_name, name);
    if (!node) {
        node = xcalloc(1, sizeof(*node));
        *node = (struct slurm_node){ .name = xstrdup(name), .partitions = xstrdup("batch") };
        ptrvec_add(&picture->view.nodes, node);
        slurm_view_index(&picture->view);
    }
    node->state = slurm_state_parse(state) | NODE_CLOUD;
    node->reason_time = NOON - 5;
    str_set(&node->reason, reason);
    return node;
}

/* An ordinary user has only Slurm. */
static inline void sketch_begin(struct picture *picture, bool administrator)
{
    *picture = (struct picture){ .now = NOON, .has_slurm = true, .view.settings.resume_timeout = 300 };
    memory_init(&picture->memory, 0);
    for (char name[] = "c1"; name[1] <= '4'; name[1]++)
        sketch_node(picture, name, "idle+powered_down", NULL);
    if (!administrator)
        return;
    struct error err;
    picture->config =
        config_parse("clouds = { site = { driver = \"command\"; program = \"/bin/true\"; }; };"
                     "pools = { cpu = { nodes = \"c[1-4]\"; cloud = \"site\"; types = \"small\"; }; };",
                     "/scloud.conf", &err);
    ck_assert_msg(picture->config, "%s", err.text);
    picture->catalog = catalog_create(picture->config, "lab", driver_find);
    picture->has_ledger = picture->worker_alive = true;
    struct watch *watch = table_obtain(&picture->memory.watches, "site@1");
    watch->cloud = xstrdup("site");
    watch->driver = xstrdup("command");
    watch->listed_at = memory_cluster(&picture->memory)->passed_at = NOON - 3;
}

static inline struct machine *sketch_machine(struct picture *picture, const char *id, const char *node)
{
    struct machine *machine = table_obtain(&picture->memory.machines, id);
    machine->id = xstrdup(id);
    machine->node = xstrdup(node);
    machine->pool = xstrdup("cpu");
    machine->type = xstrdup("small");
    machine->watch = xstrdup("site@1");
    machine->state = INSTANCE_RUNNING;
    machine->ours = true;
    machine->price = 0.5;
    machine->started_at = machine->billed_from = NOON - 600;
    machine->up_at = NOON - 500;
    return machine;
}
