#include "frontend/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "frontend/frontend.h"
#include "ir/base/strings.h"
#include "ir/tensor.h"

/* The value of a key of the header, which is a Python dictionary. "" if there is none. */
static const char *header_value(const char *header, const char *key) {
    const char *found = strstr(header, key);
    const char *colon = found ? strchr(found, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

/* `code` follows the mark of byte order, and ends with its quote. */
static ir_dtype dtype_of(const char *code) {
    static const struct {
        const char *code;
        ir_dtype dtype;
    } codes[] = {
        {"b1'", IR_BOOL},   {"i1'", IR_INT8},    {"i2'", IR_INT16},   {"i4'", IR_INT32},
        {"i8'", IR_INT64},  {"u1'", IR_UINT8},   {"u2'", IR_UINT16},  {"u4'", IR_UINT32},
        {"u8'", IR_UINT64}, {"f2'", IR_FLOAT16}, {"f4'", IR_FLOAT32}, {"f8'", IR_FLOAT64},
    };
    for (int i = 0; i < IR_COUNT(codes); i++)
        if (ir_starts_with(code, codes[i].code)) return codes[i].dtype;
    return IR_UNTYPED;
}

static ir_dtype header_dtype(const char *header) {
    const char *description = header_value(header, "'descr'");
    return description[0] == '\'' && description[1] ? dtype_of(description + 2) : IR_UNTYPED;
}

static ir_type header_type(ir_context *context, const char *path, const char *header) {
    const char *next = header_value(header, "'shape'");
    if (*next != '(') ir_fail(context, "%s has a damaged header", path);
    ir_dtype dtype = header_dtype(header);
    if (dtype == IR_UNTYPED) ir_fail(context, "%s holds neither bool, integers nor floats", path);
    IR_LIST(int64_t) dims = {0};
    for (next++; isdigit((unsigned char)*next); next += strspn(next, "L, ")) {
        char *end;
        int64_t dim = strtoll(next, &end, 10);
        IR_PUSH(context, dims, dim);
        next = end;
    }
    if (*next != ')') ir_fail(context, "%s has a damaged header", path);
    return frontend_checked_type(context, path, dtype, (size_t)dims.count, dims.items);
}

/* Returns the header as text, and leaves the data in `file`. */
static const char *take_header(ir_context *context, const char *path, frontend_bytes *file) {
    static const char magic[] = "\x93NUMPY";
    enum { VERSION_PLACE = 6, LENGTH_PLACE = 8, SHORTEST = 12 };
    if (file->length < SHORTEST || memcmp(file->data, magic, strlen(magic)) != 0)
        ir_fail(context, "%s is not a NumPy array\n  write it with numpy.save", path);
    size_t width = file->data[VERSION_PLACE] == 1 ? 2 : 4, start = LENGTH_PLACE + width;
    uint32_t length = 0;
    memcpy(&length, file->data + LENGTH_PLACE, width);
    if (length > file->length - start) ir_fail(context, "%s is truncated", path);
    char *header = memcpy(ir_allocate(context, (size_t)length + 1, 1), file->data + start, length);
    *file = (frontend_bytes){file->data + start + length, file->length - start - length};
    return header;
}

static ir_tensor from_column_major(ir_context *context, const ir_tensor *stored) {
    int64_t strides[IR_MAX_RANK] = {0};
    for (int axis = 0; axis < stored->type.rank; axis++) strides[axis] = ir_tensor_span(stored, 0, axis);
    ir_tensor result = ir_tensor_create(context, &stored->type);
    ir_tensor_copy_strided(&result, stored, 0, strides);
    return result;
}

static ir_tensor parse(ir_context *context, const char *path, frontend_bytes file) {
    const char *header = take_header(context, path, &file);
    ir_type type = header_type(context, path, header);
    size_t bytes = (size_t)ir_type_bytes(&type);
    if (file.length < bytes) ir_fail(context, "%s is truncated", path);
    ir_tensor tensor = ir_tensor_create(context, &type);
    size_t mirror = header_value(header, "'descr'")[1] == '>' ? (size_t)ir_dtype_bytes(type.dtype) - 1 : 0;
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)tensor.data)[i] = type.dtype == IR_BOOL ? file.data[i] != 0 : file.data[i ^ mirror];
    return *header_value(header, "'fortran_order'") == 'T' ? from_column_major(context, &tensor) : tensor;
}

ir_tensor npy_parse_if_numbers(ir_context *context, const char *path, const char *name, frontend_bytes file) {
    if (header_dtype(take_header(context, path, &(frontend_bytes){file.data, file.length})) != IR_UNTYPED)
        return parse(context, path, file);
    ir_note(context, "the array \"%s\" holds neither bool, integers nor floats, and is left out", name);
    return (ir_tensor){0};
}

ir_tensor npy_read(ir_context *context, const char *path) {
    return parse(context, path, frontend_map_file(context, path, path));
}

ir_buffer npy_header(ir_context *context, const ir_tensor *tensor) {
    enum { PREFIX_BYTES = 10, ALIGNMENT = 64 };
    ir_dtype dtype = tensor->type.dtype;
    const char *kind = dtype == IR_BOOL ? "b" : ir_dtype_is_float(dtype) ? "f" : ir_dtype_is_signed(dtype) ? "i" : "u";
    ir_buffer header = {.context = context};
    ir_buffer_printf(&header, "{'descr': '<%s%d', 'fortran_order': False, 'shape': (", kind, ir_dtype_bytes(dtype));
    for (int axis = 0; axis < tensor->type.rank; axis++)
        ir_buffer_printf(&header, "%" PRId64 ", ", ir_tensor_dim(tensor, axis));
    ir_buffer_append(&header, ")}");
    while ((PREFIX_BYTES + header.length + 1) % ALIGNMENT) ir_buffer_append(&header, " ");
    ir_buffer_append(&header, "\n");
    const unsigned char prefix[PREFIX_BYTES] = {
        0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, header.length & 0xff, header.length >> 8};
    ir_buffer whole = {.context = context};
    ir_buffer_write(&whole, (const char *)prefix, sizeof prefix);
    ir_buffer_write(&whole, header.data, header.length);
    return whole;
}
