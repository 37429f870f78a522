#include "emit/files.h"

#include <inttypes.h>
#include <string.h>

#include "emit/names.h"
#include "emit/wrap.h"
#include "ir/base/embedded.h"

static void write_heading(ir_buffer *out, const char *title) {
    ir_buffer_printf(out, "/* ======== %s ======== */\n\n", title);
}

/* gcc copies the source's path into its assembly as it is, where a quote ends it. */
static void hide_path(ir_buffer *out, const emit_settings *settings) {
    if (!strpbrk(settings->weights_path, "\"\n")) return;
    int line = 2;
    for (size_t i = 0; i < out->length; i++) line += out->data[i] == '\n';
    ir_buffer_printf(out, "#line %d \"%.*sc\"\n", line, (int)strlen(settings->header_name) - 1, settings->header_name);
}

static void write_opening(ir_buffer *out, const emit_files *files, emit_runtime *runtime) {
    static const char *const headers[] = {"<math.h>", "<stddef.h>", "<stdint.h>", "<string.h>", NULL};
    const emit_module *module = files->module;
    const emit_settings *settings = module->settings;
    ir_buffer_printf(out,
                     "/* %s, compiled to C by %s. %s shows how to call it.\n"
                     " *\n"
                     " * In order: run-time support, the kernels for each instruction set, the schedule that calls\n"
                     " * them, the weights, and the API. aotc puts no conditions on the use of this file. */\n",
                     emit_model_names(module), settings->generator,
                     emit_comment_text(module->context, settings->header_name));
    hide_path(out, settings);
    emit_prefixed(out, emit_any_entry(module),
                  "#include \"%s\"\n\n#if !defined(NET_FINGERPRINT) || NET_FINGERPRINT != 0x%08" PRIx32 "\n"
                  "#error \"%s and this file come from different compilations: run aotc again\"\n#endif\n\n",
                  settings->header_name, files->fingerprint, settings->header_name);
    emit_hide_macros(out, module);
    emit_runtime_write_includes(out, runtime, headers);
    ir_buffer_append(out, "\n#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__\n"
                          "#error \"The weights are little-endian, and this target is not\"\n#endif\n\n");
    if (emit_workspace_bytes(module) > INT32_MAX)
        emit_prefixed(
            out, emit_any_entry(module),
            "#if NET_WORKSPACE_SIZE > PTRDIFF_MAX\n"
            "#error \"The workspace is too large for this target: compile the model for smaller sizes\"\n#endif\n\n");
    if (module->options->threads > 1)
        emit_prefixed(out, emit_any_entry(module), "#define NET_RT_POOL_MAX_THREADS NET_MAX_THREADS\n\n");
}

/* Leaves one blank line after what has been written. */
static void end_paragraph(ir_buffer *out) {
    while (out->length && out->data[out->length - 1] == '\n') out->length--;
    ir_buffer_append(out, "\n\n");
}

static void write_renamed(ir_buffer *out, const char *text, emit_renaming renaming) {
    emit_renamed(out, emit_span_of_text(text), renaming);
}

static void write_section(ir_buffer *out, const emit_section *section, const emit_runtime *runtime,
                          const emit_module *module, emit_renaming renaming) {
    ir_context *context = out->context;
    renaming.section = section->name;
    write_heading(out, ir_format(context, "Kernels: %s", section->name));
    if (section->condition) write_renamed(out, ir_format(context, "#if %s\n\n", section->condition), renaming);
    if (section->element)
        write_renamed(out, ir_format(context, "#define VEC_ELEMENT %s\n\n", section->element), renaming);
    if (module->program->keeps_denormals && !section->uses_libm)
        write_renamed(out, "#define VEC_KEEPS_DENORMALS 1\n\n", renaming);
    emit_runtime_write(out, runtime, renaming);
    emit_renamed(out, emit_span_of(&section->text), renaming);
    end_paragraph(out);
    if (section->condition) ir_buffer_append(out, "#endif\n\n");
}

static void use_text(emit_runtime *runtime, const char *text) {
    if (text) emit_runtime_use(runtime, emit_span_of_text(text));
}

/* Notes all that the file needs of the shared runtime, and returns each section's own. */
static emit_runtime **gather_runtime(ir_context *context, emit_runtime *shared, const emit_program *program,
                                     const ir_buffer *api) {
    emit_runtime **runtimes = IR_NEW_ARRAY(context, emit_runtime *, program->sections.count);
    for (int i = 0; i < program->sections.count; i++) {
        const emit_section *section = &program->sections.items[i];
        runtimes[i] = emit_runtime_for_section(shared, section);
        use_text(shared, section->condition);
        emit_runtime_use(runtimes[i], emit_span_of(&section->text));
    }
    use_text(shared, "RT_ALIGNED");
    emit_runtime_use(shared, emit_span_of(&program->declarations));
    emit_runtime_use(shared, emit_span_of(&program->schedule));
    emit_runtime_use(shared, emit_span_of(api));
    return runtimes;
}

static emit_renaming renaming_for(const emit_files *files) {
    const emit_module *module = files->module;
    const char *prefix = module->settings->prefix;
    emit_privacy *privacy = emit_privacy_create(module->context, prefix);
    emit_publish_words(privacy, ir_buffer_text(&files->header));
    ir_buffer weights = {.context = module->context};
    emit_prefixed(&weights, emit_any_entry(module), "net_weights NET_WEIGHTS_ATTR");
    emit_publish_words(privacy, ir_buffer_text(&weights));
    emit_publish_switches(privacy, prefix, ir_buffer_text(&module->program->schedule));
    for (const embedded_file *file = embedded_runtime; file->path; file++)
        emit_publish_switches(privacy, prefix, file->text);
    return (emit_renaming){prefix, NULL, privacy};
}

/* Everything up to the weights. */
static void write_computation(ir_buffer *out, const emit_files *files, emit_runtime *runtime, const ir_buffer *api,
                              emit_renaming renaming) {
    const emit_module *module = files->module;
    const emit_program *program = module->program;
    ir_buffer prepared = {.context = module->context};
    emit_extensions(&prepared, module, offsetof(emit_extension, prepare));
    emit_runtime_use(runtime, emit_span_of(&prepared));
    emit_runtime **runtimes = gather_runtime(module->context, runtime, program, api);

    write_opening(out, files, runtime);
    write_heading(out, "Run-time support");
    emit_runtime_write(out, runtime, renaming);
    emit_sizes_struct(out, module, renaming);
    emit_renamed(out, emit_span_of(&program->declarations), renaming);
    end_paragraph(out);
    for (int i = 0; i < program->sections.count; i++)
        write_section(out, &program->sections.items[i], runtimes[i], module, renaming);
    write_heading(out, "Schedule");
    emit_renamed(out, emit_span_of(&prepared), renaming);
    emit_renamed(out, emit_span_of(&program->schedule), renaming);
    end_paragraph(out);
}

/* Moves the text, and leaves the draft empty. */
static void append_wrapped(ir_buffer *out, ir_buffer *draft) {
    emit_wrapped(out, emit_span_of(draft));
    draft->length = 0;
}

emit_files *emit_files_create(const emit_module *module) {
    ir_context *context = module->context;
    emit_weights_mode mode = module->settings->weights;
    emit_files *files = IR_NEW(context, emit_files);
    *files = (emit_files){module, .header = {.context = context}, .code = {.context = context},
                          .row_end = {.context = context}};
    emit_runtime *runtime = emit_runtime_create(context, module->settings->runtime);
    ir_buffer draft = {.context = context}, api = {.context = context};
    files->fingerprint = emit_header(&draft, module, runtime);
    append_wrapped(&files->header, &draft);

    emit_renaming renaming = renaming_for(files);
    emit_run_functions(&api, module);
    emit_info_functions(&api, module);
    emit_extensions(&api, module, offsetof(emit_extension, define));
    write_computation(&draft, files, runtime, &api, renaming);
    if (mode != EMIT_WEIGHTS_EXTERNAL) write_heading(&draft, "Weights");
    emit_weights_opening(&draft, module, renaming);
    append_wrapped(&files->code, &draft);
    files->weights_place = files->code.length;
    write_renamed(&files->row_end, "NET_ROW_END", renaming);
    if (mode == EMIT_WEIGHTS_EMBED) ir_buffer_append(&draft, "}};\n\n");
    write_heading(&draft, "API");
    emit_renamed(&draft, emit_span_of(&api), renaming);
    emit_restore_macros(&draft, module);
    append_wrapped(&files->code, &draft);
    return files;
}

void emit_write_source(const emit_files *files, emit_sink sink) {
    sink.write(sink.user, files->code.data, files->weights_place);
    if (files->module->settings->weights == EMIT_WEIGHTS_EMBED)
        emit_weights_write_rows(files->module->weights, ir_buffer_text(&files->row_end), sink);
    sink.write(sink.user, files->code.data + files->weights_place, files->code.length - files->weights_place);
}
