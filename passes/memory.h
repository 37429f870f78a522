/* The memory plan, made in three steps: a view for each value, a lifetime for each buffer, an offset for each buffer.
 */
#pragma once

#include "emit/kernel.h"
#include "ir/model.h"

/* A state whose next value is made in the workspace, and copied last. */
typedef struct {
    kernel_buffer *old, *next; /* the state as it is read; in the workspace */
    const kernel_buffer *home; /* the state as it is written */
    kernel_plan *copy;
} memory_staged_state;

typedef struct memory_plan {
    ir_context *context;
    const kernel_options *options;
    int value_count;
    kernel_view *views;               /* by value; the buffer is NULL until it has one */
    IR_LIST(kernel_buffer *) buffers; /* those in the workspace */
    IR_LIST(memory_staged_state) staged_states;
    int step_count, peak_step;
    int64_t workspace_bytes, peak_live_bytes;
} memory_plan;

/* Gives every operand its view, and adds the copies that no view avoids to the nodes' kernels. Those that fill a
 * graph's outputs go on its sink. */
void memory_place(memory_plan *plan, const ir_model *model);
/* Numbers the kernels, gives them their scratch, finds when each buffer is live, and lets results overwrite sides,
 * and states their old values. */
void memory_find_lifetimes(memory_plan *plan, const ir_graph *graph);
/* Lays the buffers out in the workspace. */
void memory_pack(memory_plan *plan);

kernel_buffer *memory_new_buffer(memory_plan *plan, int64_t bytes);
/* The view of a value that has been placed, or is known. */
const kernel_view *memory_view(memory_plan *plan, const ir_value *value);
/* The buffer whose memory this one has. */
static inline kernel_buffer *memory_owner(kernel_buffer *buffer) {
    return buffer->reused ? buffer->reused : buffer;
}
