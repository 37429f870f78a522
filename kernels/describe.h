/* A kernel plan as the Lua table that its template reads. Kernels with equal descriptions share one function. */
#pragma once

#include "ir/base/buffer.h"
#include "kernels/kernel.h"

/* A table constructor. It writes a size that is not constant as `sizes[n]`, counting from 1 in this list. */
typedef struct {
    const kernel_plan *plan;
    ir_buffer text;
    IR_LIST(ir_size) sizes;
} kernel_description;

/* With one target's parameters, or with NULL every target's. */
kernel_description kernel_describe(const kernel_plan *plan, const kernel_target *target);
