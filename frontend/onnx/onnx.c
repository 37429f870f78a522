/* An ONNX file as a whole: unpacking, opsets, the declarations of inputs and outputs, and functions. */
#include "frontend/onnx/reader.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "frontend/protobuf.h"
#include "ir/base/limits.h"

void *onnx_unpack(onnx_reader *reader, const ProtobufCMessageDescriptor *descriptor, const void *data, size_t length) {
    frontend_unpacker unpacker = {reader->context, reader->budget};
    void *message = frontend_unpack(&unpacker, descriptor, data, length);
    reader->budget = unpacker.budget;
    return message;
}

/* Moves past a variable-length number. At the end of the bytes, gives what there is of it. */
static uint64_t read_varint(frontend_bytes bytes, size_t *place) {
    uint64_t number = 0;
    for (int shift = 0; shift < 63 && *place < bytes.length; shift += 7) {
        unsigned byte = bytes.data[(*place)++];
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) break;
    }
    return number;
}

/* The length that the file's outermost fields call for, as far as they make sense. */
static uint64_t expected_length(frontend_bytes bytes) {
    enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };
    size_t place = 0;
    while (place < bytes.length) {
        uint64_t wire_type = read_varint(bytes, &place) & 7, number = read_varint(bytes, &place);
        if (wire_type == WIRE_NUMBER) continue;
        if (wire_type != WIRE_BYTES || number > IR_MAX_FILE_BYTES) break;
        if (number > bytes.length - place) return place + number;
        place += number;
    }
    return place;
}

static _Noreturn void refuse_malformed(ir_context *context, frontend_bytes bytes) {
    enum { IR_VERSION_TAG = 0x08 }; /* every exporter writes this field first */
    if (bytes.data[0] != IR_VERSION_TAG) ir_fail(context, "the file is not an ONNX model");
    uint64_t expected = expected_length(bytes);
    if (expected > bytes.length)
        ir_fail(context,
                "the file is truncated: it has %zu bytes of at least %" PRIu64 "\n  download or export it again",
                bytes.length, expected);
    ir_fail(context, "the file is truncated or damaged, or is not an ONNX model\n  download or export it again");
}

static const char *canonical_domain(const char *domain) {
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

const char *onnx_operator_name(ir_context *context, const char *domain, const char *op, const char *overload) {
    domain = canonical_domain(domain);
    if (!*domain && !*overload) return op;
    return ir_format(context, "%s%s%s%s%s", domain, *domain ? "." : "", op, *overload ? ":" : "", overload);
}

/* An operator may have changed its meaning since, and nothing in the file would show it. */
static void note_if_newer(ir_context *context, const Onnx__Opset *opset) {
    static const struct {
        const char *domain, *title;
        int newest;
    } known[] = {{"", "ONNX", 29},
                 {"ai.onnx.ml", "ai.onnx.ml", 5},
                 {"ai.onnx.preview", "ai.onnx.preview", 1},
                 {"com.microsoft", "com.microsoft", 1}};
    for (int i = 0; i < IR_COUNT(known); i++)
        if (strcmp(canonical_domain(opset->domain), known[i].domain) == 0 && opset->version > known[i].newest)
            ir_note(context,
                    "the model uses opset %" PRId64 " of %s, and the newest that aotc knows is %d\n"
                    "  its operators are taken to mean what they did then: compare the answers, or export it for %d",
                    opset->version, known[i].title, known[i].newest, known[i].newest);
}

static void import_opsets(ir_map *versions, size_t count, Onnx__Opset *const *opsets) {
    for (size_t i = 0; i < count; i++) {
        if (opsets[i]->version < 1 || opsets[i]->version > INT_MAX) continue;
        note_if_newer(versions->context, opsets[i]);
        ir_map_set(versions, canonical_domain(opsets[i]->domain), opsets[i]);
    }
}

int onnx_opset(const onnx_reader *reader, const char *domain) {
    domain = canonical_domain(domain);
    const Onnx__Opset *opset = reader->function ? ir_map_get(&reader->function_opsets, domain) : NULL;
    if (!opset) opset = ir_map_get(&reader->opsets, domain);
    if (opset) return (int)opset->version;
    if (!*domain)
        ir_fail(reader->context, "the model names no ONNX opset, so its operators have no meaning\n"
                                 "  the file may be truncated: download or export it again");
    return 1;
}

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
                : type->has_map    ? "a map"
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
    for (int i = 0; i < kept; i++)
        IR_PUSH(reader->context, reader->model->inputs,
                input_port(reader, ir_map_get(&declared, graph->inputs.items[i]->name)));
}

static void read_outputs(onnx_reader *reader, const Onnx__Graph *source) {
    ir_map declared = ports_by_name(reader->context, source->n_outputs, source->outputs);
    int count = reader->model->graph->sink->input_count;
    for (int i = 0; i < count; i++) {
        const char *name = reader->source->output_count ? reader->source->outputs[i] : source->outputs[i]->name;
        IR_PUSH(reader->context, reader->model->outputs, hinted_port(name, ir_map_get(&declared, name)));
    }
}

/* A function's body as a graph would be written. */
static Onnx__Graph function_body(ir_context *context, const Onnx__Function *source) {
    Onnx__Graph body = {.n_nodes = source->n_nodes, .nodes = source->nodes, .n_inputs = source->n_inputs};
    body.inputs = IR_NEW_ARRAY(context, Onnx__Port *, body.n_inputs);
    for (size_t i = 0; i < body.n_inputs; i++) {
        body.inputs[i] = IR_NEW(context, Onnx__Port);
        body.inputs[i]->name = source->inputs[i];
    }
    return body;
}

static void read_function(onnx_reader *reader, const Onnx__Function *source) {
    ir_context *context = reader->context;
    ir_function function = {.name = onnx_operator_name(context, source->domain, source->name, source->overload)};
    reader->function_opsets = (ir_map){.context = context};
    import_opsets(&reader->function_opsets, source->n_opsets, source->opsets);
    reader->function = &function;
    Onnx__Graph body = function_body(context, source);
    function.body = onnx_read_graph(reader, &body, NULL, source->n_outputs, (const char *const *)source->outputs);
    for (size_t i = 0; i < source->n_defaults; i++) {
        ir_attribute attribute;
        if (onnx_read_attribute(reader, source->defaults[i], NULL, (ir_origin){function.name, "function"}, &attribute))
            IR_PUSH(context, function.defaults, attribute);
    }
    reader->function = NULL;
    IR_PUSH(context, reader->model->functions, function);
}

void onnx_read(ir_model *model, const frontend_source *source) {
    ir_context *context = model->context;
    if (source->bytes.length > IR_MAX_FILE_BYTES)
        ir_fail(context, "the file is over the 2 GiB that an ONNX file can hold\n"
                         "  keep the weights apart: onnx.save(model, path, save_as_external_data=True)");
    onnx_reader reader = {context, model, source,
                          .budget = frontend_unpacker_for(context, source->bytes.length).budget};
    reader.external_files.context = reader.opsets.context = reader.dictionaries.context = context;
    const Onnx__Model *file = onnx_unpack(&reader, &onnx__model__descriptor, source->bytes.data, source->bytes.length);
    if (!file || !file->graph) refuse_malformed(context, source->bytes);
    import_opsets(&reader.opsets, file->n_opsets, file->opsets);
    model->graph = source->output_count
                       ? onnx_read_graph(&reader, file->graph, NULL, (size_t)source->output_count, source->outputs)
                       : onnx_read_whole_graph(&reader, file->graph, NULL);
    read_inputs(&reader, file->graph);
    read_outputs(&reader, file->graph);
    for (size_t i = 0; i < file->n_functions; i++) read_function(&reader, file->functions[i]);
    onnx_number_strings(&reader);
}
