#include "driver/files/output.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "ir/base/map.h"
#include "ir/base/system.h"

typedef struct {
    ir_context *context;
    const driver_file *wanted;
    const char *path; /* NULL unless that file exists */
    FILE *file;
} draft;

typedef struct {
    ir_context *context;
    draft *drafts;
    int count;
    ir_status status;
} batch;

static _Noreturn void fail_to_write(ir_context *context, const char *path, int error) {
    ir_fail(context, "cannot write %s: %s", path, error == ENOENT ? "its folder does not exist" : strerror(error));
}

static bool is_same_file(system_entry a, system_entry b) {
    return a.kind == b.kind && a.device == b.device && a.number == b.number;
}

void driver_check_output(ir_context *context, const char *path) {
    driver_absolute_path(context, path);
    system_entry old = system_look_up(path);
    if (old.kind == SYSTEM_NOTHING) return;
    if (old.kind != SYSTEM_FILE) ir_fail(context, "cannot write %s: it exists, and is not a regular file", path);
    const ir_context *root = ir_context_root(context);
    for (int i = 0; i < root->files_read.count; i++) {
        const char *source = root->files_read.items[i];
        if (is_same_file(system_look_up(source), old))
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
        const char *path = ir_format(self->context, "%s.%ld-%d.tmp", wanted->path, system_process_number(), attempt);
        self->file = system_create_file(path);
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
        if (!system_rename(self->path, self->wanted->path)) fail_to_write(self->context, self->wanted->path, errno);
        self->path = NULL;
    }
}

static void write_or_clear_up(void *argument) {
    batch *all = argument;
    all->status = ir_protect(all->context, write_and_rename, all);
    for (const draft *left = all->drafts; left < all->drafts + all->count; left++) {
        if (left->file) (void)fclose(left->file);
        if (left->path) system_remove_file(left->path);
    }
}

void driver_write_files(ir_context *context, const driver_file *files, int count) {
    check_outputs(context, files, count);
    batch all = {context, IR_NEW_ARRAY(context, draft, count), .count = count};
    for (int i = 0; i < count; i++) all.drafts[i] = (draft){context, .wanted = &files[i]};
    system_run_uninterrupted(write_or_clear_up, &all);
    if (all.status != IR_OK) ir_rethrow(context);
}

void driver_write_file(ir_context *context, const char *path, const char *data, size_t length) {
    driver_write_files(context, &(driver_file){path, data, length, NULL}, 1);
}

const char *driver_absolute_path(ir_context *context, const char *path) {
    const char *name = system_file_name(path);
    const char *folder = system_real_path(context, ir_format(context, "%.*s.", (int)(name - path), path));
    if (!folder) fail_to_write(context, path, errno);
    return ir_format(context, "%s%s%s", folder, *system_file_name(folder) ? "/" : "", name);
}
