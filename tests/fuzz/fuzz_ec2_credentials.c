/* Any bytes as a shared credentials file, and as the answer of a credential_process */
#include <assert.h>
#include <stdint.h>

#include "cloud/ec2/keys.h"

static void check_keys(const struct aws_keys *keys)
{
    assert(!keys->id == !keys->secret);
    assert(!keys->id || !strpbrk(keys->id, " \r\n"));
    assert(!keys->token || !strpbrk(keys->token, " \r\n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *text = xstrndup((const char *)data, size);
    auto_aws_profile struct aws_profile profile = { 0 };
    auto_aws_keys struct aws_keys keys = { 0 };
    struct error err = { 0 };

    aws_profile_parse(text, "default", &profile, &err);
    check_keys(&profile.keys);
    aws_keys_parse_json((const char *)data, size, &keys, &err);
    check_keys(&keys);
    return 0;
}
