/* ONNX's tensors, in each of the ways that they are stored, to constants. */
#include "frontend/onnx/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ir/base/limits.h"
#include "ir/op.h"

ir_dtype onnx_dtype(ir_context *context, const char *subject, int32_t number) {
    static const char *const refused[] = {
        [8] = "string",          [14] = "complex64",  [15] = "complex128",     [17] = "float8e4m3fn",
        [18] = "float8e4m3fnuz", [19] = "float8e5m2", [20] = "float8e5m2fnuz", [21] = "uint4",
        [22] = "int4",           [23] = "float4e2m1", [24] = "float8e8m0",     [25] = "uint2",
        [26] = "int2",
    };
    if (ir_dtype_is_supported(number)) return (ir_dtype)number;
    if (number > 0 && number < IR_COUNT(refused) && refused[number])
        ir_fail(context,
                "%s has type %s, which aotc does not support\n"
                "  it has bool, integers of 8 to 64 bits, float16, bfloat16, float32 and float64",
                subject, refused[number]);
    ir_fail(context, "%s has an unknown element type, number %" PRId32, subject, number);
}

static const char *external_entry(const Onnx__Tensor *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(tensor->external_data[i]->key, key) == 0) return tensor->external_data[i]->value;
    return NULL;
}

static uint64_t external_number(ir_context *context, const Onnx__Tensor *tensor, const char *subject, const char *key,
                                uint64_t absent) {
    const char *text = external_entry(tensor, key);
    if (!text) return absent;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < 0)
        ir_fail(context, "%s gives \"%s\" as the %s of its external data", subject, text, key);
    return (uint64_t)number;
}

static frontend_bytes external_file(onnx_reader *reader, const char *location) {
    ir_context *context = reader->context;
    frontend_bytes *file = ir_map_get(&reader->external_files, location);
    if (file) return *file;
    const char *subject = ir_format(context, "external data \"%s\"", location);
    if (!reader->source->path) ir_fail(context, "a model that is read from memory cannot have %s", subject);
    file = IR_NEW(context, frontend_bytes);
    const char *path = frontend_locate(context, reader->source->path, location);
    *file = frontend_map_file(context, path, subject);
    frontend_refuse_lfs_pointer(context, *file, subject);
    ir_map_set(&reader->external_files, location, file);
    return *file;
}

static const void *external_data(onnx_reader *reader, const Onnx__Tensor *tensor, const char *subject, size_t bytes) {
    ir_context *context = reader->context;
    const char *location = external_entry(tensor, "location");
    if (!location || !*location) ir_fail(context, "%s has external data, but names no file", subject);
    uint64_t offset = external_number(context, tensor, subject, "offset", 0);
    uint64_t length = external_number(context, tensor, subject, "length", bytes);
    if (length != bytes)
        ir_fail(context, "%s has %" PRIu64 " bytes of external data, but its shape needs %zu", subject, length, bytes);
    frontend_bytes file = external_file(reader, location);
    if (offset > file.length || length > file.length - offset)
        ir_fail(context,
                "external data \"%s\" is truncated: it has %zu bytes, and %s ends at %" PRIu64
                "\n  download or export it again",
                location, file.length, subject, offset + length);
    bool is_aligned = offset % (uint64_t)ir_dtype_bytes((ir_dtype)tensor->data_type) == 0;
    return is_aligned ? file.data + offset : ir_copy(context, file.data + offset, bytes);
}

/* The list of numbers in which a tensor of some type is stored, if not as raw bytes. */
typedef struct {
    const void *items;
    size_t count, width;
} typed_field;

static typed_field typed_field_of(const Onnx__Tensor *tensor) {
    switch (tensor->data_type) {
    case IR_FLOAT32: return (typed_field){tensor->float_data, tensor->n_float_data, sizeof(float)};
    case IR_FLOAT64: return (typed_field){tensor->double_data, tensor->n_double_data, sizeof(double)};
    case IR_INT64: return (typed_field){tensor->int64_data, tensor->n_int64_data, sizeof(int64_t)};
    case IR_UINT32:
    case IR_UINT64: return (typed_field){tensor->uint64_data, tensor->n_uint64_data, sizeof(uint64_t)};
    default: return (typed_field){tensor->int32_data, tensor->n_int32_data, sizeof(int32_t)};
    }
}

static const void *typed_data(ir_context *context, const Onnx__Tensor *tensor, const char *subject, size_t bytes) {
    size_t width = (size_t)ir_dtype_bytes((ir_dtype)tensor->data_type), count = bytes / width;
    typed_field field = typed_field_of(tensor);
    if (field.count != count)
        ir_fail(context, "%s has %zu elements, but its shape needs %zu", subject, field.count, count);
    if (count && field.width == width) return field.items;
    char *narrow = ir_allocate(context, count, width);
    for (size_t i = 0; i < count; i++) memcpy(narrow + i * width, (const char *)field.items + i * field.width, width);
    return narrow;
}

static const void *stored_data(onnx_reader *reader, const Onnx__Tensor *tensor, const char *subject, size_t bytes) {
    enum { LOCATION_EXTERNAL = 1 };
    if (tensor->data_location == LOCATION_EXTERNAL) return external_data(reader, tensor, subject, bytes);
    if (!tensor->raw_data.len) return typed_data(reader->context, tensor, subject, bytes);
    if (tensor->raw_data.len != bytes)
        ir_fail(reader->context, "%s has %zu bytes of data, but its shape needs %zu", subject, tensor->raw_data.len,
                bytes);
    return tensor->raw_data.data;
}

/* Kernels count on a bool being 0 or 1. */
static const void *canonical_bools(ir_context *context, const uint8_t *stored, size_t count) {
    uint8_t *bools = IR_NEW_ARRAY(context, uint8_t, count);
    for (size_t i = 0; i < count; i++) bools[i] = stored[i] != 0;
    return bools;
}

ir_value *onnx_read_tensor(onnx_reader *reader, const Onnx__Tensor *tensor, const char *subject) {
    ir_context *context = reader->context;
    ir_dtype dtype = onnx_dtype(context, subject, tensor->data_type);
    ir_type type = frontend_checked_type(context, subject, dtype, tensor->n_dims, tensor->dims);
    size_t bytes = (size_t)ir_type_bytes(&type);
    const void *data = stored_data(reader, tensor, subject, bytes);
    return ir_constant(context, &type, dtype == IR_BOOL ? canonical_bools(context, data, bytes) : data);
}

/* The integer types of under 8 bits. */
typedef struct {
    int32_t number;
    const char *name;
    int bits;
    bool is_signed;
} packed_type;

static const packed_type packed_types[] = {
    {21, "uint4", 4, false}, {22, "int4", 4, true}, {25, "uint2", 2, false}, {26, "int2", 2, true}};

/* Several to a byte, the earliest in the low bits. They become 8-bit integers. */
static ir_value *read_packed(onnx_reader *reader, const Onnx__Tensor *tensor, const char *subject,
                             const packed_type *packed) {
    ir_dtype dtype = packed->is_signed ? IR_INT8 : IR_UINT8;
    ir_type type = frontend_checked_type(reader->context, subject, dtype, tensor->n_dims, tensor->dims);
    size_t count = (size_t)ir_type_bytes(&type), per_byte = (size_t)(8 / packed->bits);
    Onnx__Tensor as_bytes = *tensor;
    as_bytes.data_type = IR_UINT8;
    const uint8_t *bytes = stored_data(reader, &as_bytes, subject, (count + per_byte - 1) / per_byte);
    int8_t *numbers = IR_NEW_ARRAY(reader->context, int8_t, count);
    int levels = 1 << packed->bits;
    for (size_t i = 0; i < count; i++) {
        int code = bytes[i / per_byte] >> (i % per_byte * (size_t)packed->bits) & (levels - 1);
        numbers[i] = (int8_t)(packed->is_signed && code >= levels / 2 ? code - levels : code);
    }
    ir_value *value = ir_constant(reader->context, &type, numbers);
    IR_PUSH(reader->context, reader->widened, (onnx_widened){value, subject, packed->name});
    return value;
}

ir_value *onnx_read_weights(onnx_reader *reader, const Onnx__Tensor *tensor, const char *subject) {
    if (tensor->data_type == ONNX_STRING_TYPE) return onnx_read_strings(reader, tensor, subject);
    for (int i = 0; i < IR_COUNT(packed_types); i++)
        if (packed_types[i].number == tensor->data_type) return read_packed(reader, tensor, subject, &packed_types[i]);
    return onnx_read_tensor(reader, tensor, subject);
}

/* Any other reader could tell the difference: QuantizeLinear would saturate at the limits of 8 bits. */
static void check_readers(ir_context *context, const onnx_widened *widened) {
    IR_EACH_USE (use, widened->value) {
        bool is_table = ir_is(use->node, "com.microsoft.GatherBlockQuantized");
        if (is_table) ir_set_attribute(context, use->node, ir_int_attribute(context, "is_unpacked", 1));
        if (is_table || ir_is_among(use->node, " DequantizeLinear Cast ")) continue;
        ir_fail(context, "%s has type %s, which only DequantizeLinear and Cast can read\n  store it in 8 bits for %s",
                widened->subject, widened->type_name, use->node->op->name);
    }
}

void onnx_check_widened(const onnx_reader *reader) {
    for (int i = 0; i < reader->widened.count; i++) check_readers(reader->context, &reader->widened.items[i]);
}

/* The place in row-major order that `count` coordinates stand for, or -1 if they are outside `dims`. */
static int64_t flat_index(const int64_t *coordinates, const int64_t *dims, size_t count) {
    int64_t index = 0;
    for (size_t axis = 0; axis < count; axis++) {
        if (coordinates[axis] < 0 || coordinates[axis] >= dims[axis]) return -1;
        index = index * dims[axis] + coordinates[axis];
    }
    return index;
}

ir_value *onnx_read_sparse(onnx_reader *reader, const Onnx__Sparse *sparse, const char *subject) {
    ir_context *context = reader->context;
    if (!sparse->values || !sparse->indices) ir_fail(context, "%s is sparse, but lacks values or indices", subject);
    const ir_value *values = onnx_read_tensor(reader, sparse->values, subject);
    const ir_value *indices = onnx_read_tensor(reader, sparse->indices, subject);
    ir_type type = frontend_checked_type(context, subject, values->type.dtype, sparse->n_dims, sparse->dims);
    int64_t count = ir_type_count(&values->type).constant, dense_count = ir_type_count(&type).constant;
    bool is_flat = indices->type.rank < 2;
    size_t rank = is_flat ? 1 : sparse->n_dims, width = (size_t)ir_dtype_bytes(type.dtype);
    if (indices->type.dtype != IR_INT64 || ir_type_count(&indices->type).constant != count * (int64_t)rank)
        ir_fail(context, "%s has %" PRId64 " values, which its indices, %s, do not suit", subject, count,
                ir_type_text(context, &indices->type));
    reader->sparse_bytes += ir_type_bytes(&type);
    if (reader->sparse_bytes > IR_MAX_SPARSE_BYTES)
        ir_fail(context, "%s takes the model's sparse tensors over the limit of %" PRId64 " GiB, once they are dense",
                subject, IR_MAX_SPARSE_BYTES >> 30);
    char *dense = ir_allocate(context, (size_t)dense_count, width);
    for (size_t i = 0; i < (size_t)count; i++) {
        int64_t place =
            flat_index((const int64_t *)indices->data + i * rank, is_flat ? &dense_count : sparse->dims, rank);
        if (place < 0) ir_fail(context, "%s has an index outside its shape, %s", subject, ir_type_text(context, &type));
        memcpy(dense + (size_t)place * width, (const char *)values->data + i * width, width);
    }
    return ir_constant(context, &type, dense);
}
