/* A finished plan: a model whose nodes have their kernels, and whose values have their places. The passes make it,
 * and it is all that emit/ is told. */
#pragma once

#include "ir/model.h"
#include "kernels/kernel.h"

/* A state whose next value is made in the workspace, and copied home. */
typedef struct {
    kernel_buffer *old, *next; /* the state as it is read; in the workspace */
    const kernel_buffer *home; /* the state as it is written */
    kernel_plan *copy;
} memory_staged_state;

typedef struct memory_plan {
    ir_context *context;
    ir_model *model;
    const kernel_options *options;
    int value_count;
    kernel_view *views;               /* by value; the buffer is NULL until it has one */
    IR_LIST(kernel_buffer *) buffers; /* those in the workspace */
    IR_LIST(memory_staged_state) staged_states;
    kernel_choice runs; /* how the steps were cut into runs of bands */
    int step_count, peak_step;
    int64_t workspace_bytes, peak_live_bytes;
    double cycles; /* the estimate by which the cut was chosen; 0 if there was no choice */
} memory_plan;

/* The view of a value that has been placed, or is known. */
const kernel_view *memory_view(memory_plan *plan, const ir_value *value);
/* The buffer whose memory this one has. */
static inline kernel_buffer *memory_owner(kernel_buffer *buffer) {
    return buffer->reused ? buffer->reused : buffer;
}
