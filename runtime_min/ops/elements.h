/* Reading and writing the elements of an rt_tensor, whatever their type.
 *
 * Arithmetic never meets float16 or bfloat16 here: both the compiler and the evaluator widen them first. */
#pragma once

#include <string.h>

#include "runtime_min/call.h"
#include "runtime_min/platform.h"

enum {
    RT_FLOAT32 = 1,
    RT_UINT8 = 2,
    RT_INT8 = 3,
    RT_UINT16 = 4,
    RT_INT16 = 5,
    RT_INT32 = 6,
    RT_INT64 = 7,
    RT_BOOL = 9,
    RT_FLOAT16 = 10,
    RT_FLOAT64 = 11,
    RT_UINT32 = 12,
    RT_UINT64 = 13,
    RT_BFLOAT16 = 16
};

RT_INLINE size_t rt_element_bytes(const rt_tensor *tensor) {
    switch (tensor->dtype) {
    case RT_FLOAT32:
    case RT_INT32:
    case RT_UINT32: return 4;
    case RT_FLOAT64:
    case RT_INT64:
    case RT_UINT64: return 8;
    case RT_UINT8:
    case RT_INT8:
    case RT_BOOL: return 1;
    default: return 2;
    }
}

RT_INLINE int rt_holds_reals(const rt_tensor *tensor) {
    return tensor->dtype == RT_FLOAT32 || tensor->dtype == RT_FLOAT64;
}

/* The product of dimensions first..end-1. */
RT_FUNCTION int64_t rt_span(const rt_tensor *tensor, int first, int end) {
    int64_t count = 1;
    for (int axis = first; axis < end; axis++) count *= tensor->dims[axis];
    return count;
}

RT_INLINE int64_t rt_count(const rt_tensor *tensor) {
    return rt_span(tensor, 0, tensor->rank);
}

/* A tensor seen as [outer, length, inner] around one axis. */
typedef struct {
    int64_t outer, length, inner;
} rt_lines;

RT_INLINE rt_lines rt_lines_along(const rt_tensor *tensor, int axis) {
    rt_lines lines = {rt_span(tensor, 0, axis), tensor->dims[axis], rt_span(tensor, axis + 1, tensor->rank)};
    return lines;
}

/* Steps a position to the next in row-major order. Returns 0 when it has come round to all zeros. */
RT_INLINE int rt_next_position(int64_t *position, const int64_t *dims, int rank) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++position[axis] < dims[axis]) return 1;
        position[axis] = 0;
    }
    return 0;
}

RT_INLINE int64_t rt_get_integer(const rt_tensor *tensor, int64_t at) {
    if (tensor->dtype == RT_INT64 || tensor->dtype == RT_UINT64) return ((const int64_t *)tensor->data)[at];
    switch (tensor->dtype) {
    case RT_INT32: return ((const int32_t *)tensor->data)[at];
    case RT_UINT32: return ((const uint32_t *)tensor->data)[at];
    case RT_INT16: return ((const int16_t *)tensor->data)[at];
    case RT_UINT16: return ((const uint16_t *)tensor->data)[at];
    case RT_INT8: return ((const int8_t *)tensor->data)[at];
    default: return ((const uint8_t *)tensor->data)[at];
    }
}

/* Keeps the low bits. */
RT_INLINE void rt_set_integer(const rt_tensor *tensor, int64_t at, uint64_t value) {
    switch (rt_element_bytes(tensor)) {
    case 8: ((uint64_t *)tensor->data)[at] = value; break;
    case 4: ((uint32_t *)tensor->data)[at] = (uint32_t)value; break;
    case 2: ((uint16_t *)tensor->data)[at] = (uint16_t)value; break;
    default: ((uint8_t *)tensor->data)[at] = (uint8_t)(tensor->dtype == RT_BOOL ? value != 0 : value);
    }
}

RT_INLINE double rt_get_real(const rt_tensor *tensor, int64_t at) {
    return tensor->dtype == RT_FLOAT32 ? ((const float *)tensor->data)[at] : ((const double *)tensor->data)[at];
}

RT_INLINE void rt_set_real(const rt_tensor *tensor, int64_t at, double value) {
    if (tensor->dtype == RT_FLOAT32)
        ((float *)tensor->data)[at] = (float)value;
    else
        ((double *)tensor->data)[at] = value;
}

/* Copies a run of elements between tensors whose elements have the same size. */
RT_INLINE void rt_copy_elements(const rt_tensor *to, int64_t to_at, const rt_tensor *from, int64_t from_at,
                                int64_t count) {
    size_t bytes = rt_element_bytes(from);
    if (count == 1 && bytes == 4)
        memcpy((char *)to->data + to_at * 4, (const char *)from->data + from_at * 4, 4);
    else if (count > 0)
        memcpy((char *)to->data + (size_t)to_at * bytes, (const char *)from->data + (size_t)from_at * bytes,
               (size_t)count * bytes);
}

/* A number that sorts as the element does. The two zeros are equal, and NaN comes last. */
RT_INLINE uint64_t rt_order_key(const rt_tensor *tensor, int64_t at) {
    const uint64_t sign = (uint64_t)1 << 63;
    if (!rt_holds_reals(tensor)) return (uint64_t)rt_get_integer(tensor, at) ^ (tensor->dtype == RT_UINT64 ? 0 : sign);
    double value = rt_get_real(tensor, at);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t magnitude = bits & ~sign;
    if (magnitude > (uint64_t)0x7ff << 52) return ~(uint64_t)0;
    return bits & sign ? sign - magnitude : sign + magnitude;
}

/* An optional input, or NULL. */
RT_INLINE const rt_tensor *rt_optional_input(const rt_call *call, int index) {
    return index < call->input_count && call->inputs[index].data ? &call->inputs[index] : NULL;
}

RT_INLINE int64_t rt_int_attribute(const rt_call *call, int index) {
    return call->attributes[index].ints[0];
}

RT_INLINE int rt_attribute_is(const rt_call *call, int index, const char *text) {
    return strcmp(call->attributes[index].text, text) == 0;
}
