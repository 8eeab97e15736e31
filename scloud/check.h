/* check.h - what the parts of `scloud check` share */
#pragma once
#include "site.h"
#include "util/json.h"

enum level {
    PASSED,
    WARNING,
    FAILURE,
};

struct check {
    struct site site;
    bool quiet; /* only collect the findings */
    bool colour;
    json_object *report;
    size_t counts[FAILURE + 1];
};

/* Report a finding at once. 'id' is its name for scripts, and 'remedy' is NULL only for what passed. */
PRINTF_LIKE(5, 6)
void note(struct check *check, enum level level, const char *id, const char *remedy, const char *format, ...);

/* The same about some nodes, as "HOSTLIST: TEXT". It reports nothing if there are none. */
void note_nodes(struct check *check, enum level level, const char *id, const char *remedy,
                const struct strvec *nodes, const char *text);

static inline size_t problem_count(const struct check *check)
{
    return check->counts[WARNING] + check->counts[FAILURE];
}

/* The name that marks instances; NULL if only Slurm knows it, and Slurm is down. */
static inline const char *cluster_name(const struct site *site)
{
    return site->config->cluster ? site->config->cluster : site->view.settings.cluster;
}

/* Where guests look for the controller; NULL likewise. */
static inline const char *controller_address(const struct site *site)
{
    const char *chosen = site->config->controller_address;
    return chosen ? chosen : site->view.settings.controller_address;
}

static inline bool hides_cloud_nodes(const struct slurm_settings *settings)
{
    return settings->version < 2302 && !slurm_setting_has(settings, "PrivateData", "cloud");
}

/* The longest that Slurm waits for a node to boot. */
double resume_timeout_of(const struct slurm_view *view, const struct slurm_node *node);
/* Warn if a boot that was measured leaves too little of that. */
void judge_boot_time(struct check *check, const struct pool *pool, double boot_time, double resume_timeout);

void check_files(struct check *check);
void check_clouds(struct check *check);
/* These need Slurm. */
void check_settings(struct check *check);
void check_nodes(struct check *check);
void check_live(struct check *check, const char *pool_or_node); /* NULL: any */
