/* The kernel of aotc.Attention. */
#pragma once

#include "kernels/kernel.h"

void attention_select(kernel_plan *plan);
