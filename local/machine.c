#include "machine.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"
#include "util/vec.h"

/* Places in /proc/PID/stat, counted from the end of the command's name. */
enum {
    STAT_STATE = 0,
    STAT_PARENT = 1,
    STAT_START_TIME = 19
};

/* False if there is no such process, or it has ended. */
static bool read_stat(long pid, struct strvec *fields)
{
    auto_free char *path = xasprintf("/proc/%ld/stat", pid);
    auto_strbuf struct strbuf text = { 0 };
    struct error ignored;

    if (pid > 1 && file_read(path, 4096, &text, &ignored) == 0)
        strvec_split(fields, strrchr(strbuf_str(&text), ')'), ") ");
    return fields->count > STAT_START_TIME && !str_eq(fields->items[STAT_STATE], "Z");
}

/* What tells a live process from every other that has had its id, across reboots too. NULL if it has ended.
 */
static char *start_time_of(long pid)
{
    auto_strvec struct strvec fields = { 0 };
    auto_strbuf struct strbuf boot = { 0 };
    struct error ignored;

    if (!read_stat(pid, &fields))
        return NULL;
    file_read("/proc/sys/kernel/random/boot_id", 64, &boot, &ignored);
    return xasprintf("%.36s/%s", strbuf_str(&boot), fields.items[STAT_START_TIME]);
}

static void kill_children(void)
{
    DIR *processes = opendir("/proc");

    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        auto_strvec struct strvec fields = { 0 };
        long pid = strtol(entry->d_name, NULL, 10);

        if (read_stat(pid, &fields) && strtol(fields.items[STAT_PARENT], NULL, 10) == getpid())
            kill((pid_t)pid, SIGKILL);
    }
    closedir(processes);
}

static _Noreturn void run_slurmd(json_object *record)
{
    const char *slurmd = json_str(record, "slurmd");
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* slurmctld works the boot time out in whole seconds, and for good ignores one that seems to be older
     * than its request. */
    clock_sleep(1);
    /* Without -b, slurmctld sees this host's old boot time and goes on waiting for the node. */
    execl(slurmd, slurmd, "-D", "-b", "-N", json_str(record, "node"), NULL);
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", slurmd);
    _exit(127);
}

static void wait_for_end(pid_t slurmd, const sigset_t *signals)
{
    while (TEMP_FAILURE_RETRY(sigwaitinfo(signals, NULL)) == SIGCHLD)
        for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) > 0;)
            if (ended == slurmd)
                return;
}

/* Job steps leave their slurmd's session, but as a subreaper we inherit them, and can end them with it. */
static _Noreturn void supervise(json_object *record, int log, const struct gate *gate)
{
    sigset_t signals;
    char token;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    close(gate->pipe[1]);
    if (setsid() < 0 || TEMP_FAILURE_RETRY(read(gate->pipe[0], &token, 1)) != 1)
        _exit(1);
    close(gate->pipe[0]);
    if (dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0 || !freopen("/dev/null", "r", stdin) ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        _exit(1);

    pid_t slurmd = fork();
    if (slurmd == 0)
        run_slurmd(record);
    if (slurmd > 0)
        wait_for_end(slurmd, &signals);
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;)
        if (!ended) {
            kill_children();
            clock_sleep(0.01);
        }
    _exit(0);
}

int gate_create(struct gate *gate, struct error *err)
{
    gate->waiting = 0;
    return pipe2(gate->pipe, O_CLOEXEC) < 0 ? error_set(err, ERR_OUTAGE, "cannot make a pipe: %m") : 0;
}

void gate_close(struct gate *gate, bool let_through)
{
    while (let_through && gate->waiting && TEMP_FAILURE_RETRY(write(gate->pipe[1], "", 1)) == 1)
        gate->waiting--;
    close(gate->pipe[0]);
    close(gate->pipe[1]);
}

int machine_start(json_object *record, const char *log_path, struct gate *gate, struct error *err)
{
    const char *slurmd = str_or(json_str(record, "slurmd"), "");

    if (access(slurmd, X_OK) < 0)
        return error_set_code(err, ERR_CONFIG, "NoSlurmd", "cannot run %s: %m; set image to slurmd's path",
                              slurmd);

    auto_close int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        return error_set(err, ERR_CONFIG, "cannot write %s: %m", log_path);

    pid_t pid = fork();
    if (pid < 0)
        return error_set_code(err, ERR_CAPACITY, "NoProcess", "cannot start a process: %m");
    if (pid == 0)
        supervise(record, log, gate);

    auto_free char *start_time = start_time_of(pid);
    json_put_int(record, "pid", pid);
    json_put_str(record, "start_time", start_time);
    gate->waiting++;
    return 0;
}

bool machine_running(json_object *record)
{
    auto_free char *start_time = start_time_of(json_object_get_int(json_at(record, "pid")));

    return start_time && str_eq(start_time, json_str(record, "start_time"));
}

void machine_halt(json_object *record)
{
    if (machine_running(record))
        kill(json_object_get_int(json_at(record, "pid")), SIGTERM);
}
