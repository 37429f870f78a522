/* TensorFlow Lite's recurrent layers over sequences, as a Scan around the definition of one step. */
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

/* A Scan over the step's definition, so that every variant runs on the ordinary kernels. Returns all steps' outputs. */
static ir_value *scan_steps(const tflite_operation *self, direction cell, int64_t output, bool is_time_major,
                            bool is_reversed) {
    enum { MOST_TENSORS = 27 };
    int64_t tensors[MOST_TENSORS] = {flat_integer_item(self->inputs, 0)};
    int count = 1, first_state = 1 + cell.weight_count;
    for (int i = 0; i < cell.weight_count; i++)
        tensors[count++] = flat_integer_item(self->inputs, cell.first_weight + i);
    for (int i = 0; i < cell.state_count + cell.norm_count; i++)
        tensors[count++] = flat_integer_item(self->inputs, cell.first_state + i);
    tensors[count] = output;
    for (int i = 0; i < cell.state_count; i++) tensors[count + 1 + i] = tensors[first_state + i];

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
    for (int i = 0; i < cell.state_count; i++)
        if (tflite_is_state(self->scope, tensors[first_state + i]))
            tflite_bind_result(self, tensors[first_state + i], scan->outputs[i]);
    return scan->outputs[cell.state_count];
}

static void scan_one_way(const tflite_operation *self, direction cell, bool is_time_major) {
    int64_t output = flat_integer_item(self->outputs, 0);
    tflite_bind_result(self, output, scan_steps(self, cell, output, is_time_major, false));
}

static void scan_both_ways(const tflite_operation *self, direction forward, direction backward, bool is_time_major,
                           bool merges) {
    for (int i = backward.first_state + backward.state_count; i < self->inputs.count; i++)
        if (flat_integer_item(self->inputs, i) != -1) tflite_refuse(self, "auxiliary inputs are not supported");
    int64_t outputs[] = {flat_integer_item(self->outputs, 0), flat_integer_item(self->outputs, !merges)};
    ir_value *results[2];
    for (int side = 0; side < 2; side++)
        results[side] = scan_steps(self, side ? backward : forward, outputs[side], is_time_major, side);
    if (merges) {
        ir_node *joined = tflite_add_node(self->scope->graph, self->origin, "Concat", 2, results, 1);
        ir_set_attribute(self->context, joined, ir_int_attribute(self->context, "axis", -1));
        results[0] = joined->outputs[0];
    }
    for (int side = 0; side < 2 - merges; side++) tflite_bind_result(self, outputs[side], results[side]);
}

static bool option(const tflite_operation *self, int field) {
    return flat_integer(self->options, field, 1) != 0;
}

void tflite_read_sequence_lstm(const tflite_operation *self) {
    scan_one_way(self, (direction){"tflite.LSTM", 17, 2, 1, 18, self->inputs.count > 20 ? 4 : 0}, option(self, 3));
}

void tflite_read_bidirectional_lstm(const tflite_operation *self) {
    scan_both_ways(self, (direction){"tflite.LSTM", 17, 2, 1, 35, 0}, (direction){"tflite.LSTM", 17, 2, 18, 37, 0},
                   !flat_has(self->options, 4) || option(self, 4), option(self, 3));
}

void tflite_read_sequence_rnn(const tflite_operation *self) {
    scan_one_way(self, (direction){"tflite.RNN", 3, 1, 1, 4, 0}, option(self, 0));
}

void tflite_read_bidirectional_rnn(const tflite_operation *self) {
    scan_both_ways(self, (direction){"tflite.RNN", 3, 1, 1, 4, 0}, (direction){"tflite.RNN", 3, 1, 5, 8, 0},
                   option(self, 0), option(self, 2));
}
