#include "driver/files/depfile.h"

#include "ir/base/map.h"

typedef struct {
    ir_buffer rule;
    ir_buffer empty_rules; /* with these, make does not stop at a file that has since been removed */
    ir_map listed;
} depfile;

static void write_path(ir_buffer *out, const char *path) {
    if (strchr(path, '\n')) ir_fail(out->context, "--depfile cannot name a path that has a newline in it");
    for (; *path; path++) {
        if (strchr(" \t#:$", *path)) ir_buffer_append(out, *path == '$' ? "$" : "\\");
        ir_buffer_write(out, path, 1);
    }
}

static void add_files(depfile *self, const char *const *paths, int count) {
    for (int i = 0; i < count; i++) {
        if (!paths[i] || ir_map_get(&self->listed, paths[i])) continue;
        ir_map_set(&self->listed, paths[i], self);
        ir_buffer_append(&self->rule, " \\\n  ");
        write_path(&self->rule, paths[i]);
        write_path(&self->empty_rules, paths[i]);
        ir_buffer_append(&self->empty_rules, ":\n");
    }
}

void driver_write_depfile(const driver_run *run, emit_sink sink) {
    const driver_options *options = run->options;
    const ir_model *model = run->passes.model;
    depfile self = {{.context = run->context}, {.context = run->context}, {.context = run->context}};
    write_path(&self.rule, options->output_path);
    ir_buffer_append(&self.rule, ":");
    add_files(&self, &options->model_path, !options->model_bytes.data);
    add_files(&self, model->files.items, model->files.count);
    add_files(&self, run->files_read.items, run->files_read.count);
    add_files(&self, options->rules.paths.items, options->rules.paths.count); /* a folder changes with its list */
    const char *path;
    for (int i = 0; (path = rules_file_read(run->passes.rules, i)); i++) add_files(&self, &path, 1);
    ir_buffer_printf(&self.rule, "\n%s", ir_buffer_text(&self.empty_rules));
    sink.write(sink.user, self.rule.data, self.rule.length);
}
