/* A TensorFlow Lite file as a model: its first subgraph, with its ports and its variables. */
#include "frontend/tflite/reader.h"

#include "ir/base/limits.h"

static flat_vector port_list(const tflite_scope *scope, int field) {
    flat_vector tensors = flat_list(scope->source, field, 4);
    if (tensors.count > IR_MAX_PORTS)
        ir_fail(scope->graph->context, "the model is over the limit of %d inputs or outputs", IR_MAX_PORTS);
    return tensors;
}

static void read_inputs(const tflite_scope *scope) {
    ir_model *model = scope->reader->model;
    flat_vector inputs = port_list(scope, TFLITE_GRAPH_INPUTS);
    for (int i = 0; i < inputs.count; i++) {
        int64_t tensor = flat_integer_item(inputs, i);
        ir_port port = tflite_port(scope, tensor);
        IR_PUSH(model->context, model->inputs, port);
        tflite_binding_of(scope, tensor)->value = ir_graph_add_input(model->graph, port.name, &(ir_type){0});
    }
}

static ir_port port_for(const char *name, const ir_type *type) {
    ir_port port = {.name = name, .dtype = type->dtype, .rank = type->rank};
    for (int axis = 0; axis < type->rank; axis++) port.dims[axis].size = type->dims[axis].constant;
    return port;
}

/* The states follow the model's own inputs and outputs. */
static void read_outputs(const tflite_scope *scope) {
    const tflite_reader *reader = scope->reader;
    ir_model *model = reader->model;
    flat_vector outputs = port_list(scope, TFLITE_GRAPH_OUTPUTS);
    IR_LIST(ir_value *) values = {0};
    for (int i = 0; i < outputs.count; i++) {
        IR_PUSH(model->context, model->outputs, tflite_port(scope, flat_integer_item(outputs, i)));
        IR_PUSH(model->context, values, tflite_value(scope, flat_integer_item(outputs, i)));
    }
    for (int i = 0; i < reader->states.count; i++) {
        const tflite_variable *variable = reader->states.items[i];
        const ir_type *type = &model->graph->inputs.items[model->inputs.count]->type;
        IR_PUSH(model->context, model->states, (ir_state){model->inputs.count, model->outputs.count, .axis = -1});
        IR_PUSH(model->context, model->inputs, port_for(variable->name, type));
        IR_PUSH(model->context, model->outputs, port_for(ir_format(model->context, "%s (next)", variable->name), type));
        IR_PUSH(model->context, values, variable->value);
    }
    ir_graph_set_outputs(model->graph, values.count, values.items);
}

static bool is_tflite(frontend_bytes bytes) {
    return frontend_has_at(bytes, 4, "TFL3");
}

static void read_model(ir_model *model, const frontend_source *source) {
    enum { FREE_BYTES = 128 << 20, BYTES_PER_FILE_BYTE = 16 };
    tflite_reader reader = {
        .file = {model->context, source->bytes},
        .model = model,
        .handles = {.context = model->context},
        .bytes_left = FREE_BYTES + BYTES_PER_FILE_BYTE * (int64_t)source->bytes.length,
    };
    flat_table root = flat_root(&reader.file);
    reader.codes = flat_list(root, TFLITE_MODEL_CODES, 4);
    reader.subgraphs = flat_list(root, TFLITE_MODEL_SUBGRAPHS, 4);
    reader.buffers = flat_list(root, TFLITE_MODEL_BUFFERS, 4);
    model->graph = ir_graph_create(model->context);
    tflite_scope scope = tflite_open(&reader, 0, model->graph, 0);
    read_inputs(&scope);
    tflite_read_operators(&scope);
    read_outputs(&scope);
}

const frontend_format tflite_format = {is_tflite, read_model};
