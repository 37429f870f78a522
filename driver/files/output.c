#include "driver/files/output.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver/files/signals.h"
#include "ir/base/map.h"

typedef struct {
    ir_context *context;
    const driver_file *wanted;
    const char *path; /* NULL unless that file exists */
    FILE *file;
} draft;

typedef struct {
    draft *drafts;
    int count;
} batch;

static _Noreturn void fail_to_write(ir_context *context, const char *path, int error) {
    ir_fail(context, "cannot write %s: %s", path, error == ENOENT ? "its folder does not exist" : strerror(error));
}

static bool is_same_file(const char *path, const struct stat *status) {
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

void driver_check_output(ir_context *context, const char *path) {
    driver_absolute_path(context, path);
    struct stat status;
    if (stat(path, &status) != 0) return;
    if (!S_ISREG(status.st_mode)) ir_fail(context, "cannot write %s: it exists, and is not a regular file", path);
    const ir_context *root = ir_context_root(context);
    for (int i = 0; i < root->files_read.count; i++) {
        const char *source = root->files_read.items[i];
        if (is_same_file(source, &status))
            ir_fail_usage(context,
                          "writing %s would destroy %s, which this command reads\n  choose another name for the output",
                          path, source);
    }
}

static void check_outputs(ir_context *context, const driver_file *files, int count) {
    ir_map places = {.context = context};
    for (int i = 0; i < count; i++) {
        driver_check_output(context, files[i].path);
        const char *place = driver_absolute_path(context, files[i].path);
        if (ir_map_get(&places, place))
            ir_fail_usage(context, "two outputs would go to %s\n  choose another name for one", files[i].path);
        ir_map_set(&places, place, &places);
    }
}

static void write_bytes(void *user, const void *data, size_t bytes) {
    const draft *self = user;
    if (bytes && fwrite(data, 1, bytes, self->file) != bytes) fail_to_write(self->context, self->wanted->path, errno);
}

static void write_draft(draft *self) {
    const driver_file *wanted = self->wanted;
    for (int attempt = 0; !self->file; attempt++) {
        const char *path = ir_format(self->context, "%s.%ld-%d.tmp", wanted->path, (long)getpid(), attempt);
        self->file = fopen(path, "wbx");
        if (self->file) self->path = path;
        if (!self->file && errno != EEXIST) fail_to_write(self->context, wanted->path, errno);
    }
    if (wanted->write)
        wanted->write(wanted->data, (emit_sink){write_bytes, self});
    else
        write_bytes(self, wanted->data, wanted->length);
    FILE *file = self->file;
    self->file = NULL;
    if (fclose(file) != 0) fail_to_write(self->context, wanted->path, errno);
}

static void write_and_rename(void *argument) {
    const batch *all = argument;
    for (int i = 0; i < all->count; i++) write_draft(&all->drafts[i]);
    for (draft *self = all->drafts; self < all->drafts + all->count; self++) {
        if (rename(self->path, self->wanted->path) != 0) fail_to_write(self->context, self->wanted->path, errno);
        self->path = NULL;
    }
}

void driver_write_files(ir_context *context, const driver_file *files, int count) {
    check_outputs(context, files, count);
    batch all = {IR_NEW_ARRAY(context, draft, count), count};
    for (int i = 0; i < count; i++) all.drafts[i] = (draft){context, .wanted = &files[i]};
    driver_signals held = driver_hold_signals();
    ir_status status = ir_protect(context, write_and_rename, &all);
    for (int i = 0; i < count; i++) {
        if (all.drafts[i].file) (void)fclose(all.drafts[i].file);
        if (all.drafts[i].path) (void)remove(all.drafts[i].path);
    }
    driver_release_signals(&held);
    if (status != IR_OK) ir_rethrow(context);
}

void driver_write_file(ir_context *context, const char *path, const char *data, size_t length) {
    driver_write_files(context, &(driver_file){path, data, length, NULL}, 1);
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
