#include "workdir.h"

#include <check.h>
#include <ftw.h>
#include <stdio.h>

#include "util/file.h"
#include "util/text.h"

static char *folder;

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    if (folder)
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    str_set(&folder, NULL);
}

const char *workdir_enter(void)
{
    auto_free char *pattern = xasprintf("%s/scloud-unit-XXXXXX", str_or(getenv("TMPDIR"), "/tmp"));

    remove_folder();
    ck_assert_ptr_nonnull(mkdtemp(pattern));
    ck_assert_int_eq(chdir(pattern), 0);
    folder = getcwd(NULL, 0);
    atexit(remove_folder);
    return folder;
}

void workdir_write_bytes(const char *path, const void *bytes, size_t length)
{
    struct error err = { 0 };

    ck_assert_msg(file_replace(path, bytes, length, 0644, &err) == 0, "%s", err.text);
}

void workdir_write(const char *path, const char *text)
{
    workdir_write_bytes(path, text, strlen(text));
}
