/* --depfile: a rule, in make's syntax, that ties the output to every file that was read for it. */
#pragma once

#include "driver/compile.h"

void driver_write_depfile(const driver_run *run, emit_sink sink);
