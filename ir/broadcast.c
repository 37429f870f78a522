#include "ir/broadcast.h"

#include "ir/infer.h"
#include "ir/registry.h"

bool ir_may_stretch(ir_context *context, ir_size dimension, ir_size other) {
    if (size_low(other) >= 1 && size_at_least(dimension, other)) return false;
    if (dimension.terms && size_equal(size_broadcast(dimension, other), dimension)) return false;
    return !size_implies(context, dimension, 1, other, size_of(1));
}

static bool stretches(const ir_builder *builder, ir_size dimension, ir_size other) {
    return !ir_is_required_equal(builder->before->graph, dimension, other) &&
           ir_may_stretch(builder->context, dimension, other);
}

/* The record of a broadcast whose result could be either size. It holds the size to go on with. */
static ir_size *record_of(ir_context *context, ir_size either, bool creates) {
    ir_map *records = &ir_registry(context)->broadcasts;
    uint64_t key[] = {(uint64_t)either.constant, (uintptr_t)either.terms};
    ir_size *record = ir_map_find(records, key, sizeof key);
    if (record || !creates) return record;
    record = ir_copy(context, &either, sizeof either);
    *ir_map_slot(records, ir_copy(context, key, sizeof key), sizeof key) = record;
    return record;
}

bool ir_settle_broadcasts(const ir_graph *graph) {
    bool has_settled = false;
    IR_EACH_NODE (node, graph) {
        if (!ir_is(node, "Require")) continue;
        ir_size a = ir_size_at(node, "low", 0), b = ir_size_at(node, "high", 0);
        if (size_depends_on_data(a) || size_depends_on_data(b) || !ir_is_required_equal(graph, a, b)) continue;
        ir_size either = size_broadcast(a, b), *record = record_of(graph->context, either, false);
        if (!record || !size_equal(*record, either)) continue;
        *record = size_simpler(a, b);
        has_settled |= !size_equal(*record, either);
    }
    return has_settled;
}

static bool is_open_broadcast(ir_context *context, ir_size dimension, ir_size result) {
    if (!size_as_symbol(dimension) || size_equal(dimension, result) || size_depends_on_data(result)) return false;
    return record_of(context, result, false) != NULL;
}

void ir_note_broadcasts(const ir_graph *graph) {
    ir_context *context = graph->context;
    IR_EACH_NODE (node, graph) {
        if (!ir_is(node, "Expand")) continue;
        const ir_type *from = ir_input_type(node, 0), *to = &node->outputs[0]->type;
        for (int axis = 0; axis < from->rank; axis++) {
            ir_size result = to->dims[to->rank - from->rank + axis];
            if (is_open_broadcast(context, from->dims[axis], result))
                ir_note(
                    context,
                    "the sizes in %s may differ where one is 1; if they never do, one name for them gives faster code",
                    size_text(context, result));
        }
    }
}

static ir_size distance(ir_size a, ir_size b) {
    return size_max(size_subtract(a, b), size_subtract(b, a));
}

static void require_fit(ir_builder *builder, const ir_node *node, ir_size dimension, ir_size result) {
    if (size_is(dimension, 1)) return;
    if (stretches(builder, dimension, result))
        ir_require_at_least(builder, size_of(0),
                            size_min(distance(dimension, size_of(1)), distance(dimension, result)));
    else
        ir_unify(builder, node, dimension, result, "the dimensions to broadcast");
}

static ir_size broadcast_pair(ir_builder *builder, const ir_node *node, ir_size a, ir_size b) {
    if (size_is(a, 1) || size_is(b, 1)) return size_is(a, 1) ? b : a;
    bool a_stretches = stretches(builder, a, b), b_stretches = stretches(builder, b, a);
    if (!a_stretches && !b_stretches) return ir_unify(builder, node, a, b, "the dimensions to broadcast");
    ir_size result = !a_stretches ? a : !b_stretches ? b : *record_of(builder->context, size_broadcast(a, b), true);
    require_fit(builder, node, a, result);
    require_fit(builder, node, b, result);
    return result;
}

void ir_broadcast(ir_builder *builder, const ir_node *node, ir_type *result, const ir_type *type, int rank) {
    int added = rank > result->rank ? rank - result->rank : 0;
    result->rank += added;
    for (int axis = result->rank - 1; axis >= 0; axis--) {
        int own = axis - (result->rank - rank);
        result->dims[axis] = broadcast_pair(builder, node, axis < added ? size_of(1) : result->dims[axis - added],
                                            own < 0 ? size_of(1) : type->dims[own]);
    }
}

void ir_broadcast_input(ir_builder *builder, ir_node *node, int input, int rank, const ir_type *result) {
    ir_value *value = ir_input(node, input);
    ir_type type = value->type;
    for (int axis = 0; axis < rank; axis++) {
        ir_size wanted = result->dims[result->rank - rank + axis];
        if (size_is(type.dims[axis], 1) || !stretches(builder, type.dims[axis], wanted)) continue;
        type.dims[axis] = wanted;
    }
    ir_node_set_input(node, input, ir_build_expand(builder, value, type.rank, type.dims));
}

void ir_broadcast_all(ir_builder *builder, ir_node *node, ir_dtype dtype) {
    ir_type *result = &node->outputs[0]->type;
    *result = (ir_type){.dtype = dtype};
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i))
            ir_broadcast(builder, node, result, ir_input_type(node, i), ir_input_type(node, i)->rank);
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i)) ir_broadcast_input(builder, node, i, ir_input_type(node, i)->rank, result);
}
