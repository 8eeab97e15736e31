/* flavor.h - what a flavor gives, and whether it fits an image and a quota. No I/O. */
#pragma once
#include "cloud/driver.h"
#include "util/json.h"

/* 'specs' is the flavor's extra_specs, and may be NULL. */
int openstack_flavor_shape(json_object *flavor, json_object *specs, struct shape *shape, struct error *err);

/* ERR_QUOTA unless 'count' more servers fit in 'limits', the reply to GET /limits. */
int openstack_flavor_fits_quota(json_object *flavor, size_t count, json_object *limits, struct error *err);

/* ERR_CONFIG if Nova would refuse to boot 'image' on it. */
int openstack_flavor_fits_image(json_object *flavor, json_object *image, int boot_volume_gb,
                                struct error *err);
