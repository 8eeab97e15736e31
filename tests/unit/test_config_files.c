/* scloud.conf on disk, the files that it names, and the example and manual that describe it. */
#include <sys/stat.h>

#include "config/schema.h"
#include "unit.h"
#include "util/file.h"
#include "util/text.h"
#include "workdir.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static const char *write_site(void)
{
    const char *folder = workdir_enter();

    workdir_write(
        "scloud.conf",
        "clouds = { a = { driver = \"x\"; credentials_file = \"absent\"; }; b = { driver = \"y\"; }; };\n"
        "pools = { p = { nodes = \"n\"; cloud = \"a\";\n"
        "  user_data = \"boot.sh\";\n"
        "  extra = \"extra.json\";\n"
        "  fallback = ({ }, { cloud = \"b\"; }, { user_data = \"\"; extra = \"\"; },\n"
        "              { user_data = \"boot.sh\"; }); }; };\n");
    workdir_write("boot.sh", "#!/bin/sh\n");
    workdir_write("extra.json", "{\"a\": 1}\n");
    return folder;
}

static NEVER_NULL struct config *load(const char *path)
{
    struct error err = { 0 };
    struct config *config = config_load(path, &err);

    ck_assert_msg(config, "%s", err.text);
    return config;
}

static const struct recipe *recipe_at(const struct config *config, size_t index)
{
    return config_pool(config, "p")->recipes.items[index];
}

START_TEST(reads_the_files_beside_it)
{
    const char *folder = write_site();
    auto_free char *path = xasprintf("%s/scloud.conf", folder);
    auto_free char *expected =
        xasprintf("%s %s/absent %s/boot.sh %s/extra.json", path, folder, folder, folder);

    ck_assert_int_eq(chdir("/"), 0);
    auto_config struct config *config = load(path);
    auto_free char *files = strvec_join(&config->files, " ");
    ck_assert_str_eq(files, expected);
    ck_assert_str_eq(recipe_at(config, 0)->user_data_path, config->files.items[2]);
    ck_assert_str_eq(recipe_at(config, 0)->digest,
                     "28a75a4dd4ecb353"); /* the same in any folder and release */
}
END_TEST

static const struct {
    const char *user_data, *extra;
} inherited[] = {
    { "#!/bin/sh\n", "{\"a\": 1}\n" }, /* the pool */
    { "#!/bin/sh\n", "{\"a\": 1}\n" }, /* the same cloud */
    { "#!/bin/sh\n", NULL },           /* another cloud */
    { NULL, NULL },                    /* both taken away */
    { "#!/bin/sh\n", "{\"a\": 1}\n" }, /* named again */
};

START_TEST(fallbacks_inherit_files)
{
    write_site();
    auto_config struct config *config = load("scloud.conf");
    const struct recipe *recipe = recipe_at(config, (size_t)_i);

    ck_assert_pstr_eq(recipe->user_data.data, inherited[_i].user_data);
    ck_assert_int_eq(!recipe->user_data_path, !inherited[_i].user_data);
    ck_assert_pstr_eq(recipe->extra, inherited[_i].extra);
}
END_TEST

static const struct {
    const char *file, *text;
    bool same;
} rewrites[] = {
    { "boot.sh", "\ufeff#!/bin/sh\r\n", true },
    { "boot.sh", "#!/bin/bash\n", false },
    { "boot.sh", "", false },
    { "extra.json", "\ufeff{\r\n\t\"a\":1\r\n}\r\n\r\n", true },
    { "extra.json", "{\"a\": 2}", false },
};

START_TEST(digests_follow_the_files)
{
    write_site();
    auto_config struct config *before = load("scloud.conf");
    workdir_write(rewrites[_i].file, rewrites[_i].text);
    auto_config struct config *after = load("scloud.conf");

    ck_assert_int_eq(before->digest == after->digest, rewrites[_i].same);
    ck_assert_int_eq(str_eq(recipe_at(before, 0)->digest, recipe_at(after, 0)->digest), rewrites[_i].same);
}
END_TEST

START_TEST(keeps_compressed_user_data_byte_for_byte)
{
    static const char gzip[] = "\x1f\x8b\x08\0\r\n\0";

    write_site();
    workdir_write_bytes("boot.sh", gzip, sizeof(gzip));
    auto_config struct config *config = load("scloud.conf");
    ck_assert_uint_eq(recipe_at(config, 1)->user_data.length, sizeof(gzip));
    ck_assert_mem_eq(recipe_at(config, 1)->user_data.data, gzip, sizeof(gzip));
}
END_TEST

static const struct {
    const char *file;
    mode_t mode;
    const char *place, *complaint, *bytes;
    size_t length;
} spoiled[] = {
    { "scloud.conf", 0646, "scloud.conf", "writable by other users; run chmod o-w" },
    { "boot.sh", 0666, "scloud.conf:3: user_data", "writable by other users" },
    { "extra.json", 0666, "scloud.conf:4: extra", "writable by other users" },
    { "scloud.conf", 0644, "scloud.conf", "UTF-16", BYTES("\xff\xfe#\0\n\0") },
    { "boot.sh", 0644, "scloud.conf:3: user_data", "UTF-16", BYTES("\xff\xfe#\0!\0") },
    { "extra.json", 0644, "scloud.conf:4: extra", "not one JSON object", BYTES("") },
    { "extra.json", 0644, "scloud.conf:4: extra", "not one JSON object", BYTES("[]") },
    { "extra.json", 0644, "scloud.conf:4: extra", "not one JSON object", BYTES("{\"a\": 1,}") },
    { "extra.json", 0644, "scloud.conf:4: extra", "not one JSON object", BYTES("{} {}") },
    { "extra.json", 0644, "scloud.conf:4: extra", "UTF-8", BYTES("{\"a\": \"caf\351\"}") },
};

START_TEST(refuses_a_spoiled_file)
{
    struct error err = { 0 };

    write_site();
    if (spoiled[_i].bytes)
        workdir_write_bytes(spoiled[_i].file, spoiled[_i].bytes, spoiled[_i].length);
    ck_assert_int_eq(chmod(spoiled[_i].file, spoiled[_i].mode), 0);
    ck_assert_ptr_null(config_load("scloud.conf", &err));
    ck_assert_int_eq(err.cls, ERR_CONFIG);
    ck_assert_msg(strstr(err.text, spoiled[_i].place) && strstr(err.text, spoiled[_i].complaint), "%s",
                  err.text);
}
END_TEST

/* "." stands for the test's folder, which holds a scloud.conf. broken/scloud.conf is a dangling link. */
static const struct {
    const char *flag, *scloud_conf, *slurm_conf, *found;
} searches[] = {
    { "/flag", "/variable", "slurm.conf", "/flag" },
    { "././flag", "", "", "./flag" },
    { NULL, "/variable", "slurm.conf", "/variable" },
    { NULL, "", "slurm.conf", "./scloud.conf" },
    { NULL, "", "broken/slurm.conf", "./broken/scloud.conf" },
    { NULL, "", "/nonexistent/slurm.conf", "/etc/slurm/scloud.conf" },
    { NULL, "", "", "/etc/slurm/scloud.conf" },
};

START_TEST(locates_the_file)
{
    const char *folder = write_site(), *found = searches[_i].found;
    auto_free char *expected = *found == '.' ? xasprintf("%s%s", folder, found + 1) : xstrdup(found);

    ck_assert(mkdir("broken", 0700) == 0 && symlink("nowhere", "broken/scloud.conf") == 0);
    setenv("SCLOUD_CONF", searches[_i].scloud_conf, 1);
    setenv("SLURM_CONF", searches[_i].slurm_conf, 1);
    auto_free char *path = config_locate(searches[_i].flag);
    ck_assert_str_eq(path, expected);
}
END_TEST

static void read_source(const char *path, struct strbuf *text)
{
    struct error err = { 0 };

    ck_assert_msg(file_read_text(path, 1 << 20, text, &err) == 0, "%s", err.text);
}

/* In the example, "# " starts a remark, and "#" alone a setting that is switched off. */
static void switch_everything_on(char *text)
{
    for (char *hash = strchr(text, '#'); hash; hash = strchr(hash + 1, '#'))
        if (hash[1] != ' ' && hash[1] != '\n')
            *hash = ' ';
}

START_TEST(the_example_loads)
{
    auto_strbuf struct strbuf text = { 0 };

    write_site();
    read_source(SOURCE_DIR "/scloud.conf.example", &text);
    if (_i)
        switch_everything_on(text.data);
    workdir_write("scloud.conf", text.data);

    auto_config struct config *config = load("scloud.conf");
    const struct offering *first = config_pool(config, "cpu")->offerings.items[0];
    ck_assert_str_eq(first->recipe->cloud->driver, "ec2");
    ck_assert(first->recipe->cloud->region && first->recipe->image && first->type && first->subnet);
    ck_assert_uint_eq(config->clouds.count, _i ? 2 : 1);
}
END_TEST

START_TEST(the_manual_has_every_key)
{
    auto_strbuf struct strbuf manual = { 0 };

    read_source(SOURCE_DIR "/docs/configuration.md", &manual);
    for (const struct section *const *first = all_sections; *first; first++) {
        for (const struct section *section = *first; section; section = section->also) {
            section_foreach(key, section) {
                auto_free char *row = xasprintf("\n| `%s` |", key->name);
                ck_assert_msg(strstr(manual.data, row), "%s has no row", key->name);
            }
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reads_the_files_beside_it);
    add_table(tests, fallbacks_inherit_files, inherited);
    add_table(tests, digests_follow_the_files, rewrites);
    tcase_add_test(tests, keeps_compressed_user_data_byte_for_byte);
    add_table(tests, refuses_a_spoiled_file, spoiled);
    add_table(tests, locates_the_file, searches);
    tcase_add_loop_test(tests, the_example_loads, 0, 2);
    tcase_add_test(tests, the_manual_has_every_key);
}
