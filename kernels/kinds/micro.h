/* Convolutions and products of bytes for microcontrollers. runtime_min/micro/ has their loops and their layouts. */
#pragma once

#include "kernels/kinds/convolution.h"

/* Under --optimize size, a tile is lower if its patches would take more bytes. */
enum { MICRO_SCRATCH = 2560 };

/* Chooses between an aotc.IntegerConv's usual kernel and these. Plans it if it is one of these. */
bool micro_select(kernel_plan *plan, const window_shape *shape);
