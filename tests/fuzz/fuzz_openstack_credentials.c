#include <assert.h>

#include "cloud/openstack/keystone.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *text = xstrndup((const char *)data, size);
    auto_openstack_credentials struct openstack_credentials credentials = { 0 };
    struct openstack_yaml file = { text, "clouds.yaml", size % 2 ? NULL : "openstack" };
    struct error err = { 0 };
    auto_free char *entry = NULL;
    bool read = openstack_is_openrc(text) ? openstack_openrc_parse(text, "openrc", &credentials, &err) == 0
                                          : (entry = openstack_yaml_parse(&file, &credentials, &err)) != NULL;

    assert(err.cls == (read ? ERR_NONE : ERR_CONFIG) && text_is_utf8(err.text));
    assert(!credentials.password || *credentials.password);
    json_object_put(openstack_login_request(&credentials));
    return 0;
}
