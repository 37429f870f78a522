#include "ir/type.h"

#include <assert.h>
#include <string.h>

#include "ir/base/buffer.h"

typedef struct {
    const char *name, *c_name;
    int bytes;
    bool is_float, is_signed;
} dtype_facts;

static const dtype_facts dtypes[] = {
    [IR_UNTYPED] = {"untyped", "void", 0, false, false},   [IR_FLOAT32] = {"float32", "float", 4, true, true},
    [IR_UINT8] = {"uint8", "uint8_t", 1, false, false},    [IR_INT8] = {"int8", "int8_t", 1, false, true},
    [IR_UINT16] = {"uint16", "uint16_t", 2, false, false}, [IR_INT16] = {"int16", "int16_t", 2, false, true},
    [IR_INT32] = {"int32", "int32_t", 4, false, true},     [IR_INT64] = {"int64", "int64_t", 8, false, true},
    [IR_BOOL] = {"bool", "uint8_t", 1, false, false},      [IR_FLOAT16] = {"float16", "uint16_t", 2, true, true},
    [IR_FLOAT64] = {"float64", "double", 8, true, true},   [IR_UINT32] = {"uint32", "uint32_t", 4, false, false},
    [IR_UINT64] = {"uint64", "uint64_t", 8, false, false}, [IR_BFLOAT16] = {"bfloat16", "uint16_t", 2, true, true},
};

bool ir_dtype_is_supported(int64_t number) {
    return number > 0 && number < IR_COUNT(dtypes) && dtypes[number].name;
}

static const dtype_facts *facts(ir_dtype dtype) {
    assert(dtype == IR_UNTYPED || ir_dtype_is_supported(dtype));
    return &dtypes[dtype];
}

const char *ir_dtype_name(ir_dtype dtype) {
    return facts(dtype)->name;
}

const char *ir_dtype_c_name(ir_dtype dtype) {
    return facts(dtype)->c_name;
}

int ir_dtype_bytes(ir_dtype dtype) {
    return facts(dtype)->bytes;
}

bool ir_dtype_is_float(ir_dtype dtype) {
    return facts(dtype)->is_float;
}

bool ir_dtype_is_signed(ir_dtype dtype) {
    return facts(dtype)->is_signed;
}

ir_dtype ir_dtype_from_name(const char *name) {
    for (int i = 0; i < IR_COUNT(dtypes); i++)
        if (dtypes[i].name && strcmp(dtypes[i].name, name) == 0) return (ir_dtype)i;
    return IR_UNTYPED;
}

ir_type ir_type_of(ir_dtype dtype, int rank, const int64_t *dims) {
    assert(rank <= IR_MAX_RANK);
    ir_type type = {.dtype = dtype, .rank = rank};
    for (int axis = 0; axis < rank; axis++) type.dims[axis] = size_of(dims[axis]);
    return type;
}

bool ir_type_is_static(const ir_type *type) {
    for (int axis = 0; axis < type->rank; axis++)
        if (!size_is_constant(type->dims[axis])) return false;
    return true;
}

bool ir_same_shape(const ir_type *a, const ir_type *b) {
    if (a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (!size_equal(a->dims[axis], b->dims[axis])) return false;
    return true;
}

bool ir_same_type(const ir_type *a, const ir_type *b) {
    return a->dtype == b->dtype && ir_same_shape(a, b);
}

ir_size ir_type_span(const ir_type *type, int first, int end) {
    ir_size product = size_of(1);
    for (int axis = first; axis < end; axis++) product = size_multiply(product, type->dims[axis]);
    return product;
}

ir_size ir_type_count(const ir_type *type) {
    return ir_type_span(type, 0, type->rank);
}

int64_t ir_type_bytes(const ir_type *type) {
    ir_size bytes = size_of(ir_dtype_bytes(type->dtype));
    for (int axis = 0; axis < type->rank; axis++) bytes = size_multiply(bytes, size_of(size_high(type->dims[axis])));
    return bytes.constant;
}

int64_t ir_type_most_elements(const ir_type *type) {
    return type->dtype == IR_UNTYPED ? 0 : ir_type_bytes(type) / ir_dtype_bytes(type->dtype);
}

void ir_dense_strides(const ir_type *type, ir_size *strides) {
    ir_size stride = size_of(1);
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride = size_multiply(stride, type->dims[axis]);
    }
}

const char *ir_type_text(ir_context *context, const ir_type *type) {
    ir_buffer text = {.context = context};
    ir_buffer_printf(&text, "%s[", ir_dtype_name(type->dtype));
    for (int axis = 0; axis < type->rank; axis++)
        ir_buffer_printf(&text, "%s%s", axis ? "," : "", size_text(context, type->dims[axis]));
    ir_buffer_append(&text, "]");
    return ir_buffer_text(&text);
}
