#include "emit/files.h"

#include <inttypes.h>
#include <string.h>

#include "emit/names.h"

static void write_heading(ir_buffer *out, const char *title) {
    ir_buffer_printf(out, "/* ======== %s ======== */\n\n", title);
}

static void write_opening(ir_buffer *out, const emit_module *module, emit_runtime *runtime) {
    static const char *const headers[] = {"<math.h>", "<stddef.h>", "<stdint.h>", "<string.h>", NULL};
    const emit_settings *settings = module->settings;
    ir_buffer_printf(out,
                     "/* %s, compiled to C by %s. %s shows how to call it.\n"
                     " *\n"
                     " * In order: run-time support, the kernels for each instruction set, the schedule that calls\n"
                     " * them, the weights, and the API. aotc puts no conditions on the use of this file. */\n"
                     "#include \"%s\"\n\n",
                     emit_model_names(module), settings->generator,
                     emit_comment_text(module->context, settings->header_name), settings->header_name);
    emit_runtime_write_includes(out, runtime, headers);
    ir_buffer_append(out, "\n#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__\n"
                          "#error \"The weights are little-endian, and this target is not\"\n#endif\n\n");
    if (module->options->threads > 1)
        emit_prefixed(out, emit_any_entry(module), "#define NET_RT_POOL_MAX_THREADS NET_MAX_THREADS\n\n");
}

/* Leaves one blank line after what has been written. */
static void end_paragraph(ir_buffer *out) {
    while (out->length && out->data[out->length - 1] == '\n') out->length--;
    ir_buffer_append(out, "\n\n");
}

static void write_renamed(ir_buffer *out, const char *text, emit_renaming renaming) {
    emit_renamed(out, (emit_span){text, strlen(text)}, renaming);
}

static void write_section(ir_buffer *out, const emit_section *section, const emit_runtime *runtime,
                          const emit_module *module) {
    ir_context *context = out->context;
    emit_renaming renaming = {module->settings->prefix, section->name};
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

static void write_embedded_opening(ir_buffer *out, const emit_module *module) {
    emit_rows rows = emit_weights_rows(module->weights);
    emit_prefixed(out, emit_any_entry(module),
                  "/* Define this to place the weights, as in a linker section. */\n"
                  "#ifndef NET_WEIGHTS_ATTR\n#define NET_WEIGHTS_ATTR\n#endif\n\n"
                  "/* String literals compile many times faster than numbers. The rows leave no room for a NUL. */\n"
                  "#if defined(__has_warning)\n"
                  "#if __has_warning(\"-Wunterminated-string-initialization\")\n"
                  "#pragma clang diagnostic ignored \"-Wunterminated-string-initialization\"\n"
                  "#endif\n"
                  "#elif defined(__GNUC__) && __GNUC__ >= 15\n"
                  "#pragma GCC diagnostic ignored \"-Wunterminated-string-initialization\"\n"
                  "#elif defined(_MSC_VER)\n"
                  "#pragma warning(disable : 4295)\n"
                  "#endif\n"
                  "NET_WEIGHTS_ATTR static const NET_RT_ALIGNED(64) union {\n"
                  "    char rows[%" PRId64 "][%" PRId64 "];\n"
                  "    double alignment;\n"
                  "} net_weights = {{\n",
                  rows.count, rows.length);
}

/* The path is unescaped twice: by the C compiler, then by the assembler. */
static const char *assembler_path(ir_context *context, const char *path) {
    ir_buffer escaped = {.context = context};
    for (; *path; path++) {
        unsigned char byte = (unsigned char)*path;
        ir_buffer_printf(&escaped, byte < ' ' || byte == '"' || byte == '\\' ? "\\%03o" : "%c", byte);
    }
    return ir_c_string_literal(context, ir_buffer_text(&escaped));
}

static void write_incbin(ir_buffer *out, const emit_module *module) {
    emit_prefixed(
        out, emit_any_entry(module),
        "/* Define this if the file has moved. A relative path starts in the folder where the compiler runs. */\n"
        "#ifndef NET_WEIGHTS_FILE\n#define NET_WEIGHTS_FILE %s\n#endif\n\n"
        "#if defined(_MSC_VER) && !defined(__clang__)\n"
        "#error \"MSVC has no .incbin: compile the model with --weights embed or external\"\n"
        "#elif defined(__APPLE__)\n"
        "#define NET_WEIGHTS_BEGIN \".pushsection __TEXT,__const\\n.private_extern net_weights\\n\"\n"
        "#define NET_WEIGHTS_END \".popsection\\n\"\n"
        "#elif defined(_WIN32) || defined(__CYGWIN__)\n"
        "#define NET_WEIGHTS_BEGIN \".section .rdata,\\\"dr\\\"\\n\"\n"
        "#define NET_WEIGHTS_END \".text\\n\"\n"
        "#else\n"
        "#ifndef NET_WEIGHTS_SECTION\n#define NET_WEIGHTS_SECTION \".rodata.net_weights\"\n#endif\n"
        "#define NET_WEIGHTS_BEGIN \".pushsection \" NET_WEIGHTS_SECTION \",\\\"a\\\"\\n.hidden net_weights\\n\"\n"
        "#define NET_WEIGHTS_END \".popsection\\n\"\n"
        "#endif\n\n"
        "__asm__(NET_WEIGHTS_BEGIN \".globl net_weights\\n.balign 64\\nnet_weights:\\n\"\n"
        "        \".incbin \\\"\" NET_WEIGHTS_FILE \"\\\"\\n\" NET_WEIGHTS_END);\n"
        "extern const char net_weights[] __asm__(\"net_weights\");\n\n",
        assembler_path(module->context, module->settings->weights_path));
}

static void write_weights(emit_files *files) {
    emit_weights_mode mode = files->module->settings->weights;
    if (mode != EMIT_WEIGHTS_EXTERNAL) write_heading(&files->code, "Weights");
    if (mode == EMIT_WEIGHTS_INCBIN) write_incbin(&files->code, files->module);
    if (mode != EMIT_WEIGHTS_EMBED) return;
    write_embedded_opening(&files->code, files->module);
    files->weights_place = files->code.length;
    ir_buffer_append(&files->code, "}};\n\n");
}

static void use_text(emit_runtime *runtime, const char *text) {
    if (text) emit_runtime_use(runtime, (emit_span){text, strlen(text)});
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

static void write_code(emit_files *files, emit_runtime *runtime) {
    const emit_module *module = files->module;
    const emit_program *program = module->program;
    ir_buffer *out = &files->code, api = {.context = module->context};
    emit_renaming renaming = {module->settings->prefix, NULL};
    emit_run_functions(&api, module);
    emit_info_functions(&api, module);
    ir_buffer prepared = {.context = module->context};
    emit_extensions(&prepared, module, offsetof(emit_extension, prepare));
    emit_extensions(&api, module, offsetof(emit_extension, define));
    emit_runtime_use(runtime, emit_span_of(&prepared));
    emit_runtime **runtimes = gather_runtime(module->context, runtime, program, &api);

    write_opening(out, module, runtime);
    write_heading(out, "Run-time support");
    emit_runtime_write(out, runtime, renaming);
    emit_sizes_struct(out, module);
    emit_renamed(out, emit_span_of(&program->declarations), renaming);
    end_paragraph(out);
    for (int i = 0; i < program->sections.count; i++)
        write_section(out, &program->sections.items[i], runtimes[i], files->module);
    write_heading(out, "Schedule");
    emit_renamed(out, emit_span_of(&prepared), renaming);
    emit_renamed(out, emit_span_of(&program->schedule), renaming);
    end_paragraph(out);
    write_weights(files);
    write_heading(out, "API");
    emit_renamed(out, emit_span_of(&api), renaming);
}

emit_files *emit_files_create(const emit_module *module) {
    ir_context *context = module->context;
    emit_files *files = IR_NEW(context, emit_files);
    *files = (emit_files){module, .header = {.context = context}, .code = {.context = context}};
    emit_runtime *runtime = emit_runtime_create(context, module->settings->runtime);
    emit_header(&files->header, module, runtime);
    write_code(files, runtime);
    return files;
}

void emit_write_source(const emit_files *files, emit_sink sink) {
    sink.write(sink.user, files->code.data, files->weights_place);
    if (files->module->settings->weights == EMIT_WEIGHTS_EMBED) emit_weights_write_rows(files->module->weights, sink);
    sink.write(sink.user, files->code.data + files->weights_place, files->code.length - files->weights_place);
}
