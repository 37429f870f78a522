#include "driver/files/output.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct driver_output {
    ir_context *context;
    const char *path;
    const char *draft; /* NULL unless that file exists */
    FILE *file;
};

static _Noreturn void fail_to_write(ir_context *context, const char *path, int error) {
    ir_fail(context, "cannot write %s: %s", path, error == ENOENT ? "its folder does not exist" : strerror(error));
}

static void discard(void *resource) {
    const driver_output *output = resource;
    if (output->file) (void)fclose(output->file);
    if (output->draft) (void)remove(output->draft);
}

driver_output *driver_output_open(ir_context *context, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        ir_fail(context, "cannot write %s: it exists, and is not a regular file", path);
    driver_output *output = IR_NEW(context, driver_output);
    *output = (driver_output){context, .path = path};
    ir_defer(context, discard, output);
    for (int attempt = 0; !output->file; attempt++) {
        const char *draft = ir_format(context, "%s.%ld-%d.tmp", path, (long)getpid(), attempt);
        output->file = fopen(draft, "wbx");
        if (output->file) output->draft = draft;
        if (!output->file && errno != EEXIST) fail_to_write(context, path, errno);
    }
    return output;
}

static void write_bytes(void *user, const void *data, size_t bytes) {
    const driver_output *output = user;
    if (bytes && fwrite(data, 1, bytes, output->file) != bytes) fail_to_write(output->context, output->path, errno);
}

emit_sink driver_output_sink(driver_output *output) {
    return (emit_sink){write_bytes, output};
}

void driver_output_commit(driver_output *const *outputs, int count) {
    for (int i = 0; i < count; i++) {
        FILE *file = outputs[i]->file;
        outputs[i]->file = NULL;
        if (fclose(file) != 0) fail_to_write(outputs[i]->context, outputs[i]->path, errno);
    }
    for (int i = 0; i < count; i++) {
        if (rename(outputs[i]->draft, outputs[i]->path) != 0)
            fail_to_write(outputs[i]->context, outputs[i]->path, errno);
        outputs[i]->draft = NULL;
    }
}

void driver_write_file(ir_context *context, const char *path, const char *data, size_t length) {
    driver_output *output = driver_output_open(context, path);
    emit_sink sink = driver_output_sink(output);
    sink.write(sink.user, data, length);
    driver_output_commit(&output, 1);
}

bool driver_is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

const char *driver_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *driver_absolute_path(ir_context *context, const char *path) {
    const char *name = driver_file_name(path);
    char folder[PATH_MAX];
    if (!realpath(ir_format(context, "%.*s.", (int)(name - path), path), folder)) fail_to_write(context, path, errno);
    return ir_format(context, "%s/%s", folder, name);
}
