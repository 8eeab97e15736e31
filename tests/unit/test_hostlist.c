#include "slurm/hostlist.h"
#include "unit.h"
#include "util/strbuf.h"

static const struct {
    const char *hostlist, *names;
} expansions[] = {
    { "", "" },
    { "n1", "n1" },
    { "n[01-3]", "n01 n02 n03" },
    { "n[1-03]", "n1 n2 n3" },
    { "n[098-101]", "n098 n099 n100 n101" },
    { "n[001-2,5,07]", "n001 n002 n5 n07" },
    { "n0[8-10]", "n08 n09 n010" },
    { "n[1,1,2],b,a,b", "n1 n1 n2 b a b" },
    { "r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2" },
    { "a[1-2]b[1-2]c[1-2]", "a1b1c1 a1b1c2 a2b1c1 a2b1c2 a1b2c1 a1b2c2 a2b2c1 a2b2c2" },
    { "n[1-2]-ib", "n1-ib n2-ib" },
    { "[1-2],10.0.0.[1-2]", "1 2 10.0.0.1 10.0.0.2" },
    { ",a,,b c\td\r\n", "a b c d" },
    { "n[999999999999999998-999999999999999999]", "n999999999999999998 n999999999999999999" },
    { "%s[1-2]%n", "%s1%n %s2%n" },
};

START_TEST(expands)
{
    auto_strvec struct strvec names = { 0 };
    struct error err = { 0 };

    ck_assert_msg(hostlist_expand(expansions[_i].hostlist, &names, &err) == 0, "%s", err.text);
    auto_free char *joined = strvec_join(&names, " ");
    ck_assert_str_eq(joined, expansions[_i].names);
}
END_TEST

static const struct {
    const char *hostlist, *complaint;
} refusals[] = {
    { "ok,n[3-1]", "\"n[3-1]\": a range runs backwards" },
    { "n[]", "brackets hold" },
    { "n[-1]", "brackets hold" },
    { "n[a-c]", "brackets hold" },
    { "n[1-2,]", "brackets hold" },
    { "n[1,,2]", "brackets hold" },
    { "n[1-5:2]", "brackets hold" },
    { "n[1-2-3]", "brackets hold" },
    { "n[1-]", "brackets hold" },
    { "n[+1-2]", "brackets hold" },
    { "n[1 - 2]", "brackets hold" },
    { "n[[1-2]]", "brackets hold" },
    { "n[18446744073709551617]", "18 digits" },
    { "n[1", "never closed" },
    { "n[", "never closed" },
    { "n1]", "has no '['" },
    { "n\x1b", "control character" },
    { "n[1-100001]", "more than 100,000" },
    { "n[1-100000],m", "more than 100,000" },
    { "n[0-999999999999999999]", "more than 100,000" },
    /* 2^64 names, which would wrap round to none */
    { "a[1-65536]b[1-65536]c[1-65536]d[1-65536]", "more than 100,000" },
};

START_TEST(refuses_and_appends_nothing)
{
    auto_strvec struct strvec names = { 0 };
    struct error err = { 0 };

    strvec_add(&names, "before");
    ck_assert_int_eq(hostlist_expand(refusals[_i].hostlist, &names, &err), -1);
    ck_assert_int_eq(err.cls, ERR_CONFIG);
    ck_assert_msg(strstr(err.text, refusals[_i].complaint), "%s", err.text);
    ck_assert_uint_eq(names.count, 1);
}
END_TEST

static const char *const name_parts[] = { "x", "[7]" };

START_TEST(limits_the_length_of_a_name)
{
    auto_strbuf struct strbuf hostlist = { 0 };
    auto_strvec struct strvec names = { 0 };
    struct error err = { 0 };

    for (int i = 0; i < HOSTLIST_MAX_NAME_LENGTH; i++)
        strbuf_puts(&hostlist, name_parts[_i]);
    ck_assert_int_eq(hostlist_expand(hostlist.data, &names, &err), 0);
    ck_assert_uint_eq(strlen(names.items[0]), HOSTLIST_MAX_NAME_LENGTH);
    strbuf_puts(&hostlist, name_parts[_i]);
    ck_assert_int_eq(hostlist_expand(hostlist.data, &names, &err), -1);
    ck_assert_ptr_nonnull(strstr(err.text, "longer than 255"));
}
END_TEST

static const struct {
    const char *names, *compressed, *summary;
} compressions[] = {
    { "", "", "" },
    { "n1", "n1", "n1" },
    { "n1 n2 n3 n5", "n[1-3,5]", "n[1-3,5]" },
    { "n10 n9 n2 n1", "n[10,9,2,1]", "n[1-2,9-10]" },
    { "n1 n1 n2", "n[1,1-2]", "n[1-2]" },
    { "n9 n10 n011", "n[9-10,011]", "n[9-10,011]" },
    { "n099 n100", "n[099-100]", "n[099-100]" },
    { "n09 n010", "n[09,010]", "n[09,010]" },
    { "n01 n2 n02 n1", "n[01,2,02,1]", "n[1-2,01-02]" },
    { "r1n1 r1n2 r2n1 r2n2", "r1n[1-2],r2n[1-2]", "r1n[1-2],r2n[1-2]" },
    { "n1x n2x", "n1x,n2x", "n1x,n2x" },
    { "b1 a b2 a n n0", "b1,a,b2,a,n,n0", "a,b[1-2],n,n0" },
    { "1 2", "[1-2]", "[1-2]" },
    { "n18446744073709551616 n18446744073709551617", "n18446744073709551616,n18446744073709551617",
      "n18446744073709551616,n18446744073709551617" },
};

START_TEST(compresses)
{
    auto_strvec struct strvec names = { 0 };

    strvec_split(&names, compressions[_i].names, " ");
    auto_free char *compressed = hostlist_compress(names.items, names.count);
    auto_free char *summary = hostlist_summarise(&names);
    ck_assert_str_eq(compressed, compressions[_i].compressed);
    ck_assert_str_eq(summary, compressions[_i].summary);
}
END_TEST

START_TEST(splits_a_range_that_slurm_would_refuse)
{
    auto_strvec struct strvec names = { 0 };
    struct error err = { 0 };

    ck_assert_int_eq(hostlist_expand("n[1-100000]", &names, &err), 0);
    ck_assert_uint_eq(names.count, HOSTLIST_MAX_NAMES);
    auto_free char *compressed = hostlist_compress(names.items, names.count);
    ck_assert_str_eq(compressed, "n[1-65536,65537-100000]");
}
END_TEST

void add_tests(TCase *tests)
{
    add_table(tests, expands, expansions);
    add_table(tests, refuses_and_appends_nothing, refusals);
    add_table(tests, limits_the_length_of_a_name, name_parts);
    add_table(tests, compresses, compressions);
    tcase_add_test(tests, splits_a_range_that_slurm_would_refuse);
}
