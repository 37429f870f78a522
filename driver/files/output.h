/* Writing files so that a failure leaves the old ones whole: each is written beside its place, then renamed. */
#pragma once

#include "emit/weights.h"

typedef struct driver_output driver_output;

/* A file that is never committed is removed with the context. */
driver_output *driver_output_open(ir_context *context, const char *path);
emit_sink driver_output_sink(driver_output *output);
/* Puts the files in their places, once every one of them is known to be complete. */
void driver_output_commit(driver_output *const *outputs, int count);
/* All three, for one file. */
void driver_write_file(ir_context *context, const char *path, const char *data, size_t length);

bool driver_is_same_file(const char *a, const char *b);
/* The path from the root, whether or not the file exists yet. Its folder must. */
const char *driver_absolute_path(ir_context *context, const char *path);
/* What follows the last slash. */
const char *driver_file_name(const char *path);
