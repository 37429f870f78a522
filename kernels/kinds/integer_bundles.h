/* Products of unsigned bytes with weights of 7 bits, as quantisers make them for x86 without VNNI. */
#pragma once

#include "kernels/kernel.h"

/* Offers the algorithm to the targets that have its words, if no pair of the weights could saturate them. `panels` are
 * packed as for the dot product. Those that take it get the parameter "bundles". */
void integer_bundles_select(kernel_plan *plan, const int8_t *panels, int64_t count, int64_t depth);
