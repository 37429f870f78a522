#include "passes/memory/memory.h"

#include "passes/pass.h"

kernel_buffer *memory_new_buffer(memory_plan *plan, int64_t bytes) {
    kernel_buffer *buffer = IR_NEW(plan->context, kernel_buffer);
    *buffer = (kernel_buffer){KERNEL_IN_WORKSPACE, .bytes = bytes, .first_step = -1, .last_step = -1};
    IR_PUSH(plan->context, plan->buffers, buffer);
    return buffer;
}

void pass_place(pass_state *state) {
    ir_context *context = state->context;
    memory_plan *plan = IR_NEW(context, memory_plan);
    *plan = (memory_plan){context, state->model, state->kernel_options, context->value_count,
                          .views = IR_NEW_ARRAY(context, kernel_view, context->value_count)};
    memory_place(plan, state->model);
    state->memory = plan;
}

void pass_plan(pass_state *state) {
    memory_update_states(state->memory);
    memory_steps steps = memory_find_lifetimes(state->memory);
    memory_work_in_place(&steps);
    memory_pack(state->memory);
}
