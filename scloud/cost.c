/* scloud cost - an estimate of what instances have cost, by pool, user or account */
#include <stdio.h>
#include <strings.h>

#include "bill.h"
#include "commands.h"
#include "picture.h"
#include "table.h"
#include "util/text.h"
#include "words.h"

static int read_moment(const struct invocation *call, const char *name, double now, double *when)
{
    const char *text = option_value(call, name);
    if (text && (*when = parse_moment(text, now)) < 0)
        return complain(EXIT_USAGE,
                        "--%s takes a UTC time such as 2026-03-01 or 2026-03-01T14:30, or a time ago such as "
                        "90m, 12h or 7d",
                        name);
    return EXIT_DONE;
}

static void add_billed_machines(const struct picture *picture, struct bill *bill)
{
    table_foreach(const struct machine, machine, &picture->memory.machines) {
        if (machine->billed_from == 0)
            continue;
        bool may_come_up = machine->up_at == 0 && machine->goal == GOAL_RUN && !machine->blamed;
        struct usage usage = { .pool = machine->pool,
                               .node = machine->node,
                               .type = machine->type,
                               .price = machine->price,
                               .from = machine->billed_from,
                               .to = picture->now,
                               .up_at = may_come_up ? picture->now : machine->up_at };
        bill_add_usage(&usage, bill);
    }
}

static int print_bill(const struct invocation *call, const struct picture *picture, enum bill_by by)
{
    double remembered = picture->now - picture->config->policy.history_days * 86400.0;
    double since = remembered > 1 ? remembered : 1, until = picture->now;
    if (read_moment(call, "since", picture->now, &since) != EXIT_DONE ||
        read_moment(call, "until", picture->now, &until) != EXIT_DONE)
        return EXIT_USAGE;
    until = until < picture->now ? until : picture->now;
    if (since >= until)
        return complain(EXIT_USAGE, "the period from %s to %s is empty; give an earlier --since",
                        moment_words(since, 0).text, moment_words(until, 0).text);

    auto_bill struct bill *bill = bill_create(by, since, until);
    struct error err;
    add_billed_machines(picture, bill);
    if (review_usage(picture->ledger, since, until, bill_add_usage, bill, &err) < 0 ||
        review_job_runs(picture->ledger, NULL, since, until, bill_add_run, bill, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);

    auto_json json_object *report = bill_report(bill);
    put_time(report, "history_since", since < remembered ? remembered : 0);
    if (option_given(call, "json")) {
        puts(json_text(report));
    } else {
        auto_free char *text = bill_text(report, stdout_takes_colour());
        fputs(text, stdout);
    }
    return EXIT_DONE;
}

static int run(const struct invocation *call)
{
    const char *word = option_given(call, "by") ? option_value(call, "by") : "pool";
    enum bill_by by = strcasecmp(word, "user") == 0      ? BY_USER
                      : strcasecmp(word, "account") == 0 ? BY_ACCOUNT
                                                         : BY_POOL;
    if (by == BY_POOL && strcasecmp(word, "pool") != 0)
        return complain(EXIT_USAGE, "--by takes pool, user or account");

    auto_picture struct picture picture = { 0 };
    picture_load(&picture, call->config_flag);
    return picture.has_ledger ? print_bill(call, &picture, by) : picture_refuse(&picture);
}

const struct command cost_command = {
    .name = "cost",
    .summary = "estimate what instances have cost, by pool, user or account",
    .options =
        (const struct option_spec[]){
            { "by", "GROUP", "pool (the default), user or account" },
            { "since", "TIME", "such as 2026-03-01, 2026-03-01T14:30 (UTC) or 7d; default: all the history" },
            { "until", "TIME", "the same; default: now" },
            { "json", NULL, "print JSON" },
            { NULL } },
    .run = run,
};
