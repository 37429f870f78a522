/* Gathers the operators of a thin layer over time into one aotc.Layer: a convolution with its history, or a small
 * recurrent cell, and the pointwise products and elementwise operators around it.
 *
 * Such a layer has too little work in a short block to pay for a call and a trip through memory at each operator. The
 * sweep runs forwards, and a group takes the place of its last node. */
#include "ir/infer.h"
#include "ir/ops/recurrent.h"
#include "kernels/kinds/layer.h"
#include "passes/pass.h"
#include "runtime_min/ops/recurrent.h"

/* Beyond these, the general kernels are as quick. */
enum { MOST_NODES = 40, MOST_WEIGHTS = 16384, MOST_CHANNELS = 256, MOST_UNITS = 64 };

typedef struct {
    pass_state *state;
    IR_LIST(ir_node *) nodes;
    ir_size rows;
    const ir_node *core; /* the history or the cell that it is there for; NULL so far */
} group;

static ir_size rows_of(const ir_value *value) {
    return ir_type_span(&value->type, 0, value->type.rank ? value->type.rank - 1 : 0);
}

/* Whether it is rows of a few channels, along one axis at most. */
static bool is_thin(const ir_value *value) {
    int long_axes = 0, rank = value->type.rank;
    for (int axis = 0; axis + 1 < rank; axis++) long_axes += !size_is(value->type.dims[axis], 1);
    ir_size width = rank ? value->type.dims[rank - 1] : size_of(1);
    return long_axes <= 1 && size_is_constant(width) && width.constant >= 1 && width.constant <= MOST_CHANNELS &&
           size_low(rows_of(value)) >= 1;
}

static bool is_thin_floats(const ir_value *value) {
    return value->type.dtype == IR_FLOAT32 && is_thin(value);
}

static bool has_few_weights(const ir_node *node, int rank) {
    const ir_value *weights = ir_input(node, 1);
    return weights->data && weights->type.dtype == IR_FLOAT32 && weights->type.rank == rank &&
           kernel_largest(weights) <= MOST_WEIGHTS && is_thin_floats(ir_input(node, 0));
}

/* The history that a convolution reads all of, or NULL. */
static ir_node *history_of(const ir_node *node) {
    ir_node *history = ir_is(node, "aotc.Conv") ? ir_input(node, 0)->producer : NULL;
    if (!ir_is(history, "aotc.History") || ir_int(history, "axis") != 1 || !is_thin(ir_input(history, 0))) return NULL;
    return size_equal(rows_of(ir_input(history, 0)), rows_of(node->outputs[0])) ? history : NULL;
}

static bool is_thin_convolution(const ir_node *node) {
    if (!has_few_weights(node, 3) || !size_is(ir_input_type(node, 0)->dims[0], 1)) return false;
    return ir_int(node, "group") == 1 && ir_int_at(node, "strides", 0) == 1 &&
           size_is(ir_size_at(node, "pads", 0), 0) && size_is(ir_size_at(node, "pads", 1), 0) &&
           (size_is(ir_input_type(node, 1)->dims[0], 1) || history_of(node));
}

static bool is_small_cell(const ir_node *node) {
    bool has_one_product = ir_recurrent_gates(node) != 3 || ir_int(node, "linear_before_reset");
    return ir_recurrent_is_plain(node) && has_one_product && !ir_int(node, "reverse") && has_few_weights(node, 2) &&
           size_is(ir_input_type(node, 0)->dims[1], 1) && layer_width(node->outputs[0]) <= MOST_UNITS;
}

static bool is_view_of_rows(const ir_node *node) {
    const ir_value *x = ir_input(node, 0);
    if (!is_thin_floats(x) || !size_equal(rows_of(x), rows_of(node->outputs[0]))) return false;
    if (ir_is(node, "Reshape")) return true;
    ir_size starts[IR_MAX_RANK];
    int64_t steps[IR_MAX_RANK];
    ir_slice_ranges(node, starts, steps);
    for (int axis = 0; axis < x->type.rank; axis++)
        if (steps[axis] != 1 || !size_is_constant(starts[axis])) return false;
    return x->type.rank > 0;
}

static bool is_thin_map(const ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (input && !(i == 0 && ir_is(node, "Where") ? is_thin(input) : is_thin_floats(input))) return false;
    }
    return true;
}

static bool is_thin_node(const ir_node *node) {
    if (!node->output_count || !is_thin_floats(node->outputs[0])) return false;
    if (ir_has_class(node, IR_CLASS_ELEMENTWISE)) return is_thin_map(node);
    if (ir_is_among(node, " Reshape Slice ")) return is_view_of_rows(node);
    if (ir_is(node, "MatMul")) return has_few_weights(node, 2) && ir_input_type(node, 0)->rank >= 2;
    return ir_is(node, "aotc.Conv") ? is_thin_convolution(node) : ir_is(node, "aotc.Recurrent") && is_small_cell(node);
}

static bool is_member(const group *self, const ir_node *node) {
    for (int i = 0; i < self->nodes.count; i++)
        if (self->nodes.items[i] == node) return true;
    return false;
}

/* Whether it reads a result of the group's, from the `first` of a node's on. */
static bool reads_group(const group *self, const ir_node *node, int first) {
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (input && is_member(self, input->producer) && (!first || input != input->producer->outputs[0])) return true;
    }
    return false;
}

/* A history goes with the convolutions that read it, if all of them can be in layers. */
static bool is_kept_by_readers(const ir_node *node) {
    if (!ir_is(node, "aotc.History")) return false;
    IR_EACH_USE (use, node->outputs[0])
        if (use->node->graph != node->graph || history_of(use->node) != node || !is_thin_node(use->node)) return false;
    return true;
}

/* One row, that a cell starts from. */
static bool is_start_of_cell(const ir_node *node) {
    const ir_use *use = node->outputs[0]->uses;
    return ir_has_class(node, IR_CLASS_ELEMENTWISE) && node->outputs[0]->use_count == 1 &&
           ir_is(use->node, "aotc.Recurrent") && (ir_use_index(use) == RT_CELL_H || ir_use_index(use) == RT_CELL_C);
}

/* Gives the layer a history of its own, and a ring for it. */
static void move_history(const group *self, ir_node *layer, ir_node *history, ir_node *before) {
    ir_model *model = self->state->model;
    ir_builder builder = ir_builder_before(before);
    ir_value *x = ir_input(history, 0);
    ir_value *own = ir_build(&builder, "aotc.History", 1, &x, history->attribute_count, history->attributes);
    for (int i = 0; i < self->nodes.count; i++)
        if (history_of(self->nodes.items[i]) == history) ir_node_set_input(self->nodes.items[i], 0, own);
    if (!history->outputs[0]->uses) ir_node_remove(history);
    ir_type type = layer_ring_type(self->state->kernel_options, own->producer);
    ir_state ring = ir_model_add_state(model, ir_format(model->context, "history_%d", model->states.count), &type);
    ir_infer_set_input(&builder, layer, 0, model->graph->inputs.items[ring.input]);
}

/* The body's values that others read become the layer's results. */
static void export_results(ir_context *context, ir_node *layer, ir_graph *body) {
    IR_LIST(ir_value *) inner = {0};
    IR_EACH_NODE (node, body)
        for (int i = 0; i < node->output_count; i++)
            if (ir_is_read_outside(node->outputs[i])) IR_PUSH(context, inner, node->outputs[i]);
    layer->outputs = IR_NEW_ARRAY(context, ir_value *, inner.count);
    layer->output_count = inner.count;
    for (int i = 0; i < inner.count; i++) {
        ir_value *result = layer->outputs[i] = ir_value_create(context, &inner.items[i]->type);
        result->producer = layer;
        result->name = inner.items[i]->name;
        ir_replace_outer_uses(inner.items[i], result);
    }
    ir_graph_set_outputs(body, inner.count, inner.items);
}

static void make_layer(const group *self) {
    ir_context *context = self->state->context;
    ir_node *layer = ir_node_create(context, ir_op_named(context, "aotc.Layer"), 0, NULL, 0);
    ir_graph *body = ir_graph_create(context);
    layer->origin = self->core->origin;
    ir_set_attribute(context, layer, ir_graph_attribute("body", body));
    ir_set_attribute(context, layer, ir_sizes_attribute(context, "rows", 1, &self->rows));
    ir_node_insert(layer, self->nodes.items[self->nodes.count - 1]->next);
    for (int i = 0; i < self->nodes.count; i++) {
        ir_node *node = self->nodes.items[i], *history = history_of(node);
        ir_node_detach(node);
        ir_node_insert(node, body->sink);
        if (history && history->graph != body) move_history(self, layer, history, node);
    }
    export_results(context, layer, body);
}

static void close_group(group *self) {
    if (self->core) make_layer(self);
    *self = (group){.state = self->state};
}

static void join(group *self, ir_node *node) {
    const ir_node *core = ir_is(node, "aotc.Recurrent") ? node : history_of(node);
    bool has_rows = !is_start_of_cell(node) || !self->nodes.count;
    bool fits = self->nodes.count < MOST_NODES && (!has_rows || size_equal(self->rows, rows_of(node->outputs[0])));
    if (!fits || reads_group(self, node, 1) || (self->core && (core ? core != self->core : is_start_of_cell(node))))
        close_group(self);
    if (!self->nodes.count) self->rows = rows_of(node->outputs[0]);
    if (core) self->core = core;
    IR_PUSH(self->state->context, self->nodes, node);
}

/* `--choose algorithm=direct` keeps the operators apart. The weights of a layer stay float32. */
static bool are_wanted(const pass_state *state) {
    kernel_choice choice = {.subject = KERNEL_ALGORITHM};
    kernel_offer(state->context, &choice, 0, "layer");
    kernel_offer(state->context, &choice, 1, "direct");
    return state->kernel_options->weight_type == WEIGHTS_FLOAT32 &&
           kernel_decide(state->kernel_options, NULL, &choice) == 0;
}

void pass_layers(pass_state *state) {
    if (!are_wanted(state)) return;
    group current = {.state = state};
    IR_EACH_NODE (node, state->model->graph) {
        if (is_kept_by_readers(node)) continue;
        if (is_thin_node(node) && (!history_of(node) || is_kept_by_readers(history_of(node))))
            join(&current, node);
        else if (ir_is_among(node, " If Loop ") || reads_group(&current, node, 0))
            close_group(&current);
    }
    close_group(&current);
}
