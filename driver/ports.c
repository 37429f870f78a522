#include "driver/ports.h"

#include <inttypes.h>
#include <string.h>

#include "ir/base/buffer.h"

static int port_named(const ir_port *ports, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (strcmp(ports[i].name, name) == 0) return i;
    return -1;
}

int driver_input_named(const ir_model *model, const char *name) {
    return port_named(model->inputs.items, model->inputs.count, name);
}

int driver_output_named(const ir_model *model, const char *name) {
    return port_named(model->outputs.items, model->outputs.count, name);
}

const char *driver_declared_shape(ir_context *context, const ir_port *port) {
    ir_buffer text = {.context = context};
    for (int axis = 0; axis < port->rank; axis++) {
        const ir_declared_dim *dim = &port->dims[axis];
        ir_buffer_append(&text, axis ? "," : "");
        if (dim->size >= 0)
            ir_buffer_printf(&text, "%" PRId64, dim->size);
        else
            ir_buffer_append(&text, dim->name ? dim->name : "?");
    }
    return ir_buffer_text(&text);
}
