/* The product that skips the zeros of its left operand, as a Relu leaves them. */
#pragma once

#include "kernels/kernel.h"

/* Offers it, where it applies. `direct` is the cost of the direct product. */
void sparse_offer(const kernel_plan *plan, kernel_choice *choice, double direct);
/* Turns the plan of a direct product into one that skips. */
void sparse_plan(kernel_plan *plan);
