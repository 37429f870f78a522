/* Checking generated code against the reference. */
#pragma once

#include "driver/cli/harness.h"

/* Gives the harness its seeded calls: at the largest sizes, and at small ones if there are ranges. */
void cli_add_seeded_calls(cli_harness *harness);
/* Builds the program, and makes the harness's calls until one is wrong. Returns whether none is. */
bool cli_verify_calls(cli_harness *harness, ir_buffer *log);
/* The same for a stream: seeded first calls, and then its recordings, or a seeded one, against the offline model. */
bool cli_verify_stream(cli_harness *harness, ir_buffer *log);
/* Whether the outputs agree with those wanted that have data. With a log, writes a line for each. */
bool cli_compare_outputs(const cli_harness *harness, const double *slacks, const ir_tensor *wanted,
                         const ir_tensor *actual, ir_buffer *log);
