/* Running the examples of rules as generated code, as aotc verify runs a model. */
#pragma once

#include "driver/cli/harness.h"
#include "passes/rules/tools.h"

typedef struct {
    cli_invocation *invocation;
    cli_harness_settings harness;
    bool takes_all; /* and not only those with a user's template */
} cli_example_runner;

rule_example_test cli_example_test(cli_example_runner *runner);
