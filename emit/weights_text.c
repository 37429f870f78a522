/* The C that declares the weights, where they are part of the program. */
#include "emit/module.h"

#include <inttypes.h>

#include "emit/names.h"

static void write_embedded_opening(ir_buffer *out, const emit_module *module, emit_renaming renaming) {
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
                  "#endif\n");
    const char *opening = ir_format(module->context,
                                    "/* C++ wants that room, so there the rows are one literal. */\n"
                                    "NET_WEIGHTS_ATTR static const RT_ALIGNED(64) union {\n"
                                    "#ifdef __cplusplus\n#define NET_ROW_END\n    char bytes[%" PRId64 "];\n"
                                    "#else\n#define NET_ROW_END ,\n    char rows[%" PRId64 "][%" PRId64 "];\n#endif\n"
                                    "    double alignment;\n"
                                    "} net_weights = {{\n",
                                    rows.count * rows.length + 1, rows.count, rows.length);
    emit_renamed(out, emit_span_of_text(opening), renaming);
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
        "#elif defined(__wasm__)\n"
        "#define NET_WEIGHTS_BEGIN \".section .rodata.net_weights,\\\"\\\",@\\n.hidden net_weights\\n\"\n"
        "#define NET_WEIGHTS_END \".size net_weights, %" PRId64 "\\n\"\n"
        "#else\n"
        "#ifndef NET_WEIGHTS_SECTION\n#define NET_WEIGHTS_SECTION \".rodata.net_weights\"\n#endif\n"
        "#define NET_WEIGHTS_BEGIN \".pushsection \" NET_WEIGHTS_SECTION \",\\\"a\\\"\\n.hidden net_weights\\n\"\n"
        "#define NET_WEIGHTS_END \".popsection\\n\"\n"
        "#endif\n\n"
        "__asm__(NET_WEIGHTS_BEGIN \".globl net_weights\\n.balign 64\\nnet_weights:\\n\"\n"
        "        \".incbin \\\"\" NET_WEIGHTS_FILE \"\\\"\\n\" NET_WEIGHTS_END);\n"
        "extern const char net_weights[] __asm__(\"net_weights\");\n\n",
        assembler_path(module->context, module->settings->weights_path), emit_weights_bytes(module->weights));
}

void emit_weights_opening(ir_buffer *out, const emit_module *module, emit_renaming renaming) {
    if (module->settings->weights == EMIT_WEIGHTS_INCBIN) write_incbin(out, module);
    if (module->settings->weights == EMIT_WEIGHTS_EMBED) write_embedded_opening(out, module, renaming);
}
