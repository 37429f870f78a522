/* TensorFlow Lite's operators as nodes. */
#include "frontend/tflite/reader.h"

#include <string.h>

#include "ir/base/limits.h"
#include "ir/base/strings.h"
#include "ir/op.h"

enum { CODE_OLD_BUILTIN, CODE_CUSTOM, CODE_BUILTIN = 3 };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS, OPERATOR_OPTIONS = 4, OPERATOR_CUSTOM };
enum { OPERATOR_LARGE_CUSTOM_OFFSET = 9, OPERATOR_LARGE_CUSTOM_SIZE, OPERATOR_LATER_OPTIONS = 12 };
enum { MOST_OPERANDS = 4096 };
enum { ONNX_OPSET = 21 }; /* of the nodes that are ONNX's */

tflite_scope tflite_open(tflite_reader *reader, int64_t subgraph, ir_graph *graph, int depth) {
    if (depth > IR_MAX_NESTING)
        ir_fail(graph->context, "subgraphs are nested over the limit of %d deep", IR_MAX_NESTING);
    flat_table source = flat_table_item(reader->subgraphs, subgraph);
    flat_vector tensors = flat_list(source, TFLITE_GRAPH_TENSORS, 4);
    tflite_binding *bindings = tflite_allocate(reader, tensors.count + INT64_C(1), sizeof *bindings);
    return (tflite_scope){reader, source, tensors, bindings, graph, .depth = depth};
}

_Noreturn void tflite_refuse(const tflite_operation *self, const char *problem) {
    ir_fail(self->context, "node \"%s\" (%s): %s", self->origin.name, self->origin.op, problem);
}

ir_node *tflite_add_node(ir_graph *graph, ir_origin origin, const char *name, int input_count, ir_value *const *inputs,
                         int output_count) {
    const ir_op *op = ir_op_foreign(graph->context, name, ir_starts_with(name, "tflite.") ? 0 : ONNX_OPSET);
    ir_node *node = ir_node_create(graph->context, op, input_count, inputs, output_count);
    node->origin = origin;
    ir_node_insert(node, graph->sink);
    return node;
}

void tflite_bind_result(const tflite_operation *self, int64_t tensor, ir_value *value) {
    tflite_binding *binding = tflite_binding_of(self->scope, tensor);
    if (!value->name) value->name = tflite_tensor_name(self->scope, tensor);
    if (binding->variable)
        binding->variable->value = value;
    else
        binding->value = value;
}

ir_node *tflite_add_defined_node(const tflite_operation *self, ir_graph *graph, const char *name,
                                 const int64_t *tensors, int input_count, int output_count) {
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, input_count);
    for (int i = 0; i < input_count; i++) inputs[i] = tflite_value(self->scope, tensors[i]);
    ir_node *node = tflite_add_node(graph, self->origin, name, input_count, inputs, output_count);
    tflite_read_options(node, self);
    tflite_describe_operands(self->scope, node, tensors);
    return node;
}

/* With float16 weights, the converter has a recurrent state start as a DEQUANTIZE of zeros. LiteRT runs that once. */
static bool starts_a_state(const tflite_operation *self) {
    if (strcmp(self->builtin, "DEQUANTIZE") != 0 || !tflite_is_state(self->scope, flat_integer_item(self->outputs, 0)))
        return false;
    const ir_value *first = tflite_value(self->scope, flat_integer_item(self->inputs, 0));
    return first && first->type.dtype == IR_FLOAT16 && tflite_is_all_zeros(first);
}

/* An input that is a state is updated: its new value is one more result. */
static void read_defined(const tflite_operation *self) {
    if (starts_a_state(self)) return;
    int input_count = self->inputs.count, count = 0;
    int64_t *tensors = tflite_allocate(self->scope->reader, 2 * input_count + self->outputs.count, sizeof *tensors);
    while (input_count && flat_integer_item(self->inputs, input_count - 1) == -1) input_count--;
    for (int i = 0; i < input_count; i++) tensors[count++] = flat_integer_item(self->inputs, i);
    for (int i = 0; i < self->outputs.count; i++) tensors[count++] = flat_integer_item(self->outputs, i);
    for (int i = 0; i < input_count; i++)
        if (tflite_is_state(self->scope, tensors[i]) &&
            strstr(" LSTM RNN SVDF ", ir_format(self->context, " %s ", self->builtin)))
            tensors[count++] = tensors[i];
    ir_node *node =
        tflite_add_defined_node(self, self->scope->graph, self->origin.op, tensors, input_count, count - input_count);
    for (int i = 0; i < node->output_count; i++) tflite_bind_result(self, tensors[input_count + i], node->outputs[i]);
}

static const struct {
    const char *builtin;
    tflite_operator_reader *read;
} structural[] = {
    {"IF", tflite_read_if},
    {"WHILE", tflite_read_while},
    {"STABLEHLO_COMPOSITE", tflite_read_composite},
    {"CALL_ONCE", tflite_read_call_once},
    {"VAR_HANDLE", tflite_read_handle},
    {"READ_VARIABLE", tflite_read_variable},
    {"ASSIGN_VARIABLE", tflite_read_assignment},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", tflite_read_sequence_lstm},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", tflite_read_bidirectional_lstm},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", tflite_read_sequence_rnn},
    {"BIDIRECTIONAL_SEQUENCE_RNN", tflite_read_bidirectional_rnn},
};

/* A file over 2 GB keeps them after the FlatBuffer. There, an offset of 1 is what the converter writes for none. */
static flat_vector custom_options(flat_table table) {
    flat_vector inside = flat_list(table, OPERATOR_CUSTOM, 1);
    uint64_t place = (uint64_t)flat_integer(table, OPERATOR_LARGE_CUSTOM_OFFSET, 8);
    uint64_t length = (uint64_t)flat_integer(table, OPERATOR_LARGE_CUSTOM_SIZE, 8);
    if (inside.count || place <= 1) return inside;
    flat_bytes(table.file, place, length);
    if (length > INT32_MAX) ir_fail(table.file->context, "a custom operator has over 2 GiB of options");
    return (flat_vector){table.file, place, 1, (int)length};
}

static tflite_operation describe(tflite_scope *scope, flat_table table) {
    ir_context *context = scope->graph->context;
    tflite_operation self = {
        scope,
        context,
        .options = flat_child(table, flat_has(table, OPERATOR_OPTIONS) ? OPERATOR_OPTIONS : OPERATOR_LATER_OPTIONS),
        .custom_options = custom_options(table),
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

static bool has_pair(flat_vector list, int64_t a, int64_t b) {
    return list.count == 2 && flat_integer_item(list, 0) == a && flat_integer_item(list, 1) == b;
}

const char *tflite_combiner(const tflite_operation *self, int64_t subgraph) {
    tflite_scope scope = tflite_open(self->scope->reader, subgraph, self->scope->graph, self->scope->depth + 1);
    flat_vector operators = flat_list(scope.source, TFLITE_GRAPH_OPERATORS, 4);
    flat_vector inputs = flat_list(scope.source, TFLITE_GRAPH_INPUTS, 4);
    int64_t old = flat_integer_item(inputs, 0), fresh = flat_integer_item(inputs, 1);
    int64_t result = flat_integer_item(flat_list(scope.source, TFLITE_GRAPH_OUTPUTS, 4), 0);
    if (result == fresh) return "REPLACE";
    if (operators.count != 1) return "OTHER";
    tflite_operation only = describe(&scope, flat_table_item(operators, 0));
    bool is_plain = has_pair(only.inputs, old, fresh) || has_pair(only.inputs, fresh, old);
    return is_plain && flat_integer_item(only.outputs, 0) == result ? only.builtin : "OTHER";
}

void tflite_read_operators(tflite_scope *scope) {
    flat_vector operators = flat_list(scope->source, TFLITE_GRAPH_OPERATORS, 4);
    for (int i = 0; i < operators.count; i++) {
        tflite_operation self = describe(scope, flat_table_item(operators, i));
        if (strcmp(self.origin.op, "tflite.custom.ethos-u") == 0)
            tflite_refuse(&self, "holds commands for Arm's Ethos-U, in place of the layers\n"
                                 "  compile the model as it was before Vela converted it");
        scope->reader->model->source_node_count++;
        tflite_spend(scope->reader, (1 + self.inputs.count + self.outputs.count) * (int64_t)sizeof(ir_value));
        tflite_operator_reader *read = read_defined;
        for (int j = 0; j < IR_COUNT(structural); j++)
            if (strcmp(structural[j].builtin, self.builtin) == 0) read = structural[j].read;
        read(&self);
    }
}
