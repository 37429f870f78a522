/* TensorFlow Lite's recurrent layers over sequences, as one definition, or a Scan around that of one step. */
#include <string.h>

#include "frontend/tflite/reader.h"

/* How a recurrent operator's inputs make up those of its step, for one direction. */
typedef struct {
    const char *step;
    int weight_count, state_count;
    int first_weight, first_state;
    int norm_count; /* they come last */
} direction;

static ir_attribute one_number(const tflite_operation *self, const char *name, int64_t number) {
    return ir_ints_attribute(self->context, name, 1, &number);
}

enum { MOST_TENSORS = 27 };

/* Lists the step's inputs and then its results, and returns the count of the first. */
static int list_tensors(const tflite_operation *self, direction cell, int64_t output, int64_t *tensors) {
    tensors[0] = flat_integer_item(self->inputs, 0);
    int count = 1, first_state = 1 + cell.weight_count;
    for (int i = 0; i < cell.weight_count; i++)
        tensors[count++] = flat_integer_item(self->inputs, cell.first_weight + i);
    for (int i = 0; i < cell.state_count + cell.norm_count; i++)
        tensors[count++] = flat_integer_item(self->inputs, cell.first_state + i);
    tensors[count] = output;
    for (int i = 0; i < cell.state_count; i++) tensors[count + 1 + i] = tensors[first_state + i];
    return count;
}

static void keep_states(const tflite_operation *self, direction cell, ir_value *const *values) {
    for (int i = 0; i < cell.state_count; i++) {
        int64_t tensor = flat_integer_item(self->inputs, cell.first_state + i);
        if (tflite_is_state(self->scope, tensor)) tflite_bind_result(self, tensor, values[i]);
    }
}

/* A Scan over the step's definition, so that every variant runs on the ordinary kernels. */
static ir_value *scan_steps(const tflite_operation *self, direction cell, int64_t output, bool is_time_major,
                            bool is_reversed) {
    int64_t tensors[MOST_TENSORS];
    int count = list_tensors(self, cell, output, tensors), first_state = 1 + cell.weight_count;
    ir_graph *body = tflite_graph_with_inputs(self->context, cell.state_count + 1);
    ir_node *step = tflite_add_defined_node(self, body, cell.step, tensors, count, 1 + cell.state_count);
    ir_value *inputs[3], *outputs[3];
    for (int i = 0; i <= cell.state_count; i++) { /* the states, then the sequence */
        int input = i < cell.state_count ? first_state + i : 0;
        inputs[i] = ir_input(step, input);
        outputs[i] = step->outputs[i < cell.state_count ? i + 1 : 0];
        ir_node_set_input(step, input, body->inputs.items[i]);
    }
    ir_graph_set_outputs(body, cell.state_count + 1, outputs);

    ir_node *scan =
        tflite_add_node(self->scope->graph, self->origin, "Scan", cell.state_count + 1, inputs, cell.state_count + 1);
    const ir_attribute attributes[] = {
        ir_graph_attribute("body", body),
        ir_int_attribute(self->context, "num_scan_inputs", 1),
        one_number(self, "scan_input_axes", !is_time_major),
        one_number(self, "scan_output_axes", !is_time_major),
        one_number(self, "scan_input_directions", is_reversed),
        one_number(self, "scan_output_directions", is_reversed),
    };
    for (int i = 0; i < IR_COUNT(attributes); i++) ir_set_attribute(self->context, scan, attributes[i]);
    keep_states(self, cell, scan->outputs);
    return scan->outputs[cell.state_count];
}

static bool option(const tflite_operation *self, int field) {
    return flat_integer(self->options, field, 1) != 0;
}

/* Whether it is an LSTM in float32, with tanh, whole recurrent matrices and no layer normalisation. */
static bool has_kernel(const tflite_operation *self, direction cell, int64_t output) {
    enum { ACTIVATION = 0, TANH = 4, IS_DIAGONAL = 5 };
    for (int i = 0; i < cell.norm_count; i++)
        if (flat_integer_item(self->inputs, cell.first_state + cell.state_count + i) != -1) return false;
    bool is_diagonal = strcmp(self->builtin, "UNIDIRECTIONAL_SEQUENCE_LSTM") == 0 && option(self, IS_DIAGONAL);
    return cell.state_count == 2 && flat_integer(self->options, ACTIVATION, 1) == TANH && !is_diagonal &&
           tflite_element_of(self->scope, output).dtype == IR_FLOAT32;
}

/* Returns all steps' outputs. */
static ir_value *run_steps(const tflite_operation *self, direction cell, int64_t output, bool is_time_major,
                           bool is_reversed) {
    if (!has_kernel(self, cell, output)) return scan_steps(self, cell, output, is_time_major, is_reversed);
    int64_t tensors[MOST_TENSORS];
    cell.norm_count = 0;
    int count = list_tensors(self, cell, output, tensors);
    ir_node *node = tflite_add_defined_node(self, self->scope->graph, "tflite.SEQUENCE_LSTM", tensors, count, 3);
    ir_set_attribute(self->context, node, ir_int_attribute(self->context, "time_major", is_time_major));
    ir_set_attribute(self->context, node, ir_int_attribute(self->context, "reverse", is_reversed));
    keep_states(self, cell, node->outputs + 1);
    return node->outputs[0];
}

static void run_one_way(const tflite_operation *self, direction cell, bool is_time_major) {
    int64_t output = flat_integer_item(self->outputs, 0);
    tflite_bind_result(self, output, run_steps(self, cell, output, is_time_major, false));
}

static void run_both_ways(const tflite_operation *self, direction forward, direction backward, bool is_time_major,
                          bool merges) {
    for (int i = backward.first_state + backward.state_count; i < self->inputs.count; i++)
        if (flat_integer_item(self->inputs, i) != -1) tflite_refuse(self, "auxiliary inputs are not supported");
    int64_t outputs[] = {flat_integer_item(self->outputs, 0), flat_integer_item(self->outputs, !merges)};
    ir_value *results[2];
    for (int side = 0; side < 2; side++)
        results[side] = run_steps(self, side ? backward : forward, outputs[side], is_time_major, side);
    if (merges) {
        ir_node *joined = tflite_add_node(self->scope->graph, self->origin, "Concat", 2, results, 1);
        ir_set_attribute(self->context, joined, ir_int_attribute(self->context, "axis", -1));
        results[0] = joined->outputs[0];
    }
    for (int side = 0; side < 2 - merges; side++) tflite_bind_result(self, outputs[side], results[side]);
}

void tflite_read_sequence_lstm(const tflite_operation *self) {
    run_one_way(self, (direction){"tflite.LSTM", 17, 2, 1, 18, self->inputs.count > 20 ? 4 : 0}, option(self, 3));
}

void tflite_read_bidirectional_lstm(const tflite_operation *self) {
    run_both_ways(self, (direction){"tflite.LSTM", 17, 2, 1, 35, 0}, (direction){"tflite.LSTM", 17, 2, 18, 37, 0},
                  !flat_has(self->options, 4) || option(self, 4), option(self, 3));
}

void tflite_read_sequence_rnn(const tflite_operation *self) {
    run_one_way(self, (direction){"tflite.RNN", 3, 1, 1, 4, 0}, option(self, 0));
}

void tflite_read_bidirectional_rnn(const tflite_operation *self) {
    run_both_ways(self, (direction){"tflite.RNN", 3, 1, 1, 4, 0}, (direction){"tflite.RNN", 3, 1, 5, 8, 0},
                  option(self, 0), option(self, 2));
}
