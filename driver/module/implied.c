/* An input that is handed a tensor takes that tensor's shape. */
#include "driver/module/entry.h"

#include <inttypes.h>

#include "ir/infer.h"

static bool is_sized_apart(const driver_entry *reader, const char *input) {
    for (int i = 0; i < reader->own_states.count; i++)
        if (strcmp(reader->own_states.items[i], input) == 0) return true;
    return driver_setting_named(reader->options.shapes, input) != NULL;
}

static const char *shape_text(const driver_entry *reader, const ir_port *port, const ir_type *handed) {
    ir_buffer text = {.context = reader->context};
    for (int axis = 0; axis < handed->rank; axis++) {
        ir_declared_dim declared = port->rank < 0 ? (ir_declared_dim){-1, NULL} : port->dims[axis];
        const char *given = driver_setting_named(reader->options.dims, declared.name);
        ir_size dim = declared.size >= 0 ? size_of(declared.size) : handed->dims[axis];
        ir_buffer_append(&text, axis ? "," : "");
        if (given)
            ir_buffer_append(&text, given);
        else if (size_is_constant(dim))
            ir_buffer_printf(&text, "%" PRId64, dim.constant);
        else
            ir_buffer_printf(&text, "%" PRId64 "..%" PRId64, size_low(dim) > 0 ? size_low(dim) : 0, size_high(dim));
    }
    return ir_buffer_text(&text);
}

void driver_imply_shapes(const driver_module *module, driver_entry *reader) {
    const ir_model *model = &reader->outline;
    for (int i = 0; i < module->handovers.count; i++) {
        driver_handover pair = module->handovers.items[i];
        if (pair.reader != reader || !pair.writer->run || is_sized_apart(reader, pair.input)) continue;
        const ir_model *source = pair.writer->run->passes.model;
        int output = driver_output_named(source, pair.output);
        const ir_type *handed = ir_input_type(source->graph->sink, output);
        const ir_port *port = &model->inputs.items[driver_input_named(model, pair.input)];
        if (port->rank < 0 || port->rank == handed->rank)
            IR_PUSH(reader->context, reader->options.shapes,
                    (driver_setting){pair.input, shape_text(reader, port, handed)});
    }
}
