/* When each buffer is live, counted in steps: one for each kernel, in the order in which the schedule lists them. */
#include "passes/memory/memory.h"
#include "passes/memory/view.h"

/* A loop whose body is being walked. What it touches of older buffers stays live through all its turns. */
typedef struct loop {
    struct loop *outer;
    int first_step;
    IR_LIST(kernel_buffer *) older;
} loop;

typedef struct {
    memory_plan *plan;
    loop *loop;
    memory_steps kernels;
} walker;

static void walk_graph(walker *state, const ir_graph *graph);

static void begin_step(walker *state, kernel_plan *kernel) {
    IR_PUSH(state->plan->context, state->kernels, kernel);
}

static void touch(walker *state, kernel_buffer *buffer) {
    if (buffer->storage != KERNEL_IN_WORKSPACE && buffer->storage != KERNEL_IN_INPUT) return;
    int step = state->kernels.count - 1;
    if (buffer->first_step < 0 && buffer->storage == KERNEL_IN_WORKSPACE) buffer->first_step = step;
    buffer->last_step = step;
    if (state->loop && buffer->first_step < state->loop->first_step)
        IR_PUSH(state->plan->context, state->loop->older, buffer);
}

static void touch_value(walker *state, const ir_value *value) {
    if (value) touch(state, memory_view(state->plan, value)->buffer);
}

static void walk_kernels(walker *state, const ir_node *node) {
    for (kernel_plan *kernel = node->kernel; kernel; kernel = kernel->next) {
        begin_step(state, kernel);
        for (int i = 0; i < kernel->operands.count; i++) touch(state, kernel->operands.items[i].view.buffer);
        for (int i = 0; i < kernel->rings.count; i++) touch(state, kernel->rings.items[i]);
        if (!kernel->scratch_bytes) continue;
        if (!kernel->scratch)
            kernel->scratch = memory_new_buffer(state->plan, kernel_scratch_stride(kernel) * kernel_threads(kernel));
        touch(state, kernel->scratch);
    }
}

static void walk_loop(walker *state, const ir_node *node) {
    const ir_graph *body = ir_subgraph(node, "body");
    begin_step(state, NULL);
    for (int i = 0; i < node->output_count; i++) touch_value(state, node->outputs[i]);
    for (int i = 0; i < 2; i++) touch_value(state, ir_input(node, i));
    for (int i = 0; i < 2; i++) touch_value(state, body->inputs.items[i]);
    loop inner = {state->loop, state->kernels.count, {0}};
    state->loop = &inner;
    begin_step(state, NULL);
    touch_value(state, ir_input(node, 0));
    for (int i = 0; i < 2; i++) touch_value(state, body->inputs.items[i]);
    walk_graph(state, body);
    state->loop = inner.outer;
    begin_step(state, NULL);
    for (int i = 0; i < inner.older.count; i++) touch(state, inner.older.items[i]);
}

static void walk_graph(walker *state, const ir_graph *graph) {
    IR_EACH_NODE (node, graph) {
        walk_kernels(state, node);
        if (ir_is(node, "Loop")) walk_loop(state, node);
        if (!ir_is(node, "If")) continue;
        begin_step(state, NULL);
        touch_value(state, ir_input(node, 0));
        walk_graph(state, ir_subgraph(node, "then_branch"));
        walk_graph(state, ir_subgraph(node, "else_branch"));
    }
    walk_kernels(state, graph->sink);
}

/* Whether the kernel reads no element of the buffer but the one whose place the result's element would take. */
static bool reads_in_step(const kernel_plan *kernel, const kernel_buffer *buffer, const kernel_operand *result) {
    for (int i = 0; i < kernel->operands.count; i++) {
        const kernel_operand *reader = &kernel->operands.items[i];
        kernel_view moved = reader->view;
        moved.buffer = result->view.buffer;
        bool is_same = reader->is_side && ir_same_type(&reader->type, &result->type) &&
                       view_equal(&moved, &result->view, &result->type);
        if (memory_owner(reader->view.buffer) == buffer && !is_same) return false;
    }
    return true;
}

/* Whether the result, in a buffer that is born at this step, can go just where a side is that dies at it. */
static bool can_overwrite(const kernel_plan *kernel, int step, const kernel_operand *side,
                          const kernel_operand *result) {
    const kernel_buffer *dying = memory_owner(side->view.buffer), *born = result->view.buffer;
    if (dying->storage != KERNEL_IN_WORKSPACE || born->storage != KERNEL_IN_WORKSPACE) return false;
    if (dying->last_step != step || born->first_step != step || dying->bytes != born->bytes) return false;
    return reads_in_step(kernel, dying, result);
}

static bool writes_last(const kernel_plan *kernel, const kernel_buffer *buffer) {
    for (int i = 0; i < kernel->operands.count; i++)
        if (kernel->operands.items[i].view.buffer == buffer && !kernel->operands.items[i].is_written_last) return false;
    return true;
}

/* Whether the old state has been read by the time its next value is written. */
static bool can_update_in_place(const memory_steps *steps, const memory_staged_state *staged) {
    int step = staged->next->first_step;
    const kernel_plan *writer = steps->items[step];
    if (staged->old->last_step != step) return staged->old->last_step < step;
    return writer &&
           ((!writer->stages.count && writes_last(writer, staged->next)) ||
            (writer->can_work_in_place && reads_in_step(writer, staged->old, kernel_operand_named(writer, "y"))));
}

/* The first link for a kernel that is to run just once, and after this step. */
static kernel_plan **link_after(const memory_steps *steps, int step, ir_graph *graph) {
    for (; step < steps->count; step++)
        if (steps->items[step] && steps->items[step]->node->graph == graph) return &steps->items[step]->next;
    return &graph->sink->kernel;
}

kernel_buffer *memory_overwritten(const kernel_plan *kernel, int step) {
    for (int i = 0; kernel->can_work_in_place && i < kernel->operands.count; i++) {
        const kernel_operand *side = &kernel->operands.items[i];
        if (side->is_side && can_overwrite(kernel, step, side, kernel_operand_named(kernel, "y")))
            return memory_owner(side->view.buffer);
    }
    return NULL;
}

memory_steps memory_find_lifetimes(memory_plan *plan) {
    walker state = {.plan = plan};
    for (int i = 0; i < plan->buffers.count; i++)
        plan->buffers.items[i]->first_step = plan->buffers.items[i]->last_step = -1;
    walk_graph(&state, plan->model->graph);
    plan->step_count = state.kernels.count;
    return state.kernels;
}

void memory_update_states(memory_plan *plan) {
    ir_graph *graph = plan->model->graph;
    for (int i = 0; i < plan->staged_states.count; i++) {
        kernel_plan **link = &graph->sink->kernel;
        while (*link != plan->staged_states.items[i].copy) link = &(*link)->next;
        *link = (*link)->next;
    }
    memory_steps steps = memory_find_lifetimes(plan);
    for (int i = 0; i < plan->staged_states.count; i++) {
        const memory_staged_state *staged = &plan->staged_states.items[i];
        if (can_update_in_place(&steps, staged)) {
            *staged->next = *staged->home;
            continue;
        }
        kernel_plan **link = link_after(&steps, (int)ir_max(staged->old->last_step, staged->next->last_step), graph);
        staged->copy->next = *link;
        *link = staged->copy;
    }
}

void memory_work_in_place(const memory_steps *steps) {
    for (int step = 0; step < steps->count; step++) {
        kernel_buffer *dying = steps->items[step] ? memory_overwritten(steps->items[step], step) : NULL;
        if (!dying) continue;
        kernel_buffer *born = kernel_operand_named(steps->items[step], "y")->view.buffer;
        born->reused = dying;
        dying->last_step = born->last_step;
        born->first_step = born->last_step = -1;
    }
}
