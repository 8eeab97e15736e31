#include "cloud/command/protocol.h"
#include "unit.h"

/* The rows spell JSON with ' for ". */
#define MARKS_OF(cluster, launch)                                                                            \
    "'marks':{'scloud-cluster':'" cluster "','scloud-controller':'head','scloud-pool':'cpu',"                \
    "'scloud-launch':'" launch "','scloud-recipe':'r'}"
#define MARKS MARKS_OF("lab", "L")
#define PENDING(id, node) "{'id':'" id "','node':'" node "','state':'pending'," MARKS "}"
#define LISTING(instances) "{'version':1,'instances':[" instances "]}\n"
#define ONE(members) LISTING("{'id':'a','node':'n1'," members "," MARKS "}")
#define REFUSAL(cls) "{'version':1,'error':{'class':'" cls "','code':'Code','message':'two\\nlines'}}"

struct row {
    const char *output;
    enum error_class cls;
    size_t count;
    const char *text; /* part of the error's */
    int status;
};

static const struct row listings[] = {
    { LISTING(""), ERR_NONE },
    { LISTING(PENDING("a", "n1") "," PENDING("b", "n1")), ERR_NONE, 2 },
    { LISTING("{" MARKS_OF("lab2", "L") "}"), ERR_NONE },
    { ONE("'state':'running','address':'fd00::1','fault':null,'more':1"), ERR_NONE, 1 },
    { ONE("'state':'stopped','address':''"), ERR_NONE, 1 },
    { "", ERR_UNCERTAIN, 0, "one JSON object" },
    { "{'version':1,'instances':[", ERR_UNCERTAIN, 0, "one JSON object" },
    { "starting\n" LISTING(""), ERR_UNCERTAIN, 0, "one JSON object" },
    { LISTING("") LISTING(""), ERR_UNCERTAIN, 0, "one JSON object" },
    { LISTING(""), ERR_UNCERTAIN, 0, "status 1", 1 },
    { "{'version':2,'instances':[]}", ERR_UNCERTAIN, 0, "version" },
    { "{'version':1,'instances':null}", ERR_UNCERTAIN, 0, "instances" },
    { LISTING("{'id':'a','node':'n1','state':'pending'}"), ERR_UNCERTAIN, 0, "marks" },
    { LISTING(PENDING("a", "n1") ",7"), ERR_UNCERTAIN, 0, "marks" },
    { LISTING(PENDING("a", "n1") "," PENDING("a", "n2")), ERR_UNCERTAIN, 0, "two instances" },
    { LISTING(PENDING("a\\u0000b", "n1")), ERR_UNCERTAIN, 0, "\"id\"" },
    { LISTING(PENDING("a", "n[1-9]")), ERR_UNCERTAIN, 0, "\"node\"" },
    { ONE("'state':'ACTIVE'"), ERR_UNCERTAIN, 0, "\"state\"" },
    { ONE("'state':'running'"), ERR_UNCERTAIN, 0, "running but has no" },
    { ONE("'state':'running','address':'10.0.0.1,10.0.0.2'"), ERR_UNCERTAIN, 0, "not one address" },
    { REFUSAL("quota"), ERR_QUOTA, 0, "two lines" },
    { REFUSAL("outage"), ERR_OUTAGE, 0, "two lines", 1 },
    { REFUSAL("uncertain"), ERR_UNCERTAIN, 0, "two lines" },
    { REFUSAL("none"), ERR_UNRECOGNISED, 0, "two lines" },
    { REFUSAL("health"), ERR_UNRECOGNISED, 0, "two lines" },
    { "{'version':1,'error':'oops','instances':[]}", ERR_UNCERTAIN, 0, "class" },
};

/* Answers to a launch of n1, n2 and n3 that needs two. */
static const struct row creations[] = {
    { LISTING(PENDING("a", "n3") "," PENDING("b", "n1")), ERR_NONE, 2 },
    { LISTING(PENDING("a", "n1")), ERR_UNCERTAIN, 0, "min_count" },
    { LISTING(PENDING("a", "n1") "," PENDING("b", "n1")), ERR_UNCERTAIN, 0, "for node n1" },
    { LISTING(PENDING("a", "n1") "," PENDING("b", "n4")), ERR_UNCERTAIN, 0, "not of this launch" },
    { LISTING("{'id':'a','node':'n1','state':'pending'," MARKS_OF("lab", "M") "}"), ERR_UNCERTAIN, 0,
      "not of this launch" },
};

static json_object *reply_from(const struct row *row, struct error *err)
{
    auto_child_result struct child_result result = { .status = row->status };

    for (const char *c = row->output; *c; c++)
        strbuf_putc(&result.output, *c == '\'' ? '"' : *c);
    return command_reply(&result, err);
}

static void check_row(const struct row *row, int rc, const struct ptrvec *instances, const struct error *err)
{
    ck_assert_msg(err->cls == row->cls && strstr(err->text, row->text ? row->text : ""), "%s: class %d: %s",
                  row->output, (int)err->cls, err->text);
    ck_assert_int_eq(rc, row->cls == ERR_NONE ? 0 : -1);
    ck_assert_uint_eq(instances->count, row->count);
}

START_TEST(listing)
{
    struct error err = { 0 };
    auto_instances struct ptrvec instances = { 0 };
    auto_json json_object *reply = reply_from(&listings[_i], &err);

    check_row(&listings[_i], reply ? command_read_listing(reply, "lab", &instances, &err) : -1, &instances,
              &err);
}
END_TEST

START_TEST(creation)
{
    struct error err = { 0 };
    auto_strvec struct strvec nodes = { 0 };
    auto_instances struct ptrvec instances = { 0 };
    auto_json json_object *reply = reply_from(&creations[_i], &err);
    const struct launch launch = { .id = "L", .cluster = "lab", .nodes = &nodes, .min_count = 2 };

    strvec_split(&nodes, "n1 n2 n3", " ");
    check_row(&creations[_i], command_read_created(reply, &launch, &instances, &err), &instances, &err);
}
END_TEST

START_TEST(faults_and_notices_keep_to_their_classes)
{
    const struct row row = { ONE("'state':'failed','fault':{'class':'capacity','code':'Full'},"
                                 "'notice':{'class':'health'}") };
    struct error err = { 0 };
    auto_instances struct ptrvec instances = { 0 };
    auto_json json_object *reply = reply_from(&row, &err);

    ck_assert_int_eq(command_read_listing(reply, "lab", &instances, &err), 0);

    const struct instance *instance = instances.items[0];
    ck_assert_int_eq(instance->fault->cls, ERR_CAPACITY);
    ck_assert_str_eq(instance->fault->code, "Full");
    ck_assert_int_eq(instance->notice->cls, ERR_LOST);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table(tests, listing, listings);
    add_table(tests, creation, creations);
    tcase_add_test(tests, faults_and_notices_keep_to_their_classes);
}
