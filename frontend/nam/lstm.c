/* NAM's LSTM: layers with a learnt first state, and a linear head. */
#include "frontend/nam/reader.h"
#include "ir/base/numbers.h"

enum { GATES = 4 };

/* Some columns of a matrix of all gates, with those moved from PyTorch's order to ONNX's. */
static float *in_onnx_order(nam_reader *self, const float *matrix, int64_t units, int64_t stride, int64_t columns) {
    static const int sources[GATES] = {0, 3, 1, 2};
    float *part = IR_NEW_ARRAY(self->context, float, GATES *units *columns);
    for (int64_t row = 0; row < GATES * units; row++)
        memcpy(part + row * columns, matrix + (sources[row / units] * units + row % units) * stride,
               (size_t)columns * sizeof *part);
    return part;
}

/* x and the result are [time, 1, channels]. */
static ir_value *add_layer(nam_reader *self, ir_value *x, int64_t channels, int64_t units) {
    int64_t rows = GATES * units, stride = channels + units;
    const float *matrix = nam_take(self, rows * stride);
    float *biases = IR_NEW_ARRAY(self->context, float, 2 * rows);
    memcpy(biases, in_onnx_order(self, nam_take(self, rows), units, 1, 1), (size_t)rows * sizeof *biases);
    const float *starts = nam_take(self, 2 * units);
    const int64_t state[] = {1, 1, units};
    ir_value *inputs[] = {
        x,
        nam_tensor(self, in_onnx_order(self, matrix, units, stride, channels), 3, (int64_t[]){1, rows, channels}),
        nam_tensor(self, in_onnx_order(self, matrix + channels, units, stride, units), 3, (int64_t[]){1, rows, units}),
        nam_tensor(self, biases, 2, (int64_t[]){1, 2 * rows}),
        NULL,
        nam_tensor(self, starts, 3, state),
        nam_tensor(self, starts + units, 3, state)};
    ir_value *y = nam_node(self, "LSTM", IR_COUNT(inputs), inputs)->outputs[0];
    return nam_node(self, "Squeeze", 2, (ir_value *[]){y, ir_int_vector(self->context, 1, (int64_t[]){1})})->outputs[0];
}

static ir_value *transpose(nam_reader *self, ir_value *x, const int64_t *order) {
    ir_node *node = nam_node(self, "Transpose", 1, &x);
    ir_set_attribute(self->context, node, ir_ints_attribute(self->context, "perm", 3, order));
    return node->outputs[0];
}

/* The player warms it up for half a second, or for one sample if the file states no rate. */
nam_signal nam_lstm(nam_reader *self, nam_field config, nam_signal x) {
    nam_check_channels(nam_member(config, "input_size"), x);
    int64_t units = nam_size(nam_member(config, "hidden_size"), NAM_REQUIRED);
    int64_t count = nam_size(nam_member(config, "num_layers"), NAM_REQUIRED);
    x.value = transpose(self, x.value, (int64_t[]){2, 0, 1});
    for (int i = 0; i < count; i++) {
        self->place = ir_format(self->context, "%s, layer %d", config.path, i);
        x.value = add_layer(self, x.value, x.channels, units);
        x.channels = units;
    }
    self->place = ir_format(self->context, "%s, head", config.path);
    x.value = transpose(self, x.value, (int64_t[]){1, 2, 0});
    x = nam_convolve(self, x, (nam_filter){nam_size(nam_member(config, "out_channels"), 1), .has_bias = true});
    return nam_crop(self, x, x.lost + ir_max((int64_t)(self->model->stream.sample_rate / 2), 1));
}
