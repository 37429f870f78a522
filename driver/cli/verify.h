/* Checking generated code against the reference. */
#pragma once

#include "driver/cli/harness.h"

/* Gives the harness its seeded calls: at the largest sizes, and at small ones if there are ranges. */
void cli_add_seeded_calls(cli_harness *harness);
/* Builds the program, and makes the harness's calls until one is wrong. Returns whether none is. */
bool cli_verify_calls(cli_harness *harness, ir_buffer *log);
