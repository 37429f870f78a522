/* The algorithms for windows over channels-last tensors. */
#pragma once

#include "kernels/kernel.h"

/* One spatial axis of a convolution or a pool. */
typedef struct {
    int axis; /* of the input and the result */
    ir_size input, output, taps;
    int64_t stride, dilation;
    ir_size pad_before, pad_after;
} window_axis;

typedef struct {
    ir_value *x, *w; /* a pool has no w */
    int count;
    window_axis axes[IR_MAX_RANK];
    ir_size batch, channels, filters;
    int64_t groups;
} window_shape;

window_shape window_shape_of(const ir_node *node);
/* Gives the template `taps`, `strides`, `dilations`, `pads_before` and `pads_after`, a number for each spatial axis,
 * and `along`: the spatial axis that tiles run along, counted from 1. Returns that axis. */
const window_axis *window_describe(kernel_plan *plan, const window_shape *shape);

/* Each channel on its own: a depthwise convolution, or a pool. */
void window_select(kernel_plan *plan);
/* Picks the algorithm for an aotc.Conv. */
void convolution_select(kernel_plan *plan);
/* Plans a Winograd convolution, if one applies and is quicker than the direct one. */
bool winograd_select(kernel_plan *plan, const window_shape *shape);
