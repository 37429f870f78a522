/* Strassen's product, for many rows and a large constant matrix. */
#pragma once

#include "kernels/kernel.h"

/* Offers the direct product of the anchor's two inputs, of which the second is one constant matrix; and then, if it
 * may and as far as they apply, Strassen's of one level, two, and so on. */
void strassen_offer(const kernel_plan *plan, kernel_choice *choice, bool may_transform);
/* Plans it, unless the weights do not suit it. `reach` is the first input's. */
bool strassen_select(kernel_plan *plan, int levels, kernel_reach reach);
