/* The memory plan, made in three steps: a view for each value, a lifetime for each buffer, an offset for each buffer.
 */
#pragma once

#include "kernels/memory_plan.h"

/* Gives every operand its view, and adds the copies that no view avoids to the nodes' kernels. Those that fill a
 * graph's outputs go on its sink. */
void memory_place(memory_plan *plan, const ir_model *model);
/* Numbers the kernels, gives them their scratch, finds when each buffer is live, and lets results overwrite sides,
 * and states their old values. */
void memory_find_lifetimes(memory_plan *plan, const ir_graph *graph);
/* Lays the buffers out in the workspace. */
void memory_pack(memory_plan *plan);

kernel_buffer *memory_new_buffer(memory_plan *plan, int64_t bytes);
