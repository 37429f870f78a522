/* Operators that read an image at places which the data gives: GridSample, RoiAlign and MaxRoiPool. */
#pragma once

#include <math.h>

#include "runtime_min/ops/elements.h"
#include "runtime_min/ops/resize.h"

/* The floor of any number, NaN too, held far enough inside int64_t to add to. */
RT_INLINE int64_t rt_floor_coordinate(double x) {
    int64_t whole = (int64_t)(x > -1e15 ? (x < 1e15 ? x : 1e15) : -1e15);
    return whole - ((double)whole > x);
}

RT_INLINE int64_t rt_clamp_index(int64_t index, int64_t low, int64_t high) {
    return index < low ? low : index > high ? high : index;
}

/* The elements of one axis that a sample reads. */
typedef struct {
    int64_t count, index[4];
    double weight[4];
} rt_taps;

RT_INLINE void rt_push_tap(rt_taps *taps, int64_t index, double weight) {
    taps->index[taps->count] = index;
    taps->weight[taps->count++] = weight;
}

typedef struct {
    int taps; /* on each axis: 1 for nearest, 2 for linear, 4 for cubic */
    int align_corners, border, reflection;
} rt_grid_mode;

/* Brings an index inside the axis as the padding says; -1 where the padding is zeros. */
RT_FUNCTION int64_t rt_pad_index(int64_t index, int64_t length, const rt_grid_mode *mode) {
    if (index >= 0 && index < length) return index;
    if (length == 0 || !(mode->border || mode->reflection)) return -1;
    if (mode->border || length == 1) return rt_clamp_index(index, 0, length - 1);
    int64_t period = 2 * (length - mode->align_corners);
    index = (index % period + period) % period;
    return index < length ? index : period - index - !mode->align_corners;
}

/* `place` runs from -1 to 1 over the axis. It is scaled in the grid's own precision, which decides ties. */
RT_FUNCTION void rt_grid_taps(rt_taps *taps, double place, int single, int64_t length, const rt_grid_mode *mode) {
    double x = single ? (float)(place + 1) : place + 1;
    x *= (double)(length - mode->align_corners);
    x = ((single ? (float)x : x) - !mode->align_corners) / 2;
    int64_t first = rt_floor_coordinate(mode->taps == 1 ? rint(x) : x) - (mode->taps == 4);
    taps->count = 0;
    for (int i = 0; i < mode->taps; i++) {
        int64_t index = rt_pad_index(first + i, length, mode);
        double distance = fabs(x - (double)(first + i));
        if (index < 0 || distance > 2) continue;
        rt_push_tap(taps, index,
                    mode->taps == 1   ? 1
                    : mode->taps == 2 ? 1 - distance
                                      : rt_cubic_weight(-0.75, distance));
    }
}

/* One element that a sample reads, within a channel. */
typedef struct {
    int64_t offset;
    double weight;
} rt_sample_term;

/* Multiplies out the terms so far with the taps of the next axis, in place. Returns the new count. */
RT_INLINE int64_t rt_extend_terms(rt_sample_term *terms, int64_t count, const rt_taps *taps, int64_t length) {
    for (int64_t i = count; i-- > 0;) {
        rt_sample_term term = terms[i];
        for (int64_t j = 0; j < taps->count; j++) {
            terms[i * taps->count + j].offset = term.offset * length + taps->index[j];
            terms[i * taps->count + j].weight = term.weight * taps->weight[j];
        }
    }
    return count * taps->count;
}

RT_INLINE double rt_sum_terms(const rt_tensor *x, int64_t first, const rt_sample_term *terms, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += terms[i].weight * rt_get_real(x, first + terms[i].offset);
    return sum;
}

/* Lists what the grid's point number `point` reads in an image of these lengths. Its coordinates come last axis first.
 */
RT_FUNCTION int64_t rt_grid_terms(rt_sample_term *terms, const int64_t *lengths, const rt_tensor *grid, int64_t point,
                                  const rt_grid_mode *mode) {
    int64_t count = 1, at = (point + 1) * (grid->rank - 2);
    terms[0].offset = 0;
    terms[0].weight = 1;
    for (int axis = 0; axis < grid->rank - 2; axis++) {
        rt_taps taps;
        rt_grid_taps(&taps, rt_get_real(grid, --at), grid->dtype == RT_FLOAT32, lengths[axis], mode);
        count = rt_extend_terms(terms, count, &taps, lengths[axis]);
    }
    return count;
}

/* Points are sampled a run at a time, so that each channel is read and written in one stretch. */
enum { RT_GRID_RUN = 32 };

/* Samples one channel, from `from` in x to `to` in y. Point i has counts[i] terms, from terms[i * room]. */
RT_INLINE void rt_sample_run(const rt_tensor *x, int64_t from, const rt_tensor *y, int64_t to, int64_t length,
                             const rt_sample_term *terms, int64_t room, const int64_t *counts) {
    const float *plane = x->dtype == RT_FLOAT32 ? (const float *)x->data + from : NULL;
    for (int64_t i = 0; i < length; i++, terms += room) {
        if (plane && counts[i] == 4)
            ((float *)y->data)[to + i] =
                (float)((terms[0].weight * plane[terms[0].offset] + terms[1].weight * plane[terms[1].offset]) +
                        (terms[2].weight * plane[terms[2].offset] + terms[3].weight * plane[terms[3].offset]));
        else
            rt_set_real(y, to + i, rt_sum_terms(x, from, terms, counts[i]));
    }
}

RT_INLINE rt_grid_mode rt_grid_mode_of(const rt_call *call) {
    rt_grid_mode mode = {2, rt_int_attribute(call, 0) != 0, rt_attribute_is(call, 2, "border"),
                         rt_attribute_is(call, 2, "reflection")};
    if (!rt_attribute_is(call, 1, "linear")) mode.taps = rt_attribute_is(call, 1, "cubic") ? 4 : 1;
    return mode;
}

/* GridSample(x, grid; align_corners, mode, padding_mode). Scratch: taps ^ spatial axes terms for each point of a run.
 */
RT_FUNCTION int rt_grid_sample(const rt_call *call) {
    const rt_tensor x = call->inputs[0], y = call->outputs[0];
    rt_grid_mode mode = rt_grid_mode_of(call);
    rt_sample_term *terms = (rt_sample_term *)call->scratch;
    int64_t channels = x.dims[1], area = rt_span(&x, 2, x.rank), points = rt_span(&y, 2, y.rank), room = 1;
    for (int axis = 2; axis < x.rank; axis++) room *= mode.taps;
    for (int64_t image = 0; image < x.dims[0]; image++) {
        for (int64_t first = 0; first < points; first += RT_GRID_RUN) {
            int64_t length = points - first < RT_GRID_RUN ? points - first : RT_GRID_RUN, counts[RT_GRID_RUN];
            for (int64_t i = 0; i < length; i++)
                counts[i] =
                    rt_grid_terms(terms + i * room, x.dims + 2, &call->inputs[1], image * points + first + i, &mode);
            for (int64_t plane = image * channels; plane < (image + 1) * channels; plane++)
                rt_sample_run(&x, plane * area, &y, plane * points + first, length, terms, room, counts);
        }
    }
    return RT_OK;
}

/* Adds four weighted pixels to `sums`. At -O2 gcc makes vector code only of a loop that it knows has no remainder. */
RT_FUNCTION RT_NOINLINE void rt_add_pixels(float *RT_RESTRICT sums, const float *RT_RESTRICT image, ptrdiff_t channels,
                                           const rt_sample_term *terms) {
    const float *a = image + terms[0].offset * channels, *b = image + terms[1].offset * channels;
    const float *c = image + terms[2].offset * channels, *d = image + terms[3].offset * channels;
    const float w[4] = {(float)terms[0].weight, (float)terms[1].weight, (float)terms[2].weight, (float)terms[3].weight};
    const ptrdiff_t whole = channels & ~(ptrdiff_t)7;
    for (ptrdiff_t i = 0; i < whole; i++) sums[i] += (w[0] * a[i] + w[1] * b[i]) + (w[2] * c[i] + w[3] * d[i]);
    for (ptrdiff_t i = whole; i < channels; i++) sums[i] += (w[0] * a[i] + w[1] * b[i]) + (w[2] * c[i] + w[3] * d[i]);
}

/* aotc.GridSample: the same for float32, where the channels of x and of the result come last. */
RT_FUNCTION int rt_grid_sample_channels_last(const rt_call *call) {
    const rt_tensor *x = &call->inputs[0], *y = call->outputs;
    const rt_grid_mode mode = rt_grid_mode_of(call);
    const ptrdiff_t channels = (ptrdiff_t)x->dims[x->rank - 1];
    const int64_t points = rt_span(y, 1, y->rank - 1), image_floats = rt_span(x, 1, x->rank);
    rt_sample_term *terms = (rt_sample_term *)call->scratch;
    for (int64_t point = 0; point < x->dims[0] * points; point++) {
        const float *image = (const float *)x->data + point / points * image_floats;
        float *sums = (float *)y->data + point * channels;
        int64_t count = rt_grid_terms(terms, x->dims + 1, &call->inputs[1], point, &mode), i = 0;
        for (ptrdiff_t c = 0; c < channels; c++) sums[c] = 0;
        for (; i + 4 <= count; i += 4) rt_add_pixels(sums, image, channels, terms + i);
        for (; i < count; i++)
            for (ptrdiff_t c = 0; c < channels; c++)
                sums[c] += (float)terms[i].weight * image[terms[i].offset * channels + c];
    }
    return RT_OK;
}

/* One axis of a region: where it starts, the size of a bin, and the samples in each. */
typedef struct {
    double start, bin;
    int64_t samples, length;
} rt_region_axis;

/* Axis 0 is the height. */
RT_FUNCTION rt_region_axis rt_align_axis(const rt_call *call, int64_t region, int axis, int64_t length) {
    float scale = (float)call->attributes[5].floats[0], shift = rt_attribute_is(call, 0, "half_pixel") ? 0.5f : 0;
    float start = (float)rt_get_real(&call->inputs[1], 4 * region + 1 - axis) * scale - shift;
    float size = (float)rt_get_real(&call->inputs[1], 4 * region + 3 - axis) * scale - shift - start;
    if (shift == 0 && size < 1) size = 1;
    float bin = size / (float)call->outputs[0].dims[2 + axis];
    rt_region_axis result = {start, bin, rt_int_attribute(call, 4), length};
    if (result.samples <= 0) result.samples = -rt_floor_coordinate(-bin);
    return result;
}

/* A sample up to one element outside the image reads its edge; one further out reads nothing. */
RT_FUNCTION void rt_align_taps(rt_taps *taps, const rt_region_axis *axis, int64_t bin, int64_t sample) {
    double x = axis->start + ((double)bin + ((double)sample + 0.5) / (double)axis->samples) * axis->bin;
    taps->count = 0;
    if (x < -1 || x > (double)axis->length || axis->length == 0) return;
    int64_t low = rt_clamp_index(rt_floor_coordinate(x), 0, axis->length - 1);
    double fraction = x < 0 || low == axis->length - 1 ? 0 : x - (double)low;
    rt_push_tap(taps, low, 1 - fraction);
    rt_push_tap(taps, low + (low < axis->length - 1), fraction);
}

/* ONNX's "max" mode takes the largest of the weighted corners, and not of their sum. */
RT_FUNCTION double rt_largest_term(const rt_tensor *x, int64_t first, const rt_sample_term *terms, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double term = terms[i].weight * rt_get_real(x, first + terms[i].offset);
        if (i == 0 || term > largest) largest = term;
    }
    return largest;
}

/* One bin of a region, and how many samples it has. */
typedef struct {
    rt_region_axis axes[2];
    int64_t image, place[2], samples;
} rt_bin;

/* Lists the pixels that a sample reads, which are four or none, and returns their number. */
RT_FUNCTION int64_t rt_align_terms(rt_sample_term *terms, const rt_bin *bin, int64_t sample, double weight) {
    int64_t count = 1, place[2] = {sample / bin->axes[1].samples, sample % bin->axes[1].samples};
    terms[0].offset = 0;
    terms[0].weight = weight;
    for (int axis = 0; axis < 2; axis++) {
        rt_taps taps;
        rt_align_taps(&taps, &bin->axes[axis], bin->place[axis], place[axis]);
        count = rt_extend_terms(terms, count, &taps, bin->axes[axis].length);
    }
    return count;
}

/* Pools one bin of every channel, into the result from `to` on. Scratch: a double for each channel. */
RT_FUNCTION void rt_align_planes(const rt_call *call, const rt_bin *bin, int64_t to) {
    const rt_tensor *x = &call->inputs[0], *y = call->outputs;
    double *pooled = (double *)call->scratch;
    int64_t channels = x->dims[1], area = x->dims[2] * x->dims[3];
    int average = rt_attribute_is(call, 1, "avg");
    for (int64_t channel = 0; channel < channels; channel++) pooled[channel] = 0;
    for (int64_t sample = 0; sample < bin->samples; sample++) {
        rt_sample_term terms[4];
        int64_t count = rt_align_terms(terms, bin, sample, average ? 1 / (double)bin->samples : 1);
        for (int64_t channel = 0; channel < channels; channel++) {
            int64_t first = (bin->image * channels + channel) * area;
            if (average) {
                pooled[channel] += rt_sum_terms(x, first, terms, count);
            } else {
                double largest = rt_largest_term(x, first, terms, count);
                if (sample == 0 || largest > pooled[channel]) pooled[channel] = largest;
            }
        }
    }
    for (int64_t channel = 0; channel < channels; channel++)
        rt_set_real(y, to + channel * y->dims[2] * y->dims[3], pooled[channel]);
}

/* As rt_align_planes, for the average of a float32 image whose channels come last. */
RT_FUNCTION void rt_align_pixels(const rt_call *call, const rt_bin *bin, int64_t to) {
    const rt_tensor *x = &call->inputs[0], *y = call->outputs;
    const ptrdiff_t channels = (ptrdiff_t)x->dims[3], bins = (ptrdiff_t)(y->dims[2] * y->dims[3]);
    float *sums = (float *)call->scratch;
    for (ptrdiff_t channel = 0; channel < channels; channel++) sums[channel] = 0;
    for (int64_t sample = 0; sample < bin->samples; sample++) {
        rt_sample_term terms[4];
        if (rt_align_terms(terms, bin, sample, 1 / (double)bin->samples))
            rt_add_pixels(sums, (const float *)x->data + bin->image * rt_span(x, 1, 4), channels, terms);
    }
    for (ptrdiff_t channel = 0; channel < channels; channel++) ((float *)y->data)[to + channel * bins] = sums[channel];
}

/* Pools each bin of each region. `lengths` are the image's height and width. A region so far beyond those that it would
 * take all but for ever is a bad value. */
RT_FUNCTION int rt_align_regions(const rt_call *call, const int64_t *lengths,
                                 void (*pool)(const rt_call *call, const rt_bin *bin, int64_t to)) {
    const rt_tensor *y = call->outputs;
    int64_t bins = y->dims[2] * y->dims[3];
    for (int64_t region = 0; region < y->dims[0]; region++) {
        rt_bin bin = {{rt_align_axis(call, region, 0, lengths[0]), rt_align_axis(call, region, 1, lengths[1])},
                      rt_get_integer(&call->inputs[2], region),
                      {0, 0},
                      0};
        int64_t down = bin.axes[0].samples, across = bin.axes[1].samples;
        if (bin.image < 0 || bin.image >= call->inputs[0].dims[0]) return RT_ERROR_INDEX;
        if (down > 4096 + lengths[0] || across > 4096 + lengths[1]) return RT_ERROR_VALUE;
        bin.samples = down > 0 && across > 0 ? down * across : 0;
        for (int64_t i = 0; i < bins; i++, rt_next_position(bin.place, y->dims + 2, 2))
            pool(call, &bin, region * y->dims[1] * bins + i);
    }
    return RT_OK;
}

/* RoiAlign(x, regions, images; coordinate_transformation_mode, mode, output_height, output_width, sampling_ratio,
 * spatial_scale) */
RT_FUNCTION int rt_roi_align(const rt_call *call) {
    return rt_align_regions(call, call->inputs[0].dims + 2, rt_align_planes);
}

/* aotc.RoiAlign: the same, where the channels of x come last. */
RT_FUNCTION int rt_roi_align_channels_last(const rt_call *call) {
    return rt_align_regions(call, call->inputs[0].dims + 1, rt_align_pixels);
}

/* The elements range[0]..range[1]-1 that a bin covers on one axis, where axis 0 is the height. */
RT_FUNCTION void rt_pool_range(int64_t *range, const rt_call *call, int64_t region, int axis, int64_t bin) {
    float scale = (float)call->attributes[1].floats[0];
    int64_t start = rt_floor_coordinate(roundf((float)rt_get_real(&call->inputs[1], 5 * region + 2 - axis) * scale));
    int64_t end = rt_floor_coordinate(roundf((float)rt_get_real(&call->inputs[1], 5 * region + 4 - axis) * scale));
    float size = (float)(end > start ? end - start + 1 : 1) / (float)call->outputs[0].dims[2 + axis];
    int64_t length = call->inputs[0].dims[2 + axis];
    range[0] = rt_clamp_index(start + rt_floor_coordinate((float)bin * size), 0, length);
    range[1] = rt_clamp_index(start - rt_floor_coordinate(-(float)(bin + 1) * size), 0, length);
}

/* The largest element of a rectangle of one plane; 0 if it is empty. */
RT_FUNCTION double rt_largest_within(const rt_tensor *x, int64_t plane, const int64_t *rows, const int64_t *columns) {
    double largest = 0;
    for (int64_t row = rows[0]; row < rows[1]; row++) {
        for (int64_t column = columns[0]; column < columns[1]; column++) {
            double value = rt_get_real(x, (plane * x->dims[2] + row) * x->dims[3] + column);
            if (value > largest || (row == rows[0] && column == columns[0])) largest = value;
        }
    }
    return largest;
}

/* MaxRoiPool(x, regions; pooled_shape, spatial_scale) */
RT_FUNCTION int rt_max_roi_pool(const rt_call *call) {
    const rt_tensor *x = &call->inputs[0], *y = call->outputs;
    int64_t channels = y->dims[1], bins = y->dims[2] * y->dims[3];
    for (int64_t region = 0; region < y->dims[0]; region++) {
        int64_t image = rt_floor_coordinate(rt_get_real(&call->inputs[1], 5 * region)), rows[2], columns[2];
        if (image < 0 || image >= x->dims[0]) return RT_ERROR_INDEX;
        for (int64_t bin = 0; bin < bins; bin++) {
            rt_pool_range(rows, call, region, 0, bin / y->dims[3]);
            rt_pool_range(columns, call, region, 1, bin % y->dims[3]);
            for (int64_t channel = 0; channel < channels; channel++)
                rt_set_real(y, (region * channels + channel) * bins + bin,
                            rt_largest_within(x, image * channels + channel, rows, columns));
        }
    }
    return RT_OK;
}
