#include <math.h>

#include "unit.h"
#include "util/json.h"

static json_object *parse(const char *text)
{
    return json_parse_object(text, text ? strlen(text) : 0);
}

static const struct {
    const char *text;
    bool is_object;
} documents[] = {
    { "{}", true },
    { " {\"a\": [1]}\r\n", true },
    { NULL },
    { "" },
    { "null" },
    { "[]" },
    { "404 page not found" },
    { "<html>" },
    { "{\"a\":1" },
    { "{\"a\":1,}" },
    { "{\"a\":1} junk" },
    { "{}{}" },
    { "{/* comment */}" },
};

START_TEST(parses_only_one_whole_object)
{
    auto_json json_object *object = parse(documents[_i].text);

    ck_assert_int_eq(object != NULL, documents[_i].is_object);
}
END_TEST

START_TEST(goes_by_the_length_and_not_by_a_nul)
{
    auto_json json_object *bounded = json_parse_object("{}junk", 2);

    ck_assert_ptr_nonnull(bounded);
    ck_assert_ptr_null(json_parse_object("{}\0junk", 7));
}
END_TEST

START_TEST(getters_accept_anything)
{
    auto_json json_object *object = parse("{\"a\":{\"text\":\"x\",\"list\":[1,2],\"none\":null,\"n\":1}}");

    ck_assert_str_eq(json_str(object, "a.text"), "x");
    ck_assert_uint_eq(json_count(json_array(object, "a.list")), 2);
    ck_assert_ptr_eq(json_at(object, ""), object);
    ck_assert(!json_str(object, "a.n") && !json_str(object, "a.none") && !json_str(NULL, "a"));
    ck_assert(!json_at(object, "a.text.more") && !json_at(object, "b.c") && !json_array(object, "a"));
    ck_assert(json_count(NULL) == 0 && json_count(object) == 0);
}
END_TEST

static const struct {
    const char *value;
    double number;
} numbers[] = {
    { "3", 3 },        { "2.5", 2.5 },  { "\"3599\"", 3599 }, { "\"12s\"", -1 }, { "\"\"", -1 },
    { "\"nan\"", -1 }, { "1e999", -1 }, { "true", -1 },       { "null", -1 },    { "[1]", -1 },
};

START_TEST(reads_only_real_numbers)
{
    auto_free char *text = xasprintf("{\"n\":%s}", numbers[_i].value);
    auto_json json_object *object = parse(text);

    ck_assert_double_eq(json_number(object, "n", -1), numbers[_i].number);
}
END_TEST

START_TEST(builds_one_line)
{
    auto_json json_object *object = json_object_new_object();

    json_put_str(object, "text", "a/\"\n");
    json_put_str(object, "absent", NULL);
    json_put_number(object, "tenth", 0.1);
    json_put_number(object, "endless", INFINITY);
    json_put_int(json_put_object(object, "o"), "big", 1LL << 40);
    json_put_bool(json_put_object(object, "o"), "yes", true);
    json_put_int(json_push_object(json_put_array(object, "list")), "n", 1);
    ck_assert_str_eq(json_text(object), "{\"text\":\"a/\\\"\\n\",\"tenth\":0.1,\"endless\":null,"
                                        "\"o\":{\"big\":1099511627776,\"yes\":true},\"list\":[{\"n\":1}]}");
}
END_TEST

static const struct {
    const char *target, *patch, *merged;
} merges[] = {
    { "{\"a\":1}", NULL, "{\"a\":1}" },
    { "{\"a\":1,\"b\":2}", "{\"a\":null,\"c\":3}", "{\"b\":2,\"c\":3}" },
    { "{\"a\":{\"b\":1,\"c\":2}}", "{\"a\":{\"c\":3}}", "{\"a\":{\"b\":1,\"c\":3}}" },
    { "{\"a\":[1,2]}", "{\"a\":[3]}", "{\"a\":[3]}" },
    { "{\"a\":1}", "{\"a\":{\"b\":{\"c\":null}}}", "{\"a\":{\"b\":{}}}" },
};

START_TEST(merges_a_patch)
{
    auto_json json_object *target = parse(merges[_i].target);
    json_object *patch = parse(merges[_i].patch);

    json_merge(target, patch);
    json_object_put(patch);
    ck_assert_str_eq(json_text(target), merges[_i].merged);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table(tests, parses_only_one_whole_object, documents);
    tcase_add_test(tests, goes_by_the_length_and_not_by_a_nul);
    tcase_add_test(tests, getters_accept_anything);
    add_table(tests, reads_only_real_numbers, numbers);
    tcase_add_test(tests, builds_one_line);
    add_table(tests, merges_a_patch, merges);
}
