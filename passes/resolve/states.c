/* Checks that each state's output can be its input again, and finds the axis along which it grows. */
#include "passes/resolve/resolver.h"

static const ir_type *old_type(const ir_model *model, ir_state state) {
    return &model->graph->inputs.items[state.input]->type;
}

static const ir_type *new_type(const ir_model *model, ir_state state) {
    return ir_input_type(model->graph->sink, state.output);
}

static _Noreturn void refuse(const ir_model *model, ir_state state, const char *cure) {
    ir_fail(model->context, "output \"%s\" is %s, so it cannot be the next \"%s\", which is %s%s",
            model->outputs.items[state.output].name, ir_type_text(model->context, new_type(model, state)),
            model->inputs.items[state.input].name, ir_type_text(model->context, old_type(model, state)), cure);
}

static int growing_axis(const ir_model *model, ir_state state) {
    const ir_type *before = old_type(model, state), *after = new_type(model, state);
    if (before->dtype != after->dtype || before->rank != after->rank) refuse(model, state, "");
    int found = -1;
    for (int axis = 0; axis < before->rank; axis++) {
        if (size_equal(before->dims[axis], after->dims[axis])) continue;
        if (found >= 0 || size_depends_on_data(after->dims[axis])) refuse(model, state, "");
        if (!size_as_symbol(before->dims[axis]) || size_low(before->dims[axis]) != 0)
            refuse(model, state, "\n  give a state that grows a range from 0: --dim SYMBOL=0..CAPACITY");
        found = axis;
    }
    return found;
}

/* The generated code keeps one length for each symbol. */
static void check_shared_length(const ir_model *model, ir_state growing, ir_state other) {
    const ir_type *before = old_type(model, other), *after = new_type(model, other);
    const size_symbol *length = size_as_symbol(old_type(model, growing)->dims[growing.axis]);
    for (int axis = 0; axis < before->rank; axis++)
        if (size_mentions(before->dims[axis], length) &&
            !size_equal(after->dims[axis], new_type(model, growing)->dims[growing.axis]))
            refuse(model, other, ", since another state with that size grows otherwise");
}

void resolve_states(ir_model *model) {
    ir_state *states = model->states.items;
    for (int i = 0; i < model->states.count; i++) states[i].axis = growing_axis(model, states[i]);
    for (int i = 0; i < model->states.count; i++)
        for (int j = 0; states[i].axis >= 0 && j < model->states.count; j++)
            check_shared_length(model, states[i], states[j]);
}
