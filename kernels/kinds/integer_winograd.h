/* Winograd's method for convolutions of bytes. */
#pragma once

#include "kernels/kernel.h"

/* Follows the direct convolution's fit, and gives the targets that gain from it the parameter "winograd". No sum of
 * weights times signed bytes is larger than `largest_sum`. */
void integer_winograd_fit(kernel_plan *plan, int64_t largest_sum);
