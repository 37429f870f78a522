/* TensorFlow Lite's operators that run subgraphs. A subgraph is read afresh at each place that uses it. */
#include "frontend/tflite/reader.h"

#include <string.h>

/* Appends the values of a list of tensors. */
static void add_values(tflite_values *values, const tflite_scope *scope, flat_vector tensors) {
    for (int i = 0; i < tensors.count; i++) {
        ir_value *value = tflite_value(scope, flat_integer_item(tensors, i));
        if (!value) ir_fail(scope->graph->context, "an input or an output of a subgraph is left out");
        IR_PUSH(scope->graph->context, *values, value);
    }
}

static tflite_values input_values(const tflite_operation *self) {
    tflite_values values = {0};
    add_values(&values, self->scope, self->inputs);
    return values;
}

static void bind_results(const tflite_operation *self, ir_value *const *values) {
    for (int i = 0; i < self->outputs.count; i++)
        tflite_bind_result(self, flat_integer_item(self->outputs, i), values[i]);
}

/* Reads the subgraph that an option names into the frame's graph, and returns its outputs. */
static tflite_values run_subgraph(const tflite_operation *self, int option, tflite_frame *frame, tflite_values inputs,
                                  int output_count) {
    tflite_reader *reader = self->scope->reader;
    tflite_scope scope = tflite_open(reader, flat_integer(self->options, option, 4),
                                     frame ? frame->graph : reader->model->graph, self->scope->depth + 1);
    scope.frame = frame;
    flat_vector parameters = flat_list(scope.source, TFLITE_GRAPH_INPUTS, 4);
    flat_vector results = flat_list(scope.source, TFLITE_GRAPH_OUTPUTS, 4);
    if (parameters.count != inputs.count || results.count != output_count)
        tflite_refuse(self, "its subgraph has another number of inputs or outputs");
    for (int i = 0; i < inputs.count; i++)
        tflite_binding_of(&scope, flat_integer_item(parameters, i))->value = inputs.items[i];
    tflite_read_operators(&scope);
    tflite_values outputs = {0};
    add_values(&outputs, &scope, results);
    return outputs;
}

ir_node *tflite_add_choice(ir_graph *graph, ir_origin origin, ir_value *condition, ir_graph *then,
                           ir_graph *otherwise) {
    ir_node *node = tflite_add_node(graph, origin, "If", 1, &condition, then->sink->input_count);
    ir_set_attribute(graph->context, node, ir_graph_attribute("then_branch", then));
    ir_set_attribute(graph->context, node, ir_graph_attribute("else_branch", otherwise));
    return node;
}

/* A variable that either branch assigns is one more result. */
void tflite_read_if(const tflite_operation *self) {
    tflite_reader *reader = self->scope->reader;
    tflite_values inputs = input_values(self), outputs[2];
    if (!inputs.count) tflite_refuse(self, "needs a condition");
    tflite_values arguments = {.items = inputs.items + 1, .count = inputs.count - 1};
    tflite_frame branches[2];
    for (int side = 0; side < 2; side++) {
        branches[side] = (tflite_frame){self->scope->frame, ir_graph_create(self->context), .is_loop = false};
        outputs[side] = run_subgraph(self, side, &branches[side], arguments, self->outputs.count);
    }
    for (int i = 0; i < branches[1].changes.count; i++) {
        tflite_variable *variable = branches[1].changes.items[i].variable;
        tflite_assign(reader, &branches[0], variable, tflite_current(reader, &branches[0], variable));
    }
    const tflite_frame *changed = &branches[0];
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < changed->changes.count; i++)
            IR_PUSH(self->context, outputs[side],
                    tflite_current(reader, &branches[side], changed->changes.items[i].variable));
        ir_graph_set_outputs(branches[side].graph, outputs[side].count, outputs[side].items);
    }
    ir_node *node =
        tflite_add_choice(self->scope->graph, self->origin, inputs.items[0], branches[0].graph, branches[1].graph);
    bind_results(self, node->outputs);
    tflite_take_changes(reader, changed, node->outputs + self->outputs.count);
}

ir_graph *tflite_graph_with_inputs(ir_context *context, int count) {
    ir_graph *graph = ir_graph_create(context);
    for (int i = 0; i < count; i++) ir_graph_add_input(graph, NULL, &(ir_type){0});
    return graph;
}

/* A handle must stay a constant, so it goes around the Loop. */
static void keep_handles(const tflite_operation *self, tflite_values inputs, ir_value **carried) {
    for (int i = 0; i < inputs.count; i++)
        if (strcmp(tflite_element_of(self->scope, flat_integer_item(self->inputs, i)).name, "resource") == 0)
            carried[i] = inputs.items[i];
}

static tflite_values copy_of(ir_context *context, ir_value *const *values, int count) {
    tflite_values copy = {0};
    for (int i = 0; i < count; i++) IR_PUSH(context, copy, values[i]);
    return copy;
}

/* The condition is computed before the Loop, and again at the end of its body. The variables that the body touches are
 * carried after the operator's own values. */
void tflite_read_while(const tflite_operation *self) {
    enum { TEST, STEP, LOOP_INPUTS = 2 };
    ir_context *context = self->context;
    tflite_reader *reader = self->scope->reader;
    int count = self->inputs.count;
    if (self->outputs.count != count) tflite_refuse(self, "needs as many outputs as inputs");
    tflite_values first = input_values(self), inputs = {0};
    IR_PUSH(context, inputs, NULL);
    IR_PUSH(context, inputs, run_subgraph(self, TEST, self->scope->frame, first, 1).items[0]);

    tflite_frame body = {self->scope->frame, tflite_graph_with_inputs(context, LOOP_INPUTS + count), .is_loop = true};
    tflite_values carried = copy_of(context, body.graph->inputs.items + LOOP_INPUTS, count);
    keep_handles(self, first, carried.items);
    tflite_values next = run_subgraph(self, STEP, &body, carried, count);
    tflite_values outputs = run_subgraph(self, TEST, &body, next, 1);
    for (int i = 0; i < count + body.changes.count; i++) {
        const tflite_change *change = i < count ? NULL : &body.changes.items[i - count];
        IR_PUSH(context, inputs, change ? tflite_current(reader, body.outer, change->variable) : first.items[i]);
        IR_PUSH(context, outputs, change ? change->value : next.items[i]);
    }
    ir_graph_set_outputs(body.graph, outputs.count, outputs.items);

    ir_node *loop =
        tflite_add_node(self->scope->graph, self->origin, "Loop", inputs.count, inputs.items, outputs.count - 1);
    ir_set_attribute(context, loop, ir_graph_attribute("body", body.graph));
    tflite_values last = copy_of(context, loop->outputs, count);
    keep_handles(self, first, last.items);
    bind_results(self, last.items);
    tflite_take_changes(reader, &body, loop->outputs + count);
}

/* A composite operator brings its own decomposition. */
void tflite_read_composite(const tflite_operation *self) {
    bind_results(self, run_subgraph(self, 1, self->scope->frame, input_values(self), self->outputs.count).items);
}

/* It gives variables their first values, which must be constants, so none of its nodes is kept. */
void tflite_read_call_once(const tflite_operation *self) {
    tflite_frame start = {NULL, ir_graph_create(self->context), .is_loop = false};
    run_subgraph(self, 0, &start, (tflite_values){0}, 0);
    for (int i = 0; i < start.changes.count; i++) {
        tflite_change change = start.changes.items[i];
        if (!change.value->data || change.variable->value)
            tflite_refuse(self, "a variable's first value must be a constant, set before it is used");
        change.variable->initial = change.value;
    }
}
