/* events.h - the retirements and stops that EC2 has scheduled, remembered between listings */
#pragma once
#include "cloud/ec2/api.h"

NEVER_NULL struct ec2_events *ec2_events_create(void);
void ec2_events_destroy(struct ec2_events *events);

/* Set 'notice' on the running instances that have one. Asks EC2 at most once a minute, and only if something
 * is running. If that fails, the last answer stands. */
void ec2_events_annotate(struct ec2_events *events, struct ec2_api *api, const struct ptrvec *instances);
