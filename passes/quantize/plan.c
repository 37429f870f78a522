#include "passes/quantize/plan.h"

#include <math.h>

#include "ir/base/buffer.h"
#include "ir/op.h"

/* A lookup in fewer elements is not worth its scales. */
enum { SMALLEST_TABLE = 4096 };

static bool is_weights(const ir_value *value) {
    return value->data && value->type.dtype == IR_FLOAT32 && ir_type_count(&value->type).constant > 0;
}

static bool is_product(const ir_node *node) {
    bool is_dense = ir_is(node, "MatMul") && ir_input(node, 1)->type.rank == 2;
    if (!is_dense && !ir_is(node, "Conv")) return false;
    return is_weights(ir_input(node, 1)) && (!ir_input(node, 2) || ir_input(node, 2)->data);
}

static bool is_lookup(const ir_node *node) {
    if (!ir_is(node, "Gather") || ir_int(node, "axis") != 0) return false;
    const ir_value *table = ir_input(node, 0);
    return is_weights(table) && table->type.rank == 2 && ir_type_count(&table->type).constant >= SMALLEST_TABLE;
}

bool quantize_is_lookup(const quantize_layer *layer) {
    return is_lookup(layer->node);
}

bool quantize_keeps_scale(const ir_node *node) {
    return ir_has_class(node, IR_CLASS_VIEW) || ir_is(node, "MaxPool");
}

static bool is_bound(const ir_node *node) {
    return ir_is(node, "Relu") || ir_is(node, "Clip");
}

static bool is_bias(const ir_node *node) {
    if (!ir_is(node, "Add")) return false;
    const ir_value *a = ir_input(node, 0), *b = ir_input(node, 1);
    return (b->data && is_product(a->producer)) || (a->data && is_product(b->producer));
}

/* Whether the node can take int8 to int8. */
static bool carries_integers(const ir_node *node) {
    bool is_sum = ir_is(node, "Add") && !ir_input(node, 0)->data && !ir_input(node, 1)->data;
    return is_sum || is_bias(node) || is_bound(node) || quantize_keeps_scale(node) || ir_is(node, "Concat") ||
           ir_is(node, "AveragePool") || ir_is(node, "ReduceMean");
}

/* Whether the value is a wide sum that its reader finishes before anything is rounded. */
static bool is_unfinished(const ir_value *value) {
    const ir_node *reader = ir_only_reader(value);
    return is_bias(reader) || (is_bound(reader) && (is_product(value->producer) || ir_is(value->producer, "Add")));
}

static bool is_int8_product(const quantize_plan *plan, const ir_node *node) {
    const quantize_layer *layer = plan->layer_of[node->id];
    return layer && layer->is_int8 && !is_lookup(node);
}

static bool is_variable(const ir_value *value) {
    return value && !ir_is_known(value);
}

/* By value: whether int8 layers alone lead to it, through nodes that carry integers. */
static bool *find_available(const quantize_plan *plan) {
    bool *is_available = IR_NEW_ARRAY(plan->context, bool, plan->context->value_count);
    for (int i = 0; i < plan->nodes.count; i++) {
        const ir_node *node = plan->nodes.items[i];
        bool carries =
            carries_integers(node) && is_variable(ir_input(node, ir_is(node, "Add") && ir_input(node, 0)->data));
        for (int j = 0; carries && j < node->input_count; j++)
            carries = !is_variable(ir_input(node, j)) || is_available[ir_input(node, j)->id];
        if (carries || is_int8_product(plan, node)) is_available[node->outputs[0]->id] = true;
    }
    return is_available;
}

bool *quantize_integer_values(const quantize_plan *plan) {
    const bool *is_available = find_available(plan);
    bool *is_integer = IR_NEW_ARRAY(plan->context, bool, plan->context->value_count);
    for (int i = plan->nodes.count - 1; i >= 0; i--) {
        const ir_node *node = plan->nodes.items[i];
        if (!is_int8_product(plan, node) && !(carries_integers(node) && is_integer[node->outputs[0]->id])) continue;
        for (int j = 0; j < node->input_count; j++)
            if (ir_input(node, j)) is_integer[ir_input(node, j)->id] = is_available[ir_input(node, j)->id];
        if (is_unfinished(node->outputs[0])) is_integer[node->outputs[0]->id] = false;
    }
    return is_integer;
}

/* One word of printable characters, which no other name in `taken` has. */
static const char *unique_name(const ir_map *taken, const char *wanted, int number) {
    ir_buffer name = {.context = taken->context};
    for (const unsigned char *next = (const unsigned char *)(*wanted ? wanted : "_"); *next; next++)
        ir_buffer_printf(&name, *next <= ' ' || *next == 0x7f || *next == '\\' ? "\\x%02x" : "%c", *next);
    while (ir_map_get(taken, ir_buffer_text(&name))) ir_buffer_printf(&name, "~%d", number);
    return ir_buffer_text(&name);
}

static const char *origin_name(const ir_node *node) {
    return node->origin.name ? node->origin.name : node->op->name;
}

static void note_node(ir_node *node, void *user) {
    quantize_plan *plan = user;
    IR_PUSH(plan->context, plan->nodes, node);
    if (!is_product(node) && !is_lookup(node)) return;
    quantize_layer *layer = plan->layer_of[node->id] = IR_NEW(plan->context, quantize_layer);
    *layer = (quantize_layer){unique_name(&plan->layers_by_name, origin_name(node), plan->layers.count), node,
                              .is_int8 = true, .error = NAN};
    ir_map_set(&plan->layers_by_name, layer->name, layer);
    IR_PUSH(plan->context, plan->layers, layer);
}

static void note_tensor(quantize_plan *plan, ir_value *value) {
    if (plan->tensor_of[value->id]) return;
    const char *name = value->name ? value->name : value->producer ? origin_name(value->producer) : "";
    quantize_tensor *tensor = plan->tensor_of[value->id] = IR_NEW(plan->context, quantize_tensor);
    *tensor =
        (quantize_tensor){unique_name(&plan->tensors_by_name, name, plan->tensors.count), value, .has_range = false};
    ir_map_set(&plan->tensors_by_name, tensor->name, tensor);
    IR_PUSH(plan->context, plan->tensors, tensor);
}

quantize_plan *quantize_plan_create(ir_graph *graph) {
    ir_context *context = graph->context;
    quantize_plan *plan = IR_NEW(context, quantize_plan);
    *plan = (quantize_plan){context, graph, .layers_by_name = {.context = context},
                            .tensors_by_name = {.context = context}};
    plan->layer_of = IR_NEW_ARRAY(context, quantize_layer *, context->node_count);
    plan->tensor_of = IR_NEW_ARRAY(context, quantize_tensor *, context->value_count);
    ir_graph_walk(graph, note_node, plan);
    const bool *is_integer = quantize_integer_values(plan);
    for (int i = 0; i < plan->nodes.count; i++) {
        const ir_node *node = plan->nodes.items[i];
        if (is_int8_product(plan, node)) note_tensor(plan, ir_input(node, 0));
        if (node->output_count > 0 && is_integer[node->outputs[0]->id]) note_tensor(plan, node->outputs[0]);
    }
    return plan;
}
