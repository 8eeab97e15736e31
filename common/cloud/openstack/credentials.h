/* credentials.h - an OpenStack login, from clouds.yaml with secure.yaml, an openrc file, or OS_* variables */
#pragma once
#include "config/config.h"

/* Named as in clouds.yaml. A setting that is absent or empty is NULL. */
struct openstack_credentials {
    char *auth_url, *auth_type;
    char *username, *user_id, *password, *user_domain_name, *user_domain_id;
    char *project_name, *project_id, *project_domain_name, *project_domain_id;
    char *domain_name, *domain_id; /* stand in for the user's and the project's */
    char *application_credential_id, *application_credential_name, *application_credential_secret;
    char *region_name, *interface, *cacert, *cert, *profile;
    char *compute_endpoint_override, *image_endpoint_override, *network_endpoint_override;
};

/* Read a cloud's login, lay its settings in scloud.conf over it, and check that it can work unattended.
 * Afterwards exactly one of the two secrets is set. ERR_CONFIG. Release 'credentials' either way. */
int openstack_credentials_load(const struct cloud_config *cloud, struct openstack_credentials *credentials,
                               struct error *err);
void openstack_credentials_release(struct openstack_credentials *credentials); /* wipes them */
#define auto_openstack_credentials __attribute__((cleanup(openstack_credentials_release)))

/* Where the setting 'name' is kept, in any letter case and under any of its names. NULL if it is not used. */
char **openstack_credentials_field(struct openstack_credentials *credentials, const char *name);
/* Replace a setting. An empty value clears it, and an unknown name is ignored. */
void openstack_credentials_set(struct openstack_credentials *credentials, const char *name,
                               const char *value);

/* The two formats. Each adds to 'credentials', and its messages start with 'path' and quote no value. */
struct openstack_yaml {
    const char *text, *path;
    const char *entry; /* under "clouds"; NULL: the only one */
    bool optional;     /* whether the entry may be missing */
};
/* Returns the name of the entry, which the caller frees, or NULL. */
char *openstack_yaml_parse(const struct openstack_yaml *file, struct openstack_credentials *credentials,
                           struct error *err);

bool openstack_is_openrc(const char *text);
int openstack_openrc_parse(const char *text, const char *path, struct openstack_credentials *credentials,
                           struct error *err);
