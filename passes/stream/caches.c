/* Finds the sliding caches of a model that was made to stream by hand, and makes histories of them. */
#include "ir/infer.h"
#include "passes/pass.h"

/* Whether the node keeps the last `length` elements along an axis, and all of the others. */
static bool keeps_end(const ir_node *slice, int axis, ir_size length) {
    ir_size starts[IR_MAX_RANK];
    int64_t steps[IR_MAX_RANK];
    const ir_type *whole = ir_input_type(slice, 0);
    ir_slice_ranges(slice, starts, steps);
    for (int i = 0; i < whole->rank; i++)
        if (steps[i] != 1 || !size_equal(starts[i], i == axis ? size_subtract(whole->dims[i], length) : size_of(0)))
            return false;
    return true;
}

static bool feeds_convolution(const ir_value *value) {
    IR_EACH_USE (use, value)
        if (ir_is(use->node, "Conv")) return true;
    return false;
}

/* The Concat that puts a block after the state, if the next state is the end of its result. A cache that is no longer
 * than a block is left to be copied, unless a convolution can keep it. */
static ir_node *sliding_concat(const ir_model *model, ir_state state) {
    const ir_value *old = model->graph->inputs.items[state.input];
    const ir_node *slice = ir_input(model->graph->sink, state.output)->producer;
    ir_node *concat = old->use_count == 1 ? old->uses->node : NULL;
    if (state.axis >= 0 || state.shared_array || !ir_is(concat, "Concat") || !ir_is(slice, "Slice")) return NULL;
    if (concat->input_count != 2 || ir_input(concat, 0) != old || ir_input(slice, 0) != concat->outputs[0]) return NULL;
    int axis = (int)ir_int(concat, "axis");
    ir_size length = old->type.dims[axis], block = ir_input_type(concat, 1)->dims[axis];
    if (!size_is_constant(length) || length.constant < 1 || size_depends_on_data(block) ||
        !keeps_end(slice, axis, length))
        return NULL;
    return length.constant > size_low(block) || feeds_convolution(concat->outputs[0]) ? concat : NULL;
}

static void remove_item(void *items, int *count, size_t size, int index) {
    char *place = (char *)items + (size_t)index * size;
    memmove(place, place + size, (size_t)(--*count - index) * size);
}

#define REMOVE(list, index) remove_item((list).items, &(list).count, sizeof *(list).items, index)

static void remove_state(ir_model *model, int index) {
    ir_state state = model->states.items[index];
    ir_node *sink = model->graph->sink;
    ir_value **outputs = IR_NEW_ARRAY(model->context, ir_value *, sink->input_count);
    for (int i = 0; i + 1 < sink->input_count; i++) outputs[i] = ir_input(sink, i + (i >= state.output));
    ir_graph_set_outputs(model->graph, sink->input_count - 1, outputs);
    REMOVE(model->graph->inputs, state.input);
    REMOVE(model->inputs, state.input);
    REMOVE(model->outputs, state.output);
    REMOVE(model->states, index);
    for (ir_state *other = model->states.items; other < IR_END(model->states); other++) {
        other->input -= other->input > state.input;
        other->output -= other->output > state.output;
    }
}

void pass_caches(pass_state *state) {
    ir_model *model = state->model;
    for (int i = model->states.count - 1; i >= 0 && !model->has_plain_state; i--) {
        ir_node *concat = sliding_concat(model, model->states.items[i]);
        if (!concat) continue;
        ir_builder builder = ir_builder_before(concat);
        int64_t axis = ir_int(concat, "axis");
        ir_attribute attributes[] = {
            ir_int_attribute(state->context, "axis", axis),
            ir_int_attribute(state->context, "length", ir_input_type(concat, 0)->dims[axis].constant)};
        ir_value *block = ir_input(concat, 1);
        ir_replace_uses(concat->outputs[0],
                        ir_build(&builder, "aotc.History", 1, &block, IR_COUNT(attributes), attributes));
        ir_node_remove(concat);
        remove_state(model, i);
    }
}
