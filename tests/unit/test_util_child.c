#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "unit.h"
#include "util/child.h"
#include "workdir.h"

enum {
    PATIENCE = 120,
    OUTPUT_LIMIT = 1 << 20,
};

static int run_script(char *script, const char *input, struct child_result *result, struct error *err)
{
    struct child_request request = {
        .argv = (char *[]){ "sh", "-c", script, "sh", "$HOME; `two words`", NULL },
        .envp = (char *[]){ "PATH=/usr/bin:/bin", "GIVEN=yes", NULL },
        .input = input,
        .timeout = PATIENCE,
        .output_limit = OUTPUT_LIMIT,
    };

    return child_run(&request, result, err);
}

static const struct {
    char *script;
    const char *input;
    int status;
    const char *output, *errors;
} runs[] = {
    { "cat; echo bad >&2; exit 3", "in", 3, "in", "bad\n" },
    { "cat", NULL, 0, "", "" },
    { "echo \"$1|$GIVEN|$HOME\"", NULL, 0, "$HOME; `two words`|yes|\n", "" },
    { "exec >&- 2>&-; sleep 0.05; exit 4", NULL, 4, "", "" },
    { "kill -TERM $$", NULL, 128 + SIGTERM, "", "" },
};

static void assert_run(int row, int rc, const struct child_result *result, const struct error *err)
{
    ck_assert_msg(rc == 0, "%s", err->text);
    ck_assert_int_eq(result->status, runs[row].status);
    ck_assert_str_eq(strbuf_str(&result->output), runs[row].output);
    ck_assert_str_eq(strbuf_str(&result->errors), runs[row].errors);
}

START_TEST(runs_to_the_end)
{
    auto_child_result struct child_result result = { 0 };
    struct error err = { 0 };

    assert_run(_i, run_script(runs[_i].script, runs[_i].input, &result, &err), &result, &err);
}
END_TEST

/* Slurm starts its hooks with closed descriptors, and with signals blocked or ignored. */
START_TEST(runs_the_same_from_a_hook)
{
    auto_child_result struct child_result result = { 0 };
    struct error err = { 0 };
    sigset_t all, before;
    int saved[3];

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    sighandler_t handler = signal(SIGTERM, SIG_IGN);
    for (int fd = 0; fd < 3; fd++) {
        saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 100);
        close(fd);
    }

    int rc = run_script(runs[_i].script, runs[_i].input, &result, &err);
    for (int fd = 0; fd < 3; fd++) {
        dup2(saved[fd], fd);
        close(saved[fd]);
    }
    signal(SIGTERM, handler);
    sigprocmask(SIG_SETMASK, &before, NULL);
    assert_run(_i, rc, &result, &err);
}
END_TEST

START_TEST(large_streams_do_not_block)
{
    auto_child_result struct child_result result = { 0 };
    auto_free char *input = xasprintf("%0*d", OUTPUT_LIMIT, 0);
    struct error err = { 0 };

    ck_assert_int_eq(run_script("head -c 1000000 /dev/zero >&2; cat", input, &result, &err), 0);
    ck_assert_uint_eq(result.output.length, OUTPUT_LIMIT);
    ck_assert_uint_lt(result.errors.length, 100000);
}
END_TEST

START_TEST(does_not_wait_for_a_daemon_that_keeps_the_pipes)
{
    auto_child_result struct child_result result = { 0 };
    struct error err = { 0 };

    ck_assert_int_eq(run_script("sleep 250 & echo $!", NULL, &result, &err), 0);
    pid_t daemon = (pid_t)strtol(strbuf_str(&result.output), NULL, 10);
    ck_assert_int_gt(daemon, 1);
    ck_assert_int_eq(kill(daemon, SIGKILL), 0);
}
END_TEST

START_TEST(endless_output_ends_the_whole_group)
{
    auto_child_result struct child_result result = { 0 };
    struct error err = { 0 };
    char byte = 0;

    workdir_enter();
    ck_assert_int_eq(mkfifo("held", 0600), 0);
    auto_close int held = open("held", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ck_assert_int_eq(run_script("exec 3>held; sleep 400 & yes", NULL, &result, &err), -1);
    ck_assert_int_eq(err.cls, ERR_UNCERTAIN);
    ck_assert_str_eq(err.code, "ReplyTooLarge");
    /* The read ends only once the sleep, which holds the other end, is gone too. */
    ck_assert_int_eq(fcntl(held, F_SETFL, 0), 0);
    ck_assert_int_eq(read(held, &byte, 1), 0);
}
END_TEST

static const struct {
    char *program;
    enum error_class cls;
    const char *text;
} failures[] = {
    { "sleep", ERR_UNCERTAIN, "sleep did not finish within 0.05 s" },
    { "/nonexistent/program", ERR_CONFIG, "cannot run /nonexistent/program: No such file or directory" },
    { "/", ERR_CONFIG, "cannot run /: Permission denied" },
};

START_TEST(says_why_there_is_no_result)
{
    struct child_request request = { .argv = (char *[]){ failures[_i].program, "400", NULL },
                                     .timeout = 0.05 };
    auto_child_result struct child_result result = { 0 };
    struct error err = { 0 };

    ck_assert_int_eq(child_run(&request, &result, &err), -1);
    ck_assert_int_eq(err.cls, failures[_i].cls);
    ck_assert_str_eq(err.text, failures[_i].text);
}
END_TEST

/* libcurl's sockets stay open across exec, and a site's program may start a daemon. */
START_TEST(passes_on_no_other_descriptor)
{
    auto_child_result struct child_result result = { 0 };
    struct error err = { 0 };

    ck_assert_int_eq(dup2(STDERR_FILENO, 77), 77);
    ck_assert_int_eq(run_script("test ! -e /proc/self/fd/77", NULL, &result, &err), 0);
    close(77);
    ck_assert_int_eq(result.status, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table(tests, runs_to_the_end, runs);
    add_table(tests, runs_the_same_from_a_hook, runs);
    tcase_add_test(tests, passes_on_no_other_descriptor);
    tcase_add_test(tests, large_streams_do_not_block);
    tcase_add_test(tests, does_not_wait_for_a_daemon_that_keeps_the_pipes);
    tcase_add_test(tests, endless_output_ends_the_whole_group);
    add_table(tests, says_why_there_is_no_result, failures);
}
