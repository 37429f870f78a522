/* ONNX's graphs. Names are resolved from the outputs backwards, so that nothing is read, or refused, that they do not
 * need; then the nodes are put in running order. */
#include "frontend/onnx/reader.h"

#include <string.h>

#include "ir/base/limits.h"
#include "ir/base/suggest.h"
#include "ir/op.h"

typedef enum { UNWANTED, WANTED, BEING_PLACED, PLACED } progress;

typedef struct pending {
    const Onnx__Node *source;
    ir_node *node; /* made when it is first wanted */
    progress progress;
    IR_LIST(struct pending *) needs; /* the producers of what it or its subgraphs read */
    int needs_placed;
} pending;

/* What a name stands for: an input, one kind of initializer, or a node's result. */
typedef struct {
    ir_value *value; /* made when it is first read */
    const Onnx__Tensor *tensor;
    const Onnx__Sparse *sparse;
    pending *producer;
    int result;
} definition;

struct onnx_scope {
    onnx_reader *reader;
    const Onnx__Graph *source;
    onnx_scope *outer;
    int depth;
    ir_graph *graph;
    ir_map names;
    pending *nodes;
    pending *current;         /* the node whose inputs are being resolved; NULL for the graph's outputs */
    IR_LIST(pending *) stack; /* nodes to connect, and later to place */
};

static void define(onnx_scope *scope, const char *name, definition meaning) {
    ir_context *context = scope->reader->context;
    void **slot = ir_map_slot(&scope->names, name, strlen(name));
    if (*slot) ir_fail(context, "the model defines tensor \"%s\" twice", name);
    *slot = ir_copy(context, &meaning, sizeof meaning);
}

static void define_names(onnx_scope *scope) {
    const Onnx__Graph *source = scope->source;
    for (size_t i = 0; i < source->n_initializers; i++)
        define(scope, source->initializers[i]->name, (definition){.tensor = source->initializers[i]});
    for (size_t i = 0; i < source->n_sparse_initializers; i++) {
        const Onnx__Sparse *sparse = source->sparse_initializers[i];
        if (sparse->values) define(scope, sparse->values->name, (definition){.sparse = sparse});
    }
    for (size_t i = 0; i < source->n_inputs; i++) {
        const char *name = source->inputs[i]->name;
        const definition *known = ir_map_get(&scope->names, name);
        if (known && !known->value) continue;
        define(scope, name, (definition){.value = ir_graph_add_input(scope->graph, name, &(ir_type){0})});
    }
    for (size_t i = 0; i < source->n_nodes; i++) {
        const Onnx__Node *node = scope->nodes[i].source = source->nodes[i];
        for (int result = 0; result < (int)node->n_outputs; result++)
            if (*node->outputs[result])
                define(scope, node->outputs[result], (definition){.producer = &scope->nodes[i], .result = result});
    }
}

/* The length of a list of inputs or results without the omitted ones at its end. Split and the operators with
 * subgraphs keep theirs, because the length itself has a meaning. */
static int stated_count(const Onnx__Node *source, char *const *names, size_t count) {
    if (names == source->outputs && strcmp(source->op_type, "Split") == 0) return (int)count;
    for (size_t i = 0; i < source->n_attributes; i++)
        if (source->attributes[i]->has_graph) return (int)count;
    while (count && !*names[count - 1]) count--;
    return (int)count;
}

static void want(onnx_scope *scope, pending *wanted) {
    ir_context *context = scope->reader->context;
    if (scope->current) IR_PUSH(context, scope->current->needs, wanted);
    if (wanted->progress != UNWANTED) return;
    const Onnx__Node *source = wanted->source;
    const char *op_name = onnx_operator_name(context, source->domain, source->op_type, source->overload);
    const ir_op *op = ir_op_foreign(context, op_name, onnx_opset(scope->reader, source->domain));
    ir_node *node = ir_node_create(context, op, 0, NULL, stated_count(source, source->outputs, source->n_outputs));
    node->origin = (ir_origin){source->name, op_name};
    for (int i = 0; i < node->output_count; i++) {
        if (*source->outputs[i]) node->outputs[i]->name = source->outputs[i];
        if (!*node->origin.name) node->origin.name = source->outputs[i];
    }
    wanted->node = node;
    wanted->progress = WANTED;
    IR_PUSH(context, scope->stack, wanted);
}

static ir_value *read_initializer(onnx_reader *reader, const definition *meaning, const char *name) {
    const char *subject = ir_format(reader->context, "initializer \"%s\"", name);
    ir_value *value = meaning->tensor ? onnx_read_weights(reader, meaning->tensor, subject)
                                      : onnx_read_sparse(reader, meaning->sparse, subject);
    value->name = name;
    return value;
}

/* NULL if no graph in sight defines the name. */
static ir_value *look_up(onnx_scope *scope, const char *name) {
    for (; scope; scope = scope->outer) {
        definition *meaning = ir_map_get(&scope->names, name);
        if (!meaning) continue;
        if (meaning->producer) {
            want(scope, meaning->producer);
            return meaning->producer->node->outputs[meaning->result];
        }
        if (!meaning->value) meaning->value = read_initializer(scope->reader, meaning, name);
        return meaning->value;
    }
    return NULL;
}

static void connect_attributes(onnx_scope *scope, ir_node *node, const Onnx__Node *source) {
    onnx_reader *reader = scope->reader;
    if (source->n_attributes > IR_MAX_ATTRIBUTES)
        ir_fail(reader->context, "node \"%s\" (%s) has %zu attributes, over the limit of %d", node->origin.name,
                node->origin.op, source->n_attributes, IR_MAX_ATTRIBUTES);
    int widened_before = reader->widened.count;
    for (size_t i = 0; i < source->n_attributes; i++) {
        const Onnx__Attribute *stated = source->attributes[i];
        ir_attribute attribute;
        if (*stated->reference && reader->function)
            IR_PUSH(reader->context, reader->function->references,
                    (ir_attribute_reference){node, stated->name, stated->reference});
        else if (onnx_read_attribute(reader, stated, scope, node->origin, &attribute))
            ir_set_attribute(reader->context, node, attribute);
    }
    if (ir_is(node, "Constant") && node->output_count && reader->widened.count > widened_before)
        reader->widened.items[widened_before].value = node->outputs[0];
}

static void connect_node(onnx_scope *scope, pending *wanted) {
    ir_context *context = scope->reader->context;
    const Onnx__Node *source = wanted->source;
    int count = stated_count(source, source->inputs, source->n_inputs);
    ir_value **inputs = IR_NEW_ARRAY(context, ir_value *, count);
    scope->current = wanted;
    for (int i = 0; i < count; i++) {
        if (!*source->inputs[i]) continue;
        inputs[i] = look_up(scope, source->inputs[i]);
        if (!inputs[i])
            ir_fail(context, "node \"%s\" (%s) reads \"%s\", which the model does not define",
                    wanted->node->origin.name, wanted->node->origin.op, source->inputs[i]);
    }
    ir_node_set_inputs(context, wanted->node, count, inputs);
    connect_attributes(scope, wanted->node, source);
}

static _Noreturn void refuse_output(const onnx_scope *scope, const char *const *outputs, const char *name) {
    ir_context *context = scope->reader->context;
    if (outputs != scope->reader->source->outputs)
        ir_fail(context, "nothing in the model computes output \"%s\"", name);
    ir_suggestion nearest = {.wrong = name};
    for (size_t i = 0; i < scope->source->n_nodes; i++) {
        const Onnx__Node *node = scope->source->nodes[i];
        if (node->n_outputs && strcmp(node->name, name) == 0)
            ir_fail_usage(context, "--output: \"%s\" is a node, not a tensor\n  its result is \"%s\"", name,
                          node->outputs[0]);
        for (size_t result = 0; result < node->n_outputs; result++) ir_consider(&nearest, node->outputs[result]);
    }
    ir_fail_usage(context, "--output: the model has no tensor \"%s\"%s", name, ir_suggestion_text(context, &nearest));
}

static void connect_outputs(onnx_scope *scope, size_t count, const char *const *names) {
    ir_value **outputs = IR_NEW_ARRAY(scope->reader->context, ir_value *, count);
    for (size_t i = 0; i < count; i++) {
        outputs[i] = look_up(scope, names[i]);
        if (!outputs[i]) refuse_output(scope, names, names[i]);
    }
    ir_graph_set_outputs(scope->graph, (int)count, outputs);
}

/* Appends the node to the graph, after all that it needs. */
static void place(onnx_scope *scope, pending *root) {
    ir_context *context = scope->reader->context;
    IR_PUSH(context, scope->stack, root);
    while (scope->stack.count) {
        pending *top = scope->stack.items[scope->stack.count - 1];
        top->progress = BEING_PLACED;
        if (top->needs_placed == top->needs.count) {
            ir_node_insert(top->node, scope->graph->sink);
            top->progress = PLACED;
            scope->stack.count--;
            continue;
        }
        pending *need = top->needs.items[top->needs_placed++];
        if (need->progress == BEING_PLACED)
            ir_fail(context, "the graph has a cycle: node \"%s\" (%s) depends on its own result",
                    need->node->origin.name, need->node->origin.op);
        if (need->progress == WANTED) IR_PUSH(context, scope->stack, need);
    }
}

ir_graph *onnx_read_graph(onnx_reader *reader, const Onnx__Graph *source, onnx_scope *outer, size_t output_count,
                          const char *const *outputs) {
    ir_context *context = reader->context;
    onnx_scope scope = {reader, source, outer, outer ? outer->depth + 1 : 0, .names = {.context = context}};
    if (scope.depth > IR_MAX_NESTING)
        ir_fail(context, "subgraphs are nested over the limit of %d deep", IR_MAX_NESTING);
    if (source->n_nodes > (size_t)(IR_MAX_NODES - reader->model->source_node_count))
        ir_fail(context, "the model is over the limit of %d nodes", IR_MAX_NODES);
    reader->model->source_node_count += (int)source->n_nodes;
    scope.graph = ir_graph_create(context);
    scope.nodes = IR_NEW_ARRAY(context, pending, source->n_nodes);
    define_names(&scope);
    connect_outputs(&scope, output_count, outputs);
    while (scope.stack.count) connect_node(&scope, scope.stack.items[--scope.stack.count]);
    for (size_t i = 0; i < source->n_nodes; i++)
        if (scope.nodes[i].progress == WANTED) place(&scope, &scope.nodes[i]);
    if (!outer) onnx_check_widened(reader);
    return scope.graph;
}

ir_graph *onnx_read_whole_graph(onnx_reader *reader, const Onnx__Graph *source, onnx_scope *outer) {
    const char **outputs = IR_NEW_ARRAY(reader->context, const char *, source->n_outputs);
    for (size_t i = 0; i < source->n_outputs; i++) outputs[i] = source->outputs[i]->name;
    return onnx_read_graph(reader, source, outer, source->n_outputs, outputs);
}
