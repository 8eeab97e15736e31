/* gce_json.h - JSON for the Compute Engine tables */
#pragma once
#include "unit.h"
#include "util/json.h"

/* Parse an object written with ` for ". */
static inline json_object *parse_ticked(const char *text)
{
    auto_free char *copy = xstrdup(text);

    for (char *at = copy; (at = strchr(at, '`'));)
        *at = '"';

    json_object *object = json_parse_object(copy, strlen(copy));
    ck_assert_msg(object, "not JSON: %s", copy);
    return object;
}

#define GCE_SAMPLES SOURCE_DIR "/../shared/samples/gce/"

static inline bool have_samples(void)
{
    return access(GCE_SAMPLES, R_OK) == 0;
}

static inline json_object *read_sample(const char *name)
{
    auto_free char *path = xasprintf(GCE_SAMPLES "%s.json", name);
    json_object *sample = json_object_from_file(path);

    ck_assert_msg(sample, "cannot read %s", path);
    return sample;
}
