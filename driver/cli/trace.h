/* Finding the kernel that is wrong. The program records what each step reads and writes, and the evaluator runs the
 * step's node on those same inputs, so that no step is blamed for the errors of those before it. */
#pragma once

#include "driver/cli/harness.h"

typedef struct {
    const emit_step *culprit; /* the first that departs or crashes, or NULL */
    const char *reason;
    const emit_step *unchecked; /* the first that the evaluator could not follow, or NULL */
    int unchecked_count;
} cli_trace_verdict;

/* The program must have been built with CLI_HARNESS_TRACES. */
cli_trace_verdict cli_trace(const cli_harness *harness, const driver_call *call);
