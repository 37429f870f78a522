/* The kernel of an aotc.Layer, and what the pass that makes one must know of it. */
#pragma once

#include "kernels/kernel.h"

/* A layer's values are rows of so many channels. */
static inline int64_t layer_width(const ir_value *value) {
    return value->type.rank ? value->type.dims[value->type.rank - 1].constant : 1;
}

/* Of the array in the state in which a layer keeps this aotc.History. */
ir_type layer_ring_type(const kernel_options *options, const ir_node *history);
void layer_select(kernel_plan *plan);
