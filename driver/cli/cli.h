/* The command line's subcommands, and how it speaks to the user. */
#pragma once

#include "driver/options/flags.h"

enum { CLI_DONE = 0, CLI_FAILED = 1, CLI_BAD_USAGE = 2 };

typedef struct {
    ir_context *context;
    driver_options options; /* from the flags of a compilation, which every subcommand takes */
    void *settings;         /* from the subcommand's own */
    driver_report report;   /* for driver_start. Its log is printed at the end, and takes any other output too. */
    bool has_failed;        /* set for exit status 1 with no message, as after a report of a mismatch */
} cli_invocation;

/* The build finds each `const cli_command NAME = {` in driver/cli/. */
typedef struct {
    const char *name;
    const char *usage;   /* what follows the name: "MODEL [flags]" */
    const char *summary; /* one line */
    const driver_flag *flags;
    size_t settings_size;
    /* Runs under ir_protect; notes and failures are printed for it. Unless `model_is_optional`, a model was named. */
    void (*run)(cli_invocation *invocation);
    bool model_is_optional;
} cli_command;

/* Takes the words after the subcommand's name, and returns the exit status. */
int cli_run_command(const cli_command *command, int count, char **words);

/* A line or more on the standard error. `kind` is "note" or "error", and `culprit` a file's name or NULL. */
void cli_print_message(const char *kind, const char *culprit, const char *text);
/* A bar on the standard error, if that is a terminal. The second ends its line. */
void cli_draw_progress(const char *activity, int done, int total);
void cli_end_progress(void);
/* The exit status for a result, once the standard output is known to have been written. */
int cli_exit_status(bool is_bad_usage, bool has_failed);
