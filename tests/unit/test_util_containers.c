/* strbuf.c, vec.c and strmap.c */
#include "unit.h"
#include "util/strbuf.h"
#include "util/strmap.h"
#include "util/vec.h"

START_TEST(a_buffer_grows_and_ends_in_nul)
{
    auto_strbuf struct strbuf buf = { 0 };

    ck_assert_str_eq(strbuf_str(&buf), "");
    for (size_t i = 1; i <= 1000; i++) {
        strbuf_putc(&buf, 'x');
        ck_assert_uint_eq(strlen(buf.data), i);
    }
    strbuf_truncate(&buf, 1);
    strbuf_truncate(&buf, 5);
    strbuf_printf(&buf, "%d", 42);
    strbuf_add(&buf, "\0y", 2);
    ck_assert_uint_eq(buf.length, 5);
    ck_assert_mem_eq(buf.data, "x42\0y", 6);

    auto_free char *taken = strbuf_take(&buf);
    auto_free char *nothing = strbuf_take(&buf);
    ck_assert_str_eq(taken, "x42");
    ck_assert_str_eq(nothing, "");
}
END_TEST

static const struct {
    const char *text, *joined;
    size_t count;
} splits[] = {
    { NULL, "", 0 },
    { ", ,", "", 0 },
    { "a", "a", 1 },
    { ",a, bc,,d ", "a+bc+d", 3 },
};

START_TEST(splits_and_joins)
{
    auto_strvec struct strvec pieces = { 0 };

    strvec_split(&pieces, splits[_i].text, ", ");
    auto_free char *joined = strvec_join(&pieces, "+");
    ck_assert_uint_eq(pieces.count, splits[_i].count);
    ck_assert_str_eq(joined, splits[_i].joined);
}
END_TEST

START_TEST(strings_serve_as_an_argv)
{
    auto_strvec struct strvec vec = { 0 };
    auto_strvec struct strvec copy = { 0 };

    for (int i = 0; i < 100; i++) {
        strvec_addf(&vec, "%d", i);
        ck_assert_ptr_null(vec.items[vec.count]);
    }
    strvec_add_all(&copy, &vec);
    strvec_release(&vec);
    ck_assert(strvec_has(&copy, "99") && !strvec_has(&copy, "100") && !strvec_has(&copy, NULL));
}
END_TEST

START_TEST(a_loop_may_add_skip_and_break)
{
    auto_strvec struct strvec vec = { 0 };
    auto_strbuf struct strbuf seen = { 0 };

    strvec_split(&vec, "a skip", " ");
    strvec_foreach(item, &vec) {
        if (*item == 'a')
            strvec_split(&vec, "b c d e f g", " ");
        if (*item == 's')
            continue;
        if (*item == 'f')
            break;
        strbuf_puts(&seen, item);
    }
    ck_assert_str_eq(seen.data, "abcde");
}
END_TEST

static int by_letter(const void *a, const void *b)
{
    return **(const char *const *)a - **(const char *const *)b;
}

START_TEST(pointers_sort_and_leave_in_order)
{
    static const char letters[] = "cadb";
    auto_ptrvec struct ptrvec vec = { 0 };
    auto_strbuf struct strbuf seen = { 0 };

    ptrvec_sort(&vec, by_letter);
    for (const char *letter = letters; *letter; letter++)
        ptrvec_add(&vec, letter);
    ptrvec_sort(&vec, by_letter);
    ptrvec_remove(&vec, strchr(letters, 'b'));
    ptrvec_remove(&vec, NULL);
    ptrvec_foreach(const char, letter, &vec)
        strbuf_putc(&seen, *letter);
    ck_assert_str_eq(seen.data, "acd");
}
END_TEST

START_TEST(a_map_finds_all_that_it_holds)
{
    auto_strvec struct strvec keys = { 0 };
    auto_strmap struct strmap map = { 0 };
    size_t found = 0;

    ck_assert_ptr_null(strmap_get(&map, "n0"));
    for (int i = 0; i < 10000; i++) {
        strvec_addf(&keys, "n%d", i);
        strmap_put(&map, keys.items[i], keys.items[i]);
    }
    strvec_foreach(key, &keys)
        found += strmap_get(&map, key) == key;
    ck_assert_uint_eq(found, 10000);
    ck_assert_ptr_null(strmap_get(&map, "n10000"));
    ck_assert_ptr_null(strmap_get(&map, NULL));

    strmap_put(&map, "n7", "again");
    ck_assert_str_eq(strmap_get(&map, keys.items[7]), "again");
    ck_assert_uint_eq(map.count, 10000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_buffer_grows_and_ends_in_nul);
    add_table(tests, splits_and_joins, splits);
    tcase_add_test(tests, strings_serve_as_an_argv);
    tcase_add_test(tests, a_loop_may_add_skip_and_break);
    tcase_add_test(tests, pointers_sort_and_leave_in_order);
    tcase_add_test(tests, a_map_finds_all_that_it_holds);
}
