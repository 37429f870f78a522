#include "driver/files/firmware.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "emit/module.h"
#include "ir/base/system.h"

#define MARK "Written by aotc"

typedef struct {
    ir_context *context;
    const emit_interface *entry;
    const char *folder, *source; /* the first is empty, or ends in a separator */
} package;

static void write_properties(ir_buffer *out, const package *self) {
    ir_buffer_printf(out,
                     "# " MARK ".\nname=%s\nversion=1.0.0\nauthor=\nmaintainer=\n"
                     "sentence=%s, compiled to C.\nparagraph=It needs a 32-bit core.\ncategory=Data Processing\nurl=\n"
                     "architectures=*\nincludes=%s\n",
                     self->entry->settings->prefix, emit_model_names(self->entry->module),
                     self->entry->settings->header_name);
}

static void write_component(ir_buffer *out, const package *self) {
    const char *name = self->entry->settings->prefix;
    ir_buffer_printf(out,
                     "# " MARK ": an ESP-IDF component, or else a library for add_subdirectory.\n"
                     "if(ESP_PLATFORM)\n    idf_component_register(SRCS \"%s\" INCLUDE_DIRS .)\nelse()\n"
                     "    add_library(%s STATIC \"%s\")\n    target_include_directories(%s PUBLIC .)\n"
                     "    if(NOT MSVC)\n        target_link_libraries(%s PUBLIC m)\n    endif()\nendif()\n",
                     self->source, name, self->source, name, name);
}

static void write_module(ir_buffer *out, const package *self) {
    ir_buffer_printf(out, "# " MARK ".\nname: \"%s\"\nbuild:\n  cmake: zephyr\n", self->entry->settings->prefix);
}

static void write_zephyr_library(ir_buffer *out, const package *self) {
    ir_buffer_printf(out,
                     "# " MARK ".\nzephyr_library_named(%s)\nzephyr_library_sources(\"../%s\")\n"
                     "zephyr_include_directories(..)\n",
                     self->entry->settings->prefix, self->source);
}

/* Has the variables `in_x` and `out_y` declared, or else given to the structs. */
static void write_tensors(ir_buffer *out, const emit_interface *entry, bool declares) {
    for (int i = 0; i < entry->inputs.count + entry->outputs.count; i++) {
        bool is_input = i < entry->inputs.count;
        const emit_tensor *tensor = is_input ? &entry->inputs.items[i] : &entry->outputs.items[i - entry->inputs.count];
        const char *side = is_input ? "in" : "out", *field = tensor->field;
        if (tensor->port->is_string || !ir_type_most_elements(tensor->type)) continue;
        if (tensor->rows_field && !declares)
            emit_prefixed(out, entry, "    %s.%s = %s_rows;\n", side, tensor->rows_field, is_input ? "read" : "write");
        else if (!declares)
            ir_buffer_printf(out, "    %s.%s = %s_%s;\n", side, field, side, field);
        else if (!tensor->rows_field)
            emit_prefixed(out, entry, "static %s %s_%s[ENTRY_%s_COUNT];\n", ir_dtype_c_name(tensor->type->dtype), side,
                          field, tensor->macro);
    }
}

static void write_sketch(ir_buffer *out, const package *self) {
    const emit_interface *entry = self->entry;
    emit_prefixed(out, entry,
                  "// " MARK ". Runs the model on zeros, and prints how long that took.\n#include <%s>\n\n"
                  "static char workspace[NET_WORKSPACE_SIZE];\n",
                  entry->settings->header_name);
    if (entry->states.count) emit_prefixed(out, entry, "static net_state state;\n");
    write_tensors(out, entry, true);
    if (emit_any_by_rows(entry->inputs))
        ir_buffer_append(out, "\nstatic void read_rows(void *, void *rows, size_t row_bytes, size_t, size_t count) {\n"
                              "    memset(rows, 0, count * row_bytes);\n}\n");
    if (emit_any_by_rows(entry->outputs))
        ir_buffer_append(out, "\nstatic void write_rows(void *, const void *, size_t, size_t, size_t) {}\n");
    emit_prefixed(out, entry,
                  "\nvoid setup() {\n    Serial.begin(115200);\n}\n\n"
                  "void loop() {\n    entry_inputs in = {};\n    entry_outputs out = {};\n");
    write_tensors(out, entry, false);
    for (const size_symbol **size = entry->sizes.items; size < IR_END(entry->sizes); size++)
        ir_buffer_printf(out, "    in.%s = %lld;\n", entry->symbol_fields[(*size)->index], (long long)(*size)->high);
    if (entry->states.count) ir_buffer_append(out, "    in.state = &state;\n");
    emit_prefixed(out, entry,
                  "\n    unsigned long start = micros();\n    int status = entry_run(workspace, &in, &out);\n"
                  "    Serial.print(micros() - start);\n    Serial.print(\" us: \");\n"
                  "    Serial.println(net_status_text(status));\n    delay(1000);\n}\n");
}

static const struct {
    const char *path;
    void (*write)(ir_buffer *out, const package *self);
} parts[DRIVER_FIRMWARE_FILES] = {
    {"library.properties", write_properties},
    {"CMakeLists.txt", write_component},
    {"zephyr/module.yml", write_module},
    {"zephyr/CMakeLists.txt", write_zephyr_library},
    {"examples/TimeModel/TimeModel.ino", write_sketch},
};

static void check_is_ours(ir_context *context, const char *path) {
    char start[sizeof MARK + 3] = "";
    if (system_look_up(path).kind == SYSTEM_NOTHING) return;
    FILE *file = system_look_up(path).kind == SYSTEM_FILE ? fopen(path, "rb") : NULL;
    if (file) start[fread(start, 1, sizeof start - 1, file)] = '\0', (void)fclose(file);
    if (!strstr(start, MARK))
        ir_fail_usage(context, "--firmware would replace %s, which aotc did not write\n  put -o in a folder of its own",
                      path);
}

static void make_folders(const package *self, const char *relative) {
    for (const char *end = strchr(relative, '/'); end; end = strchr(end + 1, '/')) {
        const char *path = ir_format(self->context, "%s%.*s", self->folder, (int)(end - relative), relative);
        if (system_look_up(path).kind == SYSTEM_NOTHING && !system_make_folder(path))
            ir_fail(self->context, "cannot make the folder %s: %s", path, strerror(errno));
    }
}

void driver_firmware_files(const driver_options *options, const emit_files *files, driver_file *described) {
    ir_context *context = files->module->context;
    const char *path = options->output_path, *source = system_file_name(path);
    package self = {context, emit_any_entry(files->module), ir_format(context, "%.*s", (int)(source - path), path),
                    source};
    if (options->weights != EMIT_WEIGHTS_EMBED || options->runtime == EMIT_RUNTIME_LINK)
        ir_fail_usage(context, "--firmware needs a file that stands alone\n  leave out --weights and --runtime");
    for (int i = 0; i < DRIVER_FIRMWARE_FILES; i++) {
        ir_buffer text = {.context = context};
        parts[i].write(&text, &self);
        described[i] =
            (driver_file){ir_format(context, "%s%s", self.folder, parts[i].path), text.data, text.length, NULL};
        check_is_ours(context, described[i].path);
    }
    for (int i = 0; i < DRIVER_FIRMWARE_FILES; i++) make_folders(&self, parts[i].path);
}
