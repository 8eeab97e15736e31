/* keys.h - AWS access keys, and the texts that they come in. Pure. No error quotes the text. */
#pragma once
#include "util/error.h"
#include "util/vec.h"

struct aws_keys {
    char *id, *secret, *token; /* 'token' is NULL for long-term keys */
    double expires;            /* wall clock; 0: never */
};

/* Check the three values and make 'keys' a copy of them. ERR_CONFIG. */
int aws_keys_set(struct aws_keys *keys, const char *id, const char *secret, const char *token,
                 struct error *err);
void aws_keys_release(struct aws_keys *keys); /* wipes them */
#define auto_aws_keys __attribute__((cleanup(aws_keys_release)))

/* The JSON of a credential_process or of the metadata service. ERR_CONFIG. */
int aws_keys_parse_json(const char *text, size_t length, struct aws_keys *keys, struct error *err);

/* What one profile of a shared credentials or config file offers: keys, a command, or neither. */
struct aws_profile {
    struct aws_keys keys;
    struct strvec process; /* credential_process, as words */
};

enum {
    AWS_PROFILE_NAME_LIMIT = 40 /* inih cuts longer section names short */
};

/* ERR_CONFIG for a malformed file, or a profile that needs a kind of login that scloud cannot do. */
int aws_profile_parse(const char *text, const char *name, struct aws_profile *profile, struct error *err);
void aws_profile_release(struct aws_profile *profile);
#define auto_aws_profile __attribute__((cleanup(aws_profile_release)))
