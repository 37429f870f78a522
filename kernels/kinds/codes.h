/* Products of weights in 4 or 8 bits with inputs that are rounded to bytes as the model runs. */
#pragma once

#include "kernels/kinds/narrow.h"

/* Reads the node's weights as "w", "scales" and perhaps "shifts", in the order in which the product wants them. */
void codes_read_weights(kernel_plan *plan);
void codes_select_product(kernel_plan *plan);
