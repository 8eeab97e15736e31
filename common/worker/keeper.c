#include "worker/keeper.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "cloud/cloud.h"
#include "ledger/ledger.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/text.h"
#include "worker/client.h"
#include "worker/log.h"
#include "worker/service.h"
#include "worker/state_dir.h"

/* A worker that dies sooner than this counts as dying at once. The timer's pass tries again later. */
static const double SHORT_LIFE = 1;
enum {
    MOST_SHORT_LIVES = 10
};

static int run_worker(struct config *config, int lock, const char *program)
{
    struct error err = { 0 };
    enum service_end end = service_run(config, lock, &(struct service_options){ .program = program }, &err);
    if (end == SERVICE_FAILED)
        log_error(config->log_file, "worker", &err);
    return (int)end;
}

/* Returns the worker's wait status. A request to stop is passed on to it. */
static int await_worker(pid_t worker, const sigset_t *signals, bool *stopping)
{
    int status = 0;
    while (waitpid(worker, &status, WNOHANG) == 0) {
        if (sigwaitinfo(signals, NULL) == SIGTERM) {
            *stopping = true;
            kill(worker, SIGTERM);
        }
    }
    return status;
}

/* The last good configuration serves if the file is broken now. */
static void refresh(struct config **config)
{
    struct error err;
    auto_config struct config *fresh = config_load((*config)->path, &err);
    if (fresh && cloud_validate(fresh, &err) == 0 && str_eq(fresh->state_dir, (*config)->state_dir)) {
        config_unref(*config);
        *config = take(fresh);
    }
}

static void hand_over(const struct config *config, int lock, const char *program)
{
    struct error err;
    worker_unlock(lock);
    if (!worker_lock_is_claimed(lock) && client_start_worker(program, config->path, &err) < 0)
        log_error(config->log_file, "worker", &err);
}

static int keep(struct config *first, int lock, const char *program)
{
    auto_config struct config *config = config_ref(first);
    bool stopping = false;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    for (int short_lives = 0; short_lives < MOST_SHORT_LIVES; refresh(&config)) {
        double born = clock_monotonic();
        pid_t worker = fork();
        if (worker == 0)
            return run_worker(config, lock, program);
        int status = worker < 0 ? -1 : await_worker(worker, &signals, &stopping);
        if (stopping || status == 0)
            return 0;
        if ((WIFEXITED(status) && WEXITSTATUS(status) == SERVICE_HAND_OVER) || !worker_relock(lock) ||
            worker_lock_was_replaced(config->state_dir, lock)) {
            hand_over(config, lock, program);
            return 0;
        }
        struct error err;
        error_set_code(&err, ERR_CONFIG, "WorkerDied", "the worker ended with %s %d, and is started again",
                       WIFSIGNALED(status) ? "signal" : "status",
                       WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
        log_error(config->log_file, "worker", &err);
        short_lives = clock_monotonic() - born < SHORT_LIFE ? short_lives + 1 : 0;
        clock_sleep(0.05 * short_lives * short_lives);
    }
    return 1;
}

/* A corrupt ledger is the worker's to replace. Any other fault would stop it, so the caller hears of it now.
 */
static int check_ledger(const struct config *config, struct error *err)
{
    auto_ledger struct ledger *ledger = ledger_open(config->state_dir, LEDGER_OWN, err);
    return ledger || str_eq(err->code, LEDGER_CORRUPT) ? 0 : -1;
}

int keeper_start(struct config *config, struct error *err)
{
    umask(027);
    auto_close int lock = worker_lock(config->state_dir, err);
    if (lock == LOCK_TAKEN)
        return 0;
    auto_close int bell = lock < 0 ? -1 : bell_listen(config->state_dir, err);
    if (bell < 0 || check_ledger(config, err) < 0)
        return -1;

    auto_free char *program = process_path_beside("scloud");
    int side = chdir("/") < 0 ? -1 : process_detach(lock);
    if (side < 0)
        return error_set_code(err, ERR_CONFIG, "Fork", "cannot start the worker: %s", strerror(errno));
    if (side == 0)
        exit(keep(config, lock, program));
    return 0;
}
