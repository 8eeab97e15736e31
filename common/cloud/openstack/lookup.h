/* lookup.h - from the names in a pool to the things they name. Answers are kept for half a minute, so that a
 * burst of creates asks once and a new image under an old name is soon noticed. */
#pragma once
#include "cloud/openstack/session.h"

enum openstack_kind {
    OPENSTACK_FLAVOR,
    OPENSTACK_SERVER_GROUP,
    OPENSTACK_BOOT_IMAGE,
    OPENSTACK_NET,
    OPENSTACK_SECURITY_GROUP,
};

struct openstack_lookup *openstack_lookup_create(struct openstack_session *session);
void openstack_lookup_destroy(struct openstack_lookup *lookup);

/* The one thing with this id or name, for the caller to release; it has an "id". Or NULL, with ERR_CONFIG if
 * there is none or more than one, and never with ERR_UNCERTAIN. */
json_object *openstack_find(struct openstack_lookup *lookup, enum openstack_kind kind, const char *name,
                            struct error *err);

/* Its id, which the caller frees. A UUID is taken at its word, except for a flavor. */
char *openstack_find_id(struct openstack_lookup *lookup, enum openstack_kind kind, const char *name,
                        struct error *err);
