/* picture_load.c - reads the sources of a picture. It asks no cloud and never waits for the worker. */
#include <errno.h>

#include "cloud/cloud.h"
#include "commands.h"
#include "ledger/review.h"
#include "picture.h"
#include "slurm/slurm.h"
#include "util/clock.h"
#include "util/text.h"
#include "worker/state_dir.h"

enum {
    SLURM_PATIENCE = 20 /* with no slurm.conf, Slurm's commands would try for a minute */
};

static bool was_denied(const struct error *err)
{
    return strstr(err->text, strerror(EACCES)) != NULL;
}

static int load_configuration(struct picture *picture, const char *flag)
{
    auto_free char *path = config_locate(flag);
    auto_config struct config *config = config_load(path, &picture->gap);
    if (config && cloud_validate(config, &picture->gap) == 0) {
        picture->config = take(config);
        return 0;
    }
    /* A login node has none. */
    bool absent = !flag && str_empty(getenv("SCLOUD_CONF")) && access(path, F_OK) < 0 && errno == ENOENT;
    picture->status = absent || was_denied(&picture->gap) ? EXIT_DONE : EXIT_USAGE;
    return -1;
}

static void load_ledger(struct picture *picture)
{
    const char *state_dir = picture->config->state_dir;
    struct error *err = &picture->gap;
    bool entered = state_dir_enter(picture->config, false, err) == 0;
    if (entered && !ledger_exists(state_dir)) {
        error_set(err, ERR_NONE, "there is no ledger in %s on this host", state_dir);
        return;
    }
    picture->ledger = entered ? ledger_open(state_dir, LEDGER_READ, err) : NULL;
    picture->has_ledger = picture->ledger && review_begin(picture->ledger, err) == 0 &&
                          ledger_load(picture->ledger, &picture->memory, err) == 0;
    if (picture->has_ledger) {
        picture->worker_alive = worker_is_alive(state_dir);
        return;
    }
    ledger_close(take(picture->ledger));
    memory_release(&picture->memory);
    memory_init(&picture->memory, 0);
    picture->status = was_denied(err) ? EXIT_DONE : EXIT_FAILED;
}

void picture_load(struct picture *picture, const char *config_flag)
{
    memory_init(&picture->memory, 0);
    if (load_configuration(picture, config_flag) == 0) {
        load_ledger(picture);
        const char *cluster = str_or(picture->config->cluster, memory_cluster(&picture->memory)->name);
        picture->catalog = catalog_create(picture->config, str_or(cluster, ""), driver_find);
    }
    picture->now = clock_wall();
}

void picture_add_slurm(struct picture *picture, bool with_jobs)
{
    struct slurm_view *view = &picture->view;
    struct error *err = &picture->slurm_error;
    auto_slurm struct slurm *slurm = slurm_open(picture->config ? picture->config->slurm_bin_dir : NULL);
    slurm_set_timeout(slurm, SLURM_PATIENCE);
    picture->has_slurm = (with_jobs ? slurm_read_view(slurm, JOBS_ALL, view, err)
                                    : slurm_read_nodes(slurm, &view->nodes, err)) == 0;
    slurm_view_index(view);
    if (!picture->has_slurm && picture->status == EXIT_DONE)
        picture->status = EXIT_FAILED;
    picture->now = clock_wall();
}

int picture_confess(const struct picture *picture)
{
    if (!picture->has_slurm)
        complain(0, "cannot read Slurm: %s; try `scontrol ping`", picture->slurm_error.text);
    if (!picture->has_ledger)
        complain(0, "%s%s; %s", picture->has_slurm ? "this is only what Slurm shows: " : "",
                 picture->gap.text,
                 picture->status == EXIT_USAGE ? "see `scloud check`"
                                               : "root or SlurmUser on the controller sees more");
    return picture->status;
}

int picture_refuse(const struct picture *picture)
{
    if (picture->status != EXIT_DONE)
        return complain(picture->status, "%s; see `scloud check`", picture->gap.text);
    return complain(picture->config || was_denied(&picture->gap) ? EXIT_FAILED : EXIT_USAGE,
                    "%s; run this on the controller, as root or SlurmUser", picture->gap.text);
}
