#include "slurm/run.h"

#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

enum {
    DEFAULT_TIMEOUT = 60,
    OUTPUT_LIMIT = 1 << 30,
};

struct slurm {
    char *bin_dir;
    double timeout;
};

struct slurm *slurm_open(const char *bin_dir)
{
    struct slurm *slurm = xcalloc(1, sizeof(*slurm));
    slurm->bin_dir = xstrdup(bin_dir);
    slurm->timeout = DEFAULT_TIMEOUT;
    return slurm;
}

void slurm_close(struct slurm *slurm)
{
    if (slurm)
        free(slurm->bin_dir);
    free(slurm);
}

void slurm_set_timeout(struct slurm *slurm, double seconds)
{
    slurm->timeout = seconds;
}

static char *find_in(const char *folders, const char *command)
{
    auto_strvec struct strvec each = { 0 };
    strvec_split(&each, folders, ":");
    strvec_foreach(folder, &each) {
        auto_free char *path = xasprintf("%s/%s", folder, command);
        if (*folder == '/' && access(path, X_OK) == 0)
            return take(path);
    }
    return NULL;
}

/* PREFIX/bin, given PREFIX/sbin/slurmctld or PREFIX/etc/slurm.conf. */
static char *find_near(const char *file, const char *command)
{
    auto_free char *folder = str_starts(file, "/") ? path_beside(file, "../bin") : NULL;
    return find_in(folder, command);
}

static char *find_command(const struct slurm *slurm, const char *command)
{
    if (slurm->bin_dir)
        return xasprintf("%s/%s", slurm->bin_dir, command);
    char *path = find_in(getenv("PATH"), command);
    if (!path) {
        auto_free char *daemon = process_slurm_ancestor();
        path = find_near(daemon, command);
    }
    if (!path)
        path = find_near(getenv("SLURM_CONF"), command);
    return path ? path : find_in("/usr/bin:/usr/local/bin:/opt/slurm/bin:/usr/local/slurm/bin", command);
}

/* Many variables change what the commands print or act on, so only those that lead to Slurm are passed. */
static void build_environment(const char *time_mark, struct strvec *env)
{
    static const char *const kept[] = { "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_SACK_SOCKET",
                                        "SLURM_JWT",  "LD_LIBRARY_PATH",   "PATH" };
    for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
        const char *value = getenv(kept[i]);
        if (value)
            strvec_addf(env, "%s=%s", kept[i], value);
    }
    strvec_addf(env, "SLURM_TIME_FORMAT=%%s%s", time_mark);
    strvec_add(env, "SLURM_BITSTR_LEN=0"); /* or a long list of array tasks is cut short */
}

int slurm_run(const struct slurm *slurm, const char *const *words, const char *time_mark,
              struct child_result *result, struct error *err)
{
    auto_strvec struct strvec argv = { 0 }, env = { 0 };
    char *path = find_command(slurm, words[0]);
    if (!path)
        return error_set(err, ERR_CONFIG, "cannot find Slurm's %s; set slurm.bin_dir in scloud.conf",
                         words[0]);
    strvec_adopt(&argv, path);
    for (const char *const *word = words + 1; *word; word++)
        strvec_add(&argv, *word);
    build_environment(time_mark, &env);

    struct child_request request = {
        .argv = argv.items, .envp = env.items, .timeout = slurm->timeout, .output_limit = OUTPUT_LIMIT
    };
    if (child_run(&request, result, err) == 0)
        return 0;
    if (err->cls != ERR_CONFIG)
        err->cls = ERR_OUTAGE;
    return -1;
}

int slurm_run_error(const char *command, const struct child_result *result, struct error *err)
{
    const char *said = str_or(strbuf_str(&result->errors), strbuf_str(&result->output));
    if (!*said)
        return error_set(err, ERR_OUTAGE, "%s ended with status %d", command, result->status);
    return error_set(err, ERR_OUTAGE, "%s: %.600s", command, said);
}
