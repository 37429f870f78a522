/* A command line's models, compiled to one pair of files. */
#pragma once

#include "driver/compile.h"

/* Compiles, and writes the files if the options name an output. With several operands, or one spelt NAME=FILE, each is
 * an entry point with a name. */
const emit_files *driver_compile_all(ir_context *context, const driver_options *options, driver_report *report);

/* The same, but a failure is returned. A context serves one compilation, and holds its notes and the message of its
 * failure. After a failure, any files of an earlier compilation are as they were. */
ir_status driver_compile(ir_context *context, const driver_options *options, driver_report *report);
