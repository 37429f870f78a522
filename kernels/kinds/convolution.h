/* The algorithms for windows over channels-last tensors. */
#pragma once

#include "kernels/kinds/tile.h"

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
    bool is_padded; /* some window of the whole result reaches outside the input */
    bool is_depthwise, is_pointwise;
} window_shape;

/* In a band, the batch and the first axis's outputs are the band's. */
window_shape window_shape_of(const kernel_plan *plan);
/* The same with the channels and the filters of one group. */
window_shape window_one_group(window_shape shape);
/* The inputs that some neighbouring outputs read. */
ir_size window_reach(const window_axis *axis, ir_size outputs);
/* Reads x, lets the kernel run by bands, and gives the template what kernels/templates/lib/window.lua takes. */
void window_read(kernel_plan *plan, int dense_axes);
/* The axis that tiles run along. The second also tells the template. */
const window_axis *window_tiled_axis(const window_shape *shape);
const window_axis *window_along(kernel_plan *plan, const window_shape *shape);
/* Each channel on its own: a depthwise convolution, or a pool. */
void window_select(kernel_plan *plan);
/* The same for another type's template, whose operands but x and y are then the caller's to declare. */
void window_plan(kernel_plan *plan, const char *template_name);

/* Picks the algorithm for an aotc.Conv. */
void convolution_select(kernel_plan *plan);
/* Chooses between the direct convolution and each form of Winograd's that applies. Plans it if it is one of those. */
bool winograd_select(kernel_plan *plan);
