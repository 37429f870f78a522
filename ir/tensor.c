#include "ir/tensor.h"

#include <assert.h>
#include <math.h>
#include <string.h>

ir_tensor ir_tensor_create(ir_context *context, const ir_type *type) {
    assert(ir_type_is_static(type));
    return (ir_tensor){*type, ir_allocate(context, (size_t)ir_type_bytes(type), 1)};
}

ir_tensor ir_tensor_of(const ir_value *constant) {
    assert(constant->data);
    return (ir_tensor){constant->type, (void *)constant->data};
}

int64_t ir_tensor_count(const ir_tensor *tensor) {
    return ir_type_count(&tensor->type).constant;
}

size_t ir_tensor_bytes(const ir_tensor *tensor) {
    return (size_t)ir_type_bytes(&tensor->type);
}

/* The two 16-bit float formats differ only in how many of their bits are the fraction. */
enum { FLOAT16_FRACTION = 10, BFLOAT16_FRACTION = 7, SIGN_BIT = 0x8000 };

static double widen(unsigned bits, int fraction_bits) {
    int top_exponent = (SIGN_BIT >> fraction_bits) - 1;
    int exponent = (int)(bits >> fraction_bits) & top_exponent;
    unsigned fraction = bits & ((1U << fraction_bits) - 1);
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent != top_exponent) {
        unsigned significand = exponent ? fraction | 1U << fraction_bits : fraction;
        magnitude = ldexp(significand, (exponent ? exponent : 1) - top_exponent / 2 - fraction_bits);
    }
    return bits & SIGN_BIT ? -magnitude : magnitude;
}

static uint16_t narrow(double number, int fraction_bits) {
    int top_exponent = (SIGN_BIT >> fraction_bits) - 1, bias = top_exponent / 2;
    unsigned sign = signbit(number) ? SIGN_BIT : 0, infinity = (unsigned)top_exponent << fraction_bits;
    double magnitude = fabs(number);
    if (isnan(number)) return (uint16_t)(infinity | 1U << (fraction_bits - 1));
    if (magnitude >= ldexp(1, bias + 1)) return (uint16_t)(sign | infinity);
    int exponent = magnitude < ldexp(1, 1 - bias) ? 1 - bias : ilogb(magnitude);
    /* The significand's leading one, and any carry from rounding, add to the exponent field. */
    unsigned significand = (unsigned)rint(ldexp(magnitude, fraction_bits - exponent));
    return (uint16_t)(sign | (((unsigned)(exponent + bias - 1) << fraction_bits) + significand));
}

static int64_t truncate_to_integer(double number, ir_dtype dtype) {
    if (isnan(number)) return 0;
    if (dtype == IR_UINT64 && number >= 0x1p63) return number >= 0x1p64 ? -1 : (int64_t)(uint64_t)number;
    return number >= 0x1p63 ? INT64_MAX : number <= -0x1p63 ? INT64_MIN : (int64_t)number;
}

double ir_tensor_get(const ir_tensor *tensor, int64_t index) {
    const void *data = tensor->data;
    switch (tensor->type.dtype) {
    case IR_FLOAT32: return ((const float *)data)[index];
    case IR_FLOAT64: return ((const double *)data)[index];
    case IR_FLOAT16: return widen(((const uint16_t *)data)[index], FLOAT16_FRACTION);
    case IR_BFLOAT16: return widen(((const uint16_t *)data)[index], BFLOAT16_FRACTION);
    case IR_UINT64: return (double)((const uint64_t *)data)[index];
    default: return (double)ir_tensor_get_integer(tensor, index);
    }
}

int64_t ir_tensor_get_integer(const ir_tensor *tensor, int64_t index) {
    const void *data = tensor->data;
    assert(tensor->type.dtype != IR_UNTYPED);
    switch (tensor->type.dtype) {
    case IR_BOOL: return ((const uint8_t *)data)[index] != 0;
    case IR_UINT8: return ((const uint8_t *)data)[index];
    case IR_INT8: return ((const int8_t *)data)[index];
    case IR_UINT16: return ((const uint16_t *)data)[index];
    case IR_INT16: return ((const int16_t *)data)[index];
    case IR_UINT32: return ((const uint32_t *)data)[index];
    case IR_INT32: return ((const int32_t *)data)[index];
    case IR_UINT64:
    case IR_INT64: return ((const int64_t *)data)[index];
    default: return truncate_to_integer(ir_tensor_get(tensor, index), IR_INT64);
    }
}

void ir_tensor_set(ir_tensor *tensor, int64_t index, double number) {
    void *data = tensor->data;
    switch (tensor->type.dtype) {
    case IR_FLOAT32: ((float *)data)[index] = (float)number; break;
    case IR_FLOAT64: ((double *)data)[index] = number; break;
    case IR_FLOAT16: ((uint16_t *)data)[index] = narrow(number, FLOAT16_FRACTION); break;
    case IR_BFLOAT16: ((uint16_t *)data)[index] = narrow(number, BFLOAT16_FRACTION); break;
    case IR_BOOL: ((uint8_t *)data)[index] = number != 0; break;
    default: ir_tensor_set_integer(tensor, index, truncate_to_integer(number, tensor->type.dtype));
    }
}

void ir_tensor_set_integer(ir_tensor *tensor, int64_t index, int64_t number) {
    void *data = tensor->data;
    assert(tensor->type.dtype != IR_UNTYPED);
    switch (tensor->type.dtype) {
    case IR_BOOL: ((uint8_t *)data)[index] = number != 0; break;
    case IR_UINT8:
    case IR_INT8: ((uint8_t *)data)[index] = (uint8_t)number; break;
    case IR_UINT16:
    case IR_INT16: ((uint16_t *)data)[index] = (uint16_t)number; break;
    case IR_UINT32:
    case IR_INT32: ((uint32_t *)data)[index] = (uint32_t)number; break;
    case IR_UINT64:
    case IR_INT64: ((int64_t *)data)[index] = number; break;
    case IR_FLOAT32: ((float *)data)[index] = (float)number; break;
    default: ir_tensor_set(tensor, index, (double)number);
    }
}

bool ir_index_next(const ir_type *type, int rank, int64_t *index) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++index[axis] < type->dims[axis].constant) return true;
        index[axis] = 0;
    }
    return false;
}

int64_t ir_index_offset(int rank, const int64_t *index, const int64_t *strides) {
    int64_t offset = 0;
    for (int axis = 0; axis < rank; axis++) offset += index[axis] * strides[axis];
    return offset;
}

void ir_tensor_broadcast_strides(const ir_tensor *tensor, int rank, int64_t *strides) {
    int64_t stride = ir_tensor_count(tensor) != 0;
    for (int axis = rank - 1, own = tensor->type.rank - 1; axis >= 0; axis--, own--) {
        int64_t dim = own < 0 ? 1 : ir_tensor_dim(tensor, own);
        strides[axis] = dim == 1 ? 0 : stride;
        stride *= dim;
    }
}

static void copy_row(char *to, const char *from, int64_t count, int64_t stride, int64_t bytes) {
    if (stride == 1)
        memcpy(to, from, (size_t)(count * bytes));
    else if (bytes == sizeof(float))
        for (int64_t i = 0; i < count; i++) memcpy(to + i * bytes, from + i * stride * bytes, sizeof(float));
    else
        for (int64_t i = 0; i < count; i++) memcpy(to + i * bytes, from + i * stride * bytes, (size_t)bytes);
}

/* Drops the axes of one element and joins those that run on into each other. At least one axis is left. */
static ir_type join_axes(const ir_type *type, const int64_t *strides, int64_t *joined_strides) {
    ir_type joined = {type->dtype, 1, {size_of(1)}};
    joined_strides[0] = 0;
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t dim = type->dims[axis].constant;
        if (dim == 1) continue;
        int last = joined.rank - 1;
        if (joined.dims[last].constant == 1 || joined_strides[last] == dim * strides[axis])
            joined.dims[last].constant *= dim;
        else
            joined.dims[joined.rank++] = size_of(dim);
        joined_strides[joined.rank - 1] = strides[axis];
    }
    return joined;
}

void ir_tensor_copy_strided(ir_tensor *result, const ir_tensor *source, int64_t offset, const int64_t *strides) {
    enum { BAND = 64 }; /* a transposition goes in bands of columns, whose source lines stay in the cache */
    if (ir_tensor_count(result) == 0) return;
    int64_t steps[IR_MAX_RANK], index[IR_MAX_RANK] = {0}, bytes = ir_dtype_bytes(result->type.dtype);
    ir_type shape = join_axes(&result->type, strides, steps);
    int last = shape.rank - 1;
    int64_t width = shape.dims[last].constant, band = steps[last] > 1 ? BAND : width;
    for (int64_t column = 0; column < width; column += band) {
        int64_t count = width - column < band ? width - column : band, written = column;
        do {
            int64_t from = offset + column * steps[last] + ir_index_offset(last, index, steps);
            copy_row((char *)result->data + written * bytes, (const char *)source->data + from * bytes, count,
                     steps[last], bytes);
            written += width;
        } while (ir_index_next(&shape, last, index));
    }
}

void ir_tensor_cast_into(ir_tensor *result, const ir_tensor *tensor) {
    ir_dtype from = tensor->type.dtype, to = result->type.dtype;
    int64_t count = ir_tensor_count(result);
    if (from == to)
        memcpy(result->data, tensor->data, ir_tensor_bytes(result));
    else if (ir_dtype_is_float(from) || (from == IR_UINT64 && ir_dtype_is_float(to)))
        for (int64_t i = 0; i < count; i++) ir_tensor_set(result, i, ir_tensor_get(tensor, i));
    else
        for (int64_t i = 0; i < count; i++) ir_tensor_set_integer(result, i, ir_tensor_get_integer(tensor, i));
}

void ir_tensor_transpose_into(ir_tensor *result, const ir_tensor *tensor, const int64_t *permutation) {
    int64_t dense[IR_MAX_RANK], strides[IR_MAX_RANK];
    ir_tensor_broadcast_strides(tensor, tensor->type.rank, dense);
    for (int axis = 0; axis < tensor->type.rank; axis++) strides[axis] = dense[permutation[axis]];
    ir_tensor_copy_strided(result, tensor, 0, strides);
}

void ir_tensor_expand_into(ir_tensor *result, const ir_tensor *tensor) {
    int64_t strides[IR_MAX_RANK];
    ir_tensor_broadcast_strides(tensor, result->type.rank, strides);
    ir_tensor_copy_strided(result, tensor, 0, strides);
}

static ir_tensor create_like(ir_context *context, ir_type shape, ir_dtype dtype) {
    shape.dtype = dtype;
    return ir_tensor_create(context, &shape);
}

ir_tensor ir_tensor_cast(ir_context *context, const ir_tensor *tensor, ir_dtype dtype) {
    ir_tensor result = create_like(context, tensor->type, dtype);
    ir_tensor_cast_into(&result, tensor);
    return result;
}

ir_tensor ir_tensor_transpose(ir_context *context, const ir_tensor *tensor, const int64_t *permutation) {
    ir_tensor result = ir_tensor_create(context, &tensor->type);
    for (int axis = 0; axis < tensor->type.rank; axis++) result.type.dims[axis] = tensor->type.dims[permutation[axis]];
    ir_tensor_transpose_into(&result, tensor, permutation);
    return result;
}

ir_tensor ir_tensor_expand(ir_context *context, const ir_tensor *tensor, const ir_type *shape) {
    ir_tensor result = create_like(context, *shape, tensor->type.dtype);
    ir_tensor_expand_into(&result, tensor);
    return result;
}

void ir_tensor_release(ir_context *context, ir_tensor *tensor) {
    ir_release(context, tensor->data, ir_tensor_bytes(tensor));
    tensor->data = NULL;
}

void ir_tensor_copy(ir_tensor *result, int64_t to, const ir_tensor *source, int64_t from, int64_t count) {
    int64_t bytes = ir_dtype_bytes(result->type.dtype);
    copy_row((char *)result->data + to * bytes, (const char *)source->data + from * bytes, count, 1, bytes);
}
