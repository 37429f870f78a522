/* Kernels that run as one, a row at a time: a depthwise convolution or a pool, between pointwise convolutions
 * or after a stem. */
#pragma once

#include "kernels/kernel.h"

/* Whether a chain can be built round this kernel, which may be NULL. */
bool chain_is_centre(const kernel_plan *plan);
/* Whether a neighbour, which may be NULL, can join that kernel, and it is worth not storing the value between them. */
bool chain_pays(const kernel_plan *window, const kernel_plan *stage, const ir_value *between);
/* One of `before` and `after` may be NULL. The plan belongs on the last stage's node. */
kernel_plan *chain_plan(kernel_plan *before, kernel_plan *window, kernel_plan *after);
