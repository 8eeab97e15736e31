/* verify.h - Azure has no dry run for a VM, so look up each thing that a launch names, and the rights to it
 */
#pragma once
#include "cloud/azure/sizes.h"

/* 'request' is the body of the PUT that the launch would send. */
int azure_verify(struct arm *arm, struct azure_sizes *sizes, const struct launch *launch,
                 json_object *request, struct error *err);

/* Whether one item of a list of permissions allows 'action'. Pure. */
bool azure_permission_allows(json_object *permission, const char *action);
