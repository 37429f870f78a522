/* What an ONNX model declares of its inputs and outputs. */
#include "frontend/onnx/reader.h"

#include <string.h>

#include "ir/op.h"

/* What exporters write for a dimension that has no name. */
static bool is_placeholder(const char *name) {
    static const char *const placeholders[] = {"", "?", "*", "-1", "None"};
    for (int i = 0; i < IR_COUNT(placeholders); i++)
        if (strcmp(name, placeholders[i]) == 0) return true;
    return false;
}

static void declare_shape(ir_port *port, const Onnx__Shape *shape) {
    if (!shape || shape->n_dims > IR_MAX_RANK) return;
    port->rank = (int)shape->n_dims;
    for (int axis = 0; axis < port->rank; axis++) {
        const Onnx__Dimension *dim = shape->dims[axis];
        port->dims[axis].size = dim->has_size && dim->size >= 0 ? dim->size : -1;
        port->dims[axis].name = is_placeholder(dim->name) ? NULL : dim->name;
    }
}

static const Onnx__Type *element_type(onnx_reader *reader, ProtobufCBinaryData bytes) {
    const Onnx__Container *container = onnx_unpack(reader, &onnx__container__descriptor, bytes.data, bytes.len);
    return container ? container->element : NULL;
}

/* Finds the tensors in an input, and says in the port what holds them. */
static const Onnx__Dense *tensors_in(onnx_reader *reader, ir_port *port, const Onnx__Type *type) {
    port->is_optional = type && type->has_maybe;
    if (port->is_optional) type = element_type(reader, type->maybe);
    port->is_sequence = type && type->has_sequence;
    if (port->is_sequence) type = element_type(reader, type->sequence);
    if (type && (type->has_sequence || type->has_map || type->has_maybe || type->has_sparse_tensor))
        ir_fail(reader->context,
                "input \"%s\" holds %s, which aotc does not support: it takes dense tensors, and sequences and "
                "optionals of them",
                port->name,
                type->has_sequence ? "a sequence of sequences"
                : type->has_map    ? "an inner map"
                : type->has_maybe  ? "an inner optional"
                                   : "a sparse tensor");
    if (!type || !type->tensor) ir_fail(reader->context, "input \"%s\" has no type", port->name);
    return type->tensor;
}

static ir_port input_port(onnx_reader *reader, const Onnx__Port *source) {
    ir_context *context = reader->context;
    const char *subject = ir_format(context, "input \"%s\"", source->name);
    ir_port port = {source->name, .rank = -1};
    const Onnx__Dense *tensor = tensors_in(reader, &port, source->type);
    size_t rank = tensor->shape ? tensor->shape->n_dims + port.is_sequence : 0;
    if (rank > IR_MAX_RANK) ir_fail(context, "%s has rank %zu, over the limit of %d", subject, rank, IR_MAX_RANK);
    port.is_string = tensor->element_type == ONNX_STRING_TYPE;
    port.dtype = port.is_string ? IR_INT64 : onnx_dtype(context, subject, tensor->element_type);
    declare_shape(&port, tensor->shape);
    if (!port.is_sequence || port.rank < 0) return port;
    memmove(port.dims + 1, port.dims, (size_t)port.rank++ * sizeof *port.dims);
    port.dims[0] = (ir_declared_dim){-1, ir_format(context, "%s_length", port.name)};
    return port;
}

/* A map is two vectors of one length. Its keys keep its name and place, and its values are one more input, of the model
 * and of each DictVectorizer that reads it. Returns the port of the keys, and sets that of the values. */
static ir_port map_ports(onnx_reader *reader, const Onnx__Port *source, ir_value *keys, ir_port *values) {
    ir_context *context = reader->context;
    const char *subject = ir_format(context, "input \"%s\"", source->name);
    const Onnx__Map *map = onnx_unpack(reader, &onnx__map__descriptor, source->type->map.data, source->type->map.len);
    if (!map || !map->value || !map->value->tensor)
        ir_fail(context, "%s is a map of other things than numbers", subject);
    ir_declared_dim length = {-1, ir_format(context, "%s_length", source->name)};
    *values = (ir_port){ir_format(context, "%s_values", source->name),
                        onnx_dtype(context, subject, map->value->tensor->element_type), 1, .dims = {length}};
    ir_value *added = ir_graph_add_input(keys->input_of, values->name, &(ir_type){0});
    IR_LIST(ir_node *) readers = {0};
    IR_EACH_USE (use, keys) {
        if (!ir_is(use->node, "ai.onnx.ml.DictVectorizer") || use->node->input_count != 1)
            ir_fail(context, "%s holds a map, which only DictVectorizer can read", subject);
        IR_PUSH(context, readers, use->node);
    }
    for (int i = 0; i < readers.count; i++)
        ir_node_set_inputs(context, readers.items[i], 2, (ir_value *[]){keys, added});
    bool is_string = map->key_type == ONNX_STRING_TYPE;
    return (ir_port){source->name, is_string ? IR_INT64 : onnx_dtype(context, subject, map->key_type), 1,
                     .dims = {length}, .is_string = is_string};
}

/* A declaration that nothing depends on, as an output's, where inference has the last word. `source` may be NULL. */
static ir_port hinted_port(const char *name, const Onnx__Port *source) {
    ir_port port = {name, IR_UNTYPED, .rank = -1};
    const Onnx__Dense *tensor = source && source->type ? source->type->tensor : NULL;
    if (tensor && ir_dtype_is_supported(tensor->element_type)) port.dtype = (ir_dtype)tensor->element_type;
    if (tensor) declare_shape(&port, tensor->shape);
    return port;
}

static ir_map ports_by_name(ir_context *context, size_t count, Onnx__Port *const *ports) {
    ir_map map = {.context = context};
    for (size_t i = 0; i < count; i++) ir_map_set(&map, ports[i]->name, ports[i]);
    return map;
}

/* Where the outputs were chosen, inputs that they do not need are left out. */
static void read_inputs(onnx_reader *reader, const Onnx__Graph *source) {
    ir_graph *graph = reader->model->graph;
    ir_map declared = ports_by_name(reader->context, source->n_inputs, source->inputs);
    int kept = 0;
    for (int i = 0; i < graph->inputs.count; i++) {
        ir_value *input = graph->inputs.items[i];
        if (input->uses || !reader->source->output_count)
            graph->inputs.items[kept++] = input;
        else
            IR_PUSH(reader->context, reader->model->dropped_inputs,
                    hinted_port(input->name, ir_map_get(&declared, input->name)));
    }
    graph->inputs.count = kept;
    ir_port *ports = IR_NEW_ARRAY(reader->context, ir_port, 2 * kept);
    for (int i = 0; i < kept; i++) {
        const Onnx__Port *stated = ir_map_get(&declared, graph->inputs.items[i]->name);
        bool is_map = stated->type && stated->type->has_map;
        ports[i] = is_map ? map_ports(reader, stated, graph->inputs.items[i], &ports[graph->inputs.count])
                          : input_port(reader, stated);
    }
    for (int i = 0; i < graph->inputs.count; i++) IR_PUSH(reader->context, reader->model->inputs, ports[i]);
}

static void read_outputs(onnx_reader *reader, const Onnx__Graph *source) {
    ir_map declared = ports_by_name(reader->context, source->n_outputs, source->outputs);
    int count = reader->model->graph->sink->input_count;
    for (int i = 0; i < count; i++) {
        const char *name = reader->source->output_count ? reader->source->outputs[i] : source->outputs[i]->name;
        IR_PUSH(reader->context, reader->model->outputs, hinted_port(name, ir_map_get(&declared, name)));
    }
}

void onnx_read_ports(onnx_reader *reader, const Onnx__Graph *source) {
    read_inputs(reader, source);
    read_outputs(reader, source);
}
