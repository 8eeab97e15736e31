/* picture.h - the cluster at one moment, from as many of its sources as this user can read */
#pragma once
#include "ledger/ledger.h"
#include "util/json.h"

struct picture {
    double now;
    struct config *config;   /* or NULL */
    struct catalog *catalog; /* NULL without the configuration */
    bool has_slurm, has_ledger, worker_alive;
    struct slurm_view view; /* empty unless has_slurm */
    struct memory memory;   /* empty unless has_ledger */
    struct ledger *ledger;  /* or NULL */
    struct error
        gap; /* why the configuration or the ledger is missing; ERR_NONE if there is just no ledger */
    struct error slurm_error;
    int status; /* to exit with: not being allowed to read something is no failure */
};

/* picture_load.c. Run as root, this becomes the owner of state_dir. */
void picture_load(struct picture *picture, const char *config_flag);
void picture_add_slurm(struct picture *picture, bool with_jobs);
/* Say on stderr what could not be read, and return the status to exit with. */
int picture_confess(const struct picture *picture);
/* The same for a command that can do nothing without the ledger. */
int picture_refuse(const struct picture *picture);

/* picture.c, which is pure */
void picture_release(struct picture *picture);
#define auto_picture __attribute__((cleanup(picture_release)))

const char *picture_pool_of(const struct picture *picture, const char *node); /* or NULL */
/* Without the configuration, any CLOUD node is taken to be scloud's. */
bool picture_manages(const struct picture *picture, const struct slurm_node *node);
bool node_in_partition(const struct slurm_node *node, const char *partition);

/* What an instance is to scloud, which is more than the cloud's word for it. */
enum standing {
    STANDING_LAUNCHING, /* asked for, with no answer yet */
    STANDING_BOOTING,
    STANDING_RUNNING,
    STANDING_ENDED,
    STANDING_ORPHANED,
    STANDING_KEPT,
    STANDING_STOPPING,
    STANDING_STOPPED,
    STANDING_LEAVING,
    STANDING_FOREIGN,
    STANDING_COUNT,
};

const char *standing_name(enum standing standing);

/* An instance that is not gone, or one that has been asked for. It borrows from the picture. */
struct sighting {
    const char *node, *pool, *cloud, *type, *reason; /* each may be NULL */
    enum standing standing;
    bool spot, billed;
    double price, since;
    const struct machine *machine; /* NULL while it is launching */
};

void picture_sightings(const struct picture *picture, struct ptrvec *sightings);
void sightings_release(struct ptrvec *sightings);
#define auto_sightings __attribute__((cleanup(sightings_release)))
void put_sighting(json_object *object, const struct sighting *sighting);

/* Append the quiet periods that are still running, of some pools or with NULL of all. */
void push_quiets(json_object *array, const struct picture *picture, const struct strvec *pools);
