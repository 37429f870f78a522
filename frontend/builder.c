#include "frontend/builder.h"

#include <inttypes.h>
#include <string.h>

#include "frontend/onnx/reader.h"
#include "ir/base/limits.h"
#include "ir/base/strings.h"

enum { IR_VERSION = 10, ML_OPSET = 5 };

/* A message of protobuf-c's, with its defaults. */
#define NEW_MESSAGE(builder, type, name) ((type *)new_message((builder)->context, &onnx__##name##__descriptor))

typedef struct {
    Onnx__Tensor *stored; /* its name, type and dimensions, and a constant's data */
    Onnx__Port *port;
} tensor_entry;

struct frontend_builder {
    ir_context *context;
    int opset;
    ir_map names, domains;
    IR_LIST(tensor_entry) tensors;
    IR_LIST(Onnx__Node *) nodes;
    IR_LIST(Onnx__Tensor *) constants;
    IR_LIST(Onnx__Port *) inputs;
    IR_LIST(Onnx__Port *) outputs;
    IR_LIST(Onnx__Opset *) opsets;
};

static void *new_message(ir_context *context, const ProtobufCMessageDescriptor *descriptor) {
    void *message = ir_allocate(context, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

static char *copy_text(const frontend_builder *builder, const char *text, const char *what) {
    if (!text) ir_fail_usage(builder->context, "%s is null", what);
    return ir_format(builder->context, "%s", text);
}

static void check_array(const frontend_builder *builder, const void *items, int count, const char *what) {
    if (count < 0 || (count && !items)) ir_fail_usage(builder->context, "%s is null, or its count is negative", what);
}

static void import_domain(frontend_builder *builder, char *domain, int version) {
    if (ir_map_get(&builder->domains, domain)) return;
    Onnx__Opset *opset = NEW_MESSAGE(builder, Onnx__Opset, opset);
    opset->domain = domain;
    opset->has_version = true;
    opset->version = version;
    ir_map_set(&builder->domains, domain, opset);
    IR_PUSH(builder->context, builder->opsets, opset);
}

int builder_opset_of(const char *type, int opset) {
    static const char ml[] = "ai.onnx.ml.";
    return !strchr(type, '.') ? opset : ir_starts_with(type, ml) ? ML_OPSET : 1;
}

frontend_builder *builder_create(ir_context *context, int opset) {
    if (opset < 6) ir_fail_usage(context, "opset %d is older than the oldest that aotc takes, 6", opset);
    frontend_builder *builder = IR_NEW(context, frontend_builder);
    *builder = (frontend_builder){context, opset, .names = {.context = context}, .domains = {.context = context}};
    import_domain(builder, ir_format(context, "%s", ""), opset);
    return builder;
}

static const tensor_entry *entry_of(const frontend_builder *builder, aotc_tensor tensor) {
    if (tensor < 1 || tensor > builder->tensors.count) ir_fail_usage(builder->context, "there is no tensor %d", tensor);
    return &builder->tensors.items[tensor - 1];
}

static char *name_of(const frontend_builder *builder, aotc_tensor tensor) {
    return tensor ? entry_of(builder, tensor)->stored->name : ir_format(builder->context, "%s", "");
}

static char *take_name(frontend_builder *builder, const char *name) {
    if (name && (!*name || ir_map_get(&builder->names, name)))
        ir_fail_usage(builder->context, "the tensor name \"%s\" is %s", name, *name ? "taken" : "empty");
    char *taken = name ? ir_format(builder->context, "%s", name) : NULL;
    for (int number = builder->tensors.count + 1; !taken || ir_map_get(&builder->names, taken); number++)
        taken = ir_format(builder->context, "tensor:%d", number);
    ir_map_set(&builder->names, taken, taken);
    return taken;
}

static Onnx__Type *port_type(frontend_builder *builder, const Onnx__Tensor *stored) {
    Onnx__Type *type = NEW_MESSAGE(builder, Onnx__Type, type);
    type->tensor = NEW_MESSAGE(builder, Onnx__Dense, dense);
    type->tensor->has_element_type = true;
    type->tensor->element_type = stored->data_type;
    Onnx__Shape *shape = type->tensor->shape = NEW_MESSAGE(builder, Onnx__Shape, shape);
    shape->n_dims = stored->n_dims;
    shape->dims = IR_NEW_ARRAY(builder->context, Onnx__Dimension *, shape->n_dims);
    for (size_t axis = 0; axis < shape->n_dims; axis++) {
        shape->dims[axis] = NEW_MESSAGE(builder, Onnx__Dimension, dimension);
        shape->dims[axis]->has_size = stored->dims[axis] >= 0;
        shape->dims[axis]->size = stored->dims[axis];
    }
    return type;
}

aotc_tensor builder_add_tensor(frontend_builder *builder, const char *name, aotc_type type, int rank,
                               const int64_t *dims) {
    check_array(builder, dims, rank, "a tensor's list of dimensions");
    if (rank > IR_MAX_RANK) ir_fail_usage(builder->context, "rank %d is over the limit of %d", rank, IR_MAX_RANK);
    if (type != AOTC_INFERRED && !ir_dtype_is_supported(type))
        ir_fail_usage(builder->context, "there is no type %d", (int)type);
    tensor_entry entry = {NEW_MESSAGE(builder, Onnx__Tensor, tensor), NEW_MESSAGE(builder, Onnx__Port, port)};
    entry.stored->name = entry.port->name = take_name(builder, name);
    entry.stored->has_data_type = true;
    entry.stored->data_type = (int32_t)type;
    entry.stored->n_dims = (size_t)rank;
    entry.stored->dims = ir_copy(builder->context, dims, (size_t)rank * sizeof *dims);
    if (type != AOTC_INFERRED) entry.port->type = port_type(builder, entry.stored);
    IR_PUSH(builder->context, builder->tensors, entry);
    return builder->tensors.count;
}

void builder_name_dimension(frontend_builder *builder, aotc_tensor tensor, int axis, const char *name) {
    const tensor_entry *entry = entry_of(builder, tensor);
    if (!entry->port->type || axis < 0 || (size_t)axis >= entry->stored->n_dims || entry->stored->dims[axis] >= 0)
        ir_fail_usage(builder->context, "tensor \"%s\" has no dimension of -1 on axis %d", entry->stored->name, axis);
    entry->port->type->tensor->shape->dims[axis]->name = copy_text(builder, name, "a dimension's name");
}

void builder_set_constant(frontend_builder *builder, aotc_tensor tensor, const void *data, size_t size) {
    ir_context *context = builder->context;
    Onnx__Tensor *stored = entry_of(builder, tensor)->stored;
    const char *subject = ir_format(context, "constant \"%s\"", stored->name);
    if (stored->data_type == AOTC_INFERRED) ir_fail_usage(context, "%s needs a type and a shape", subject);
    ir_type type = frontend_checked_type(context, subject, (ir_dtype)stored->data_type, stored->n_dims, stored->dims);
    if ((uint64_t)ir_type_bytes(&type) != size || (size && !data))
        ir_fail_usage(context, "%s is given %zu bytes, but %s needs %" PRId64, subject, data ? size : 0,
                      ir_type_text(context, &type), ir_type_bytes(&type));
    if (!stored->has_raw_data) IR_PUSH(context, builder->constants, stored);
    stored->has_raw_data = true;
    stored->raw_data = (ProtobufCBinaryData){size, ir_copy(context, data, size)};
}

void builder_mark(frontend_builder *builder, aotc_tensor tensor, bool is_output) {
    Onnx__Port *port = entry_of(builder, tensor)->port;
    if (is_output)
        IR_PUSH(builder->context, builder->outputs, port);
    else if (port->type)
        IR_PUSH(builder->context, builder->inputs, port);
    else
        ir_fail_usage(builder->context, "input \"%s\" needs a type and a shape", port->name);
}

static void copy_list(frontend_builder *builder, const aotc_attribute *given, Onnx__Attribute *made) {
    const void *items = given->kind == AOTC_INTS     ? (const void *)given->integers
                        : given->kind == AOTC_FLOATS ? (const void *)given->reals
                                                     : (const void *)given->texts;
    check_array(builder, items, given->count, ir_format(builder->context, "the list of attribute \"%s\"", made->name));
    size_t count = (size_t)given->count;
    if (given->kind == AOTC_INTS) {
        made->n_integers = count;
        made->integers = ir_copy(builder->context, items, count * sizeof(int64_t));
    } else if (given->kind == AOTC_FLOATS) {
        made->n_reals = count;
        made->reals = ir_copy(builder->context, items, count * sizeof(float));
    } else {
        made->n_texts = count;
        made->texts = IR_NEW_ARRAY(builder->context, char *, count);
        for (size_t i = 0; i < count; i++) made->texts[i] = copy_text(builder, given->texts[i], "an attribute's text");
    }
}

static Onnx__Attribute *copy_attribute(frontend_builder *builder, const aotc_attribute *given) {
    static const int kinds[] = {
        [AOTC_INT] = ONNX_INT,       [AOTC_FLOAT] = ONNX_FLOAT,   [AOTC_STRING] = ONNX_STRING,
        [AOTC_INTS] = ONNX_INTS,     [AOTC_FLOATS] = ONNX_FLOATS, [AOTC_STRINGS] = ONNX_STRINGS,
        [AOTC_TENSOR] = ONNX_TENSOR,
    };
    Onnx__Attribute *made = NEW_MESSAGE(builder, Onnx__Attribute, attribute);
    made->name = copy_text(builder, given->name, "an attribute's name");
    if ((unsigned)given->kind >= IR_COUNT(kinds))
        ir_fail_usage(builder->context, "attribute \"%s\" is of no known kind", made->name);
    made->has_kind = true;
    made->kind = kinds[given->kind];
    made->has_integer = given->kind == AOTC_INT;
    made->has_real = given->kind == AOTC_FLOAT;
    switch (given->kind) {
    case AOTC_INT: made->integer = given->integer; break;
    case AOTC_FLOAT: made->real = given->real; break;
    case AOTC_STRING: made->text = copy_text(builder, given->text, "an attribute's text"); break;
    case AOTC_TENSOR: made->tensor = entry_of(builder, given->tensor)->stored; break;
    default: copy_list(builder, given, made);
    }
    return made;
}

static char **names_of(const frontend_builder *builder, const aotc_tensor *tensors, int count) {
    char **names = IR_NEW_ARRAY(builder->context, char *, count);
    for (int i = 0; i < count; i++) names[i] = name_of(builder, tensors[i]);
    return names;
}

/* Ignores the activation and the layout. */
static void add_node(frontend_builder *builder, const aotc_operator *op) {
    ir_context *context = builder->context;
    Onnx__Node *node = NEW_MESSAGE(builder, Onnx__Node, node);
    const char *dot = strrchr(op->type, '.');
    node->op_type = ir_format(context, "%s", dot ? dot + 1 : op->type);
    node->domain = ir_format(context, "%.*s", dot ? (int)(dot - op->type) : 0, op->type);
    import_domain(builder, node->domain, builder_opset_of(op->type, builder->opset));
    if (op->name) node->name = ir_format(context, "%s", op->name);
    node->n_inputs = (size_t)op->input_count;
    node->inputs = names_of(builder, op->inputs, op->input_count);
    node->n_outputs = (size_t)op->output_count;
    node->outputs = names_of(builder, op->outputs, op->output_count);
    node->n_attributes = (size_t)op->attribute_count;
    node->attributes = IR_NEW_ARRAY(context, Onnx__Attribute *, op->attribute_count);
    for (int i = 0; i < op->attribute_count; i++) node->attributes[i] = copy_attribute(builder, &op->attributes[i]);
    IR_PUSH(context, builder->nodes, node);
}

static aotc_tensor new_tensor(frontend_builder *builder) {
    return builder_add_tensor(builder, NULL, AOTC_INFERRED, 0, NULL);
}

/* Moves the channels from the last axis to axis 1, or back. Returns `to`. */
static aotc_tensor move_channels(frontend_builder *builder, const aotc_operator *op, aotc_tensor from, aotc_tensor to,
                                 bool to_last) {
    int rank = (int)op->layout;
    int64_t permutation[AOTC_NDHWC] = {0};
    for (int axis = 1; axis < rank; axis++) permutation[axis] = to_last ? axis + 1 : axis - 1;
    permutation[to_last ? rank - 1 : 1] = to_last ? 1 : rank - 1;
    aotc_attribute attribute = {"perm", AOTC_INTS, .count = rank, .integers = permutation};
    add_node(builder, &(aotc_operator){"Transpose", &from, 1, &to, 1, &attribute, 1, .name = op->name});
    return to;
}

/* A constant of the same type as another tensor, whatever that turns out to be. */
static aotc_tensor number_like(frontend_builder *builder, float number, aotc_tensor other) {
    aotc_tensor inputs[] = {builder_add_tensor(builder, NULL, AOTC_FLOAT32, 0, NULL), other},
                result = new_tensor(builder);
    builder_set_constant(builder, inputs[0], &number, sizeof number);
    add_node(builder, &(aotc_operator){"CastLike", inputs, 2, &result, .output_count = 1});
    return result;
}

static void add_activation(frontend_builder *builder, const aotc_operator *op, aotc_tensor from, aotc_tensor to) {
    static const char *const types[] = {
        [AOTC_RELU] = "Relu", [AOTC_RELU6] = "Clip",           [AOTC_SIGMOID] = "Sigmoid",
        [AOTC_TANH] = "Tanh", [AOTC_HARD_SWISH] = "HardSwish", [AOTC_GELU] = "Gelu",
    };
    enum { BOUNDS_AS_INPUTS = 11 };
    if ((unsigned)op->activation >= IR_COUNT(types))
        ir_fail_usage(builder->context, "there is no activation %d", (int)op->activation);
    aotc_tensor inputs[3] = {from};
    aotc_attribute bounds[] = {{"min", AOTC_FLOAT, .real = 0}, {"max", AOTC_FLOAT, .real = 6}};
    aotc_operator node = {types[op->activation], inputs, 1, &to, 1, bounds, .name = op->name};
    for (int i = 0; i < IR_COUNT(bounds) && op->activation == AOTC_RELU6; i++) {
        if (builder->opset < BOUNDS_AS_INPUTS)
            node.attribute_count++;
        else
            inputs[node.input_count++] = number_like(builder, bounds[i].real, from);
    }
    add_node(builder, &node);
}

/* The input that is a convolution's weights, or -1. */
static int weights_input(const char *type) {
    if (strcmp(type, "QLinearConv") == 0) return 3;
    return strcmp(type, "Conv") == 0 || strcmp(type, "ConvInteger") == 0 || strcmp(type, "ConvTranspose") == 0 ? 1 : -1;
}

static void check_operator(const frontend_builder *builder, const aotc_operator *op) {
    if (!op || !op->type) ir_fail_usage(builder->context, "an operator, or its type, is null");
    check_array(builder, op->inputs, op->input_count, "an operator's list of inputs");
    check_array(builder, op->outputs, op->output_count, "an operator's list of outputs");
    check_array(builder, op->attributes, op->attribute_count, "an operator's list of attributes");
    if (!op->output_count || ((op->layout || op->activation) && !op->outputs[0]))
        ir_fail_usage(builder->context, "operator %s is given no output", op->type);
    if (op->layout && (op->layout < AOTC_NWC || op->layout > AOTC_NDHWC))
        ir_fail_usage(builder->context, "there is no layout %d", (int)op->layout);
}

void builder_add_operator(frontend_builder *builder, const aotc_operator *op) {
    check_operator(builder, op);
    aotc_tensor *inputs = ir_copy(builder->context, op->inputs, (size_t)op->input_count * sizeof *inputs);
    aotc_tensor *outputs = ir_copy(builder->context, op->outputs, (size_t)op->output_count * sizeof *outputs);
    aotc_tensor before_activation = op->activation ? new_tensor(builder) : op->outputs[0];
    outputs[0] = op->layout ? new_tensor(builder) : before_activation;
    for (int i = 0; i < op->input_count && op->layout; i++)
        if (i == 0 || i == weights_input(op->type))
            inputs[i] = move_channels(builder, op, inputs[i], new_tensor(builder), false);
    aotc_operator plain = *op;
    plain.inputs = inputs;
    plain.outputs = outputs;
    add_node(builder, &plain);
    if (op->layout) move_channels(builder, op, outputs[0], before_activation, true);
    if (op->activation) add_activation(builder, op, before_activation, op->outputs[0]);
}

frontend_bytes builder_pack(const frontend_builder *builder, ir_context *context) {
    Onnx__Graph graph = ONNX__GRAPH__INIT;
    graph.n_nodes = (size_t)builder->nodes.count;
    graph.nodes = builder->nodes.items;
    graph.n_initializers = (size_t)builder->constants.count;
    graph.initializers = builder->constants.items;
    graph.n_inputs = (size_t)builder->inputs.count;
    graph.inputs = builder->inputs.items;
    graph.n_outputs = (size_t)builder->outputs.count;
    graph.outputs = builder->outputs.items;
    Onnx__Model model = ONNX__MODEL__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.graph = &graph;
    model.n_opsets = (size_t)builder->opsets.count;
    model.opsets = builder->opsets.items;
    size_t length = onnx__model__get_packed_size(&model);
    if (length > IR_MAX_FILE_BYTES)
        ir_fail(context, "the model is over the limit of 2 GiB for one that is built by hand");
    uint8_t *bytes = ir_allocate(context, length, 1);
    return (frontend_bytes){bytes, onnx__model__pack(&model, bytes)};
}
