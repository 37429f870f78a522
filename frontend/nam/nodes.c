#include <inttypes.h>

#include "frontend/nam/reader.h"
#include "ir/base/numbers.h"

enum { OPSET = 18, CHANNELS = 1, TIME = 2 };

ir_node *nam_node(nam_reader *self, const char *op, int count, ir_value *const *inputs) {
    ir_node *node = ir_node_create(self->context, ir_op_foreign(self->context, op, OPSET), count, inputs, 1);
    node->origin = (ir_origin){self->place, op};
    ir_node_insert(node, self->model->graph->sink);
    self->model->source_node_count++;
    return node;
}

float *nam_take(nam_reader *self, int64_t count) {
    self->taken += count;
    return nam_floats(self->weights, self->taken - count, count);
}

ir_value *nam_tensor(nam_reader *self, const float *numbers, int rank, const int64_t *dims) {
    ir_type type = ir_type_of(IR_FLOAT32, rank, dims);
    return ir_constant(self->context, &type, numbers);
}

static ir_value *slice(nam_reader *self, ir_value *x, int64_t axis, int64_t start, int64_t end) {
    ir_value *inputs[] = {x, ir_int_vector(self->context, 1, &start), ir_int_vector(self->context, 1, &end),
                          ir_int_vector(self->context, 1, &axis)};
    return nam_node(self, "Slice", IR_COUNT(inputs), inputs)->outputs[0];
}

nam_signal nam_crop(nam_reader *self, nam_signal x, int64_t lost) {
    if (lost <= x.lost) return x;
    return (nam_signal){slice(self, x.value, TIME, lost - x.lost, INT64_MAX), x.channels, lost};
}

nam_signal nam_half(nam_reader *self, nam_signal x, int half) {
    int64_t channels = x.channels / 2;
    return (nam_signal){slice(self, x.value, CHANNELS, half * channels, (half + 1) * channels), channels, x.lost};
}

nam_signal nam_unary(nam_reader *self, const char *op, nam_signal x) {
    x.value = nam_node(self, op, 1, &x.value)->outputs[0];
    return x;
}

nam_signal nam_binary(nam_reader *self, const char *op, nam_signal a, nam_signal b) {
    if (a.channels != b.channels)
        ir_fail(self->context, "%s: signals of %" PRId64 " and %" PRId64 " channels meet here", self->place, a.channels,
                b.channels);
    a = nam_crop(self, a, b.lost);
    b = nam_crop(self, b, a.lost);
    a.value = nam_node(self, op, 2, (ir_value *[]){a.value, b.value})->outputs[0];
    return a;
}

nam_signal nam_with_number(nam_reader *self, const char *op, nam_signal x, double number) {
    return nam_binary(self, op, x, (nam_signal){ir_scalar(self->context, IR_FLOAT32, number), x.channels, x.lost});
}

nam_signal nam_convolve(nam_reader *self, nam_signal x, nam_filter filter) {
    int64_t taps = ir_max(filter.taps, 1), dilation = ir_max(filter.dilation, 1), groups = ir_max(filter.groups, 1);
    if (x.channels % groups || filter.channels % groups)
        ir_fail(self->context, "%s: %" PRId64 " groups do not divide both %" PRId64 " and %" PRId64 " channels",
                self->place, groups, x.channels, filter.channels);
    const int64_t dims[] = {filter.channels, x.channels / groups, taps};
    ir_value *inputs[3] = {x.value, nam_tensor(self, nam_take(self, dims[0] * dims[1] * taps), 3, dims)};
    if (filter.has_bias) inputs[2] = nam_tensor(self, nam_take(self, filter.channels), 1, dims);
    ir_node *node = nam_node(self, "Conv", 2 + filter.has_bias, inputs);
    ir_set_attribute(self->context, node, ir_ints_attribute(self->context, "dilations", 1, &dilation));
    ir_set_attribute(self->context, node, ir_int_attribute(self->context, "group", groups));
    return (nam_signal){node->outputs[0], filter.channels, x.lost + (taps - 1) * dilation};
}

void nam_check_channels(nam_field stated, nam_signal x) {
    if (nam_size(stated, NAM_REQUIRED) != x.channels)
        nam_fail(stated, "must be %" PRId64 ", the channels of the signal that comes in", x.channels);
}
