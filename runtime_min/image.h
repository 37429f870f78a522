/* Where each pixel of a model's input comes from in a camera frame. Kernels and the reference evaluator share this. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime_min/platform.h"

enum { RT_FIT_STRETCH, RT_FIT_CROP, RT_FIT_LETTERBOX, RT_FIT_CORNER };

/* Along one axis: a run of the frame's pixels, and the run of the input's that it is scaled to. */
typedef struct {
    ptrdiff_t frame_first, frame_count, first, count;
} rt_image_axis;

/* The lengths of the frame and of the input, on this axis and then on the other. All are positive. */
RT_FUNCTION rt_image_axis rt_image_fit(int fit, int64_t frame, int64_t input, int64_t other_frame,
                                       int64_t other_input) {
    rt_image_axis axis = {0, (ptrdiff_t)frame, 0, (ptrdiff_t)input};
    if (fit == RT_FIT_CROP && frame * other_input > other_frame * input) {
        axis.frame_count = rt_max(1, (ptrdiff_t)((2 * other_frame * input + other_input) / (2 * other_input)));
        axis.frame_first = ((ptrdiff_t)frame - axis.frame_count) / 2;
    }
    if (fit >= RT_FIT_LETTERBOX && frame * other_input < other_frame * input) {
        axis.count = rt_max(1, (ptrdiff_t)((2 * frame * other_input + other_frame) / (2 * other_frame)));
        axis.first = fit == RT_FIT_CORNER ? 0 : ((ptrdiff_t)input - axis.count) / 2;
    }
    return axis;
}

/* Two neighbouring pixels of the frame, and the share of the second. It is negative in a letterbox's bars. */
typedef struct {
    int32_t before, after;
    float share;
} rt_image_tap;

/* Bilinear, between the centres of pixels. */
RT_INLINE rt_image_tap rt_image_tap_at(rt_image_axis axis, ptrdiff_t index) {
    const int64_t unit = 2 * (int64_t)axis.count, inside = index - axis.first;
    const int64_t place = (2 * inside + 1) * axis.frame_count - axis.count;
    rt_image_tap tap = {(int32_t)axis.frame_first, (int32_t)axis.frame_first, 0};
    if (inside < 0 || inside >= axis.count) {
        tap.share = -1;
    } else if (place > 0) {
        tap.before += (int32_t)(place / unit);
        tap.after = (int32_t)rt_min(tap.before + 1, axis.frame_first + axis.frame_count - 1);
        tap.share = (float)(place % unit) / (float)unit;
    }
    return tap;
}

/* Two bytes, the first of them low. */
RT_INLINE uint32_t rt_image_pair(const uint8_t *bytes) {
    return (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8;
}
