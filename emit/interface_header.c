/* The generated header. */
#include "emit/module.h"

#include <inttypes.h>
#include <string.h>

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

static const char *describe_list(ir_context *context, const ir_size_list *list) {
    ir_buffer text = {.context = context};
    for (int i = 0; i < list->count; i++)
        ir_buffer_printf(&text, "%s%" PRId64, i == 0 ? "" : i < list->count - 1 ? ", " : " or ", list->values[i]);
    return ir_buffer_text(&text);
}

static const char *describe_range(const ir_model *model, const size_symbol *symbol) {
    ir_context *context = model->context;
    for (int i = 0; i < model->size_lists.count; i++)
        if (model->size_lists.items[i].symbol == symbol) return describe_list(context, &model->size_lists.items[i]);
    const char *steps = symbol->step > 1 ? ir_format(context, " in steps of %" PRId64, symbol->step) : "";
    return ir_format(context, "%" PRId64 " to %" PRId64 "%s", symbol->low, symbol->high, steps);
}

static void write_tensor_macros(ir_buffer *out, const emit_interface *interface, emit_tensors tensors) {
    for (int i = 0; i < tensors.count; i++) {
        const char *macro = tensors.items[i].macro;
        const ir_type *type = tensors.items[i].type;
        emit_prefixed(out, interface, "\n#define ENTRY_%s_COUNT %" PRId64 "%s\n#define ENTRY_%s_RANK %d\n", macro,
                      ir_type_most_elements(type),
                      ir_type_is_static(type) ? "" : " /* at the largest sizes, like the dimensions */", macro,
                      type->rank);
        for (int axis = 0; axis < type->rank; axis++)
            emit_prefixed(out, interface, "#define ENTRY_%s_DIM%d %" PRId64 "\n", macro, axis,
                          size_high(type->dims[axis]));
        const ir_port *port = tensors.items[i].port;
        if (port->scale != 0)
            emit_prefixed(
                out, interface,
                "#define ENTRY_%s_SCALE %#.9gf /* a real number is scale * (element - zero point) */\n#define "
                "ENTRY_%s_ZERO_POINT (%" PRId64 ")\n",
                macro, port->scale, macro, port->zero_point);
    }
}

static void write_labels(ir_buffer *out, const emit_interface *interface, const emit_tensor *tensor) {
    const ir_port *port = tensor->port;
    emit_prefixed(out, interface,
                  "\n/* The classes of %s, in order: const char *labels[] = ENTRY_%s_LABELS; */\n"
                  "#define ENTRY_%s_LABEL_COUNT %d\n#define ENTRY_%s_LABELS {",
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

static void write_module_macros(ir_buffer *out, const emit_module *module) {
    const emit_interface *any = emit_any_entry(module);
    emit_prefixed(out, any, "#define NET_WORKSPACE_SIZE %" PRId64 "\n", emit_workspace_bytes(module));
    if (module->settings->weights == EMIT_WEIGHTS_EXTERNAL)
        emit_prefixed(out, any, "#define NET_WEIGHTS_SIZE %" PRId64 "\n", emit_weights_bytes(module->weights));
    if (module->options->threads > 1) emit_prefixed(out, any, "#define NET_MAX_THREADS %d\n", module->options->threads);
}

static void write_entry_macros(ir_buffer *out, const emit_interface *interface) {
    emit_stream_macros(out, interface);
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
        const char *type = emit_element_type(interface, tensor);
        add_line(fields, ir_format(interface->context, "%s%s *%s;", qualifier, type, tensor->field),
                 emit_describe_tensor(interface, tensor));
    }
}

static void add_row_functions(table *fields, const emit_interface *interface, emit_tensors tensors, const char *kind) {
    ir_context *context = interface->context;
    for (const emit_tensor *tensor = tensors.items; tensor < IR_END(tensors); tensor++) {
        if (!tensor->rows_field) continue;
        add_line(fields, ir_format(context, "%s_row_%s *%s;", interface->settings->prefix, kind, tensor->rows_field),
                 ir_format(context, "unless null, it is called in place of using %s", tensor->field));
        add_line(fields, ir_format(context, "void *%s;", tensor->context_field), "its first argument");
    }
}

static void add_state_field(table *fields, const emit_state_field *field) {
    ir_context *context = fields->context;
    if (field->is_counter) {
        add_line(fields, ir_format(context, "int64_t %s;", field->name),
                 "a place in time, which is not for the caller");
        return;
    }
    if (field->length) {
        add_line(fields, ir_format(context, "int64_t %s;", field->name),
                 ir_format(context, "%s, up to %" PRId64,
                           field->owner->name ? "set by the calls" : "grows with each call", field->length->high));
        return;
    }
    int64_t count = ir_type_most_elements(field->array->type);
    add_line(fields,
             ir_format(context, "%s %s[%" PRId64 "];", ir_dtype_c_name(field->array->type->dtype), field->name,
                       count ? count : 1),
             emit_describe_tensor(field->owner, field->array));
}

static void write_state(ir_buffer *out, const emit_module *module) {
    table fields = {.context = module->context};
    for (int i = 0; i < module->state.count; i++) add_state_field(&fields, &module->state.items[i]);
    ir_buffer_append(
        out, "\n/* What one call leaves for the next. All zeros is the start of a stream. */\ntypedef struct {\n");
    write_table(out, &fields);
    emit_prefixed(out, emit_any_entry(module), "} net_state;\n#define NET_STATE_SIZE sizeof(net_state)\n");
}

static void add_extension_field(table *fields, const emit_settings *settings, const emit_extension *extension) {
    if (!extension->input_field) return;
    ir_buffer code = {.context = fields->context};
    emit_renamed(&code, (emit_span){extension->input_type, strlen(extension->input_type)},
                 (emit_renaming){.prefix = settings->prefix});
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
                 describe_range(interface->model, symbol));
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
    if (interface->model->seed)
        add_line(&fields, ir_format(context, "uint64_t %s;", interface->symbol_fields[interface->model->seed->index]),
                 "calls with the same seed draw the same random numbers");
    add_row_functions(&fields, interface, interface->inputs, "reader");
    ir_buffer_append(out,
                     "\n/* Zero both structs (with `= {}` in C++), then fill them by name. */\ntypedef struct {\n");
    write_table(out, &fields);
    emit_prefixed(out, interface, "} entry_inputs;\n");
}

static void write_outputs(ir_buffer *out, const emit_interface *interface) {
    table fields = {.context = interface->context};
    add_pointers(&fields, interface, interface->outputs, "");
    for (int i = 0; i < interface->outputs.count; i++) {
        const emit_tensor *output = &interface->outputs.items[i];
        if (!output->shape_field) continue;
        add_line(&fields, ir_format(interface->context, "int64_t %s[%d];", output->shape_field, output->type->rank),
                 ir_format(interface->context, "filled in by %s_run",
                           emit_entry_prefix(interface, interface->settings->prefix)));
    }
    add_row_functions(&fields, interface, interface->outputs, "writer");
    if (interface->needed_field)
        add_line(&fields, ir_format(interface->context, "int64_t %s;", interface->needed_field),
                 "0, or if a size from the data was over --max-size, what would have held it");
    if (!fields.lines.count) add_line(&fields, "void *unused;", "every output is in the state");
    ir_buffer_append(out, "\ntypedef struct {\n");
    write_table(out, &fields);
    emit_prefixed(out, interface, "} entry_outputs;\n");
}

static void write_run_functions(ir_buffer *out, const emit_module *module) {
    for (int i = 0; i < module->entries.count; i++)
        emit_prefixed(
            out, module->entries.items[i],
            "\n/* Runs the model. Returns NET_OK, or a status, after which the outputs hold nothing of use. */\n"
            "NET_API int entry_run(void *workspace, const entry_inputs *in, entry_outputs *out);\n");
    if (module->state.count)
        emit_prefixed(out, emit_any_entry(module),
                      "\n/* Starts a new stream. */\nNET_API void net_state_reset(net_state *state);\n");
    for (int i = 0; i < module->entries.count; i++)
        if (emit_has_ranges(module->entries.items[i]))
            emit_prefixed(
                out, module->entries.items[i],
                "\n/* Checks the sizes and fills in the outputs' shapes, without running or reading any buffer.\n"
                " * A dimension that depends on the data is given as its bound. */\n"
                "NET_API int entry_shapes(const entry_inputs *in, entry_outputs *out);\n");
    emit_prefixed(out, emit_any_entry(module), "\nNET_API const char *net_status_text(int status);\n");
}

static void write_string_type(ir_buffer *out, const emit_module *module) {
    int count = 0;
    for (int i = 0; i < module->entries.count; i++) count += module->entries.items[i]->model->string_input_count;
    if (count)
        emit_prefixed(out, emit_any_entry(module),
                      "\n/* Bytes, which need no terminator. The model's own are UTF-8. */\n"
                      "typedef struct {\n    const char *text;\n    size_t length;\n} net_string;\n");
}

static void write_row_types(ir_buffer *out, const emit_module *module) {
    bool is_used = false;
    for (int i = 0; i < module->entries.count; i++)
        is_used |=
            emit_any_by_rows(module->entries.items[i]->inputs) || emit_any_by_rows(module->entries.items[i]->outputs);
    if (is_used)
        emit_prefixed(
            out, emit_any_entry(module),
            "\n/* These fill, or take, `count` dense rows from row `first` on. Rows lie along the first axis that is "
            "longer\n * than 1. Each comes once, in order, on the caller's thread. */\n"
            "typedef void net_row_reader(void *context, void *rows, size_t row_bytes, size_t first, size_t count);\n"
            "typedef void net_row_writer(void *context, const void *rows, size_t row_bytes, size_t first, size_t "
            "count);\n");
}

static void write_pool_type(ir_buffer *out, const emit_interface *interface, emit_runtime *runtime) {
    ir_buffer_append(out, "\n");
    emit_renamed(out, emit_runtime_take(runtime, "rt_pool"), (emit_renaming){.prefix = interface->settings->prefix});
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

static void write_info(ir_buffer *out, const emit_module *module) {
    emit_prefixed(out, emit_any_entry(module),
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
                  "} net_model_info;\n\n");
    for (int i = 0; i < module->entries.count; i++)
        emit_prefixed(out, module->entries.items[i], "NET_API const net_model_info *entry_info(void);\n");
}

static uint32_t write_closing(ir_buffer *out, const emit_module *module) {
    uint64_t hash = ir_hash(0, out->data, out->length);
    for (int i = 0; i < module->entries.count; i++)
        hash = ir_hash(hash, &module->entries.items[i]->model->hash, sizeof hash);
    emit_prefixed(out, emit_any_entry(module),
                  "\n/* By this the source file knows its own header. */\n#define NET_FINGERPRINT 0x%08" PRIx32 "\n"
                  "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n",
                  (uint32_t)hash);
    return (uint32_t)hash;
}

uint32_t emit_header(ir_buffer *out, const emit_module *module, emit_runtime *runtime) {
    const emit_interface *any = emit_any_entry(module);
    bool has_pool = module->options->threads > 1;
    emit_manual(out, module);
    emit_prefixed(out, any,
                  "#ifndef NET_H_INCLUDED\n#define NET_H_INCLUDED\n\n#include <stddef.h>\n#include <stdint.h>\n\n"
                  "/* Define this to export the functions from a library, or to hide them. */\n"
                  "#ifndef NET_API\n#define NET_API\n#endif\n\n"
                  "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
    emit_hide_macros(out, module);
    write_module_macros(out, module);
    for (int i = 0; i < module->entries.count; i++) write_entry_macros(out, module->entries.items[i]);
    write_statuses(out, any);
    if (has_pool) write_pool_type(out, any, runtime);
    write_string_type(out, module);
    write_row_types(out, module);
    if (module->state.count) write_state(out, module);
    emit_extensions(out, module, offsetof(emit_extension, declare_types));
    for (int i = 0; i < module->entries.count; i++) {
        write_inputs(out, module->entries.items[i]);
        write_outputs(out, module->entries.items[i]);
    }
    emit_user_functions(out, module, runtime);
    write_run_functions(out, module);
    if (has_pool) write_pool_functions(out, any);
    write_info(out, module);
    emit_extensions(out, module, offsetof(emit_extension, declare));
    emit_restore_macros(out, module);
    return write_closing(out, module);
}
