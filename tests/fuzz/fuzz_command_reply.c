#include <assert.h>

#include "cloud/command/protocol.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_child_result struct child_result result = { 0 };
    auto_instances struct ptrvec instances = { 0 };
    struct error err = { 0 };

    strbuf_add(&result.output, data, size);

    auto_json json_object *reply = command_reply(&result, &err);
    if (!reply || command_read_listing(reply, "lab", &instances, &err) < 0)
        assert(err.cls != ERR_NONE && err.cls <= ERR_UNCERTAIN && instances.count == 0);
    ptrvec_foreach(const struct instance, instance, &instances) {
        assert(instance->id && instance->launch && !strpbrk(instance->node, ",[ \n"));
        assert(instance->address ? !strpbrk(instance->address, ",[ \n")
                                 : instance->state != INSTANCE_RUNNING);
    }
    return 0;
}
