/* The comment that opens the header: calls that can be pasted, and the terms on which they work. */
#include "emit/module.h"

#include <inttypes.h>

static bool is_empty(const emit_tensor *tensor) {
    return ir_type_most_elements(tensor->type) == 0;
}

/* The example's variable for one of the two structs. */
static const char *variable(const emit_interface *interface, const char *side) {
    return interface->name ? ir_format(interface->context, "%s_%s", interface->name, side) : side;
}

static void write_buffers(ir_buffer *out, const emit_interface *interface, emit_tensors tensors, const char *side) {
    for (int i = 0; i < tensors.count; i++) {
        const emit_tensor *tensor = &tensors.items[i];
        if (is_empty(tensor)) continue;
        emit_prefixed(out, interface, " *     static %s %s_%s[ENTRY_%s_COUNT];\n", emit_element_type(interface, tensor),
                      variable(interface, side), tensor->field, tensor->macro);
    }
}

static void write_fields(ir_buffer *out, emit_tensors tensors, const char *side) {
    for (int i = 0; i < tensors.count; i++) {
        const char *field = tensors.items[i].field;
        if (!is_empty(&tensors.items[i])) ir_buffer_printf(out, " *     %s.%s = %s_%s;\n", side, field, side, field);
    }
}

static void write_call(ir_buffer *out, const emit_interface *interface, bool is_first) {
    const char *inputs = variable(interface, "in"), *outputs = variable(interface, "out");
    emit_prefixed(out, interface, " *\n *     entry_inputs %s = {0};\n *     entry_outputs %s = {0};\n", inputs,
                  outputs);
    write_fields(out, interface->inputs, inputs);
    for (int i = 0; i < interface->sizes.count; i++) {
        const size_symbol *symbol = interface->sizes.items[i];
        ir_buffer_printf(out, " *     %s.%s = %" PRId64 ";\n", inputs, interface->symbol_fields[symbol->index],
                         symbol->high);
    }
    if (interface->states.count) ir_buffer_printf(out, " *     %s.state = &state;\n", inputs);
    if (interface->settings->weights == EMIT_WEIGHTS_EXTERNAL)
        ir_buffer_printf(out, " *     %s.weights = weights;\n", inputs);
    write_fields(out, interface->outputs, outputs);
    emit_prefixed(out, interface,
                  " *     %sstatus = entry_run(workspace, &%s, &%s);\n"
                  " *     if (status != NET_OK) puts(net_status_text(status));\n",
                  is_first ? "int " : "", inputs, outputs);
}

void emit_manual(ir_buffer *out, const emit_module *module) {
    const emit_settings *settings = module->settings;
    ir_buffer_printf(out, "/* %s, compiled to C by %s. To change this file, compile the model again.\n *\n",
                     emit_model_names(module), settings->generator);
    emit_prefixed(out, emit_any_entry(module), " *     static char workspace[NET_WORKSPACE_SIZE];\n");
    if (module->state.count) emit_prefixed(out, emit_any_entry(module), " *     static net_state state;\n");
    for (int i = 0; i < module->entries.count; i++) {
        const emit_interface *interface = module->entries.items[i];
        write_buffers(out, interface, interface->inputs, "in");
        write_buffers(out, interface, interface->outputs, "out");
    }
    for (int i = 0; i < module->entries.count; i++) write_call(out, module->entries.items[i], i == 0);
    ir_buffer_printf(out,
                     " *\n"
                     " * Tensors are dense and row-major. They need only their element's alignment, and room for the\n"
                     " * call's actual sizes. The workspace needs no alignment and no clearing, and carries nothing\n"
                     " * between calls: threads that have one each can run the model at once. A call uses no heap and\n"
                     " * no files, and fits a stack of 64 KiB. Link with%s -lm%s.\n"
                     " */\n",
                     settings->runtime == EMIT_RUNTIME_LINK ? " -laotc_rt" : "",
                     module->options->threads > 1 ? " -pthread" : "");
}
