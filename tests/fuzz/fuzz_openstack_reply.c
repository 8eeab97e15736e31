/* Each input is offered to every reader of an OpenStack reply. */
#include <assert.h>

#include "cloud/openstack/errors.h"
#include "cloud/openstack/flavor.h"
#include "cloud/openstack/server.h"
#include "cloud/openstack/session.h"
#include "util/text.h"

static int read_server(void *instances, json_object *server, struct error *err)
{
    struct instance *instance = instance_add(instances);

    (void)err;
    openstack_server_parse(server, 0, instance);
    assert(instance->id);
    assert(instance->state != INSTANCE_FAILED || instance->fault);
    assert(!instance->address || !instance->address[strspn(instance->address, "0123456789abcdefABCDEF.:")]);
    return 0;
}

static void read_as_refusal(struct http_reply *reply)
{
    static const long statuses[] = { 400, 401, 403, 404, 409, 413, 500 };
    struct error err;

    reply->status = statuses[reply->body.length % ARRAY_SIZE(statuses)];
    openstack_refusal(reply, &err);
    assert(*err.code && text_is_utf8(err.text) && (err.cls == ERR_UNCERTAIN) == (reply->status == 500));
}

static void read_as_login(struct http_reply *reply)
{
    auto_openstack_login struct openstack_login login = { 0 };
    struct error err;

    reply->status = 201;
    strvec_add(&reply->headers, "X-Subject-Token: T");
    if (openstack_login_parse(reply, &(struct openstack_credentials){ 0 }, &login, &err) == 0)
        assert(login.token && login.urls[OPENSTACK_COMPUTE] && login.lifetime > 0);
}

static void read_as_flavor(json_object *body)
{
    json_object *flavor = json_at(body, "flavor");
    struct shape shape;
    struct error err;

    if (openstack_flavor_shape(flavor, json_at(flavor, "extra_specs"), &shape, &err) == 0)
        assert(shape.cpus >= shape.threads_per_core && shape.threads_per_core > 0 && shape.gpus >= 0);
    openstack_flavor_fits_quota(flavor, 2, body, &err);
    openstack_flavor_fits_image(flavor, body, 0, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_json json_object *body = json_parse_object((const char *)data, size);
    auto_http_reply struct http_reply reply = { 0 };
    auto_instances struct ptrvec instances = { 0 };
    auto_free char *marker = NULL;
    struct error err;

    strbuf_add(&reply.body, data, size);
    read_as_refusal(&reply);
    read_as_login(&reply);
    read_as_flavor(body);
    openstack_version_parse(body, &(struct openstack_login){ 0 }, &err);
    openstack_page_parse(body, "servers", read_server, &instances, &marker, &err);
    return 0;
}
