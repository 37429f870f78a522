/* The generated header, which is also the model's manual. */
#include "emit/interface.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "emit/interface_calls.h"
#include "emit/names.h"

enum { LINE_WIDTH = 100 };

typedef struct {
    const char *code, *comment;
} commented;

/* Lines of code whose comments start in one column. */
typedef struct {
    ir_context *context;
    IR_LIST(commented) lines;
} table;

static void add_line(table *lines, const char *code, const char *comment) {
    IR_PUSH(lines->context, lines->lines, (commented){code, comment});
}

static void write_table(ir_buffer *out, const table *lines) {
    enum { FURTHEST_COLUMN = 48 };
    int width = 0;
    for (int i = 0; i < lines->lines.count; i++) {
        int length = (int)strlen(lines->lines.items[i].code);
        if (length > width && length <= FURTHEST_COLUMN) width = length;
    }
    for (int i = 0; i < lines->lines.count; i++)
        ir_buffer_printf(out, "    %-*s /* %s */\n", width, lines->lines.items[i].code, lines->lines.items[i].comment);
}

/* A dimension in terms of the fields that the caller sets. */
static const char *dimension_text(const emit_interface *interface, ir_size size) {
    ir_context *context = interface->context;
    if (size_depends_on_data(size)) return ir_format(context, "at most %" PRId64, size_high(size));
    ir_buffer text = {.context = context};
    for (const char *next = size_text(context, size); *next;) {
        size_t length = 0;
        while (isalnum((unsigned char)next[length]) || next[length] == '_') length++;
        const char *word = ir_format(context, "%.*s", (int)(length ? length : 1), next);
        next += strlen(word);
        for (int i = 0; i < interface->symbol_count; i++) {
            const size_symbol *symbol = size_symbol_at(context, i);
            if (strcmp(symbol->name, word) != 0 || *next == '(') continue;
            word = interface->symbol_fields[symbol->index];
            break;
        }
        ir_buffer_append(&text, word);
    }
    return ir_buffer_text(&text);
}

static const char *describe_tensor(const emit_interface *interface, const emit_tensor *tensor) {
    ir_buffer text = {.context = interface->context};
    ir_buffer_printf(&text, "\"%s\": %s[", tensor->port->name, ir_dtype_name(tensor->type->dtype));
    for (int axis = 0; axis < tensor->type->rank; axis++)
        ir_buffer_printf(&text, "%s%s", axis ? ", " : "", dimension_text(interface, tensor->type->dims[axis]));
    ir_buffer_append(&text, "]");
    return emit_comment_text(interface->context, ir_buffer_text(&text));
}

static const char *describe_range(ir_context *context, const size_symbol *symbol) {
    const char *steps = symbol->step > 1 ? ir_format(context, " in steps of %" PRId64, symbol->step) : "";
    return ir_format(context, "%" PRId64 " to %" PRId64 "%s", symbol->low, symbol->high, steps);
}

static bool is_empty(const emit_tensor *tensor) {
    return ir_type_most_elements(tensor->type) == 0;
}

static void write_example_buffers(ir_buffer *out, const emit_interface *interface, emit_tensors tensors,
                                  const char *side) {
    for (int i = 0; i < tensors.count; i++) {
        const emit_tensor *tensor = &tensors.items[i];
        if (is_empty(tensor)) continue;
        emit_prefixed(out, interface, " *     static %s %s_%s[NET_%s_COUNT];\n", ir_dtype_c_name(tensor->type->dtype),
                      side, tensor->field, tensor->macro);
    }
}

static void write_example_fields(ir_buffer *out, emit_tensors tensors, const char *side) {
    for (int i = 0; i < tensors.count; i++) {
        const char *field = tensors.items[i].field;
        if (!is_empty(&tensors.items[i])) ir_buffer_printf(out, " *     %s.%s = %s_%s;\n", side, field, side, field);
    }
}

static void write_manual(ir_buffer *out, const emit_interface *interface) {
    const emit_settings *settings = interface->settings;
    ir_buffer_printf(out, "/* %s, compiled to C by %s. To change this file, compile the model again.\n *\n",
                     emit_model_name(interface), settings->generator);
    emit_prefixed(out, interface, " *     static char workspace[NET_WORKSPACE_SIZE];\n");
    if (interface->states.count) emit_prefixed(out, interface, " *     static net_state state;\n");
    write_example_buffers(out, interface, interface->inputs, "in");
    write_example_buffers(out, interface, interface->outputs, "out");
    emit_prefixed(out, interface, " *\n *     net_inputs in = {0};\n *     net_outputs out = {0};\n");
    write_example_fields(out, interface->inputs, "in");
    for (int i = 0; i < interface->sizes.count; i++) {
        const size_symbol *symbol = interface->sizes.items[i];
        ir_buffer_printf(out, " *     in.%s = %" PRId64 ";\n", interface->symbol_fields[symbol->index], symbol->high);
    }
    if (interface->states.count) ir_buffer_append(out, " *     in.state = &state;\n");
    if (settings->weights == EMIT_WEIGHTS_EXTERNAL) ir_buffer_append(out, " *     in.weights = weights;\n");
    write_example_fields(out, interface->outputs, "out");
    emit_prefixed(out, interface,
                  " *     int status = net_run(workspace, &in, &out);\n"
                  " *     if (status != NET_OK) puts(net_status_text(status));\n"
                  " *\n"
                  " * Tensors are dense and row-major. They need only their element's alignment, and room for the\n"
                  " * call's actual sizes. The workspace needs no alignment and no clearing, and carries nothing\n"
                  " * between calls: threads that have one each can run the model at once. A call uses no heap and\n"
                  " * no files, and fits a stack of 64 KiB. Link with%s -lm%s.\n"
                  " */\n",
                  settings->runtime == EMIT_RUNTIME_LINK ? " -laotc_rt" : "",
                  interface->options->threads > 1 ? " -pthread" : "");
}

static void write_tensor_macros(ir_buffer *out, const emit_interface *interface, emit_tensors tensors) {
    for (int i = 0; i < tensors.count; i++) {
        const char *macro = tensors.items[i].macro;
        const ir_type *type = tensors.items[i].type;
        emit_prefixed(out, interface, "\n#define NET_%s_COUNT %" PRId64 "%s\n#define NET_%s_RANK %d\n", macro,
                      ir_type_most_elements(type),
                      ir_type_is_static(type) ? "" : " /* at the largest sizes, like the dimensions */", macro,
                      type->rank);
        for (int axis = 0; axis < type->rank; axis++)
            emit_prefixed(out, interface, "#define NET_%s_DIM%d %" PRId64 "\n", macro, axis,
                          size_high(type->dims[axis]));
        const ir_port *port = tensors.items[i].port;
        if (port->scale != 0)
            emit_prefixed(out, interface,
                          "#define NET_%s_SCALE %#.9gf /* a real number is scale * (element - zero point) */\n#define "
                          "NET_%s_ZERO_POINT (%" PRId64 ")\n",
                          macro, port->scale, macro, port->zero_point);
    }
}

static void write_labels(ir_buffer *out, const emit_interface *interface, const emit_tensor *tensor) {
    const ir_port *port = tensor->port;
    emit_prefixed(out, interface,
                  "\n/* The classes of %s, in order: const char *labels[] = NET_%s_LABELS; */\n"
                  "#define NET_%s_LABEL_COUNT %d\n#define NET_%s_LABELS {",
                  tensor->field, tensor->macro, tensor->macro, port->labels.count, tensor->macro);
    size_t column = LINE_WIDTH;
    for (int i = 0; i < port->labels.count; i++) {
        const char *literal = ir_c_string_literal(interface->context, port->labels.items[i]);
        if (column + strlen(literal) > LINE_WIDTH) {
            ir_buffer_append(out, " \\\n   ");
            column = 0;
        }
        ir_buffer_printf(out, " %s,", literal);
        column += strlen(literal) + 2;
    }
    ir_buffer_append(out, " \\\n}\n");
}

static void write_macros(ir_buffer *out, const emit_interface *interface) {
    emit_prefixed(out, interface, "#define NET_WORKSPACE_SIZE %" PRId64 "\n", emit_workspace_bytes(interface));
    if (interface->settings->weights == EMIT_WEIGHTS_EXTERNAL)
        emit_prefixed(out, interface, "#define NET_WEIGHTS_SIZE %" PRId64 "\n", emit_weights_bytes(interface->weights));
    if (interface->options->threads > 1)
        emit_prefixed(out, interface, "#define NET_MAX_THREADS %d\n", interface->options->threads);
    write_tensor_macros(out, interface, interface->inputs);
    write_tensor_macros(out, interface, interface->outputs);
    for (int i = 0; i < interface->outputs.count; i++)
        if (interface->outputs.items[i].port->labels.count) write_labels(out, interface, &interface->outputs.items[i]);
}

static void write_statuses(ir_buffer *out, const emit_interface *interface) {
    table lines = {.context = interface->context};
    const char *prefix = emit_upper_case(interface->context, interface->settings->prefix);
    for (int i = 0; emit_statuses[i].name; i++) {
        const char *comma = emit_statuses[i + 1].name ? "," : "";
        add_line(&lines, ir_format(interface->context, "%s_%s = %d%s", prefix, emit_statuses[i].name, i, comma),
                 emit_statuses[i].text);
    }
    ir_buffer_append(out, "\nenum {\n");
    write_table(out, &lines);
    ir_buffer_append(out, "};\n");
}

static void add_pointers(table *fields, const emit_interface *interface, emit_tensors tensors, const char *qualifier) {
    for (int i = 0; i < tensors.count; i++) {
        const emit_tensor *tensor = &tensors.items[i];
        add_line(
            fields,
            ir_format(interface->context, "%s%s *%s;", qualifier, ir_dtype_c_name(tensor->type->dtype), tensor->field),
            describe_tensor(interface, tensor));
    }
}

static void write_state(ir_buffer *out, const emit_interface *interface) {
    ir_context *context = interface->context;
    table fields = {.context = context};
    for (int i = 0; i < interface->lengths.count; i++) {
        const size_symbol *symbol = interface->lengths.items[i].symbol;
        add_line(&fields, ir_format(context, "int64_t %s;", interface->symbol_fields[symbol->index]),
                 ir_format(context, "grows with each call, up to %" PRId64, symbol->high));
    }
    for (int i = 0; i < interface->states.count; i++) {
        const emit_tensor *state = &interface->states.items[i];
        int64_t count = is_empty(state) ? 1 : ir_type_most_elements(state->type);
        add_line(&fields,
                 ir_format(context, "%s %s[%" PRId64 "];", ir_dtype_c_name(state->type->dtype), state->field, count),
                 describe_tensor(interface, state));
    }
    ir_buffer_append(
        out, "\n/* What one call leaves for the next. All zeros is the start of a stream. */\ntypedef struct {\n");
    write_table(out, &fields);
    emit_prefixed(out, interface, "} net_state;\n#define NET_STATE_SIZE sizeof(net_state)\n");
}

static void add_extension_field(table *fields, const emit_settings *settings, const emit_extension *extension) {
    if (!extension->input_field) return;
    ir_buffer code = {.context = fields->context};
    emit_renamed(&code, (emit_span){extension->input_type, strlen(extension->input_type)},
                 (emit_renaming){settings->prefix, NULL});
    ir_buffer_printf(&code, "%s%s;", code.data[code.length - 1] == '*' ? "" : " ", extension->input_field);
    add_line(fields, code.data, extension->input_comment);
}

static void write_inputs(ir_buffer *out, const emit_interface *interface) {
    ir_context *context = interface->context;
    const emit_settings *settings = interface->settings;
    table fields = {.context = context};
    add_pointers(&fields, interface, interface->inputs, "const ");
    for (int i = 0; i < interface->sizes.count; i++) {
        const size_symbol *symbol = interface->sizes.items[i];
        add_line(&fields, ir_format(context, "int64_t %s;", interface->symbol_fields[symbol->index]),
                 describe_range(context, symbol));
    }
    if (interface->states.count)
        add_line(&fields, ir_format(context, "%s_state *state;", settings->prefix), "read, and updated in place");
    if (interface->options->threads > 1)
        add_line(&fields, ir_format(context, "const %s_pool *pool;", settings->prefix),
                 "null for the caller's thread alone");
    if (settings->weights == EMIT_WEIGHTS_EXTERNAL)
        add_line(&fields, "const void *weights;",
                 ir_format(context, "all of %s; aligned to 8 bytes, and fastest at 64",
                           emit_comment_text(context, settings->weights_name)));
    for (int i = 0; i < settings->extensions.count; i++)
        add_extension_field(&fields, settings, &settings->extensions.items[i]);
    if (!fields.lines.count) add_line(&fields, "const void *unused;", "the model has no inputs");
    ir_buffer_append(out,
                     "\n/* Zero both structs (with `= {}` in C++), then fill them by name. */\ntypedef struct {\n");
    write_table(out, &fields);
    emit_prefixed(out, interface, "} net_inputs;\n");
}

static void write_outputs(ir_buffer *out, const emit_interface *interface) {
    table fields = {.context = interface->context};
    add_pointers(&fields, interface, interface->outputs, "");
    for (int i = 0; i < interface->outputs.count; i++) {
        const emit_tensor *output = &interface->outputs.items[i];
        if (!output->shape_field) continue;
        add_line(&fields, ir_format(interface->context, "int64_t %s[%d];", output->shape_field, output->type->rank),
                 ir_format(interface->context, "filled in by %s_run", interface->settings->prefix));
    }
    if (!fields.lines.count) add_line(&fields, "void *unused;", "every output is in the state");
    ir_buffer_append(out, "\ntypedef struct {\n");
    write_table(out, &fields);
    emit_prefixed(out, interface, "} net_outputs;\n");
}

static void write_run_functions(ir_buffer *out, const emit_interface *interface) {
    emit_prefixed(out, interface,
                  "\n/* Runs the model. Returns NET_OK, or a status, after which the outputs hold nothing of use. */\n"
                  "NET_API int net_run(void *workspace, const net_inputs *in, net_outputs *out);\n");
    if (interface->states.count)
        emit_prefixed(out, interface,
                      "\n/* Starts a new stream. */\nNET_API void net_state_reset(net_state *state);\n");
    if (emit_has_ranges(interface))
        emit_prefixed(out, interface,
                      "\n/* Checks the sizes and fills in the outputs' shapes, without running or reading any buffer.\n"
                      " * A dimension that depends on the data is given as its bound. */\n"
                      "NET_API int net_shapes(const net_inputs *in, net_outputs *out);\n");
    emit_prefixed(out, interface, "\nNET_API const char *net_status_text(int status);\n");
}

static void write_pool_type(ir_buffer *out, const emit_interface *interface, emit_runtime *runtime) {
    ir_buffer_append(out, "\n");
    emit_renamed(out, emit_runtime_take(runtime, "rt_pool"), (emit_renaming){interface->settings->prefix, NULL});
    emit_prefixed(out, interface, "typedef net_rt_pool net_pool;\n");
}

static void write_pool_functions(ir_buffer *out, const emit_interface *interface) {
    emit_prefixed(out, interface,
                  "\n/* Room for the built-in pool. It must not move between start and stop. */\n"
                  "typedef struct {\n    uint64_t storage[48 * NET_MAX_THREADS];\n} net_threads;\n"
                  "\n/* Starts a pool of up to `count` threads, the caller's among them, for in.pool. */\n"
                  "NET_API const net_pool *net_threads_start(net_threads *threads, int count);\n"
                  "NET_API void net_threads_stop(net_threads *threads);\n");
}

static void write_info(ir_buffer *out, const emit_interface *interface) {
    emit_prefixed(out, interface,
                  "\n/* The same facts as data, for bindings to other languages. The lists follow the fields. */\n"
                  "typedef struct {\n"
                  "    const char *name;     /* the model's own */\n"
                  "    int type;             /* ONNX's number for it */\n"
                  "    int rank;\n"
                  "    const int64_t *shape; /* at the largest sizes */\n"
                  "    double scale;         /* 0 unless it is quantised */\n"
                  "    int64_t zero_point;\n"
                  "} net_tensor_info;\n"
                  "\ntypedef struct {\n"
                  "    const char *name;\n"
                  "    int64_t min, max, step;\n"
                  "    int input, axis; /* the first dimension that equals it; -1 if none does */\n"
                  "} net_size_info;\n"
                  "\ntypedef struct {\n"
                  "    size_t workspace_size;\n"
                  "    const char *target; /* the instruction set in use on this CPU, or \"none\" */\n"
                  "    const char *hash;   /* of the source model */\n"
                  "    int input_count, output_count, size_count;\n"
                  "    const net_tensor_info *inputs, *outputs;\n"
                  "    const net_size_info *sizes;\n"
                  "    size_t state_size; /* 0 if there is no state */\n"
                  "} net_model_info;\n"
                  "\nNET_API const net_model_info *net_info(void);\n");
}

void emit_header(ir_buffer *out, const emit_interface *interface, emit_runtime *runtime) {
    bool has_pool = interface->options->threads > 1;
    write_manual(out, interface);
    emit_prefixed(out, interface,
                  "#ifndef NET_H_INCLUDED\n#define NET_H_INCLUDED\n\n#include <stddef.h>\n#include <stdint.h>\n\n"
                  "/* Define this to export the functions from a library, or to hide them. */\n"
                  "#ifndef NET_API\n#define NET_API\n#endif\n\n"
                  "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
    write_macros(out, interface);
    write_statuses(out, interface);
    if (has_pool) write_pool_type(out, interface, runtime);
    if (interface->states.count) write_state(out, interface);
    for (int i = 0; i < interface->settings->extensions.count; i++) {
        const emit_extension *extension = &interface->settings->extensions.items[i];
        if (extension->declare_types) extension->declare_types(out, interface, extension->user);
    }
    write_inputs(out, interface);
    write_outputs(out, interface);
    emit_user_functions(out, interface, runtime);
    write_run_functions(out, interface);
    if (has_pool) write_pool_functions(out, interface);
    write_info(out, interface);
    for (int i = 0; i < interface->settings->extensions.count; i++) {
        const emit_extension *extension = &interface->settings->extensions.items[i];
        if (extension->declare) extension->declare(out, interface, extension->user);
    }
    ir_buffer_append(out, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}
