/* preemption.h - tells a preempted instance from one that was lost some other way
 *
 * A preempted instance is deleted and leaves only an operation that bears its name. So the spot instances
 * seen lately are remembered, and when one stops or vanishes its zone's operations are read. Safe on several
 * threads.
 */
#pragma once
#include "cloud/gce/api.h"

NEVER_NULL struct gce_spots *gce_spots_create(void);
void gce_spots_destroy(struct gce_spots *spots);

/* Remember the spot instances among these. */
void gce_spots_remember(struct gce_spots *spots, const char *cluster, const struct ptrvec *instances);
/* Forget those that have been deleted on purpose. */
void gce_spots_forget(struct gce_spots *spots, const struct strvec *ids);

/* Given a whole listing, put a fault on those that were preempted, and add as terminated those that have
 * vanished for that reason. If the operations cannot be read, the listing stays as it is. */
void gce_spots_explain(struct gce_spots *spots, struct gce_api *api, const char *cluster,
                       struct ptrvec *instances);
