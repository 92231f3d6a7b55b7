/* The tiershim command. A subcommand is one file and one line in the table in cli.c. */
#ifndef TS_CLI_CLI_H
#define TS_CLI_CLI_H

#include <stdbool.h>

/* A bad command line or setting. */
#define TS_EXIT_USAGE 2

struct ts_invocation {
    char **arguments; /* after the subcommand's name; ends with NULL */
    const char *system_policy;
    const struct ts_command *command;
};

struct ts_command {
    const char *name;
    int (*run)(const struct ts_invocation *invocation); /* returns the exit status */
    const char *arguments;
    const char *summary;
    bool takes_settings;
};

/* All of main. `argv` ends with NULL. */
int ts_cli_main(char **argv, const char *system_policy);

/* Writes "tiershim: <text>\n" to stderr, and returns TS_EXIT_USAGE. */
int ts_cli_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A ts_problem_fn that does the same. */
void ts_cli_problem(void *context, const char *text);
/* Writes the help of one subcommand to stdout. */
void ts_cli_help(const struct ts_command *command);
bool ts_cli_is_help(const char *argument);

int ts_command_run(const struct ts_invocation *invocation);
int ts_command_check(const struct ts_invocation *invocation);

#endif
