/* Operators that move or combine elements by position: gathers, scatters, running totals and searches. */
#pragma once

#include "runtime_min/ops/elements.h"

/* An index into `length` elements, counted from the end if negative; -1 if it lies outside. */
RT_INLINE int64_t rt_get_index(const rt_tensor *indices, int64_t at, int64_t length) {
    int64_t index = rt_get_integer(indices, at);
    if (index < -length || index >= length) return -1;
    return index < 0 ? index + length : index;
}

typedef enum { RT_REPLACE, RT_ADD, RT_MULTIPLY, RT_KEEP_LARGER, RT_KEEP_SMALLER } rt_combination;

RT_FUNCTION rt_combination rt_combination_attribute(const rt_call *call, int index) {
    if (rt_attribute_is(call, index, "add")) return RT_ADD;
    if (rt_attribute_is(call, index, "mul")) return RT_MULTIPLY;
    if (rt_attribute_is(call, index, "max")) return RT_KEEP_LARGER;
    return rt_attribute_is(call, index, "min") ? RT_KEEP_SMALLER : RT_REPLACE;
}

/* Loops over so many floats become vector code: at -O2 gcc makes that only of a loop that it knows has no remainder. */
enum { RT_BLOCK = 8 };

/* Without a branch, which the data would make unpredictable. */
RT_INLINE float rt_either_float(int takes_first, float first, float second) {
    uint32_t bits, others;
    memcpy(&bits, &first, sizeof bits);
    memcpy(&others, &second, sizeof others);
    bits ^= (bits ^ others) & ((uint32_t)takes_first - 1);
    memcpy(&first, &bits, sizeof first);
    return first;
}

/* As rt_combine does it. */
RT_INLINE float rt_combined_floats(rt_combination how, float old, float update) {
    if (how == RT_REPLACE) return update;
    if (how == RT_ADD) return old + update;
    if (how == RT_MULTIPLY) return old * update;
    int is_larger = !(update <= old) & (old == old);
    return rt_either_float(is_larger == (how == RT_KEEP_LARGER), update, old);
}

RT_INLINE void rt_combine_block(rt_combination how, float *RT_RESTRICT to, const float *RT_RESTRICT from) {
    for (int i = 0; i < RT_BLOCK; i++) to[i] = rt_combined_floats(how, to[i], from[i]);
}

/* Each common way gets a loop of its own. */
RT_FUNCTION RT_NOINLINE void rt_combine_floats(rt_combination how, float *RT_RESTRICT to, const float *RT_RESTRICT from,
                                               int64_t count) {
    int64_t i = 0;
    for (; how == RT_ADD && i + RT_BLOCK <= count; i += RT_BLOCK) rt_combine_block(RT_ADD, to + i, from + i);
    for (; how == RT_KEEP_LARGER && i + RT_BLOCK <= count; i += RT_BLOCK)
        rt_combine_block(RT_KEEP_LARGER, to + i, from + i);
    for (; i < count; i++) to[i] = rt_combined_floats(how, to[i], from[i]);
}

/* Combines one element of `from` into one of `to`. Integers wrap round. */
RT_FUNCTION void rt_combine(rt_combination how, const rt_tensor *to, int64_t to_at, const rt_tensor *from,
                            int64_t from_at) {
    if (how == RT_REPLACE) {
        rt_copy_elements(to, to_at, from, from_at, 1);
    } else if (how == RT_KEEP_LARGER || how == RT_KEEP_SMALLER) {
        int larger = rt_order_key(from, from_at) > rt_order_key(to, to_at);
        if (larger == (how == RT_KEEP_LARGER)) rt_copy_elements(to, to_at, from, from_at, 1);
    } else if (rt_holds_reals(to)) {
        double a = rt_get_real(to, to_at), b = rt_get_real(from, from_at);
        rt_set_real(to, to_at, how == RT_ADD ? a + b : a * b);
    } else {
        uint64_t a = (uint64_t)rt_get_integer(to, to_at), b = (uint64_t)rt_get_integer(from, from_at);
        rt_set_integer(to, to_at, how == RT_ADD ? a + b : a * b);
    }
}

/* Walks the indices of GatherElements or ScatterElements a row at a time. Index number i of the row picks the element
 * of the data at start + i * step + index * stride. */
typedef struct {
    int64_t position[10], row_length, start, step, stride, limit;
} rt_index_rows;

RT_INLINE rt_index_rows rt_first_index_row(const rt_tensor *data, const rt_tensor *indices, int axis) {
    rt_index_rows row = {{0},
                         indices->dims[data->rank - 1],
                         0,
                         axis != data->rank - 1,
                         rt_span(data, axis + 1, data->rank),
                         data->dims[axis]};
    return row;
}

RT_INLINE void rt_next_index_row(rt_index_rows *row, const rt_tensor *data, const rt_tensor *indices, int axis) {
    rt_next_position(row->position, indices->dims, data->rank - 1);
    row->start = 0;
    for (int i = 0; i < data->rank; i++) row->start = row->start * data->dims[i] + (i == axis ? 0 : row->position[i]);
}

/* GatherElements(data, indices; axis) */
RT_FUNCTION int rt_gather_elements(const rt_call *call) {
    const rt_tensor data = call->inputs[0], indices = call->inputs[1], result = call->outputs[0];
    int axis = (int)rt_int_attribute(call, 0);
    rt_index_rows row = rt_first_index_row(&data, &indices, axis);
    for (int64_t at = 0, count = rt_count(&indices); at < count; rt_next_index_row(&row, &data, &indices, axis)) {
        for (int64_t i = 0; i < row.row_length; i++, at++) {
            int64_t index = rt_get_index(&indices, at, row.limit),
                    offset = row.start + i * row.step + index * row.stride;
            if (index < 0) return RT_ERROR_INDEX;
            if (data.dtype == RT_FLOAT32)
                ((float *)result.data)[at] = ((const float *)data.data)[offset];
            else
                rt_copy_elements(&result, at, &data, offset, 1);
        }
    }
    return RT_OK;
}

/* ScatterElements(data, indices, updates; axis, reduction) */
RT_FUNCTION int rt_scatter_elements(const rt_call *call) {
    const rt_tensor data = call->inputs[0], indices = call->inputs[1], updates = call->inputs[2];
    float *floats = data.dtype == RT_FLOAT32 ? (float *)call->outputs[0].data : NULL;
    int axis = (int)rt_int_attribute(call, 0);
    rt_combination how = rt_combination_attribute(call, 1);
    rt_index_rows row = rt_first_index_row(&data, &indices, axis);
    rt_copy_elements(call->outputs, 0, &data, 0, rt_count(&data));
    for (int64_t at = 0, count = rt_count(&indices); at < count; rt_next_index_row(&row, &data, &indices, axis)) {
        for (int64_t i = 0; i < row.row_length; i++, at++) {
            int64_t index = rt_get_index(&indices, at, row.limit),
                    offset = row.start + i * row.step + index * row.stride;
            if (index < 0) return RT_ERROR_INDEX;
            if (floats)
                floats[offset] = rt_combined_floats(how, floats[offset], ((const float *)updates.data)[at]);
            else
                rt_combine(how, call->outputs, offset, &call->inputs[2], at);
        }
    }
    return RT_OK;
}

/* The number of the slice of `data` that a tuple of indices picks, starting at `first_axis` within one batch; -1 if it
 * lies outside. */
RT_INLINE int64_t rt_slice_number(const rt_tensor *data, int64_t batch, int first_axis, const rt_tensor *indices,
                                  int64_t tuple) {
    int64_t depth = indices->dims[indices->rank - 1], slice = batch;
    for (int i = 0; i < depth; i++) {
        int64_t length = data->dims[first_axis + i], index = rt_get_index(indices, tuple * depth + i, length);
        if (index < 0) return -1;
        slice = slice * length + index;
    }
    return slice;
}

/* GatherND(data, indices; batch_dims) */
RT_FUNCTION int rt_gather_nd(const rt_call *call) {
    const rt_tensor *data = &call->inputs[0], *indices = &call->inputs[1];
    int batch_rank = (int)rt_int_attribute(call, 0), last = indices->rank - 1;
    int64_t batches = rt_span(indices, 0, batch_rank), tuples = rt_span(indices, batch_rank, last);
    int64_t run = rt_span(data, batch_rank + (int)indices->dims[last], data->rank);
    for (int64_t batch = 0; batch < batches; batch++) {
        for (int64_t tuple = batch * tuples; tuple < (batch + 1) * tuples; tuple++) {
            int64_t slice = rt_slice_number(data, batch, batch_rank, indices, tuple);
            if (slice < 0) return RT_ERROR_INDEX;
            rt_copy_elements(call->outputs, tuple * run, data, slice * run, run);
        }
    }
    return RT_OK;
}

/* ScatterND(data, indices, updates; reduction) */
RT_FUNCTION int rt_scatter_nd(const rt_call *call) {
    const rt_tensor *data = &call->inputs[0], *indices = &call->inputs[1], *updates = &call->inputs[2];
    rt_combination how = rt_combination_attribute(call, 0);
    int last = indices->rank - 1;
    int64_t tuples = rt_span(indices, 0, last), run = rt_span(data, (int)indices->dims[last], data->rank);
    rt_copy_elements(call->outputs, 0, data, 0, rt_count(data));
    for (int64_t tuple = 0; tuple < tuples; tuple++) {
        int64_t slice = rt_slice_number(data, 0, 0, indices, tuple);
        if (slice < 0) return RT_ERROR_INDEX;
        if (how == RT_REPLACE)
            rt_copy_elements(call->outputs, slice * run, updates, tuple * run, run);
        else if (data->dtype == RT_FLOAT32 && run > 0)
            rt_combine_floats(how, (float *)call->outputs->data + slice * run,
                              (const float *)updates->data + tuple * run, run);
        else
            for (int64_t i = 0; i < run; i++) rt_combine(how, call->outputs, slice * run + i, updates, tuple * run + i);
    }
    return RT_OK;
}

/* Running sums or products along one line, which starts at `at` and goes on by `step`. */
RT_FUNCTION void rt_accumulate_line(const rt_tensor *x, const rt_tensor *y, int64_t at, int64_t step, int64_t length,
                                    int multiply, int exclusive) {
    double real = multiply;
    uint64_t integer = (uint64_t)multiply;
    for (int64_t i = 0; i < length; i++, at += step) {
        if (rt_holds_reals(x)) {
            double next = multiply ? real * rt_get_real(x, at) : real + rt_get_real(x, at);
            rt_set_real(y, at, exclusive ? real : next);
            real = next;
        } else {
            uint64_t value = (uint64_t)rt_get_integer(x, at), next = multiply ? integer * value : integer + value;
            rt_set_integer(y, at, exclusive ? integer : next);
            integer = next;
        }
    }
}

/* The same for sums of floats, along a block of neighbouring lines. */
RT_FUNCTION RT_NOINLINE void rt_sum_lines(const float *RT_RESTRICT x, float *RT_RESTRICT y, int64_t step,
                                          int64_t length) {
    double sums[RT_BLOCK] = {0};
    for (int64_t at = 0; length > 0; length--, at += step)
        for (int i = 0; i < RT_BLOCK; i++) y[at + i] = (float)(sums[i] += x[at + i]);
}

RT_FUNCTION int rt_accumulate(const rt_call *call, int multiply) {
    const rt_tensor *x = &call->inputs[0];
    int64_t axis = rt_get_index(&call->inputs[1], 0, x->rank);
    if (axis < 0) return RT_ERROR_VALUE;
    rt_lines lines = rt_lines_along(x, (int)axis);
    int exclusive = rt_int_attribute(call, 0) != 0, reverse = rt_int_attribute(call, 1) != 0;
    int is_plain = x->dtype == RT_FLOAT32 && !multiply && !exclusive && lines.length > 0;
    int64_t step = reverse ? -lines.inner : lines.inner;
    for (int64_t outer = 0; outer < lines.outer; outer++) {
        int64_t at = (outer * lines.length + (reverse ? lines.length - 1 : 0)) * lines.inner, end = at + lines.inner;
        for (; is_plain && at + RT_BLOCK <= end; at += RT_BLOCK)
            rt_sum_lines((const float *)x->data + at, (float *)call->outputs->data + at, step, lines.length);
        for (; at < end; at++) rt_accumulate_line(x, call->outputs, at, step, lines.length, multiply, exclusive);
    }
    return RT_OK;
}

/* CumSum(x, axis; exclusive, reverse) */
RT_FUNCTION int rt_cumulative_sum(const rt_call *call) {
    return rt_accumulate(call, 0);
}

/* CumProd(x, axis; exclusive, reverse) */
RT_FUNCTION int rt_cumulative_product(const rt_call *call) {
    return rt_accumulate(call, 1);
}

/* The first place of the largest of sign * x along a line; or -1 if the sum shows that there may be a NaN. */
RT_INLINE int64_t rt_largest_float(const float *x, rt_lines lines, float sign) {
    float largest = sign * x[0], sum = 0;
    int64_t best = 0;
    for (int64_t i = 0; i < lines.length; i++) {
        float value = sign * x[i * lines.inner];
        largest = value > largest ? value : largest;
        sum += value;
    }
    if (sum != sum) return -1;
    while (best < lines.length - 1 && sign * x[best * lines.inner] < largest) best++;
    return best;
}

/* The same for a block of neighbouring lines. Returns whether the places hold. */
RT_FUNCTION int rt_largest_floats(const float *x, rt_lines lines, float sign, int64_t *places) {
    float largest[RT_BLOCK], sums[RT_BLOCK] = {0}, sum = 0;
    int32_t best[RT_BLOCK] = {0};
    for (int i = 0; i < RT_BLOCK; i++) largest[i] = sign * x[i];
    for (int32_t place = 0; place < lines.length; place++) {
        for (int i = 0; i < RT_BLOCK; i++) {
            float value = sign * x[place * lines.inner + i];
            best[i] += -(value > largest[i]) & (place - best[i]);
            largest[i] = value > largest[i] ? value : largest[i];
            sums[i] += value;
        }
    }
    for (int i = 0; i < RT_BLOCK; i++) places[i] = best[i], sum += sums[i];
    return sum == sum;
}

/* The place of the largest order key along a line, after an exclusive or with `flip`. */
RT_INLINE int64_t rt_largest_key(const rt_tensor *x, int64_t first, rt_lines lines, uint64_t flip, int last_of_equals) {
    int64_t best = 0;
    uint64_t best_key = 0;
    for (int64_t i = 0; i < lines.length; i++) {
        uint64_t key = rt_order_key(x, first + i * lines.inner) ^ flip;
        if (last_of_equals ? key >= best_key : key > best_key) best_key = key, best = i;
    }
    return best;
}

RT_FUNCTION int rt_find_extremes(const rt_call *call, uint64_t flip) {
    const rt_tensor x = call->inputs[0];
    rt_lines lines = rt_lines_along(&x, (int)rt_int_attribute(call, 0));
    int last_of_equals = rt_int_attribute(call, 2) != 0;
    int is_plain = x.dtype == RT_FLOAT32 && !last_of_equals && lines.length > 0 && lines.length <= INT32_MAX;
    float sign = flip ? -1.0f : 1.0f;
    int64_t *result = (int64_t *)call->outputs[0].data;
    for (int64_t outer = 0; outer < lines.outer; outer++) {
        int64_t first = outer * lines.length * lines.inner, end = first + lines.inner;
        while (is_plain && first + RT_BLOCK <= end &&
               rt_largest_floats((const float *)x.data + first, lines, sign, result))
            first += RT_BLOCK, result += RT_BLOCK;
        for (; first < end; first++) {
            int64_t best = is_plain ? rt_largest_float((const float *)x.data + first, lines, sign) : -1;
            *result++ = best < 0 ? rt_largest_key(&x, first, lines, flip, last_of_equals) : best;
        }
    }
    return RT_OK;
}

/* ArgMax(x; axis, keepdims, select_last_index) */
RT_FUNCTION int rt_arg_max(const rt_call *call) {
    return rt_find_extremes(call, 0);
}

/* ArgMin(x; axis, keepdims, select_last_index) */
RT_FUNCTION int rt_arg_min(const rt_call *call) {
    return rt_find_extremes(call, ~(uint64_t)0);
}

RT_INLINE int rt_is_nonzero(const rt_tensor *tensor, int64_t at) {
    return rt_holds_reals(tensor) ? rt_order_key(tensor, at) != (uint64_t)1 << 63 : rt_get_integer(tensor, at) != 0;
}

/* The first element from `at` on that is not zero, or `count`. A mask of scores over a threshold is nearly all zeros.
 */
RT_INLINE int64_t rt_next_nonzero(const rt_tensor *x, int64_t at, int64_t count) {
    for (uint64_t eight; x->dtype == RT_BOOL && at + 8 <= count; at += 8) {
        memcpy(&eight, (const char *)x->data + at, sizeof eight);
        if (eight) break;
    }
    while (at < count && !rt_is_nonzero(x, at)) at++;
    return at;
}

/* NonZero(x). The flat places go in the first row, and each later axis is then divided out of them. */
RT_FUNCTION int rt_nonzero(const rt_call *call) {
    const rt_tensor *x = &call->inputs[0];
    int64_t *result = (int64_t *)call->outputs[0].data;
    int64_t count = rt_count(x), rows = call->outputs[0].dims[0], found = 0;
    for (int64_t at = 0; (at = rt_next_nonzero(x, at, count)) < count; at++, found++)
        if (rows) result[found] = at;
    call->outputs[0].dims[1] = found;
    for (int64_t axis = rows - 1; axis > 0; axis--) {
        for (int64_t i = 0; i < found; i++) {
            result[axis * found + i] = result[i] % x->dims[axis];
            result[i] /= x->dims[axis];
        }
    }
    return RT_OK;
}

/* BitCast(x; to) */
RT_FUNCTION int rt_bit_cast(const rt_call *call) {
    const rt_tensor *result = call->outputs;
    int64_t count = rt_count(result);
    rt_copy_elements(result, 0, call->inputs, 0, count);
    if (result->dtype == RT_BOOL)
        for (int64_t i = 0; i < count; i++) rt_set_integer(result, i, (uint64_t)rt_get_integer(result, i));
    return RT_OK;
}
