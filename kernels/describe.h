/* A kernel plan as the Lua table that its template reads. Kernels with equal descriptions share one function. */
#pragma once

#include "ir/base/buffer.h"
#include "ir/base/map.h"
#include "kernels/kernel.h"

/* Descriptions write a size that is not constant as `sizes[n]`, counting from 1 in this list. */
typedef struct {
    ir_map numbers;
    IR_LIST(ir_size) list;
} kernel_size_list;

/* Appends a table constructor to `text`, with one target's parameters, or with NULL every target's. Returns whether it
 * mentions a size that is not constant. */
bool kernel_describe(ir_buffer *text, const kernel_plan *plan, const kernel_target *target, kernel_size_list *sizes);
