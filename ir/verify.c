#include "ir/verify.h"

#include "ir/op.h"

typedef struct {
    ir_context *context;
    bool *visible;      /* by value: defined by now, in this graph or one around it */
    bool *uses_checked; /* by value */
} verifier;

static void check(const verifier *state, bool holds, const ir_node *node, const char *fault) {
    if (holds) return;
    ir_fail(state->context, "internal error: a %s node from \"%s\" %s", node->op->name,
            node->origin.name ? node->origin.name : "", fault);
}

static void verify_type(const verifier *state, const ir_node *node, const ir_type *type) {
    check(state, type->dtype == IR_UNTYPED || ir_dtype_is_supported(type->dtype), node, "has a value of no known type");
    check(state, type->rank >= 0 && type->rank <= IR_MAX_RANK, node, "has a value of impossible rank");
    for (int axis = 0; axis < type->rank; axis++)
        check(state, size_high(type->dims[axis]) >= 0, node, "has a value with a negative dimension");
}

static void verify_uses(const verifier *state, const ir_node *node, const ir_value *value) {
    if (state->uses_checked[value->id]) return;
    state->uses_checked[value->id] = true;
    int count = 0;
    IR_EACH_USE (use, value) {
        check(state, use->value == value && *use->link == use, node, "has a value whose list of uses is broken");
        check(state, ir_is_known(value) || use->node->graph, use->node, "is in no graph, but still reads a value");
        check(state, ++count <= value->use_count, node, "has a value with more uses than it counts");
    }
    check(state, count == value->use_count, node, "has a value with fewer uses than it counts");
}

static void verify_inputs(const verifier *state, const ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const ir_use *use = &node->inputs[i];
        const ir_value *value = use->value;
        check(state, use->node == node, node, "has an input that belongs to another node");
        if (!value) continue;
        check(state, *use->link == use, node, "is missing from its input's list of uses");
        if (ir_is_known(value)) {
            check(state, !value->producer && !value->input_of, node, "reads a constant that also has a source");
            verify_type(state, node, &value->type);
            check(state, ir_type_is_static(&value->type), node, "reads a constant whose shape is not constant");
        } else {
            check(state, state->visible[value->id], node, "reads a value that is not defined before it");
        }
        verify_uses(state, node, value);
    }
}

static void verify_results(const verifier *state, const ir_node *node) {
    for (int i = 0; i < node->output_count; i++) {
        const ir_value *value = node->outputs[i];
        check(state, value && value->producer == node, node, "has a result that names another producer");
        check(state, !ir_is_known(value), node, "has a result that is also a constant");
        check(state, value->type.dtype != IR_UNTYPED || !value->uses || ir_has_class(node, IR_CLASS_FOREIGN), node,
              "has a result with no type");
        verify_type(state, node, &value->type);
        verify_uses(state, node, value);
        state->visible[value->id] = true;
    }
}

static void verify_graph(const verifier *state, const ir_graph *graph);

static void verify_attributes(const verifier *state, const ir_node *node) {
    for (int i = 0; i < node->attribute_count; i++) {
        const ir_attribute *attribute = &node->attributes[i];
        check(state, ir_find_attribute(node, attribute->name) == attribute, node, "states an attribute twice");
        if (attribute->kind != IR_GRAPH) continue;
        check(state, attribute->graph->owner == node, node, "has a subgraph that names another owner");
        verify_graph(state, attribute->graph);
    }
}

static void verify_graph(const verifier *state, const ir_graph *graph) {
    for (int i = 0; i < graph->inputs.count; i++) {
        const ir_value *input = graph->inputs.items[i];
        check(state, input->input_of == graph && !input->producer, graph->sink, "ends a graph with a stranger's input");
        verify_type(state, graph->sink, &input->type);
        verify_uses(state, graph->sink, input);
        state->visible[input->id] = true;
    }
    const ir_node *previous = NULL;
    for (const ir_node *node = graph->first; previous != graph->sink; previous = node, node = node->next) {
        check(state, node, graph->sink, "cannot be reached from the start of its graph");
        check(state, node->graph == graph && node->previous == previous, node, "is badly linked into its graph");
        verify_inputs(state, node);
        verify_attributes(state, node);
        verify_results(state, node);
    }
    for (int i = 0; i < graph->sink->input_count; i++)
        check(state, ir_input(graph->sink, i), graph->sink, "leaves an output out");
    for (int i = 0; i < graph->inputs.count; i++) state->visible[graph->inputs.items[i]->id] = false;
    IR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->output_count; i++) state->visible[node->outputs[i]->id] = false;
    }
}

void ir_verify(const ir_graph *graph) {
    ir_context *context = graph->context;
    size_t count = (size_t)context->value_count;
    bool *flags = IR_NEW_ARRAY(context, bool, 2 * count);
    verify_graph(&(verifier){context, flags, flags + count}, graph);
    ir_release(context, flags, 2 * count * sizeof(bool));
}
