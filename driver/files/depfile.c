#include "driver/files/depfile.h"

#include "ir/base/folder.h"
#include "ir/base/map.h"

/* To make, a rule whose first prerequisite has a `=` sets a variable, and ninja knows no escape for it. So this file,
 * which is always there, goes first. */
#define IDLE_FILE "/dev/null"

/* No escape for `;` and `|` serves both, but a wildcard does. */
static void write_path(ir_buffer *out, const char *path) {
    if (strchr(path, '\n')) ir_fail(out->context, "--depfile cannot name a path that has a newline in it");
    for (; *path; path++) {
        if (strchr(" \t#:$", *path)) ir_buffer_append(out, *path == '$' ? "$" : "\\");
        ir_buffer_write(out, strchr(";|", *path) ? "?" : path, 1);
    }
}

static void write_rule(ir_buffer *out, const char *target, ir_paths sources) {
    write_path(out, target);
    ir_buffer_append(out, sources.count && strchr(sources.items[0], '=') ? ": " IDLE_FILE : ":");
    for (int i = 0; i < sources.count; i++) {
        ir_buffer_append(out, " \\\n  ");
        write_path(out, sources.items[i]);
    }
    ir_buffer_append(out, "\n");
}

static void add_sources(ir_paths *sources, ir_map *listed, const char *const *paths, int count) {
    for (int i = 0; i < count; i++) {
        if (ir_map_get(listed, paths[i])) continue;
        ir_map_set(listed, paths[i], listed);
        IR_PUSH(listed->context, *sources, paths[i]);
    }
}

ir_buffer driver_depfile_text(ir_context *context, const driver_options *options) {
    ir_paths sources = {0};
    ir_map listed = {.context = context};
    add_sources(&sources, &listed, context->files_read.items, context->files_read.count);
    add_sources(&sources, &listed, options->rules.paths.items, options->rules.paths.count); /* a folder's list counts */
    ir_buffer text = {.context = context};
    write_rule(&text, options->output_path, sources);
    if (strchr(options->output_path, '='))
        ir_note(context, "--depfile: ninja reads this rule, but make cannot, for the \"=\" in the output's path");
    /* With these, make does not stop at a file that has since been removed. Some names cannot be targets. */
    for (int i = 0; i < sources.count; i++) {
        if (strpbrk(sources.items[i], "=%;|")) continue;
        write_path(&text, sources.items[i]);
        ir_buffer_append(&text, ":\n");
    }
    return text;
}
