/* Which elements of an axis each element of a resized axis is made from, and with what weights. */
#pragma once

#include <math.h>

#include "runtime_min/ops/elements.h"

/* The attributes of aotc.ResizeTaps. */
enum {
    RT_RESIZE_LENGTHS,
    RT_RESIZE_SCALE,
    RT_RESIZE_MODE,
    RT_RESIZE_COORDINATES,
    RT_RESIZE_ROUNDING,
    RT_RESIZE_CUBIC_A,
    RT_RESIZE_EXCLUDES_OUTSIDE,
    RT_RESIZE_ANTIALIAS
};

/* Positions are reckoned in single precision, as other runtimes do, because that decides the ties between nearest
   neighbours. The volatile keeps -ffast-math from skipping the rounding. */
RT_FUNCTION double rt_single(double x) {
    volatile float rounded = (float)x;
    return rounded;
}

typedef struct {
    double from, to, scale; /* the two lengths, and their stated ratio */
    double start, end;      /* of the region of interest */
} rt_resize_axis;

/* Where element i of the result lies in the input. */
RT_FUNCTION double rt_resize_position(const rt_call *call, const rt_resize_axis *axis, double i) {
    const int mode = RT_RESIZE_COORDINATES;
    double last = axis->from - 1, centre = rt_single((i + 0.5) / axis->scale);
    if (rt_attribute_is(call, mode, "half_pixel")) return rt_single(centre - 0.5);
    if (rt_attribute_is(call, mode, "asymmetric")) return rt_single(i / axis->scale);
    if (rt_attribute_is(call, mode, "align_corners")) return axis->to > 1 ? rt_single(i * last / (axis->to - 1)) : 0;
    if (rt_attribute_is(call, mode, "pytorch_half_pixel")) return axis->to > 1 ? rt_single(centre - 0.5) : 0;
    if (rt_attribute_is(call, mode, "tf_half_pixel_for_nn")) return centre;
    if (rt_attribute_is(call, mode, "half_pixel_symmetric")) {
        double adjustment = rt_single(axis->to / rt_single(axis->scale * axis->from));
        return rt_single(rt_single(axis->from / 2 * rt_single(1 - adjustment)) + (i + 0.5) / axis->scale - 0.5);
    }
    if (axis->to <= 1) return rt_single(rt_single(axis->start + axis->end) / 2 * last);
    double span = rt_single(rt_single(i * rt_single(axis->end - axis->start)) * last);
    return rt_single(rt_single(axis->start * last) + rt_single(span / (axis->to - 1)));
}

/* As in ONNX Runtime, a position that misses a tie by a rounding error counts as one. */
RT_FUNCTION double rt_resize_nearest(const rt_call *call, double position) {
    const double half = 0.5 + 1e-6;
    if (rt_attribute_is(call, RT_RESIZE_ROUNDING, "floor")) return floor(position);
    if (rt_attribute_is(call, RT_RESIZE_ROUNDING, "ceil")) return ceil(position);
    return rt_attribute_is(call, RT_RESIZE_ROUNDING, "round_prefer_ceil") ? floor(position + half)
                                                                          : ceil(position - half);
}

RT_INLINE double rt_cubic_weight(double a, double distance) {
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

/* The nearest index inside the axis. A NaN gives 0. */
RT_INLINE int32_t rt_resize_index(double index, double length) {
    return index >= length - 1 ? (int32_t)(length - 1) : index > 0 ? (int32_t)index : 0;
}

/* Fills in one row of each table, for a filter that is centred on `position`. */
RT_FUNCTION void rt_resize_filter(const rt_call *call, const rt_resize_axis *axis, double position, int64_t row) {
    int64_t taps = call->outputs[0].dims[1], leading_taps = taps / 2 - 1;
    int32_t *indices = (int32_t *)call->outputs[0].data + row * taps;
    float *weights = (float *)call->outputs[1].data + row * taps;
    double narrowing = rt_int_attribute(call, RT_RESIZE_ANTIALIAS) && axis->scale < 1 ? axis->scale : 1;
    double first = floor(position) - (double)leading_taps, total = 0;
    int is_cubic = rt_attribute_is(call, RT_RESIZE_MODE, "cubic");
    for (int64_t tap = 0; tap < taps; tap++) {
        double index = first + (double)tap, distance = fabs(index - position) * narrowing;
        double weight = distance < 1 ? 1 - distance : 0;
        if (is_cubic) weight = rt_cubic_weight(call->attributes[RT_RESIZE_CUBIC_A].floats[0], distance);
        if (rt_int_attribute(call, RT_RESIZE_EXCLUDES_OUTSIDE) && (index < 0 || index >= axis->from)) weight = 0;
        indices[tap] = rt_resize_index(index, axis->from);
        weights[tap] = (float)weight;
        total += weight;
    }
    for (int64_t tap = 0; total != 0 && tap < taps; tap++) weights[tap] = (float)(weights[tap] / total);
}

/* Results: int32 indices and float32 weights, each [length, taps], and whether each element lies inside the input. */
RT_FUNCTION int rt_resize_taps(const rt_call *call) {
    const int64_t *lengths = call->attributes[RT_RESIZE_LENGTHS].ints;
    const rt_tensor *region = rt_optional_input(call, 0);
    rt_resize_axis axis = {(double)lengths[0], (double)lengths[1], call->attributes[RT_RESIZE_SCALE].floats[0],
                           region ? rt_get_real(region, 0) : 0, region ? rt_get_real(region, 1) : 1};
    if (lengths[0] == 0) return lengths[1] == 0 ? RT_OK : RT_ERROR_SIZE;
    if (rt_optional_input(call, 1)) axis.scale = rt_get_real(&call->inputs[1], 0);
    if (axis.scale == 0) axis.scale = rt_single(axis.to / axis.from);
    int is_nearest = rt_attribute_is(call, RT_RESIZE_MODE, "nearest");
    for (int64_t i = 0; i < lengths[1]; i++) {
        double position = rt_resize_position(call, &axis, (double)i);
        ((uint8_t *)call->outputs[2].data)[i] = position >= 0 && position <= axis.from - 1;
        if (is_nearest) {
            ((int32_t *)call->outputs[0].data)[i] = rt_resize_index(rt_resize_nearest(call, position), axis.from);
            ((float *)call->outputs[1].data)[i] = 1;
        } else {
            rt_resize_filter(call, &axis, position, i);
        }
    }
    return RT_OK;
}
