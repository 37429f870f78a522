/* TensorFlow Lite's tensors: their types, constants and quantisation. */
#include "frontend/tflite/reader.h"

#include <inttypes.h>
#include <string.h>

enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum { QUANTIZATION_SCALES = 2, QUANTIZATION_ZEROS, QUANTIZATION_DETAILS, QUANTIZATION_AXIS = 6 };
enum { TYPE_INT4 = 17 };

/* By the schema's number. Four-bit constants are unpacked. */
static const struct {
    const char *name;
    ir_dtype dtype;
} types[] = {
    {"float32", IR_FLOAT32},   {"float16", IR_FLOAT16},  {"int32", IR_INT32},       {"uint8", IR_UINT8},
    {"int64", IR_INT64},       {"string", IR_UNTYPED},   {"bool", IR_BOOL},         {"int16", IR_INT16},
    {"complex64", IR_UNTYPED}, {"int8", IR_INT8},        {"float64", IR_FLOAT64},   {"complex128", IR_UNTYPED},
    {"uint64", IR_UINT64},     {"resource", IR_UNTYPED}, {"variant", IR_UNTYPED},   {"uint32", IR_UINT32},
    {"uint16", IR_UINT16},     {"int4", IR_INT8},        {"bfloat16", IR_BFLOAT16},
};

void tflite_spend(tflite_reader *reader, int64_t bytes) {
    reader->bytes_left -= bytes;
    if (reader->bytes_left < 0) ir_fail(reader->file.context, "the file expands to many times its own size");
}

void *tflite_allocate(tflite_reader *reader, int64_t count, size_t size) {
    tflite_spend(reader, count * (int64_t)size);
    return ir_allocate(reader->file.context, (size_t)count, size);
}

static flat_table table_of(const tflite_scope *scope, int64_t tensor) {
    if (tensor < 0 || tensor >= scope->tensors.count)
        ir_fail(scope->graph->context, "the model refers to tensor %" PRId64 " of %d", tensor, scope->tensors.count);
    return flat_table_item(scope->tensors, tensor);
}

tflite_binding *tflite_binding_of(const tflite_scope *scope, int64_t tensor) {
    table_of(scope, tensor);
    return &scope->bindings[tensor];
}

const char *tflite_tensor_name(const tflite_scope *scope, int64_t tensor) {
    const char *name = flat_text(table_of(scope, tensor), TFLITE_TENSOR_NAME);
    return *name ? name : ir_format(scope->graph->context, "tensor_%" PRId64, tensor);
}

static const char *subject_of(const tflite_scope *scope, int64_t tensor) {
    return ir_format(scope->graph->context, "tensor \"%s\"", tflite_tensor_name(scope, tensor));
}

static ir_dtype dtype_or_none(flat_table table) {
    int64_t number = flat_integer(table, TFLITE_TENSOR_TYPE, 1);
    return number >= 0 && number < IR_COUNT(types) ? types[number].dtype : IR_UNTYPED;
}

ir_type tflite_type(const tflite_scope *scope, int64_t tensor) {
    ir_context *context = scope->graph->context;
    flat_table table = table_of(scope, tensor);
    int64_t number = flat_integer(table, TFLITE_TENSOR_TYPE, 1), dims[IR_MAX_RANK];
    if (dtype_or_none(table) == IR_UNTYPED)
        ir_fail(context, "%s has the type %s, which is not supported", subject_of(scope, tensor),
                number >= 0 && number < IR_COUNT(types) ? types[number].name : ir_format(context, "%d", (int)number));
    flat_vector shape = flat_list(table, TFLITE_TENSOR_SHAPE, 4);
    for (int axis = 0; axis < shape.count && axis < IR_MAX_RANK; axis++) dims[axis] = flat_integer_item(shape, axis);
    return frontend_checked_type(context, subject_of(scope, tensor), dtype_or_none(table), (size_t)shape.count, dims);
}

/* Real numbers have none, whatever the file says. */
static flat_table quantization_of(flat_table tensor) {
    ir_dtype dtype = dtype_or_none(tensor);
    bool is_integer = dtype != IR_UNTYPED && dtype != IR_BOOL && !ir_dtype_is_float(dtype);
    return is_integer ? flat_child(tensor, TFLITE_TENSOR_QUANTIZATION) : (flat_table){tensor.file, 0};
}

static int64_t zero_point(flat_table quantization, int index) {
    flat_vector zeros = flat_list(quantization, QUANTIZATION_ZEROS, 8);
    return zeros.count ? flat_integer_item(zeros, zeros.count > 1 ? index : 0) : 0;
}

ir_port tflite_port(const tflite_scope *scope, int64_t tensor) {
    flat_table table = table_of(scope, tensor), quantization = quantization_of(table);
    ir_type type = tflite_type(scope, tensor);
    ir_port port = {.name = tflite_tensor_name(scope, tensor), .dtype = type.dtype, .rank = type.rank};
    flat_vector signature = flat_list(table, TFLITE_TENSOR_SIGNATURE, 4);
    for (int axis = 0; axis < type.rank; axis++) {
        bool is_open = signature.count == type.rank && flat_integer_item(signature, axis) < 0;
        port.dims[axis].size = is_open ? -1 : type.dims[axis].constant;
    }
    flat_vector scales = flat_list(quantization, QUANTIZATION_SCALES, 4);
    if (scales.count == 1) {
        port.scale = flat_float_item(scales, 0);
        port.zero_point = zero_point(quantization, 0);
    }
    return port;
}

/* A file over 2 GB keeps its weights after the FlatBuffer. */
static frontend_bytes stored_bytes(const tflite_reader *reader, flat_table tensor) {
    int64_t index = flat_integer(tensor, TFLITE_TENSOR_BUFFER, 4);
    if (index == 0 && !reader->buffers.count) return (frontend_bytes){0};
    flat_table buffer = flat_table_item(reader->buffers, index);
    flat_vector data = flat_list(buffer, BUFFER_DATA, 1);
    uint64_t place = data.count ? data.place : (uint64_t)flat_integer(buffer, BUFFER_OFFSET, 8);
    uint64_t length = data.count ? (uint64_t)data.count : (uint64_t)flat_integer(buffer, BUFFER_SIZE, 8);
    return (frontend_bytes){flat_bytes(&reader->file, place, length), (size_t)length};
}

/* NULL if the tensor is not one. The data stays in the file where it can. */
static ir_value *read_constant(const tflite_scope *scope, int64_t tensor) {
    ir_context *context = scope->graph->context;
    flat_table table = table_of(scope, tensor);
    frontend_bytes stored = stored_bytes(scope->reader, table);
    ir_type type = tflite_type(scope, tensor);
    int64_t bytes = ir_type_bytes(&type);
    if (!stored.length && bytes) return NULL;
    if (flat_has(table, TFLITE_TENSOR_SPARSITY))
        ir_fail(context, "%s is sparse, which is not supported\n  convert the model without sparsity",
                subject_of(scope, tensor));
    bool is_packed = flat_integer(table, TFLITE_TENSOR_TYPE, 1) == TYPE_INT4;
    if (stored.length < (uint64_t)(is_packed ? (bytes + 1) / 2 : bytes))
        ir_fail(context, "%s has %zu bytes, too few for %s", subject_of(scope, tensor), stored.length,
                ir_type_text(context, &type));

    if (bytes && !is_packed && type.dtype != IR_BOOL &&
        (uintptr_t)stored.data % (size_t)ir_dtype_bytes(type.dtype) == 0)
        return ir_constant(context, &type, stored.data);
    uint8_t *data = tflite_allocate(scope->reader, bytes, 1);
    for (int64_t i = 0; i < bytes; i++) {
        if (is_packed)
            data[i] = (uint8_t)(((stored.data[i / 2] >> (i % 2 * 4) & 15) ^ 8) - 8);
        else
            data[i] = type.dtype == IR_BOOL ? stored.data[i] != 0 : stored.data[i];
    }
    return ir_constant(context, &type, data);
}

int64_t tflite_zero_point(const tflite_scope *scope, int64_t tensor) {
    return zero_point(quantization_of(table_of(scope, tensor)), 0);
}

ir_value *tflite_value(const tflite_scope *scope, int64_t tensor) {
    if (tensor == -1) return NULL;
    ir_context *context = scope->graph->context;
    tflite_binding *binding = tflite_binding_of(scope, tensor);
    if (binding->value) return binding->value;
    const char *name = tflite_tensor_name(scope, tensor);
    if (flat_integer(table_of(scope, tensor), TFLITE_TENSOR_IS_VARIABLE, 1)) {
        if (scope->depth)
            ir_fail(context, "variable \"%s\" is inside a loop or a branch, which is not supported", name);
        if (!binding->variable) binding->variable = tflite_new_variable(context, name);
        return tflite_read_variable(scope, binding->variable, tensor);
    }
    binding->value = read_constant(scope, tensor);
    if (!binding->value) ir_fail(context, "tensor \"%s\" is read before anything computes it", name);
    binding->value->name = name;
    return binding->value;
}

static void set_list(ir_node *node, const char *name, int count, const int64_t *numbers) {
    ir_set_attribute(node->graph->context, node, (ir_attribute){name, IR_INTS, count, .ints = numbers});
}

static flat_table quantization_or_none(const tflite_scope *scope, int64_t tensor) {
    if (tensor < 0) return (flat_table){&scope->reader->file, 0};
    flat_table quantization = quantization_of(table_of(scope, tensor));
    if (flat_integer(quantization, QUANTIZATION_DETAILS, 1))
        ir_fail(scope->graph->context, "%s is quantised in blocks or in a custom way, which is not supported",
                subject_of(scope, tensor));
    return quantization;
}

void tflite_describe_operands(const tflite_scope *scope, ir_node *node, const int64_t *tensors) {
    tflite_reader *reader = scope->reader;
    int count = node->input_count + node->output_count;
    int64_t *counts = tflite_allocate(reader, count, sizeof *counts),
            *axes = tflite_allocate(reader, count, sizeof *axes);
    int64_t *result_types = tflite_allocate(reader, node->output_count, sizeof *result_types), total = 0;
    for (int i = 0; i < count; i++) {
        flat_table quantization = quantization_or_none(scope, tensors[i]);
        total += counts[i] = flat_list(quantization, QUANTIZATION_SCALES, 4).count;
        axes[i] = flat_integer(quantization, QUANTIZATION_AXIS, 4);
        if (i >= node->input_count) result_types[i - node->input_count] = dtype_or_none(table_of(scope, tensors[i]));
    }
    set_list(node, "result_types", node->output_count, result_types);
    if (!total) return;
    if (total > INT32_MAX) ir_fail(scope->graph->context, "an operator has too many scales");

    double *scales = tflite_allocate(reader, total, sizeof *scales);
    int64_t *zeros = tflite_allocate(reader, total, sizeof *zeros);
    for (int i = 0, next = 0; i < count; i++) {
        flat_table quantization = quantization_or_none(scope, tensors[i]);
        for (int j = 0; j < counts[i]; j++, next++) {
            scales[next] = flat_float_item(flat_list(quantization, QUANTIZATION_SCALES, 4), j);
            zeros[next] = zero_point(quantization, j);
        }
    }
    ir_set_attribute(scope->graph->context, node, (ir_attribute){"scales", IR_FLOATS, (int)total, .floats = scales});
    set_list(node, "zero_points", (int)total, zeros);
    set_list(node, "scale_counts", count, counts);
    set_list(node, "scale_axes", count, axes);
}
