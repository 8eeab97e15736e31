/* commands.h - the subcommands of `scloud`, and what they share */
#pragma once
#include "config/config.h"

enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1, /* something failed, or Slurm or a cloud could not be read */
    EXIT_USAGE = 2,  /* wrong usage or configuration */
};

struct option_spec {
    const char *name;     /* without the dashes; NULL ends a list */
    const char *argument; /* what --help calls its value; NULL for a switch */
    const char *help;
};

/* One run of a subcommand. Every one takes --config, --help, --version and -v. */
struct invocation {
    const struct command *command;
    const char *config_flag; /* or NULL */
    bool verbose;
    struct strmap options; /* name to value, which is "" for a switch */
    struct strvec operands;
};

struct command {
    const char *name;
    const char *operands; /* as --help shows them, such as "[POOL|HOSTLIST]" */
    size_t min_operands, max_operands;
    const char *summary;
    const struct option_spec *options;         /* may be NULL */
    int (*run)(const struct invocation *call); /* returns the exit status */
};

static inline const char *option_value(const struct invocation *call, const char *name)
{
    return strmap_get(&call->options, name);
}

static inline bool option_given(const struct invocation *call, const char *name)
{
    return option_value(call, name) != NULL;
}

/* Print "scloud: ..." on stderr, and return 'status'. */
PRINTF_LIKE(2, 3) int complain(int status, const char *format, ...);

/* The configuration, judged by the drivers too. On failure it complains and returns NULL: exit EXIT_USAGE. */
struct config *load_config(const struct invocation *call);
