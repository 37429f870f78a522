/* Gathers elementwise nodes, and the kernel that feeds them, into aotc.Fused nodes.
 *
 * The sweep runs backwards. A node joins the group that holds all its readers, so only a group's last result is ever
 * seen from outside, and the group can run where its last node stood. */
#include "ir/build.h"
#include "kernels/kernel.h"
#include "passes/pass.h"

/* Beyond this, a kernel gains little speed and costs the C compiler much time. */
enum { MOST_NODES = 48 };

typedef struct {
    ir_node *fused;
    ir_graph *body;
    ir_node *anchor;
    ir_dtype element;
    int count;
} group;

typedef struct {
    ir_context *context;
    group **groups; /* by node */
    int node_count;
} fusion;

static group *group_of_readers(const fusion *state, const ir_value *value) {
    group *found = NULL;
    IR_EACH_USE (use, value) {
        group *reader = use->node->id < state->node_count ? state->groups[use->node->id] : NULL;
        if (!reader || (found && reader != found) || use->node == reader->anchor) return NULL;
        found = reader;
    }
    return found;
}

static bool can_join(const group *joined, const ir_node *node) {
    const ir_type *type = &node->outputs[0]->type;
    if (joined->fused->graph != node->graph || !ir_same_shape(type, &joined->fused->outputs[0]->type)) return false;
    if (ir_has_class(node, IR_CLASS_ELEMENTWISE)) {
        ir_dtype element = kernel_element_of(node);
        bool fits = element == IR_UNTYPED || element == joined->element;
        return fits && (type->dtype == IR_BOOL || type->dtype == element) && joined->count < MOST_NODES;
    }
    const kernel_kind *kind = kernel_kind_of(node);
    return !joined->anchor && kind && kind->takes_epilogue && type->dtype == joined->element;
}

static group *start_group(const fusion *state, ir_node *last) {
    ir_context *context = state->context;
    ir_dtype element = kernel_element_of(last);
    group *started = IR_NEW(context, group);
    *started = (group){ir_node_create(context, ir_op_named(context, "aotc.Fused"), 0, NULL, 1),
                       ir_graph_create(context), .element = element ? element : IR_UINT8};
    ir_value *result = started->fused->outputs[0];
    result->type = last->outputs[0]->type;
    result->name = last->outputs[0]->name;
    started->fused->origin = last->origin;
    ir_set_attribute(context, started->fused, ir_graph_attribute("body", started->body));
    ir_node_insert(started->fused, last->next);
    ir_replace_uses(last->outputs[0], result);
    ir_graph_set_outputs(started->body, 1, last->outputs);
    return started;
}

/* The anchor stays first: none of its inputs is made in the group. */
static void join(const fusion *state, group *joined, ir_node *node) {
    ir_node_detach(node);
    ir_node_insert(node, joined->anchor ? joined->anchor->next : joined->body->first);
    if (!ir_has_class(node, IR_CLASS_ELEMENTWISE)) {
        joined->anchor = node;
        joined->fused->origin = node->origin;
    }
    joined->count++;
    state->groups[node->id] = joined;
}

static void fuse_graph(const fusion *state, ir_graph *graph) {
    for (ir_node *node = graph->sink->previous, *previous; node; node = previous) {
        previous = node->previous;
        for (int i = 0; i < node->attribute_count && !ir_is(node, "aotc.Layer"); i++)
            if (node->attributes[i].kind == IR_GRAPH) fuse_graph(state, node->attributes[i].graph);
        group *readers = node->output_count == 1 ? group_of_readers(state, node->outputs[0]) : NULL;
        if (readers && can_join(readers, node))
            join(state, readers, node);
        else if (ir_has_class(node, IR_CLASS_ELEMENTWISE))
            join(state, start_group(state, node), node);
    }
}

/* The results that are left may all be stored. */
static void check_size(ir_node *node, void *context) {
    for (int i = 0; i < node->output_count && !ir_is(node->graph->owner, "aotc.Fused"); i++)
        ir_check_bytes(context, node, &node->outputs[i]->type, IR_MAX_TENSOR_BYTES);
}

void pass_fuse(pass_state *state) {
    ir_context *context = state->context;
    fusion fusing = {context, IR_NEW_ARRAY(context, group *, context->node_count), context->node_count};
    fuse_graph(&fusing, state->model->graph);
    ir_graph_walk(state->model->graph, check_size, context);
}
