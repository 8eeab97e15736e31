#include "worker/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include "slurm/slurm.h"
#include "util/file.h"
#include "util/text.h"

static int fail_at(const char *path, struct error *err)
{
    return error_set_code(err, ERR_CONFIG, "StateDir", "%s: %s", path, strerror(errno));
}

static const struct passwd *find_slurm_user(const struct config *config, struct error *err)
{
    auto_slurm struct slurm *slurm = slurm_open(config->slurm_bin_dir);
    struct slurm_settings settings = { 0 };
    if (slurm_read_settings(slurm, &settings, err) < 0)
        return NULL;
    auto_free char *setting = slurm_user_name(&settings);
    const char *name = str_or(setting, "root");
    slurm_settings_release(&settings);
    const struct passwd *user = getpwnam(name);
    if (!user)
        error_set_code(err, ERR_CONFIG, "StateDir", "SlurmUser %s is not a user on this host", name);
    return user;
}

static int create_folder(const struct config *config, struct error *err)
{
    const struct passwd *user = NULL;
    if (geteuid() == 0 && !(user = find_slurm_user(config, err)))
        return -1;
    if (mkdir(config->state_dir, 0750) < 0)
        return errno == EEXIST ? 0 : fail_at(config->state_dir, err);
    return user && chown(config->state_dir, user->pw_uid, user->pw_gid) < 0 ? fail_at(config->state_dir, err)
                                                                            : 0;
}

int state_dir_enter(const struct config *config, bool create, struct error *err)
{
    struct stat folder;
    if (stat(config->state_dir, &folder) < 0) {
        if (errno == ENOENT && !create)
            return 0;
        if (errno == ENOENT && create_folder(config, err) < 0)
            return -1;
        if (stat(config->state_dir, &folder) < 0)
            return fail_at(config->state_dir, err);
    }
    if (geteuid() != 0 || folder.st_uid == 0)
        return 0;

    const struct passwd *owner = getpwuid(folder.st_uid);
    gid_t group = owner ? owner->pw_gid : folder.st_gid;
    if ((owner ? initgroups(owner->pw_name, group) : setgroups(0, NULL)) < 0 || setgid(group) < 0 ||
        setuid(folder.st_uid) < 0)
        return error_set_code(err, ERR_CONFIG, "StateDir", "cannot become the owner of %s: %s",
                              config->state_dir, strerror(errno));
    return 0;
}

static char *lock_path(const char *state_dir)
{
    return xasprintf("%s/worker.lock", state_dir);
}

/* The lock file's first byte is the worker's, and its second the claim of a foreground worker. */
enum {
    WORKER_BYTE,
    CLAIM_BYTE
};

/* Locks on the open file, unlike flock(), can be looked at without being taken. */
static int set_lock(int fd, int command, short type, off_t byte)
{
    return fcntl(fd, command, &(struct flock){ .l_type = type, .l_start = byte, .l_len = 1 });
}

static int open_and_lock(const char *state_dir, off_t byte, struct error *err)
{
    auto_free char *path = lock_path(state_dir);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_at(path, err);
    if (set_lock(fd, F_OFD_SETLK, F_WRLCK, byte) == 0)
        return fd;
    int status = errno == EAGAIN || errno == EACCES ? LOCK_TAKEN : fail_at(path, err);
    close(fd);
    return status;
}

int worker_lock(const char *state_dir, struct error *err)
{
    return open_and_lock(state_dir, WORKER_BYTE, err);
}

int worker_claim_lock(const char *state_dir, struct error *err)
{
    int fd = open_and_lock(state_dir, CLAIM_BYTE, err);
    if (fd < 0 || set_lock(fd, F_OFD_SETLKW, F_WRLCK, WORKER_BYTE) == 0)
        return fd;
    fail_at(state_dir, err);
    close(fd);
    return -1;
}

bool worker_lock_is_claimed(int lock)
{
    struct flock claim = { .l_type = F_WRLCK, .l_start = CLAIM_BYTE, .l_len = 1 };
    return fcntl(lock, F_OFD_GETLK, &claim) == 0 && claim.l_type != F_UNLCK;
}

void worker_unlock(int lock)
{
    set_lock(lock, F_OFD_SETLK, F_UNLCK, WORKER_BYTE);
}

bool worker_relock(int lock)
{
    return set_lock(lock, F_OFD_SETLK, F_WRLCK, WORKER_BYTE) == 0;
}

bool worker_lock_was_replaced(const char *state_dir, int lock)
{
    auto_free char *path = lock_path(state_dir);
    struct stat held, current;
    if (stat(path, &current) < 0)
        return errno == ENOENT;
    return fstat(lock, &held) == 0 && (held.st_dev != current.st_dev || held.st_ino != current.st_ino);
}

bool worker_is_alive(const char *state_dir)
{
    auto_free char *path = lock_path(state_dir);
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Each file in the folder has a byte of its own. */
static int open_config_folder(const char *config_path, off_t *byte)
{
    auto_free char *folder = path_beside(config_path, ".");
    *byte = (off_t)(hash_str(HASH_START, basename(config_path)) % INT32_MAX);
    return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int worker_announce(const char *config_path)
{
    off_t byte;
    int fd = open_config_folder(config_path, &byte);
    if (fd >= 0)
        set_lock(fd, F_OFD_SETLK, F_RDLCK, byte);
    return fd;
}

bool worker_is_announced(const char *config_path)
{
    struct flock lock = { .l_type = F_WRLCK, .l_len = 1 };
    auto_close int fd = open_config_folder(config_path, &lock.l_start);
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* For reading and writing both, so that neither end ever sees the other missing. */
static int open_bell(const char *path)
{
    return open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

int bell_listen(const char *state_dir, struct error *err)
{
    auto_free char *path = xasprintf("%s/worker.bell", state_dir);
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
        unlink(path);
    int fd = mkfifo(path, 0600) == 0 || errno == EEXIST ? open_bell(path) : -1;
    return fd < 0 ? fail_at(path, err) : fd;
}

void bell_silence(int bell)
{
    char rings[4096];
    while (read(bell, rings, sizeof(rings)) > 0)
        ;
}

void bell_ring(const char *state_dir)
{
    auto_free char *path = xasprintf("%s/worker.bell", state_dir);
    auto_close int fd = open_bell(path);
    if (fd >= 0 && write(fd, "", 1) < 0)
        return; /* it is full, so it has been rung */
}

char *console_path(const char *state_dir, const char *node)
{
    /* The name comes from an instance's marks, which may hold anything. */
    auto_free char *name = xstrdup(node);
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
    return xasprintf("%s/console/%s.log", state_dir, name);
}
