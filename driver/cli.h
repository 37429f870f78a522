/* The command line: its flags, and how it speaks to the user. */
#pragma once

#include "driver/compile.h"

enum { CLI_DONE = 0, CLI_FAILED = 1, CLI_BAD_USAGE = 2 };

typedef struct {
    driver_options options;
    bool wants_help, wants_version;
} cli_request;

/* Fails as bad usage. `words` starts after the program's name. */
void cli_parse(ir_context *context, int count, char **words, cli_request *request);
void cli_write_flags(ir_buffer *help);

/* Prints the context's notes, and its message if `status` is a failure, and returns the exit status. `culprit` is the
 * file that the message is about, or NULL. */
int cli_finish(const ir_context *context, ir_status status, const char *culprit);
