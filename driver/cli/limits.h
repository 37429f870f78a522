/* The least time that a kernel could take on the machine that ran it, from what the harness measures there. */
#pragma once

#include "driver/cli/harness.h"

typedef struct {
    int copy_count;     /* of sizes, each twice the one before; 0 if nothing is measured */
    double *copy_rates; /* by size: bytes read and written, a nanosecond */
    double gigahertz;
    double multiply_adds; /* of floats, that the target does in a cycle */
} cli_limits;

/* Adds to a request for times what must be measured for these steps. */
cli_limits cli_request_limits(ir_context *context, const emit_steps *steps, cli_words *request);
void cli_read_limits(ir_context *context, cli_answer *answer, const kernel_options *options, cli_limits *limits);

/* Nanoseconds for one call. */
double cli_arithmetic_limit(const cli_limits *limits, const emit_step *step);
double cli_memory_limit(const cli_limits *limits, const emit_step *step);
/* What the limits rest on, for people. */
const char *cli_limits_text(ir_context *context, const cli_limits *limits);
