/* credentials.h - finds a cloud's AWS keys, and keeps them fresh for all threads */
#pragma once
#include "cloud/ec2/keys.h"
#include "cloud/http.h"

/* Does no I/O. The arguments outlive the result. */
NEVER_NULL struct aws_credentials *aws_credentials_create(const struct cloud_config *cloud,
                                                          struct http *http);
void aws_credentials_destroy(struct aws_credentials *credentials);

/* Copy the current keys into 'keys'. If they are the same as 'refused' (which may be NULL), they are first
 * looked for again. Never fails with ERR_UNCERTAIN, since nothing has been asked of EC2. */
int aws_credentials_get(struct aws_credentials *credentials, const struct aws_keys *refused,
                        struct aws_keys *keys, struct error *err);

bool aws_keys_equal(const struct aws_keys *a, const struct aws_keys *b);
