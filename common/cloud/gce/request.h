/* request.h - the body of a bulkInsert. Pure.
 *
 * 'template' is the instance template's "properties", or NULL. The pool's keys override 'extra', which
 * overrides the template. The caller releases what is returned.
 */
#pragma once
#include "cloud/driver.h"
#include "util/json.h"

/* NULL with ERR_CONFIG if the instances could not be made, listed or removed safely. */
json_object *gce_request_body(const struct launch *launch, const char *project, json_object *template,
                              struct error *err);

/* The properties that the template and 'extra' give between them, with the offering's machine type. */
NEVER_NULL json_object *gce_base_properties(const struct offering *offering, json_object *template);

/* Whether a machine type's family comes with GPUs. */
bool gce_has_own_gpus(const char *type);

/* Borrowed from instance properties; NULL if there is none. */
json_object *gce_boot_disk(json_object *properties);
