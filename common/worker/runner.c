#include "worker/runner.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "cloud/cloud.h"
#include "util/text.h"

/* An open cloud, shared by the calls that have the same settings. */
struct connection {
    char *settings;
    struct cloud *cloud;
    size_t users;
    bool outdated;
};

struct task {
    struct call *call;
    struct connection *connection; /* NULL if the call could not begin */
    pthread_t thread;
    int done_fd;
    atomic_bool finished;
};

struct runner {
    struct ptrvec connections, tasks;
    int done_fd;
};

struct runner *runner_create(struct error *err)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        error_set(err, ERR_CONFIG, "eventfd: %s", strerror(errno));
        return NULL;
    }
    struct runner *runner = xcalloc(1, sizeof(*runner));
    runner->done_fd = fd;
    return runner;
}

static struct connection *connect_for(struct runner *runner, struct call *call)
{
    ptrvec_foreach(struct connection, connection, &runner->connections) {
        if (!connection->outdated && str_eq(connection->settings, call->settings))
            return connection;
    }
    struct cloud_config *settings = cloud_config_restore(call->settings, &call->err);
    struct cloud *cloud = settings ? cloud_open(settings, &call->err) : NULL;
    cloud_config_free(settings);
    if (!cloud)
        return NULL;
    struct connection *connection = xcalloc(1, sizeof(*connection));
    *connection = (struct connection){ xstrdup(call->settings), cloud };
    ptrvec_add(&runner->connections, connection);
    return connection;
}

static void close_outdated(struct runner *runner)
{
    for (size_t at = runner->connections.count; at-- > 0;) {
        struct connection *connection = runner->connections.items[at];
        if (!connection->outdated || connection->users > 0)
            continue;
        ptrvec_remove(&runner->connections, connection);
        cloud_close(connection->cloud);
        secret_free(connection->settings);
        free(connection);
    }
}

static void finish(struct task *task)
{
    int fd = task->done_fd;
    atomic_store(&task->finished, true);
    eventfd_write(fd, 1);
}

static void *run_task(void *argument)
{
    struct task *task = argument;
    const struct cloud *cloud = task->connection->cloud;
    call_run(task->call, cloud->driver, cloud->impl);
    finish(task);
    return NULL;
}

void runner_start(struct runner *runner, struct call *call)
{
    struct task *task = xcalloc(1, sizeof(*task));
    task->call = call;
    task->done_fd = runner->done_fd;
    task->connection = connect_for(runner, call);
    ptrvec_add(&runner->tasks, task);
    if (!task->connection) {
        finish(task);
        return;
    }
    int failure = pthread_create(&task->thread, NULL, run_task, task);
    if (failure == 0) {
        task->connection->users++;
        return;
    }
    task->connection = NULL;
    error_set_code(&call->err, ERR_THROTTLED, "NoThread", "cannot start a thread: %s", strerror(failure));
    finish(task);
}

static struct call *reap(struct task *task)
{
    struct call *call = task->call;
    if (task->connection) {
        pthread_join(task->thread, NULL);
        task->connection->users--;
    }
    free(task);
    return call;
}

void runner_collect(struct runner *runner, struct ptrvec *answered)
{
    eventfd_t count;
    eventfd_read(runner->done_fd, &count);
    size_t kept = 0;
    ptrvec_foreach(struct task, task, &runner->tasks) {
        if (atomic_load(&task->finished))
            ptrvec_add(answered, reap(task));
        else
            runner->tasks.items[kept++] = task;
    }
    runner->tasks.count = kept;
    close_outdated(runner);
}

size_t runner_in_flight(const struct runner *runner)
{
    return runner->tasks.count;
}

int runner_fd(const struct runner *runner)
{
    return runner->done_fd;
}

void runner_forget_logins(struct runner *runner)
{
    ptrvec_foreach(struct connection, connection, &runner->connections)
        connection->outdated = true;
    close_outdated(runner);
}

void runner_destroy(struct runner *runner)
{
    if (!runner)
        return;
    ptrvec_foreach(struct task, task, &runner->tasks)
        call_free(reap(task));
    runner_forget_logins(runner);
    ptrvec_release(&runner->tasks);
    ptrvec_release(&runner->connections);
    close(runner->done_fd);
    free(runner);
}
