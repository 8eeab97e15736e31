/* launch.h - make instances, or find out beforehand what they would be */
#pragma once
#include "cloud/driver.h"
#include "cloud/ec2/api.h"

/* As the driver's create, verify and describe. */
int ec2_launch(struct ec2_api *api, const struct launch *launch, struct ptrvec *instances, struct error *err);
int ec2_verify(struct ec2_api *api, const struct launch *launch, struct error *err);
int ec2_describe(struct ec2_api *api, const struct offering *offering, struct shape *shape,
                 struct error *err);
