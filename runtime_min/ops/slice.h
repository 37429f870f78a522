/* Slices whose ends are only known at run time. */
#pragma once

#include "runtime_min/ops/elements.h"

/* Counts a negative position from the end, and clamps it. */
RT_INLINE int64_t rt_slice_position(int64_t position, int64_t length, int64_t lowest, int64_t highest) {
    if (position < 0) position += length;
    if (position < lowest) position = lowest;
    return position > highest ? highest : position;
}

/* As in ONNX Runtime, the highest int32 or int64 means "to the end" in either direction. */
RT_INLINE int64_t rt_slice_end(int64_t end, int64_t step) {
    return step < 0 && (end == INT32_MAX || end == INT64_MAX) ? INT64_MIN : end;
}

/* Lists the indices that a start, an end and a step take from an axis, whose length is the attribute. */
RT_FUNCTION int rt_slice_indices(const rt_call *call) {
    int64_t length = rt_int_attribute(call, 0), step = rt_get_integer(&call->inputs[2], 0), count = 0;
    int64_t shift = step < 0 ? -1 : 0;
    int64_t start = rt_slice_position(rt_get_integer(&call->inputs[0], 0), length, 0, length + shift);
    int64_t stated_end = rt_slice_end(rt_get_integer(&call->inputs[1], 0), step);
    int64_t end = rt_slice_position(stated_end, length, shift, length + shift);
    if (step == 0) return RT_ERROR_VALUE;
    if (step > 0 && start < end) count = (end - start - 1) / step + 1;
    if (step < 0 && start > end) count = (end - start + 1) / step + 1;
    for (int64_t i = 0; i < count; i++) ((int64_t *)call->outputs[0].data)[i] = start + i * step;
    call->outputs[0].dims[0] = count;
    return RT_OK;
}
