#include "ir/graph.h"

#include <assert.h>
#include <string.h>

#include "ir/op.h"

ir_graph *ir_graph_create(ir_context *context) {
    ir_graph *graph = IR_NEW(context, ir_graph);
    graph->context = context;
    graph->first = graph->sink = ir_node_create(context, ir_op_named(context, "Return"), 0, NULL, 0);
    graph->sink->graph = graph;
    return graph;
}

ir_value *ir_graph_add_input(ir_graph *graph, const char *name, const ir_type *type) {
    ir_value *input = ir_value_create(graph->context, type);
    input->name = name;
    input->input_of = graph;
    IR_PUSH(graph->context, graph->inputs, input);
    return input;
}

void ir_graph_set_outputs(ir_graph *graph, int count, ir_value *const *outputs) {
    ir_node_set_inputs(graph->context, graph->sink, count, outputs);
}

void ir_graph_walk(ir_graph *graph, void (*visit)(ir_node *node, void *user), void *user) {
    for (ir_node *node = graph->first, *next; node != graph->sink; node = next) {
        next = node->next;
        for (int i = 0; i < node->attribute_count; i++)
            if (node->attributes[i].kind == IR_GRAPH) ir_graph_walk(node->attributes[i].graph, visit, user);
        visit(node, user);
    }
}

ir_value *ir_value_create(ir_context *context, const ir_type *type) {
    ir_value *value = IR_NEW(context, ir_value);
    value->id = context->value_count++;
    value->type = *type;
    return value;
}

ir_value *ir_constant(ir_context *context, const ir_type *type, const void *data) {
    assert(data && ir_type_is_static(type));
    ir_value *value = ir_value_create(context, type);
    value->data = data;
    return value;
}

ir_value *ir_size_tensor(ir_context *context, const ir_type *type, const ir_size *sizes) {
    assert(type->dtype == IR_INT64 || type->dtype == IR_INT32);
    size_t count = (size_t)ir_type_count(type).constant;
    void *numbers = ir_allocate(context, count, (size_t)ir_dtype_bytes(type->dtype));
    for (size_t i = 0; i < count; i++) {
        if (!size_is_constant(sizes[i])) {
            ir_value *value = ir_value_create(context, type);
            value->sizes = ir_copy(context, sizes, count * sizeof *sizes);
            return value;
        }
        if (type->dtype == IR_INT64)
            ((int64_t *)numbers)[i] = sizes[i].constant;
        else
            ((int32_t *)numbers)[i] = (int32_t)sizes[i].constant;
    }
    return ir_constant(context, type, numbers);
}

ir_node *ir_only_reader(const ir_value *value) {
    if (!value->uses) return NULL;
    IR_EACH_USE (use, value) {
        if (use->node != value->uses->node) return NULL;
    }
    return value->uses->node;
}

static void set_use(ir_use *use, ir_value *value) {
    if (use->value) {
        *use->link = use->next;
        if (use->next) use->next->link = use->link;
        use->value->use_count--;
    }
    use->value = value;
    if (!value) return;
    use->next = value->uses;
    use->link = &value->uses;
    if (use->next) use->next->link = &use->next;
    value->uses = use;
    value->use_count++;
}

void ir_replace_uses(ir_value *value, ir_value *replacement) {
    while (value != replacement && value->uses) set_use(value->uses, replacement);
}

void ir_node_set_input(ir_node *node, int index, ir_value *value) {
    set_use(&node->inputs[index], value);
}

static void drop_inputs(ir_node *node) {
    for (int i = 0; i < node->input_count; i++) set_use(&node->inputs[i], NULL);
}

void ir_node_set_inputs(ir_context *context, ir_node *node, int count, ir_value *const *inputs) {
    ir_use *uses = IR_NEW_ARRAY(context, ir_use, count);
    drop_inputs(node);
    node->inputs = uses;
    node->input_count = count;
    for (int i = 0; i < count; i++) {
        uses[i].node = node;
        set_use(&uses[i], inputs[i]);
    }
}

ir_node *ir_node_create(ir_context *context, const ir_op *op, int input_count, ir_value *const *inputs,
                        int output_count) {
    ir_node *node = IR_NEW(context, ir_node);
    node->id = context->node_count++;
    node->op = op;
    node->output_count = output_count;
    node->outputs = IR_NEW_ARRAY(context, ir_value *, output_count);
    for (int i = 0; i < output_count; i++) {
        node->outputs[i] = ir_value_create(context, &(ir_type){0});
        node->outputs[i]->producer = node;
    }
    ir_node_set_inputs(context, node, input_count, inputs);
    return node;
}

void ir_node_insert(ir_node *node, ir_node *before) {
    assert(!node->graph && before->graph);
    node->graph = before->graph;
    node->previous = before->previous;
    node->next = before;
    *(node->previous ? &node->previous->next : &node->graph->first) = node;
    before->previous = node;
}

void ir_node_detach(ir_node *node) {
    if (!node->graph) return;
    *(node->previous ? &node->previous->next : &node->graph->first) = node->next;
    node->next->previous = node->previous;
    node->graph = NULL;
}

void ir_node_remove(ir_node *node) {
    for (int i = 0; i < node->attribute_count; i++) {
        if (node->attributes[i].kind != IR_GRAPH) continue;
        ir_graph *subgraph = node->attributes[i].graph;
        if (subgraph->owner != node) continue; /* another node has taken it over */
        drop_inputs(subgraph->sink);
        while (subgraph->first != subgraph->sink) ir_node_remove(subgraph->first);
    }
    drop_inputs(node);
    ir_node_detach(node);
}

ir_node *ir_node_within(ir_node *node, const ir_graph *graph) {
    while (node && node->graph != graph) node = node->graph ? node->graph->owner : NULL;
    return node;
}

bool ir_is_read_outside(const ir_value *value) {
    IR_EACH_USE (use, value)
        if (!ir_node_within(use->node, value->producer->graph)) return true;
    return false;
}

void ir_replace_outer_uses(ir_value *value, ir_value *replacement) {
    for (ir_use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (!ir_node_within(use->node, value->producer->graph)) set_use(use, replacement);
    }
}

static int attribute_index(const ir_node *node, const char *name) {
    for (int i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0) return i;
    return -1;
}

const ir_attribute *ir_find_attribute(const ir_node *node, const char *name) {
    int index = attribute_index(node, name);
    return index < 0 ? NULL : &node->attributes[index];
}

void ir_set_attribute(ir_context *context, ir_node *node, ir_attribute attribute) {
    int index = attribute_index(node, attribute.name);
    if (index < 0) {
        index = node->attribute_count;
        ir_attribute *longer = IR_NEW_ARRAY(context, ir_attribute, index + 1);
        if (index) memcpy(longer, node->attributes, (size_t)index * sizeof *longer);
        node->attributes = longer;
        node->attribute_count++;
    }
    node->attributes[index] = attribute;
    if (attribute.kind == IR_GRAPH) attribute.graph->owner = node;
}

void ir_remove_attribute(ir_node *node, const char *name) {
    int index = attribute_index(node, name);
    if (index < 0) return;
    node->attribute_count--;
    for (int i = index; i < node->attribute_count; i++) node->attributes[i] = node->attributes[i + 1];
}

ir_attribute ir_int_attribute(ir_context *context, const char *name, int64_t value) {
    return (ir_attribute){name, IR_INT, 1, .ints = ir_copy(context, &value, sizeof value)};
}

ir_attribute ir_float_attribute(ir_context *context, const char *name, double value) {
    return (ir_attribute){name, IR_FLOAT, 1, .floats = ir_copy(context, &value, sizeof value)};
}

ir_attribute ir_string_attribute(ir_context *context, const char *name, const char *value) {
    return (ir_attribute){name, IR_STRING, 1, .strings = ir_copy(context, &value, sizeof value)};
}

ir_attribute ir_ints_attribute(ir_context *context, const char *name, int count, const int64_t *values) {
    return (ir_attribute){name, IR_INTS, count, .ints = ir_copy(context, values, (size_t)count * sizeof *values)};
}

ir_attribute ir_sizes_attribute(ir_context *context, const char *name, int count, const ir_size *values) {
    return (ir_attribute){name, IR_SIZES, count, .sizes = ir_copy(context, values, (size_t)count * sizeof *values)};
}

ir_attribute ir_graph_attribute(const char *name, ir_graph *graph) {
    return (ir_attribute){name, IR_GRAPH, 1, .graph = graph};
}
