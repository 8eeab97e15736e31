/* batch.h - terminate, stop or start many instances, though EC2 refuses a whole call for one bad id */
#pragma once
#include "cloud/ec2/api.h"

int ec2_terminate(struct ec2_api *api, const struct strvec *ids, struct error *err);
int ec2_stop(struct ec2_api *api, const struct strvec *ids, struct error *err);
int ec2_start(struct ec2_api *api, const struct strvec *ids, struct error *err);
