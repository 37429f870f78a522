/* Moves work out of loops: nodes that do the same in every iteration, and products of one row of an outer tensor at a
 * time, which become one product of all its rows. Only a loop that surely runs is touched, since a node that may give a
 * status must not run where it would not have. */
#include "ir/build.h"
#include "ir/ops/control.h"
#include "passes/pass.h"

/* How many views may lie between a product and the tensor whose rows it reads. */
enum { LONGEST_VIEW_CHAIN = 4 };

typedef struct {
    ir_context *context;
    ir_node *loop;
    const ir_graph *body;
    ir_size counter;
} hoister;

static bool are_invariant(const hoister *self, int64_t count, const ir_size *sizes) {
    for (int64_t i = 0; i < count; i++)
        if (!ir_size_is_invariant(sizes[i], size_as_symbol(self->counter))) return false;
    return true;
}

static bool is_invariant_value(const hoister *self, const ir_value *value) {
    if (!value) return true;
    if (value->sizes) return are_invariant(self, ir_type_count(&value->type).constant, value->sizes);
    return value->input_of != self->body && (!value->producer || value->producer->graph != self->body);
}

static bool is_invariant_node(const hoister *self, const ir_node *node) {
    if (ir_has_class(node, IR_CLASS_EFFECT) && !ir_is(node, "Require")) return false;
    for (int i = 0; i < node->input_count; i++)
        if (!is_invariant_value(self, ir_input(node, i))) return false;
    for (int i = 0; i < node->output_count; i++)
        if (!are_invariant(self, node->outputs[i]->type.rank, node->outputs[i]->type.dims)) return false;
    for (int i = 0; i < node->attribute_count; i++) {
        const ir_attribute *attribute = &node->attributes[i];
        if (attribute->kind == IR_GRAPH) return false;
        if (attribute->kind == IR_SIZES && !are_invariant(self, attribute->count, attribute->sizes)) return false;
    }
    return true;
}

/* The axis on which a Gather or a Slice takes just the iteration's own element and leaves the rest whole, or -1. */
static int stepped_axis(const hoister *self, const ir_node *node) {
    if (ir_is(node, "Gather")) {
        const ir_value *index = ir_input(node, 1);
        bool is_counter =
            index->sizes && size_is(ir_type_count(&index->type), 1) && size_equal(index->sizes[0], self->counter);
        return is_counter ? (int)ir_int(node, "axis") : -1;
    }
    if (!ir_is(node, "Slice")) return -1;
    const ir_type *whole = &ir_input(node, 0)->type, *part = &node->outputs[0]->type;
    ir_size starts[IR_MAX_RANK];
    int64_t steps[IR_MAX_RANK];
    ir_slice_ranges(node, starts, steps);
    int found = -1;
    for (int axis = 0; axis < whole->rank; axis++) {
        if (found < 0 && size_equal(starts[axis], self->counter) && size_is(part->dims[axis], 1))
            found = axis;
        else if (steps[axis] != 1 || !size_equal(part->dims[axis], whole->dims[axis]))
            return -1;
    }
    return found;
}

/* Builds what the value is in all iterations, as rows before the loop. NULL unless it is a slice of an outer tensor. */
static ir_value *all_rows(const hoister *self, ir_builder *outside, const ir_value *value, ir_size count) {
    const ir_node *node = value->producer;
    for (int length = 0; length < LONGEST_VIEW_CHAIN && ir_is(node, "Reshape"); length++)
        node = ir_input(node, 0)->producer;
    int axis = node && node->graph == self->body ? stepped_axis(self, node) : -1;
    if (axis < 0 || value->type.rank == IR_MAX_RANK || !are_invariant(self, value->type.rank, value->type.dims))
        return NULL;
    ir_value *whole = ir_input(node, 0);
    if (!is_invariant_value(self, whole) || !size_at_least(whole->type.dims[axis], count)) return NULL;

    int64_t permutation[IR_MAX_RANK] = {axis};
    for (int i = 1; i < whole->type.rank; i++) permutation[i] = i - (i <= axis);
    ir_size dims[IR_MAX_RANK] = {count};
    for (int i = 0; i < value->type.rank; i++) dims[i + 1] = value->type.dims[i];
    ir_value *rows = ir_build_transpose(outside, ir_build_slice(outside, whole, axis, size_of(0), count), permutation);
    return ir_build_reshape(outside, rows, value->type.rank + 1, dims);
}

static void hoist_product(const hoister *self, ir_node *product) {
    enum { MOST_BYTES = 64 << 20 }; /* of workspace that all the rows' products may take */
    ir_value *weights = ir_input(product, 1), *result = product->outputs[0];
    if (ir_loop_symbol(self->loop, "iterations") || weights->type.rank != 2 || !is_invariant_value(self, weights))
        return;
    ir_size count = ir_known_size(ir_input(self->loop, 0), 0);
    if (size_high(count) < 2 || ir_type_bytes(&result->type) > MOST_BYTES / size_high(count)) return;
    ir_builder outside = {self->context, self->loop, product->origin}, inside = ir_builder_before(product);
    ir_value *rows = all_rows(self, &outside, ir_input(product, 0), count);
    if (!rows) return;
    ir_value *products = ir_build_binary(&outside, "MatMul", rows, weights);
    ir_value *row = ir_build_binary(&inside, "Gather", products,
                                    ir_size_tensor(self->context, &(ir_type){.dtype = IR_INT64}, &self->counter));
    ir_replace_uses(result, row);
    ir_node_remove(product);
}

static bool surely_runs(const ir_node *loop) {
    const ir_value *trip_count = ir_input(loop, 0), *condition = ir_input(loop, 1);
    return (!trip_count || (ir_is_known(trip_count) && size_low(ir_known_size(trip_count, 0)) > 0)) &&
           (!condition || (condition->data && ir_constant_number(condition, 0) != 0));
}

static void hoist_from(ir_node *loop, void *user) {
    if (!ir_is(loop, "Loop") || !surely_runs(loop)) return;
    hoister self = {user, loop, ir_subgraph(loop, "body"), ir_size_at(loop, "counter", 0)};
    for (ir_node *node = self.body->first, *next; node != self.body->sink; node = next) {
        next = node->next;
        if (is_invariant_node(&self, node)) {
            ir_node_detach(node);
            ir_node_insert(node, loop);
        } else if (ir_is(node, "MatMul")) {
            hoist_product(&self, node);
        }
    }
}

void pass_hoist(pass_state *state) {
    ir_graph_walk(state->model->graph, hoist_from, state->context);
}
