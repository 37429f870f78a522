/* The one way in which aotc writes files. A failure or a signal leaves the old ones whole and nothing else behind, and
 * no file that was read is replaced, by whatever name it is reached. */
#pragma once

#include "emit/weights.h"

typedef struct {
    const char *path;
    const void *data; /* the content, or what `write` makes it from */
    size_t length;
    void (*write)(const void *data, emit_sink sink); /* may be NULL */
} driver_file;

/* Each is written beside its place, and renamed once all are complete. */
void driver_write_files(ir_context *context, const driver_file *files, int count);
void driver_write_file(ir_context *context, const char *path, const char *data, size_t length);
/* Fails now if writing there is bound to, for a caller that has long work to do first. */
void driver_check_output(ir_context *context, const char *path);

/* The path from the root, whether or not the file exists yet. Its folder must. */
const char *driver_absolute_path(ir_context *context, const char *path);
