#include "store.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/text.h"

enum {
    RECORDS_LIMIT = 32 << 20
};

static bool is_absent(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

/* A POSIX lock, because the supervisors that we fork must not inherit it. */
static int take_lock(struct store *store, struct error *err)
{
    auto_free char *path = xasprintf("%s/lock", store->folder);
    struct stat info;

    if ((mkdir(store->folder, 0755) < 0 && errno != EEXIST) || stat(store->folder, &info) < 0)
        return error_set(err, ERR_CONFIG, "cannot make %s: %m", store->folder);
    /* The records name programs to run and processes to signal. */
    if (info.st_mode & S_IWOTH)
        return error_set(err, ERR_CONFIG, "other users can write to %s; run chmod o-w on it", store->folder);
    store->lock = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock < 0 || TEMP_FAILURE_RETRY(lockf(store->lock, F_LOCK, 0)) < 0)
        return error_set(err, ERR_CONFIG, "cannot lock %s: %m", path);
    return 0;
}

int store_open(struct store *store, const char *folder, struct error *err)
{
    auto_free char *path = xasprintf("%s/instances.json", folder);
    auto_strbuf struct strbuf text = { 0 };

    *store = (struct store){ .folder = folder, .lock = -1 };
    if (take_lock(store, err) < 0)
        return -1;
    if (is_absent(path))
        strbuf_puts(&text, "{\"instances\":[]}");
    else if (file_read(path, RECORDS_LIMIT, &text, err) < 0)
        return -1;
    store->root = json_parse_object(text.data, text.length);
    store->records = json_array(store->root, "instances");
    return store->records ? 0 : error_set(err, ERR_CONFIG, "%s is damaged", path);
}

int store_save(const struct store *store, struct error *err)
{
    auto_free char *path = xasprintf("%s/instances.json", store->folder);
    const char *text = json_text(store->root);

    return file_replace(path, text, strlen(text), 0644, err);
}

void store_close(struct store *store)
{
    json_object_put(store->root);
    close_pointer(&store->lock);
}

json_object *store_find(const struct store *store, const char *id)
{
    for (size_t i = 0; id && i < json_count(store->records); i++)
        if (str_eq(json_str(json_object_array_get_idx(store->records, i), "id"), id))
            return json_object_array_get_idx(store->records, i);
    return NULL;
}

char *store_log_path(const struct store *store, json_object *record)
{
    return xasprintf("%s/%s.log", store->folder, str_or(json_str(record, "id"), "unknown"));
}

int store_capacity(const struct store *store, size_t *capacity, struct error *err)
{
    auto_free char *path = xasprintf("%s/capacity", store->folder);
    auto_strbuf struct strbuf text = { 0 };
    char *end = NULL;

    *capacity = SIZE_MAX;
    if (is_absent(path))
        return 0;
    if (file_read_text(path, 100, &text, err) < 0)
        return -1;

    const char *digits = strbuf_str(&text) + strspn(strbuf_str(&text), " \t\n");
    *capacity = strtoul(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || end[strspn(end, " \t\n")])
        return error_set(err, ERR_CONFIG, "%s must hold one whole number, such as 4", path);
    return 0;
}
