/* Finding the kernel that touches memory other than its operands', or that crashes. */
#pragma once

#include "driver/cli/trace.h"

/* The program must have been built with CLI_HARNESS_TRACES. The verdict has no culprit if every kernel behaves. */
cli_trace_verdict cli_guard(const cli_harness *harness, const driver_call *call);
