/* Strassen's product, for many rows and a large constant matrix. */
#pragma once

#include "kernels/kernel.h"

/* Chooses between the direct product of the anchor's two inputs, of which the second is one matrix, and Strassen's.
 * Plans it if it is the latter. `reach` is the first input's. */
bool strassen_select(kernel_plan *plan, kernel_reach reach);
