#include <glob.h>
#include <sys/stat.h>

#include "unit.h"
#include "util/file.h"
#include "workdir.h"

static const struct {
    const char *saved, *text;
} texts[] = {
    { "", "" },
    { "\ufeff", "" },
    { "\ufeffa\r\nb\r\n", "a\nb\n" },
    { "a\rb\r", "a\rb\r" },
    { "a\ufeff", "a\ufeff" },
};

START_TEST(appends_bytes_or_clean_text)
{
    auto_strbuf struct strbuf out = { 0 };
    auto_free char *expected = xasprintf("%s%s", texts[_i].saved, texts[_i].text);
    struct error err = { 0 };

    workdir_enter();
    workdir_write("file", texts[_i].saved);
    ck_assert_int_eq(file_read("file", strlen(texts[_i].saved), &out, &err), 0);
    ck_assert_int_eq(file_read_text("file", 100, &out, &err), 0);
    ck_assert_str_eq(strbuf_str(&out), expected);
    ck_assert_uint_eq(out.length, strlen(expected));
}
END_TEST

static const struct {
    const char *path, *complaint;
} unreadable[] = {
    { "absent", "cannot read absent: No such file" },
    { "folder", "folder: it is not a regular file" },
    { "fifo", "fifo: it is not a regular file" },
    { "large", "large is larger than the limit of 4 bytes" },
    { "wide", "wide is not UTF-8 text" },
};

START_TEST(names_what_it_cannot_read)
{
    auto_strbuf struct strbuf out = { 0 };
    struct error err = { 0 };

    workdir_enter();
    ck_assert(mkdir("folder", 0700) == 0 && mkfifo("fifo", 0600) == 0);
    workdir_write("large", "12345");
    workdir_write_bytes("wide", "a\0b", 4);
    ck_assert_int_eq(file_read_text(unreadable[_i].path, 4, &out, &err), -1);
    ck_assert_int_eq(err.cls, ERR_CONFIG);
    ck_assert_msg(strstr(err.text, unreadable[_i].complaint), "%s", err.text);
}
END_TEST

static const struct {
    mode_t mode;
    const char *read;
} secrets[] = { { 0600, "key\n" }, { 0640, "key\n" }, { 0604, "" }, { 0602, "" } };

START_TEST(a_secret_must_be_closed_to_others)
{
    auto_strbuf struct strbuf out = { 0 };
    struct error err = { 0 };

    workdir_enter();
    ck_assert_int_eq(file_replace("secret", "key\r\n", 5, secrets[_i].mode, &err), 0);
    ck_assert_int_eq(file_read_secret("secret", &out, &err), *secrets[_i].read ? 0 : -1);
    ck_assert_str_eq(strbuf_str(&out), secrets[_i].read);
}
END_TEST

START_TEST(replacing_leaves_the_old_file_whole_and_no_draft)
{
    auto_strbuf struct strbuf out = { 0 };
    struct error err = { 0 };
    glob_t entries;

    workdir_enter();
    workdir_write("file", "old");
    ck_assert(link("file", "held") == 0 && mkdir("folder", 0700) == 0);
    ck_assert_int_eq(file_replace("file", "new", 3, 0600, &err), 0);
    ck_assert(file_read("held", 9, &out, &err) == 0 && file_read("file", 9, &out, &err) == 0);
    ck_assert_str_eq(out.data, "oldnew");

    ck_assert_int_eq(file_replace("folder", "new", 3, 0600, &err), -1);
    ck_assert_str_eq(err.text, "cannot write folder: Is a directory");
    ck_assert_int_eq(glob("*", 0, NULL, &entries), 0);
    ck_assert_uint_eq(entries.gl_pathc, 3);
    globfree(&entries);
}
END_TEST

static const struct {
    const char *sibling, *path, *result;
} paths[] = {
    { "/etc/a.conf", "b", "/etc/b" },
    { "/etc/a.conf", "/b", "/b" },
    { "/a.conf", "d/b", "/d/b" },
    { "a.conf", "b", "b" },
};

START_TEST(finds_a_path_beside_another)
{
    auto_free char *result = path_beside(paths[_i].sibling, paths[_i].path);

    ck_assert_str_eq(result, paths[_i].result);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table(tests, appends_bytes_or_clean_text, texts);
    add_table(tests, names_what_it_cannot_read, unreadable);
    add_table(tests, a_secret_must_be_closed_to_others, secrets);
    tcase_add_test(tests, replacing_leaves_the_old_file_whole_and_no_draft);
    add_table(tests, finds_a_path_beside_another, paths);
}
