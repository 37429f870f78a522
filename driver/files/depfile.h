/* --depfile: a rule that ties the output to every file that was read for it, as make, ninja and CMake all read it. */
#pragma once

#include "driver/compile.h"

ir_buffer driver_depfile_text(ir_context *context, const driver_options *options);
