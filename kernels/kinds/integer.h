/* What the kernels on 8-bit integers and on bits share. They count as float32 kernels, so that each target gets its
 * own, but touch no float unless an operand is one. */
#pragma once

#include "kernels/kinds/convolution.h"

/* The inputs of an aotc.IntegerConv, after x. */
enum { INTEGER_WEIGHTS = 1, INTEGER_ZERO, INTEGER_BIAS, INTEGER_MULTIPLIERS };

/* The bytes of one dot product: so many of each column are packed side by side. */
enum { INTEGER_GROUP = 4 };

/* Gives the template what it must know of each target's words for bytes. */
void integer_plan(kernel_plan *plan);
/* Whether a convolution's patches must be gathered. Otherwise each row of the input is one as it stands. */
bool integer_gathers(const window_shape *shape);

void integer_select_convolution(kernel_plan *plan);
void integer_select_max_pool(kernel_plan *plan);
void integer_select_tensors(kernel_plan *plan);
void integer_select_binary(kernel_plan *plan);
void integer_select_map(kernel_plan *plan);
