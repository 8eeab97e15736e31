/* The Azure driver's pure parts. tests/drivers has the rest. */
#include <stdio.h>

#include "cloud/azure/errors.h"
#include "cloud/azure/listing.h"
#include "cloud/azure/login.h"
#include "cloud/azure/verify.h"
#include "unit.h"
#include "util/file.h"
#include "util/text.h"

#define GUID "5ab5c819-0000-4000-8000-00000000A001"
#define SAMPLES SOURCE_DIR "/../shared/samples/azure/"

/* The tables write ' for ", to be readable. Caller frees. */
static char *requote(const char *text)
{
    char *copy = xstrdup(text);

    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static json_object *parse(const char *text)
{
    auto_free char *json = requote(text);
    json_object *object = json_parse_object(json, strlen(json));

    ck_assert_msg(object, "not JSON: %s", json);
    return object;
}

static struct http_reply reply_of(long status, const char *body)
{
    auto_free char *json = requote(body);
    struct http_reply reply = { .status = status };

    strbuf_puts(&reply.body, json);
    return reply;
}

#define ERROR(code, message) "{'error':{'code':'" code "','message':'" message "'}}"

static const struct {
    long status;
    const char *body;
    enum error_class cls;
    const char *code, *text;
} refusals[] = {
    { 409, ERROR("SkuNotAvailable", "m"), ERR_CAPACITY, "SkuNotAvailable", "m" },
    { 409, ERROR("OperationNotAllowed", "exceeding approved Cores quota"), ERR_QUOTA, "OperationNotAllowed" },
    { 403, ERROR("OperationNotAllowed", "Quota limits"), ERR_QUOTA, "OperationNotAllowed" },
    { 409, ERROR("OperationNotAllowed", "the disk is attached"), ERR_UNRECOGNISED, "OperationNotAllowed" },
    { 429, ERROR("OperationNotAllowed", "quota of calls"), ERR_THROTTLED, "OperationNotAllowed" },
    { 400, ERROR("NicReservedForAnotherVm", "m"), ERR_THROTTLED, "NicReservedForAnotherVm" },
    { 401, ERROR("InvalidAuthenticationToken", "m"), ERR_AUTH, "InvalidAuthenticationToken" },
    { 403, ERROR("Novel", "client " GUID " on /x/" GUID "/y"), ERR_AUTH, "Novel",
      "client <id> on /x/<id>/y" },
    { 404, ERROR("ResourceGroupNotFound", "m"), ERR_CONFIG, "ResourceGroupNotFound" },
    { 400, ERROR("Novel", "m"), ERR_UNRECOGNISED, "Novel" },
    { 400,
      "{'error':{'code':'BadRequest','details':[{'code':'Novel'},{'code':'SubnetIsFull','message':'in'}]}}",
      ERR_CAPACITY, "SubnetIsFull", "in" },
    { 400, "{'error':{'code':'BadRequest','details':[{'code':'Novel'},null]}}", ERR_CONFIG, "BadRequest" },
    { 500, ERROR("AllocationFailed", "m"), ERR_UNCERTAIN, "AllocationFailed" },
    { 409, ERROR("InternalOperationError", "m"), ERR_UNCERTAIN, "InternalOperationError" },
    { 502, "<html>Bad gateway</html>", ERR_UNCERTAIN, "HTTP502" },
    { 408, "", ERR_UNCERTAIN, "HTTP408" },
    { 404, "{'error':'gone'}", ERR_UNRECOGNISED, "HTTP404" },
};

START_TEST(refusal)
{
    auto_http_reply struct http_reply reply = reply_of(refusals[_i].status, refusals[_i].body);
    struct error err;

    reply.retry_after = 7;
    ck_assert_int_eq(azure_reply_error(&reply, &err), -1);
    ck_assert_int_eq(err.cls, refusals[_i].cls);
    ck_assert_str_eq(err.code, refusals[_i].code);
    ck_assert_str_eq(err.text, str_or(refusals[_i].text, err.text));
    ck_assert(err.retry_after == 7 && err.login_refused == (reply.status == 401) && !azure_is_absent(&err));
}
END_TEST

static const struct {
    const char *text, *complaint;
} files[] = {
    { "{'appId':'c','displayName':'Zoë','password':'s3cret','tenant':'t'}\n" },
    { "{'clientId':'c','clientSecret':'s3cret','subscriptionId':'x','tenantId':'t'}" },
    { "\n\t{ 'appId': ' c', 'password': 's3cret ', 'tenant': 't\\n' }\n\n" },
    { "", "not one JSON object" },
    { "c\tscloud\ts3cret\tt\n", "-o json" },
    { "{'appId':'c','password':'s3cret','tenant':'t'}{'appId':'d'}", "not one JSON object" },
    { "{“appId”:“c”,“password”:“s3cret”}", "not one JSON object" },
    { "WARNING: Creating a role\n{'appId':'c','password':'s3cret','tenant':'t'}", "WARNING" },
    { "{'appId':'c','fileWithCertAndPrivateKey':'/a.pem','password':null,'tenant':'t'}", "certificate" },
    { "{'appId':'c','password':'s3cret'}", "no \"tenant\"" },
    { "{'appId':'c','password':' ','tenant':'t'}", "no \"password\"" },
    { "{'appId':7,'password':'s3cret','tenant':'t'}", "no \"appId\"" },
};

START_TEST(credentials_file)
{
    auto_free char *text = requote(files[_i].text);
    struct azure_credentials credentials = { 0 };
    struct error err = { 0 };
    int rc = azure_credentials_parse(text, strlen(text), &credentials, &err);

    if (files[_i].complaint) {
        ck_assert(rc < 0 && err.cls == ERR_CONFIG);
        ck_assert_msg(strstr(err.text, files[_i].complaint) && !strstr(err.text, "s3cret"), "%s", err.text);
    } else {
        ck_assert_msg(rc == 0, "%s", err.text);
        ck_assert_str_eq(credentials.client, "c");
        ck_assert_str_eq(credentials.secret, "s3cret");
        ck_assert_str_eq(credentials.tenant, "t");
    }
    azure_credentials_release(&credentials);
}
END_TEST

static const struct {
    long status;
    const char *body;
    enum error_class cls;
    const char *code, *text;
} logins[] = {
    { 401,
      "{'error':'invalid_client','error_description':'AADSTS7000222: keys for " GUID
      " expired.\\r\\nTrace ID: 1'}",
      ERR_AUTH, "AADSTS7000222", "keys for <id> expired." },
    { 400, "{'error':'invalid_request','error_description':'AADSTS90002: No Lab.Example, s3cret'}", ERR_AUTH,
      "AADSTS90002", "No <id>, <id>" },
    { 400, "{'error':'invalid_request','error_description':'Identity not found'}", ERR_AUTH,
      "invalid_request", "Identity not found" },
    { 400, "{'error':'temporarily_unavailable'}", ERR_OUTAGE, "temporarily_unavailable", "the login failed" },
    { 429, "", ERR_THROTTLED, "HTTP429", "the login failed" },
    { 410, "", ERR_OUTAGE, "HTTP410", "the login failed" },
    { 302, "", ERR_CONFIG, "HTTP302", "the login failed" },
};

START_TEST(failed_login)
{
    auto_http_reply struct http_reply reply = reply_of(logins[_i].status, logins[_i].body);
    struct azure_credentials credentials = { "lab.example", GUID, "s3cret" };
    struct oauth_token token = { 0 };
    struct error err;

    ck_assert_int_eq(azure_login_reply(&reply, &credentials, &token, &err), -1);
    ck_assert_int_eq(err.cls, logins[_i].cls);
    ck_assert_str_eq(err.code, logins[_i].code);
    ck_assert_str_eq(err.text, logins[_i].text);
}
END_TEST

#define POWER(state) "{'code':'PowerState/" state "'}"
#define FAILED(code) "{'code':'ProvisioningState/failed/" code "','message':'why'}"
#define CARD(primary, addresses)                                                                             \
    "{'id':'c','properties':{'primary':" primary                                                             \
    ",'virtualMachine':{'id':'/g/vm'},'ipConfigurations':[" addresses "]}}"
#define ADDRESS(primary, address) "{'properties':{'primary':" primary ",'privateIPAddress':'" address "'}}"

static const struct cloud_config cloud = { .region = "eastus" };

static void add(struct azure_listing *listing, arm_visitor *visit, const char *text)
{
    auto_json json_object *item = parse(text);

    ck_assert(visit(listing, item));
}

static struct azure_listing *listing_of(const char *provisioning)
{
    struct azure_listing *listing = azure_listing_create(&cloud, "lab");
    auto_free char *vm =
        xasprintf("{'id':'/G/vm','name':'vm','location':'eastus','tags':{'Scloud-Cluster':'lab'},"
                  "'properties':{'provisioningState':'%s'}}",
                  provisioning);

    add(listing, azure_listing_add_vm, vm);
    add(listing, azure_listing_add_vm, vm); /* pages can overlap */
    return listing;
}

static const struct {
    const char *provisioning, *statuses;
    bool has_card;
    enum instance_state state;
    enum error_class fault;
} states[] = {
    { "Creating", "", false, INSTANCE_PENDING },
    { "Creating", POWER("stopped"), true, INSTANCE_PENDING },
    { "Creating", POWER("running"), true, INSTANCE_RUNNING },
    { "Creating", FAILED("ZonalAllocationFailed"), true, INSTANCE_FAILED, ERR_CAPACITY },
    { "Succeeded", "", true, INSTANCE_UNKNOWN },
    { "Succeeded", POWER("novel"), true, INSTANCE_UNKNOWN },
    { "Updating", POWER("starting"), true, INSTANCE_PENDING },
    { "Updating", POWER("deallocating"), true, INSTANCE_STOPPING, ERR_LOST },
    { "Succeeded", POWER("stopped"), true, INSTANCE_STOPPED, ERR_LOST },
    { "Deleting", "{'code':'ProvisioningState/succeeded'}," POWER("running"), true, INSTANCE_TERMINATING,
      ERR_LOST },
    { "Failed", FAILED("AllocationFailed") "," POWER("deallocated"), true, INSTANCE_FAILED, ERR_CAPACITY },
    { "Failed", FAILED("VMStartTimedOut") "," POWER("stopped"), true, INSTANCE_FAILED, ERR_BOOT },
    { "Failed", FAILED("InvalidResourceReference"), false, INSTANCE_FAILED, ERR_CONFIG },
    { "Failed", FAILED("NetworkingInternalOperationError"), false, INSTANCE_FAILED, ERR_OUTAGE },
    /* None of these proves that the node is dead. */
    { "Failed", FAILED("AllocationFailed") "," POWER("running"), true, INSTANCE_RUNNING },
    { "Failed", FAILED("OSProvisioningTimedOut"), true, INSTANCE_UNKNOWN },
    { "Failed", FAILED("VMExtensionProvisioningError"), true, INSTANCE_UNKNOWN },
    { "Failed", "", false, INSTANCE_UNKNOWN },
};

START_TEST(state)
{
    struct azure_listing *listing = listing_of(states[_i].provisioning);
    auto_free char *status =
        xasprintf("{'id':'/g/VM','properties':{'instanceView':{'statuses':[%s]}}}", states[_i].statuses);
    auto_instances struct ptrvec instances = { 0 };

    add(listing, azure_listing_add_status, status);
    if (states[_i].has_card)
        add(listing, azure_listing_add_card, CARD("true", ADDRESS("true", "10.0.0.1")));
    azure_listing_finish(listing, &instances);
    ck_assert_uint_eq(instances.count, 1);

    const struct instance *instance = instances.items[0];
    ck_assert_int_eq(instance->state, states[_i].state);
    ck_assert_int_eq(instance->fault ? instance->fault->cls : ERR_NONE, states[_i].fault);
}
END_TEST

START_TEST(the_address_is_the_primary_cards_primary_one)
{
    struct azure_listing *listing = listing_of("Succeeded");
    auto_instances struct ptrvec instances = { 0 };

    add(listing, azure_listing_add_card, CARD("false", ADDRESS("true", "10.0.0.1")));
    add(listing, azure_listing_add_card,
        CARD("true",
             ADDRESS("false", "fd00::2") "," ADDRESS("true", "10.0.0.3") "," ADDRESS("false", "10.0.0.4")));
    add(listing, azure_listing_add_card, CARD("false", ADDRESS("true", "10.0.0.5")));
    azure_listing_finish(listing, &instances);
    ck_assert_str_eq(((struct instance *)instances.items[0])->address, "10.0.0.3");
}
END_TEST

static const char *const bad_pages[] = {
    "{}", "{'value':{}}", "{'value':[null]}", "{'value':[{'name':'vm'}]}", "{'value':[],'nextLink':2}",
};

START_TEST(bad_page)
{
    struct azure_listing *listing = azure_listing_create(&cloud, "lab");
    auto_json json_object *page = parse(bad_pages[_i]);
    struct error err;

    ck_assert_int_eq(arm_visit_page(page, azure_listing_add_vm, listing, &err), -1);
    azure_listing_finish(listing, NULL);
}
END_TEST

#define CONSTRAINED_SKU                                                                                      \
    "{'resourceType':'virtualMachines','name':'Standard_E8-4s_v5','family':'standardESv5Family',"            \
    "'capabilities':[{'name':'vCPUs','value':'8'},{'name':'vCPUsAvailable','value':'4'},"                    \
    "{'name':'MemoryGB','value':'0.75'}]}"

static const struct {
    const char *name;
    bool spot;
    int limit, rc; /* with 10 in use, for two more */
} usages[] = {
    { "cores", false, 26, 0 },
    { "cores", false, 25, -1 },
    { "cores", true, 0, 0 },
    { "StandardESv5Family", false, 25, -1 },
    { "standardDSv5Family", false, 0, 0 },
    { "lowPriorityCores", true, 25, -1 },
    { "lowPriorityCores", false, 0, 0 },
    { "virtualMachines", true, 11, -1 },
    { "virtualMachines", false, 12, 0 },
    { "cores", false, -1, 0 },
};

START_TEST(usage)
{
    auto_json json_object *sku = parse(CONSTRAINED_SKU);
    auto_free char *text =
        xasprintf("{'name':{'value':'%s'},'currentValue':10,'limit':%d}", usages[_i].name, usages[_i].limit);
    auto_json json_object *item = parse(text);
    struct azure_size size;
    struct error err;

    ck_assert(azure_size_parse(sku, &size));
    ck_assert(size.shape.cpus == 4 && size.shape.memory_mib == 768);
    ck_assert_int_eq(azure_usage_check(item, &size, usages[_i].spot, 2, &err), usages[_i].rc);
}
END_TEST

static const struct {
    struct offering a, b;
    bool shared;
} quota_groups[] = {
    { { .type = "Standard_E8-4s_v5" }, { .type = "Standard_E16s_v5" }, true },
    { { .type = "Standard_D4s_v5" }, { .type = "Standard_D4as_v5" }, false },
    { { .type = "Standard_D4s_v5" }, { .type = "Standard_D4s_v4" }, false },
    { { .type = "Standard_D4s_v5" }, { .type = "Standard_D4s_v5", .spot = true }, false },
    { { .type = "Standard_D4s_v5", .spot = true }, { .type = "Standard_F2", .spot = true }, true },
};

START_TEST(quota_group)
{
    auto_free char *a = azure_quota_group(&quota_groups[_i].a);
    auto_free char *b = azure_quota_group(&quota_groups[_i].b);

    ck_assert(str_eq(a, b) == quota_groups[_i].shared);
}
END_TEST

START_TEST(permissions_have_wildcards_and_exceptions)
{
    auto_json json_object *role =
        parse("{'actions':['microsoft.compute/*','*/read'],'notActions':['*/Delete']}");

    ck_assert(azure_permission_allows(role, VM_TYPE "/write"));
    ck_assert(azure_permission_allows(role, "Microsoft.Network/networkInterfaces/read"));
    ck_assert(!azure_permission_allows(role, "Microsoft.Network/networkInterfaces/write"));
    ck_assert(!azure_permission_allows(role, VM_TYPE "/delete"));
}
END_TEST

static json_object *sample(const char *path)
{
    auto_strbuf struct strbuf text = { 0 };
    struct error err;

    ck_assert_msg(file_read(path, 1 << 20, &text, &err) == 0, "%s", err.text);
    return json_parse_object(text.data, text.length);
}

static const struct {
    const char *path, *code;
    enum error_class cls;
    bool absent;
} recorded_errors[] = {
    { SAMPLES "error-401-expiredtoken.json", "ExpiredAuthenticationToken", ERR_AUTH },
    { SAMPLES "error-403-authorizationfailed.json", "AuthorizationFailed", ERR_AUTH },
    { SAMPLES "error-404-resourcenotfound.json", "ResourceNotFound", ERR_CONFIG, true },
};

START_TEST(recorded_error)
{
    auto_json json_object *exchange = sample(recorded_errors[_i].path);
    auto_http_reply struct http_reply reply = { .status = (long)json_number(exchange, "status", 0) };
    struct error err;

    strbuf_puts(&reply.body, json_text(json_at(exchange, "body")));
    azure_reply_error(&reply, &err);
    ck_assert_str_eq(err.code, recorded_errors[_i].code);
    ck_assert(err.cls == recorded_errors[_i].cls && azure_is_absent(&err) == recorded_errors[_i].absent);
    ck_assert_ptr_null(strstr(err.text, "1c294ded"));
}
END_TEST

START_TEST(recorded_lists_are_joined)
{
    auto_json json_object *vms = sample(SAMPLES "vm-list.json");
    auto_json json_object *view = sample(SAMPLES "vm-instanceview.json");
    auto_json json_object *card = sample(SAMPLES "nic-get.json");
    json_object *vm = json_object_array_get_idx(json_array(vms, "body.value"), 0);
    struct cloud_config there = { .region = "southcentralus" };
    struct azure_listing *listing = azure_listing_create(&there, "lab");
    auto_instances struct ptrvec instances = { 0 };
    struct error err;

    json_put_str(json_at(vm, "tags"), MARK_CLUSTER, "lab");
    ck_assert_int_eq(arm_visit_page(json_at(vms, "body"), azure_listing_add_vm, listing, &err), 0);
    json_merge(json_put_object(json_at(vm, "properties"), "instanceView"), json_at(view, "body"));
    ck_assert(azure_listing_add_status(listing, vm) &&
              azure_listing_add_card(listing, json_at(card, "body")));
    azure_listing_finish(listing, &instances);
    ck_assert_uint_eq(instances.count, 1);

    const struct instance *instance = instances.items[0];
    ck_assert_str_eq(instance->id, "cctestvm");
    ck_assert_str_eq(instance->address, "10.0.0.4");
    ck_assert_str_eq(instance->type, "Standard_A1_v2");
    ck_assert_int_eq(instance->state, INSTANCE_STOPPED);
}
END_TEST

START_TEST(recorded_put_is_pending)
{
    auto_json json_object *put = sample(SAMPLES "vm-put-201.json");
    struct cloud_config there = { .region = "westus" };
    struct azure_listing *listing = azure_listing_create(&there, "lab");
    auto_instances struct ptrvec instances = { 0 };

    json_put_str(json_put_object(json_at(put, "body"), "tags"), MARK_CLUSTER, "lab");
    ck_assert(azure_listing_add_vm(listing, json_at(put, "body")));
    azure_listing_finish(listing, &instances);
    ck_assert(instances.count == 1 && ((struct instance *)instances.items[0])->state == INSTANCE_PENDING);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table(tests, refusal, refusals);
    add_table(tests, credentials_file, files);
    add_table(tests, failed_login, logins);
    add_table(tests, state, states);
    tcase_add_test(tests, the_address_is_the_primary_cards_primary_one);
    add_table(tests, bad_page, bad_pages);
    add_table(tests, usage, usages);
    add_table(tests, quota_group, quota_groups);
    tcase_add_test(tests, permissions_have_wildcards_and_exceptions);
    if (access(SAMPLES, R_OK) != 0) {
        puts("skipping the recorded replies: there is no " SAMPLES);
        return;
    }
    add_table(tests, recorded_error, recorded_errors);
    tcase_add_test(tests, recorded_lists_are_joined);
    tcase_add_test(tests, recorded_put_is_pending);
}
