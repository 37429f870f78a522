/* TensorFlow Lite's operators as nodes. A subgraph is read afresh at each place that uses it. */
#include "frontend/tflite/reader.h"

#include <string.h>

#include "ir/limits.h"
#include "ir/op.h"

enum { CODE_OLD_BUILTIN, CODE_CUSTOM, CODE_BUILTIN = 3 };
enum {
    OPERATOR_CODE,
    OPERATOR_INPUTS,
    OPERATOR_OUTPUTS,
    OPERATOR_OPTIONS = 4,
    OPERATOR_CUSTOM,
    OPERATOR_LATER_OPTIONS = 12
};
enum { MOST_OPERANDS = 4096 };

tflite_scope tflite_open(tflite_reader *reader, int64_t subgraph, ir_graph *graph, int depth) {
    if (depth > IR_MAX_NESTING)
        ir_fail(graph->context, "subgraphs are nested over the limit of %d deep", IR_MAX_NESTING);
    flat_table source = flat_table_item(reader->subgraphs, subgraph);
    flat_vector tensors = flat_list(source, TFLITE_GRAPH_TENSORS, 4);
    return (tflite_scope){reader,  source,
                          tensors, tflite_allocate(reader, tensors.count + INT64_C(1), sizeof(tflite_binding)),
                          graph,   depth};
}

_Noreturn void tflite_refuse(const tflite_operation *self, const char *problem) {
    ir_fail(self->context, "node \"%s\" (%s): %s", self->origin.name, self->origin.op, problem);
}

ir_node *tflite_add_node(const tflite_operation *self, ir_graph *graph, const char *name, int input_count,
                         ir_value *const *inputs, int output_count) {
    ir_node *node = ir_node_create(self->context, ir_op_foreign(self->context, name, TFLITE_ONNX_OPSET), input_count,
                                   inputs, output_count);
    node->origin = self->origin;
    ir_node_insert(node, graph->sink);
    return node;
}

/* The inputs' values, after `spare` empty places. */
static ir_value **input_values(const tflite_operation *self, int spare) {
    ir_value **values = IR_NEW_ARRAY(self->context, ir_value *, spare + self->inputs.count);
    for (int i = 0; i < self->inputs.count; i++)
        values[spare + i] = tflite_value(self->scope, flat_integer_item(self->inputs, i));
    return values;
}

void tflite_bind_result(const tflite_operation *self, int64_t tensor, ir_value *value) {
    tflite_binding *binding = tflite_binding_of(self->scope, tensor);
    if (!value->name) value->name = tflite_tensor_name(self->scope, tensor);
    if (binding->variable)
        binding->variable->value = value;
    else
        binding->value = value;
}

static void bind_results(const tflite_operation *self, ir_value *const *values) {
    for (int i = 0; i < self->outputs.count; i++)
        tflite_bind_result(self, flat_integer_item(self->outputs, i), values[i]);
}

/* Appends a subgraph's nodes to `graph`, and returns its outputs after one empty place. */
static ir_value **inline_subgraph(const tflite_operation *self, int64_t subgraph, ir_graph *graph, int input_count,
                                  ir_value *const *inputs, int output_count) {
    tflite_scope scope = tflite_open(self->scope->reader, subgraph, graph, self->scope->depth + 1);
    flat_vector parameters = flat_list(scope.source, TFLITE_GRAPH_INPUTS, 4);
    flat_vector results = flat_list(scope.source, TFLITE_GRAPH_OUTPUTS, 4);
    if (parameters.count != input_count || results.count != output_count)
        tflite_refuse(self, "its subgraph has another number of inputs or outputs");
    for (int i = 0; i < input_count; i++)
        tflite_binding_of(&scope, flat_integer_item(parameters, i))->value = inputs[i];
    tflite_read_operators(&scope);
    ir_value **outputs = IR_NEW_ARRAY(self->context, ir_value *, output_count + 1);
    for (int i = 0; i < output_count; i++) outputs[i + 1] = tflite_value(&scope, flat_integer_item(results, i));
    return outputs;
}

static void read_if(const tflite_operation *self) {
    if (!self->inputs.count) tflite_refuse(self, "needs a condition");
    ir_value **inputs = input_values(self, 0);
    ir_graph *branches[2];
    for (int side = 0; side < 2; side++) {
        branches[side] = ir_graph_create(self->context);
        ir_value **outputs = inline_subgraph(self, flat_integer(self->options, side, 4), branches[side],
                                             self->inputs.count - 1, inputs + 1, self->outputs.count);
        ir_graph_set_outputs(branches[side], self->outputs.count, outputs + 1);
    }
    ir_node *node = tflite_add_node(self, self->scope->graph, "If", 1, inputs, self->outputs.count);
    ir_set_attribute(self->context, node, ir_graph_attribute("then_branch", branches[0]));
    ir_set_attribute(self->context, node, ir_graph_attribute("else_branch", branches[1]));
    bind_results(self, node->outputs);
}

ir_graph *tflite_graph_with_inputs(ir_context *context, int count) {
    ir_graph *graph = ir_graph_create(context);
    for (int i = 0; i < count; i++) ir_graph_add_input(graph, NULL, &(ir_type){0});
    return graph;
}

/* The condition is computed before the Loop, and again at the end of its body. */
static void read_while(const tflite_operation *self) {
    int count = self->inputs.count;
    if (self->outputs.count != count) tflite_refuse(self, "needs as many outputs as inputs");
    int64_t test = flat_integer(self->options, 0, 4), step = flat_integer(self->options, 1, 4);
    ir_value **inputs = input_values(self, 2);
    inputs[1] = inline_subgraph(self, test, self->scope->graph, count, inputs + 2, 1)[1];
    ir_graph *body = tflite_graph_with_inputs(self->context, count + 2);
    ir_value **outputs = inline_subgraph(self, step, body, count, body->inputs.items + 2, count);
    outputs[0] = inline_subgraph(self, test, body, count, outputs + 1, 1)[1];
    ir_graph_set_outputs(body, count + 1, outputs);
    ir_node *node = tflite_add_node(self, self->scope->graph, "Loop", count + 2, inputs, count);
    ir_set_attribute(self->context, node, ir_graph_attribute("body", body));
    bind_results(self, node->outputs);
}

/* A composite operator brings its own decomposition. */
static void read_composite(const tflite_operation *self) {
    int64_t subgraph = flat_integer(flat_child(self->table, OPERATOR_LATER_OPTIONS), 1, 4);
    bind_results(self, inline_subgraph(self, subgraph, self->scope->graph, self->inputs.count, input_values(self, 0),
                                       self->outputs.count) +
                           1);
}

static void read_call_once(const tflite_operation *self) {
    tflite_reader *reader = self->scope->reader;
    reader->is_initialising = true;
    inline_subgraph(self, flat_integer(self->options, 0, 4), ir_graph_create(self->context), 0, NULL, 0);
    reader->is_initialising = false;
}

static void read_handle(const tflite_operation *self) {
    const char *name = flat_text(self->options, 1),
               *key = ir_format(self->context, "%s\n%s", flat_text(self->options, 0), name);
    void **variable = ir_map_slot(&self->scope->reader->variables_by_name, key, strlen(key));
    if (!*variable) *variable = tflite_new_variable(self->context, *name ? name : self->origin.name);
    tflite_binding_of(self->scope, flat_integer_item(self->outputs, 0))->variable = *variable;
}

static tflite_variable *variable_of(const tflite_operation *self) {
    tflite_variable *variable = tflite_binding_of(self->scope, flat_integer_item(self->inputs, 0))->variable;
    if (!variable || (self->scope->depth && !self->scope->reader->is_initialising))
        tflite_refuse(self, "needs a variable's handle, outside any loop or branch");
    return variable;
}

static void read_variable(const tflite_operation *self) {
    int64_t tensor = flat_integer_item(self->outputs, 0);
    tflite_bind_result(self, tensor, tflite_read_variable(self->scope, variable_of(self), tensor));
}

static void read_assignment(const tflite_operation *self) {
    tflite_variable *variable = variable_of(self);
    ir_value *value = tflite_value(self->scope, flat_integer_item(self->inputs, 1));
    bool is_initialising = self->scope->reader->is_initialising;
    if (!value || (is_initialising && (!value->data || variable->value)))
        tflite_refuse(self, "a variable's first value must be a constant, set before it is used");
    *(is_initialising ? &variable->initial : &variable->value) = value;
}

ir_node *tflite_add_defined_node(const tflite_operation *self, ir_graph *graph, const char *name,
                                 const int64_t *tensors, int input_count, int output_count) {
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, input_count);
    for (int i = 0; i < input_count; i++) inputs[i] = tflite_value(self->scope, tensors[i]);
    ir_node *node = tflite_add_node(self, graph, name, input_count, inputs, output_count);
    tflite_read_options(node, self->builtin, self->options);
    flat_read_flexible_map(node, flat_list(self->table, OPERATOR_CUSTOM, 1));
    tflite_describe_operands(self->scope, node, tensors);
    return node;
}

bool tflite_is_variable(const tflite_operation *self, int64_t tensor) {
    return tflite_value(self->scope, tensor) && tflite_binding_of(self->scope, tensor)->variable;
}

/* An input that is a variable is updated: its new value is one more result. */
static void read_defined(const tflite_operation *self) {
    int input_count = self->inputs.count, count = 0;
    int64_t *tensors = tflite_allocate(self->scope->reader, 2 * input_count + self->outputs.count, sizeof *tensors);
    while (input_count && flat_integer_item(self->inputs, input_count - 1) == -1) input_count--;
    for (int i = 0; i < input_count; i++) tensors[count++] = flat_integer_item(self->inputs, i);
    for (int i = 0; i < self->outputs.count; i++) tensors[count++] = flat_integer_item(self->outputs, i);
    for (int i = 0; i < input_count; i++)
        if (tflite_is_variable(self, tensors[i]) &&
            strstr(" LSTM RNN SVDF ", ir_format(self->context, " %s ", self->builtin)))
            tensors[count++] = tensors[i];
    ir_node *node =
        tflite_add_defined_node(self, self->scope->graph, self->origin.op, tensors, input_count, count - input_count);
    for (int i = 0; i < node->output_count; i++) tflite_bind_result(self, tensors[input_count + i], node->outputs[i]);
}

/* The operators that are more than a node for a definition. */
static const struct {
    const char *builtin;
    void (*read)(const tflite_operation *self);
} structural[] = {
    {"IF", read_if},
    {"WHILE", read_while},
    {"BUILTIN_206", read_composite},
    {"CALL_ONCE", read_call_once},
    {"VAR_HANDLE", read_handle},
    {"READ_VARIABLE", read_variable},
    {"ASSIGN_VARIABLE", read_assignment},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", tflite_read_sequence_lstm},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", tflite_read_bidirectional_lstm},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", tflite_read_sequence_rnn},
    {"BIDIRECTIONAL_SEQUENCE_RNN", tflite_read_bidirectional_rnn},
};

static tflite_operation describe(tflite_scope *scope, flat_table table) {
    ir_context *context = scope->graph->context;
    tflite_operation self = {scope,
                             context,
                             .table = table,
                             .options = flat_child(table, OPERATOR_OPTIONS),
                             .inputs = flat_list(table, OPERATOR_INPUTS, 4),
                             .outputs = flat_list(table, OPERATOR_OUTPUTS, 4)};
    flat_table code = flat_table_item(scope->reader->codes, flat_integer(table, OPERATOR_CODE, 4));
    int64_t old = flat_integer(code, CODE_OLD_BUILTIN, 1), number = flat_integer(code, CODE_BUILTIN, 4);
    self.builtin = tflite_builtin_name(context, number > old ? number : old);
    self.origin.op = strcmp(self.builtin, "CUSTOM") == 0
                         ? ir_format(context, "tflite.custom.%s", flat_text(code, CODE_CUSTOM))
                         : ir_format(context, "tflite.%s", self.builtin);
    self.origin.name =
        self.outputs.count ? tflite_tensor_name(scope, flat_integer_item(self.outputs, 0)) : self.builtin;
    if (self.inputs.count > MOST_OPERANDS || self.outputs.count > MOST_OPERANDS)
        tflite_refuse(&self, "has too many operands");
    return self;
}

void tflite_read_operators(tflite_scope *scope) {
    flat_vector operators = flat_list(scope->source, TFLITE_GRAPH_OPERATORS, 4);
    for (int i = 0; i < operators.count; i++) {
        tflite_operation self = describe(scope, flat_table_item(operators, i));
        scope->reader->model->source_node_count++;
        tflite_spend(scope->reader, (1 + self.inputs.count + self.outputs.count) * (int64_t)sizeof(ir_value));
        void (*read)(const tflite_operation *self) = read_defined;
        for (int j = 0; j < IR_COUNT(structural); j++)
            if (strcmp(structural[j].builtin, self.builtin) == 0) read = structural[j].read;
        read(&self);
    }
}
