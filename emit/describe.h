/* A kernel plan as the Lua table that its template reads. Kernels with equal descriptions share one function. */
#pragma once

#include "emit/kernel.h"
#include "ir/buffer.h"
#include "ir/map.h"

/* Descriptions write a size that is not constant as `sizes[n]`, counting from 1 in this list. */
typedef struct {
    ir_map numbers;
    IR_LIST(ir_size) list;
} emit_size_list;

/* Appends a table constructor to `text`. Returns whether it mentions a size that is not constant. */
bool emit_describe(ir_buffer *text, const kernel_plan *plan, emit_size_list *sizes);
