/* TensorFlow Lite's tensors: their names, types and values. */
#include "frontend/tflite/reader.h"

#include <inttypes.h>

/* By the schema's number. */
static const tflite_element elements[] = {
    {"float32", IR_FLOAT32, 0},    {"float16", IR_FLOAT16, 0},
    {"int32", IR_INT32, 0},        {"uint8", IR_UINT8, 0},
    {"int64", IR_INT64, 0},        {"string", IR_UNTYPED, 0},
    {"bool", IR_BOOL, 0},          {"int16", IR_INT16, 0},
    {"complex64", IR_UNTYPED, 0},  {"int8", IR_INT8, 0},
    {"float64", IR_FLOAT64, 0},    {"complex128", IR_UNTYPED, 0},
    {"uint64", IR_UINT64, 0},      {"resource", IR_UNTYPED, 0},
    {"variant", IR_UNTYPED, 0},    {"uint32", IR_UINT32, 0},
    {"uint16", IR_UINT16, 0},      {"int4", IR_INT8, 4},
    {"bfloat16", IR_BFLOAT16, 0},  {"int2", IR_INT8, 2},
    {"uint4", IR_UINT8, 4},        {"float8e4m3fn", IR_UNTYPED, 0},
    {"float8e5m2", IR_UNTYPED, 0},
};

void tflite_spend(tflite_reader *reader, int64_t bytes) {
    reader->bytes_left -= bytes;
    if (reader->bytes_left < 0) ir_fail(reader->file.context, "the file expands to many times its own size");
}

void *tflite_allocate(tflite_reader *reader, int64_t count, size_t size) {
    tflite_spend(reader, count * (int64_t)size);
    return ir_allocate(reader->file.context, (size_t)count, size);
}

flat_table tflite_table_of(const tflite_scope *scope, int64_t tensor) {
    if (tensor < 0 || tensor >= scope->tensors.count)
        ir_fail(scope->graph->context, "the model refers to tensor %" PRId64 " of %d", tensor, scope->tensors.count);
    return flat_table_item(scope->tensors, tensor);
}

tflite_binding *tflite_binding_of(const tflite_scope *scope, int64_t tensor) {
    tflite_table_of(scope, tensor);
    return &scope->bindings[tensor];
}

const char *tflite_tensor_name(const tflite_scope *scope, int64_t tensor) {
    const char *name = flat_text(tflite_table_of(scope, tensor), TFLITE_TENSOR_NAME);
    return *name ? name : ir_format(scope->graph->context, "tensor_%" PRId64, tensor);
}

const char *tflite_subject(const tflite_scope *scope, int64_t tensor) {
    return ir_format(scope->graph->context, "tensor \"%s\"", tflite_tensor_name(scope, tensor));
}

tflite_element tflite_element_of(const tflite_scope *scope, int64_t tensor) {
    int64_t number = flat_integer(tflite_table_of(scope, tensor), TFLITE_TENSOR_TYPE, 1);
    if (number >= 0 && number < IR_COUNT(elements)) return elements[number];
    return (tflite_element){ir_format(scope->graph->context, "%d", (int)number), IR_UNTYPED, 0};
}

ir_type tflite_type(const tflite_scope *scope, int64_t tensor) {
    ir_context *context = scope->graph->context;
    tflite_element element = tflite_element_of(scope, tensor);
    if (element.dtype == IR_UNTYPED)
        ir_fail(context, "%s has the type %s, which is not supported", tflite_subject(scope, tensor), element.name);
    int64_t dims[IR_MAX_RANK];
    flat_vector shape = flat_list(tflite_table_of(scope, tensor), TFLITE_TENSOR_SHAPE, 4);
    for (int axis = 0; axis < shape.count && axis < IR_MAX_RANK; axis++) dims[axis] = flat_integer_item(shape, axis);
    return frontend_checked_type(context, tflite_subject(scope, tensor), element.dtype, (size_t)shape.count, dims);
}

ir_port tflite_port(const tflite_scope *scope, int64_t tensor) {
    if (tflite_element_of(scope, tensor).bits)
        ir_fail(scope->graph->context, "%s is an input or an output of under 8 bits, which is not supported",
                tflite_subject(scope, tensor));
    ir_type type = tflite_type(scope, tensor);
    ir_port port = {.name = tflite_tensor_name(scope, tensor), .dtype = type.dtype, .rank = type.rank};
    flat_vector signature = flat_list(tflite_table_of(scope, tensor), TFLITE_TENSOR_SIGNATURE, 4);
    for (int axis = 0; axis < type.rank; axis++) {
        bool is_open = signature.count == type.rank && flat_integer_item(signature, axis) < 0;
        port.dims[axis].size = is_open ? -1 : type.dims[axis].constant;
    }
    port.scale = tflite_only_scale(scope, tensor);
    if (port.scale != 0) port.zero_point = tflite_zero_point(scope, tensor);
    return port;
}

bool tflite_is_state(const tflite_scope *scope, int64_t tensor) {
    return tensor != -1 && flat_integer(tflite_table_of(scope, tensor), TFLITE_TENSOR_IS_VARIABLE, 1);
}

ir_value *tflite_value(const tflite_scope *scope, int64_t tensor) {
    if (tensor == -1) return NULL;
    ir_context *context = scope->graph->context;
    tflite_binding *binding = tflite_binding_of(scope, tensor);
    if (binding->value) return binding->value;
    const char *name = tflite_tensor_name(scope, tensor);
    if (tflite_is_state(scope, tensor)) {
        if (scope->depth)
            ir_fail(context, "the recurrent state \"%s\" is inside a subgraph, which is not supported", name);
        if (!binding->variable) binding->variable = tflite_new_variable(context, name);
        tflite_type_variable(scope, binding->variable, tensor);
        return tflite_current(scope->reader, NULL, binding->variable);
    }
    binding->value = tflite_unblocked(scope, tensor, tflite_constant(scope, tensor));
    return binding->value;
}
