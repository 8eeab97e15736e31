/* scloud status - pools, nodes, instances, and what is quiet */
#include "status.h"

#include <stdio.h>

#include "commands.h"
#include "slurm/hostlist.h"
#include "table.h"
#include "util/text.h"

static void add_partition(const struct picture *picture, const char *partition, struct strvec *names)
{
    ptrvec_foreach(const struct slurm_node, node, &picture->view.nodes) {
        if (node_in_partition(node, partition) && picture_manages(picture, node))
            strvec_add(names, node->name);
    }
}

static bool names_any_node(const struct picture *picture, const struct strvec *names)
{
    auto_strmap struct strmap with_instance = { 0 };
    table_foreach(const struct machine, machine, &picture->memory.machines) {
        if (machine->node && !machine->gone_at)
            strmap_put(&with_instance, machine->node, machine);
    }
    strvec_foreach(name, names) {
        const struct slurm_node *node = strmap_get(&picture->view.node_by_name, name);
        if (picture_pool_of(picture, name) || (node && picture_manages(picture, node)) ||
            strmap_get(&with_instance, name))
            return true;
    }
    return false;
}

static int choose_nodes(const struct picture *picture, const char *operand, struct strvec *names)
{
    const struct pool *pool = picture->config ? config_pool(picture->config, operand) : NULL;
    struct error err;
    if (pool)
        strvec_add_all(names, &pool->nodes);
    else
        add_partition(picture, operand, names);
    if (names->count == 0 && hostlist_expand(operand, names, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    if (names_any_node(picture, names))
        return EXIT_DONE;
    error_set(&err, ERR_CONFIG, "\"%.200s\" names no %spartition or cloud node; `scloud status` lists them",
              operand, picture->config ? "pool, " : "");
    return complain(EXIT_USAGE, "%s", err.text);
}

static int run(const struct invocation *call)
{
    auto_picture struct picture picture = { 0 };
    auto_strvec struct strvec only = { 0 };
    picture_load(&picture, call->config_flag);
    picture_add_slurm(&picture, false);
    if (!picture.has_slurm && !picture.has_ledger)
        return picture_confess(&picture);
    if (call->operands.count && choose_nodes(&picture, call->operands.items[0], &only) != EXIT_DONE) {
        picture_confess(&picture);
        return EXIT_USAGE;
    }

    auto_json json_object *report = status_report(&picture, only.count ? &only : NULL);
    if (option_given(call, "json")) {
        puts(json_text(report));
    } else {
        auto_free char *text = status_text(report, call->verbose, stdout_takes_colour());
        fputs(text, stdout);
    }
    return picture_confess(&picture);
}

const struct command status_command = {
    .name = "status",
    .operands = "[POOL|HOSTLIST]",
    .max_operands = 1,
    .summary = "show pools, nodes, instances, and what is quiet until when",
    .options = (const struct option_spec[]){ { "json", NULL, "print JSON" }, { NULL } },
    .run = run,
};
