/* The harness's names for the host's services. */
#pragma once

#include "ir/base/system.h"

#define cli_make_scratch_folder system_make_scratch_folder
#define cli_ending system_ending
#define cli_run_in_shell system_run_command
#define cli_quoted system_quoted
