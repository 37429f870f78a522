/* The memory plan, made in three steps: a view for each value, a lifetime for each buffer, an offset for each buffer.
 */
#pragma once

#include "kernels/memory_plan.h"

/* Gives every operand its view, and adds the copies that no view avoids to the nodes' kernels. Those that fill a
 * graph's outputs go on its sink. */
void memory_place(memory_plan *plan, const ir_model *model);
/* The kernels in the order in which they run. A step of control flow is NULL. */
typedef IR_LIST(kernel_plan *) memory_steps;
/* Numbers the kernels, gives them their scratch, and finds when each buffer is live. It can be called again. */
memory_steps memory_find_lifetimes(memory_plan *plan);
/* The buffer of a side that dies at this step, and whose place the kernel's result can take; or NULL. */
kernel_buffer *memory_overwritten(const kernel_plan *kernel, int step);
/* Lets results overwrite such sides. */
void memory_work_in_place(const memory_steps *steps);
/* Has each staged state written in place if it can be, and else copied home as soon as nothing reads either value. */
void memory_update_states(memory_plan *plan);
/* Lays the buffers out in the workspace. */
void memory_pack(memory_plan *plan);

kernel_buffer *memory_new_buffer(memory_plan *plan, int64_t bytes);
