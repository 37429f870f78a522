/* TensorFlow Lite's constants: plain, packed into less than a byte, or sparse. */
#include "frontend/tflite/reader.h"

enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };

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

/* A byte for each element. The first element is in the low bits. */
static frontend_bytes unpacked(tflite_reader *reader, frontend_bytes stored, tflite_element element) {
    size_t per_byte = 8 / (size_t)element.bits, count = stored.length * per_byte;
    int mask = (1 << element.bits) - 1, sign = element.dtype == IR_INT8 ? 1 << (element.bits - 1) : 0;
    uint8_t *data = tflite_allocate(reader, (int64_t)count, 1);
    for (size_t i = 0; i < count; i++)
        data[i] =
            (uint8_t)(((stored.data[i / per_byte] >> (i % per_byte * (size_t)element.bits) & mask) ^ sign) - sign);
    return (frontend_bytes){data, count};
}

/* The data stays where it is, if it is aligned and any booleans need no tidying. */
static const void *usable_data(tflite_reader *reader, const uint8_t *stored, const ir_type *type) {
    int64_t bytes = ir_type_bytes(type);
    if (bytes && type->dtype != IR_BOOL && (uintptr_t)stored % (size_t)ir_dtype_bytes(type->dtype) == 0) return stored;
    uint8_t *data = tflite_allocate(reader, bytes, 1);
    for (int64_t i = 0; i < bytes; i++) data[i] = type->dtype == IR_BOOL ? stored[i] != 0 : stored[i];
    return data;
}

ir_value *tflite_constant(const tflite_scope *scope, int64_t tensor) {
    ir_context *context = scope->graph->context;
    flat_table table = tflite_table_of(scope, tensor);
    if (flat_integer(table, TFLITE_TENSOR_EXTERNAL_BUFFER, 4))
        ir_fail(context, "%s is stored in another file, which is not supported\n  convert the model to one file",
                tflite_subject(scope, tensor));
    ir_type type = tflite_type(scope, tensor);
    tflite_element element = tflite_element_of(scope, tensor);
    frontend_bytes stored = stored_bytes(scope->reader, table), data = stored;
    if (element.bits) data = unpacked(scope->reader, stored, element);
    if (flat_has(table, TFLITE_TENSOR_SPARSITY)) data = tflite_densify(scope, tensor, data);
    if (!data.length && ir_type_bytes(&type))
        ir_fail(context, "%s is read before anything computes it", tflite_subject(scope, tensor));
    if (data.length < (uint64_t)ir_type_bytes(&type))
        ir_fail(context, "%s has %zu bytes, too few for %s", tflite_subject(scope, tensor), stored.length,
                ir_type_text(context, &type));
    ir_value *constant = ir_constant(context, &type, usable_data(scope->reader, data.data, &type));
    constant->name = tflite_tensor_name(scope, tensor);
    return constant;
}

bool tflite_is_all_zeros(const ir_value *value) {
    const uint8_t *bytes = value->data;
    for (int64_t i = 0, count = bytes ? ir_type_bytes(&value->type) : 0; i < count; i++)
        if (bytes[i]) return false;
    return bytes != NULL;
}
