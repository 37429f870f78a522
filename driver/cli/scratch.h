/* A temporary folder, and the commands that run beside it. Neither outlives aotc, even if a signal ends it. */
#pragma once

#include "ir/base/context.h"

/* The folder is removed with the context, and so are the files of these names in it. There is one at a time. */
const char *cli_make_scratch_folder(ir_context *context, const char *const *names, int count);

typedef struct {
    const char *failure; /* how the command ended, or NULL if it ended well */
    bool has_started;
} cli_ending;

cli_ending cli_run_in_shell(ir_context *context, const char *command);
/* A word of a command. */
const char *cli_quoted(ir_context *context, const char *text);
