/* A TensorFlow Lite file as a model: its first subgraph or that of a signature, with its ports and its variables. */
#include "frontend/tflite/reader.h"

#include <string.h>

#include "ir/base/buffer.h"
#include "ir/base/limits.h"

static flat_vector port_list(const tflite_scope *scope, int field) {
    flat_vector tensors = flat_list(scope->source, field, 4);
    if (tensors.count > IR_MAX_PORTS)
        ir_fail(scope->graph->context, "the model is over the limit of %d inputs or outputs", IR_MAX_PORTS);
    return tensors;
}

/* A signature has its own names for its tensors. */
static ir_port named_port(const tflite_scope *scope, flat_vector aliases, int64_t tensor) {
    ir_port port = tflite_port(scope, tensor);
    tflite_spend(scope->reader, aliases.count);
    for (int i = 0; i < aliases.count; i++)
        if (flat_integer(flat_table_item(aliases, i), TFLITE_ALIAS_TENSOR, 4) == tensor)
            port.name = flat_text(flat_table_item(aliases, i), TFLITE_ALIAS_NAME);
    return port;
}

static void read_inputs(const tflite_scope *scope, flat_vector aliases) {
    ir_model *model = scope->reader->model;
    flat_vector inputs = port_list(scope, TFLITE_GRAPH_INPUTS);
    for (int i = 0; i < inputs.count; i++) {
        int64_t tensor = flat_integer_item(inputs, i);
        ir_port port = named_port(scope, aliases, tensor);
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
static void read_outputs(const tflite_scope *scope, flat_vector aliases) {
    const tflite_reader *reader = scope->reader;
    ir_model *model = reader->model;
    flat_vector outputs = port_list(scope, TFLITE_GRAPH_OUTPUTS);
    IR_LIST(ir_value *) values = {0};
    for (int i = 0; i < outputs.count; i++) {
        IR_PUSH(model->context, model->outputs, named_port(scope, aliases, flat_integer_item(outputs, i)));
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

typedef struct {
    int64_t subgraph;
    flat_vector inputs, outputs;
} signature;

/* Without a key, the first subgraph. */
static signature find_signature(ir_context *context, flat_vector all, const char *key) {
    enum { MOST_LISTED = 12 };
    ir_buffer keys = {.context = context};
    for (int i = 0; i < all.count; i++) {
        flat_table table = flat_table_item(all, i);
        const char *own = flat_text(table, TFLITE_SIGNATURE_KEY);
        if (key && strcmp(key, own) == 0)
            return (signature){flat_integer(table, TFLITE_SIGNATURE_SUBGRAPH, 4),
                               flat_list(table, TFLITE_SIGNATURE_INPUTS, 4),
                               flat_list(table, TFLITE_SIGNATURE_OUTPUTS, 4)};
        if (i < MOST_LISTED) ir_buffer_printf(&keys, "%s \"%s\"", i ? "," : "", own);
    }
    if (key)
        ir_fail_usage(context, "--signature: the model has no signature \"%s\"\n  it has%s", key,
                      all.count ? ir_buffer_text(&keys) : " none");
    if (all.count > 1)
        ir_note(context, "the first subgraph is compiled; --signature takes any of%s", ir_buffer_text(&keys));
    return (signature){0};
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
    signature chosen = find_signature(model->context, flat_list(root, TFLITE_MODEL_SIGNATURES, 4), source->signature);
    tflite_scope scope = tflite_open(&reader, chosen.subgraph, model->graph, 0);
    read_inputs(&scope, chosen.inputs);
    tflite_read_operators(&scope);
    read_outputs(&scope, chosen.outputs);
    if (source->has_siblings && reader.variables.count)
        ir_fail(model->context,
                "signature \"%s\" uses the variable \"%s\", which entry points cannot share\n  compile it on its own",
                source->signature, reader.variables.items[0]->name);
}

const frontend_format tflite_format = {is_tflite, read_model, .has_signatures = true};
