/* net_status_text and net_info. */
#include "emit/module.h"

#include <inttypes.h>

#include "emit/names.h"

static void write_status_text(ir_buffer *out) {
    ir_buffer_append(out, "NET_API const char *net_status_text(int status) {\n    switch (status) {\n");
    for (const emit_status *status = emit_statuses; status->name; status++)
        ir_buffer_printf(out, "    case NET_%s: return \"%s\";\n", status->name, status->text);
    ir_buffer_append(out, "    default: return \"unknown status\";\n    }\n}\n");
}

static void write_tensors(ir_buffer *out, ir_context *context, emit_tensors tensors, const char *side) {
    enum { ONNX_STRING = 8 };
    if (!tensors.count) return;
    for (int i = 0; i < tensors.count; i++) {
        const ir_type *type = tensors.items[i].type;
        if (!type->rank) continue;
        ir_buffer_printf(out, "    static const int64_t %s_shape_%d[] = {", side, i);
        for (int axis = 0; axis < type->rank; axis++)
            ir_buffer_printf(out, "%s%" PRId64, axis ? ", " : "", size_high(type->dims[axis]));
        ir_buffer_append(out, "};\n");
    }
    ir_buffer_printf(out, "    static const net_tensor_info %ss[] = {\n", side);
    for (int i = 0; i < tensors.count; i++) {
        const ir_type *type = tensors.items[i].type;
        ir_buffer_printf(out, "        {%s, %d, %d, %s, %.9g, %" PRId64 "},\n",
                         ir_c_string_literal(context, tensors.items[i].port->name),
                         tensors.items[i].port->is_string ? ONNX_STRING : (int)type->dtype, type->rank,
                         type->rank ? ir_format(context, "%s_shape_%d", side, i) : "NULL", tensors.items[i].port->scale,
                         tensors.items[i].port->zero_point);
    }
    ir_buffer_append(out, "    };\n");
}

/* "input, axis" */
static const char *first_place(const emit_interface *interface, const size_symbol *symbol) {
    for (int i = 0; i < interface->inputs.count; i++) {
        const ir_type *type = interface->inputs.items[i].type;
        for (int axis = 0; axis < type->rank; axis++)
            if (size_as_symbol(type->dims[axis]) == symbol) return ir_format(interface->context, "%d, %d", i, axis);
    }
    return "-1, -1";
}

static void write_sizes(ir_buffer *out, const emit_interface *interface) {
    if (!interface->sizes.count) return;
    ir_buffer_append(out, "    static const net_size_info sizes[] = {\n");
    for (int i = 0; i < interface->sizes.count; i++) {
        const size_symbol *symbol = interface->sizes.items[i];
        ir_buffer_printf(out, "        {%s, %" PRId64 ", %" PRId64 ", %" PRId64 ", %s},\n",
                         ir_c_string_literal(interface->context, interface->symbol_fields[symbol->index]), symbol->low,
                         symbol->high, symbol->step, first_place(interface, symbol));
    }
    ir_buffer_append(out, "    };\n");
}

static void write_model(ir_buffer *out, const emit_interface *interface, const char *target) {
    ir_buffer_printf(out, "        {NET_WORKSPACE_SIZE, \"%s\", \"%016" PRIx64 "\", %d, %d, %d, %s, %s, %s, %s},\n",
                     target, interface->model->hash, interface->inputs.count, interface->outputs.count,
                     interface->sizes.count, interface->inputs.count ? "inputs" : "NULL",
                     interface->outputs.count ? "outputs" : "NULL", interface->sizes.count ? "sizes" : "NULL",
                     interface->states.count ? "sizeof(net_state)" : "0");
}

/* There is one constant answer for each target, so that nothing is written at run time. */
static void write_info(ir_buffer *out, const emit_interface *interface) {
    kernel_targets targets = interface->module->program->targets;
    emit_for_entry(out, interface, "\nNET_API const net_model_info *entry_info(void) {\n");
    write_tensors(out, interface->context, interface->inputs, "input");
    write_tensors(out, interface->context, interface->outputs, "output");
    write_sizes(out, interface);
    ir_buffer_append(out, "    static const net_model_info by_target[] = {\n");
    for (int i = 0; i < targets.count; i++) write_model(out, interface, targets.items[i]->name);
    write_model(out, interface, "none");
    ir_buffer_printf(out,
                     "    };\n"
                     "    const net_kernels *kernels = net_choose_kernels();\n"
                     "    return &by_target[kernels ? kernels->target : %d];\n}\n",
                     targets.count);
}

void emit_info_functions(ir_buffer *out, const emit_module *module) {
    write_status_text(out);
    for (int i = 0; i < module->entries.count; i++) write_info(out, module->entries.items[i]);
}
