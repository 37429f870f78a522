/* Gives each aotc.History its place in the state: a ring, which is never shifted. */
#include "ir/infer.h"
#include "passes/pass.h"

static ir_state add_array(ir_model *model, const ir_type *type) {
    return ir_model_add_state(model, ir_format(model->context, "history_%d", model->states.count), type);
}

/* A history that every block replaces whole is just the end of the last one. */
static ir_value *by_copies(ir_model *model, ir_builder *builder, ir_value *x, int axis, int64_t length) {
    ir_type type = x->type;
    type.dims[axis] = size_of(length);
    ir_state state = add_array(model, &type);
    ir_attribute along = ir_int_attribute(model->context, "axis", axis);
    ir_value *window =
        ir_build(builder, "Concat", 2, (ir_value *[]){model->graph->inputs.items[state.input], x}, 1, &along);
    ir_node_set_input(model->graph->sink, state.output,
                      ir_build_slice(builder, window, axis, x->type.dims[axis], window->type.dims[axis]));
    return window;
}

/* The window is a view of the ring. */
static ir_value *by_ring(ir_model *model, ir_builder *builder, ir_value *x, int axis, int64_t length) {
    ir_type type = x->type;
    ir_size block = type.dims[axis], outer = ir_type_span(&type, 0, axis),
            inner = ir_type_span(&type, axis + 1, type.rank);
    int64_t rows = length + size_high(block);
    ir_state state = add_array(model, &(ir_type){type.dtype, 3, {outer, size_of(2 * rows), inner}});
    ir_size start = ir_model_counter(model, block, rows, true), position = size_add(start, size_of(length));
    ir_value *inputs[] = {model->graph->inputs.items[state.input],
                          ir_build_reshape(builder, x, 3, (ir_size[]){outer, block, inner})};
    ir_attribute place = ir_sizes_attribute(model->context, "position", 1, &position);
    ir_value *ring = ir_build(builder, "aotc.Append", 2, inputs, 1, &place);
    type.dims[axis] = size_add(block, size_of(length));
    return ir_build_reshape(builder, ir_build_slice(builder, ring, 1, start, size_add(position, block)), type.rank,
                            type.dims);
}

static void give_place(ir_node *node, void *model) {
    if (!ir_is(node, "aotc.History") || ir_is(node->graph->owner, "aotc.Layer")) return;
    ir_builder builder = ir_builder_before(node);
    ir_value *x = ir_input(node, 0);
    int axis = (int)ir_int(node, "axis");
    int64_t length = ir_int(node, "length");
    bool is_replaced = length <= size_low(x->type.dims[axis]);
    ir_replace_uses(node->outputs[0], (is_replaced ? by_copies : by_ring)(model, &builder, x, axis, length));
    ir_node_remove(node);
}

void pass_rings(pass_state *state) {
    ir_model *model = state->model;
    ir_graph_walk(model->graph, give_place, model);
    /* Every stream has a net_state, so that one program serves any model. */
    if (model->stream.name && !model->states.count) ir_model_add_state(model, "unused", &(ir_type){.dtype = IR_UINT8});
}
