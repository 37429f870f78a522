/* Operators that slide a window along time: convolutions, pools and resizes. */
#include <math.h>

#include "ir/ops/windows.h"
#include "passes/stream/signal.h"

enum { FIRST_SPATIAL_AXIS = 2 };

static int64_t divide_down(int64_t a, int64_t b) {
    return size_divide(size_of(a), size_of(b)).constant;
}

static ir_value *apply_to_past(streamer *self, const stream_signal *signal, const stream_window *window,
                               int64_t count) {
    if (count <= 0) return NULL;
    if (stream_has_plain_past(signal) && window->spread <= 1) count = 1;
    ir_value *x = stream_past(self, signal, 0, (count - 1) * window->stride + window->extent + 1);
    return stream_fold(self, window->apply(self, window, x));
}

stream_signal stream_slide(streamer *self, stream_signal signal, const stream_window *window) {
    int64_t lag = divide_down(signal.lag + window->extent, window->stride), back = lag * window->stride - signal.lag;
    int64_t spread = ir_max(window->spread, 1);
    double period = stream_period(self, &signal);
    return (stream_signal){window->apply(self, window, stream_recall(self, &signal, back)),
                           window->result_axis,
                           lag * spread,
                           apply_to_past(self, &signal, window, -lag),
                           .oldest = signal.oldest + period * ((double)back + (double)(spread - 1) / (double)spread),
                           .newest = signal.newest + period * (double)(back - window->extent)};
}

/* One of a node's lists, with another number at one place. */
static ir_attribute with_size(streamer *self, ir_attribute list, int place, int64_t number) {
    ir_size *sizes = ir_copy(self->context, list.sizes, (size_t)list.count * sizeof *sizes);
    sizes[place] = size_of(number);
    list.sizes = sizes;
    return list;
}

static int spatial_count(const ir_node *node) {
    return ir_input_type(node, 0)->rank - FIRST_SPATIAL_AXIS;
}

/* The node's pads, with others for time. */
static ir_attribute pads_of(streamer *self, const stream_window *window, int64_t before, int64_t after) {
    int count = spatial_count(window->node), place = window->axis - FIRST_SPATIAL_AXIS;
    ir_size pads[2 * IR_MAX_RANK];
    for (int i = 0; i < 2 * count; i++) pads[i] = ir_size_at(window->node, "pads", i);
    ir_attribute stated = ir_sizes_attribute(self->context, "pads", 2 * count, pads);
    return with_size(self, with_size(self, stated, place, before), count + place, after);
}

static ir_value *parameter(streamer *self, const ir_node *node, int input) {
    stream_signal signal = stream_signal_of(self, ir_input(node, input));
    if (signal.axis >= 0) stream_refuse(self, "its weights change with time");
    return signal.now;
}

static ir_value *apply_unpadded(streamer *self, const stream_window *window, ir_value *x) {
    ir_attribute pads = pads_of(self, window, 0, 0);
    ir_value *inputs[] = {x, parameter(self, window->node, 1), parameter(self, window->node, 2)};
    return stream_repeat(self, window->node, inputs, 1, &pads)[0];
}

static stream_window window_of(streamer *self, const ir_node *node, int axis, ir_size taps) {
    int place = axis - FIRST_SPATIAL_AXIS;
    return (stream_window){(stream_constant(self, taps) - 1) * ir_int_at(node, "dilations", place),
                           ir_int_at(node, "strides", place),
                           .apply = apply_unpadded,
                           .node = node,
                           .axis = axis,
                           .result_axis = axis};
}

static int64_t pad_before(streamer *self, const stream_window *window) {
    return stream_constant(self, ir_size_at(window->node, "pads", window->axis - FIRST_SPATIAL_AXIS));
}

static stream_signal padded(streamer *self, stream_signal signal, int64_t count, double number) {
    return stream_pad(self, signal, count, ir_scalar(self->context, signal.now->type.dtype, number));
}

/* Whether the past is one constant element, which can be subtracted from the others at no more than their rounding. */
static bool can_centre(const stream_signal *signal) {
    enum { LARGEST = 64 };
    const ir_value *past = signal->past;
    if (!past || !past->data || past->type.dtype != IR_FLOAT32 || !stream_has_plain_past(signal)) return false;
    for (int64_t i = 0; i < ir_type_most_elements(&past->type); i++)
        if (!(fabs(ir_constant_number(past, i)) <= LARGEST)) return false;
    return !stream_is_all(past, 0);
}

static ir_value *apply_to_centred(streamer *self, const stream_window *window, ir_value *x) {
    ir_attribute pads = pads_of(self, window, 0, 0);
    return stream_repeat(self, window->node, (ir_value *[]){x, parameter(self, window->node, 1), NULL}, 1, &pads)[0];
}

/* A ring starts as zeros, so it holds the difference from the past. The answer to the past takes the bias's place. */
static stream_signal convolve_centred(streamer *self, stream_signal signal, stream_window window) {
    ir_value *at_rest = apply_to_past(self, &signal, &window, 1);
    stream_signal centred = signal;
    centred.now = signal.centred ? signal.centred : ir_build_binary(&self->builder, "Sub", signal.now, signal.past);
    centred.past = NULL;
    stream_signal *original = &self->facts[ir_input(window.node, 0)->id].signal;
    if (original->now == signal.now && original->past == signal.past) original->centred = centred.now;
    centred.past = stream_fold(self, stream_spread(self, &signal, ir_scalar(self->context, IR_FLOAT32, 0), size_of(1)));
    window.apply = apply_to_centred;
    stream_signal result = stream_slide(self, centred, &window);
    result.now = ir_build_binary(&self->builder, "Add", result.now, at_rest);
    if (result.past) result.past = at_rest;
    return result;
}

void stream_convolution(streamer *self, const ir_node *node) {
    stream_signal x = stream_signal_of(self, ir_input(node, 0));
    stream_window window = window_of(self, node, x.axis, ir_input_type(node, 1)->dims[x.axis]);
    x = padded(self, x, pad_before(self, &window), 0);
    if (window.extent > 0) x = stream_tame(self, x);
    bool is_centred = window.extent > 0 && can_centre(&x);
    stream_set(self, node->outputs[0], is_centred ? convolve_centred(self, x, window) : stream_slide(self, x, &window));
}

/* Rounding up only adds a window at the end of time. */
static ir_value *apply_pool(streamer *self, const stream_window *window, ir_value *x) {
    ir_attribute pads = pads_of(self, window, 0, 0);
    ir_size room = size_subtract(x->type.dims[window->axis], size_of(window->extent + 1));
    ir_size end = size_subtract(x->type.dims[window->axis], size_modulo(room, size_of(window->stride)));
    if (ir_int(window->node, "ceil_mode")) x = ir_build_slice(&self->builder, x, window->axis, size_of(0), end);
    return stream_repeat(self, window->node, &x, 1, &pads)[0];
}

/* An average that leaves the padding out is the one that counts it, over the same average of ones. */
void stream_pool(streamer *self, const ir_node *node) {
    stream_signal x = stream_signal_of(self, ir_input(node, 0));
    stream_window window = window_of(self, node, x.axis, ir_size_at(node, "kernel_shape", x.axis - FIRST_SPATIAL_AXIS));
    window.apply = apply_pool;
    int64_t before = pad_before(self, &window);
    bool is_average = ir_is(node, "AveragePool");
    if (before && !ir_dtype_is_float(x.now->type.dtype)) stream_refuse(self, "it pads integers");
    stream_signal y = stream_slide(self, padded(self, x, before, is_average ? 0 : -INFINITY), &window);
    if (is_average && before && !ir_int(node, "count_include_pad")) {
        ir_value *one = ir_scalar(self->context, x.now->type.dtype, 1);
        stream_signal ones = {stream_spread(self, &x, one, stream_length(&x)), x.axis, .lag = x.lag};
        if (x.past) ones.past = stream_fold(self, stream_spread(self, &x, one, size_of(1)));
        stream_signal share = stream_slide(self, padded(self, ones, before, 0), &window);
        y.now = ir_build_binary(&self->builder, "Div", y.now, share.now);
        if (y.past) y.past = stream_fold(self, ir_build_binary(&self->builder, "Div", y.past, share.past));
    }
    stream_set(self, node->outputs[0], y);
}

/* Keeps the results that no later input adds to, and that lack no earlier one. */
static ir_value *apply_transposed(streamer *self, const stream_window *window, ir_value *x) {
    const ir_node *node = window->node;
    int count = spatial_count(node), place = window->axis - FIRST_SPATIAL_AXIS;
    int64_t overhang = *(const int64_t *)window->detail + 1 - window->spread, extra[IR_MAX_RANK];
    for (int i = 0; i < count; i++) extra[i] = i == place ? ir_max(-overhang, 0) : ir_int_at(node, "output_padding", i);
    ir_attribute attributes[] = {pads_of(self, window, window->extent * window->spread, ir_max(overhang, 0)),
                                 ir_ints_attribute(self->context, "output_padding", count, extra)};
    ir_value *inputs[] = {x, parameter(self, node, 1), parameter(self, node, 2)};
    return stream_repeat(self, node, inputs, IR_COUNT(attributes), attributes)[0];
}

void stream_transposed(streamer *self, const ir_node *node) {
    stream_signal x = stream_signal_of(self, ir_input(node, 0));
    stream_window stated = window_of(self, node, x.axis, ir_input_type(node, 1)->dims[x.axis]);
    stream_window window = {
        stated.extent / stated.stride, 1, stated.stride, apply_transposed, node, x.axis, x.axis, &stated.extent};
    stream_signal y = stream_slide(self, padded(self, x, window.extent, 0), &window);
    stream_set(self, node->outputs[0], stream_crop(self, y, pad_before(self, &window)));
}

enum { RESIZE_SCALES = 2, RESIZE_SIZES };

/* The margins are resized too, and then dropped. */
static ir_value *apply_resize(streamer *self, const stream_window *window, ir_value *x) {
    ir_type type = window->node->outputs[0]->type;
    ir_size length = type.dims[window->axis] = size_multiply(x->type.dims[window->axis], size_of(window->spread));
    ir_value *sizes = ir_input(window->node, RESIZE_SIZES) ? ir_size_vector(self->context, type.rank, type.dims) : NULL;
    ir_value *y = stream_repeat(
        self, window->node, (ir_value *[]){x, NULL, parameter(self, window->node, RESIZE_SCALES), sizes}, 0, NULL)[0];
    int64_t before = *(const int64_t *)window->detail, after = window->extent - before;
    return ir_build_slice(&self->builder, y, window->axis, size_of(before * window->spread),
                          size_subtract(length, size_of(after * window->spread)));
}

static bool has_text(const ir_node *node, const char *attribute, const char *text) {
    return strcmp(ir_string(node, attribute), text) == 0;
}

void stream_resize(streamer *self, const ir_node *node) {
    stream_signal x = stream_signal_of(self, ir_input(node, 0));
    ir_size from = ir_input_type(node, 0)->dims[x.axis], to = node->outputs[0]->type.dims[x.axis];
    int64_t spread = stream_growth(self, to) / stream_growth(self, from);
    const char *coordinates = "coordinate_transformation_mode";
    bool is_asymmetric = has_text(node, coordinates, "asymmetric"), is_nearest = has_text(node, "mode", "nearest");
    bool is_centred = has_text(node, coordinates, "half_pixel") || has_text(node, coordinates, "pytorch_half_pixel");
    if (!size_equal(size_multiply(from, size_of(spread)), to) || !(is_asymmetric || is_centred) ||
        ir_int(node, "exclude_outside"))
        stream_refuse(self, "only whole factors can resize time, with asymmetric or half_pixel coordinates");
    bool rounds = strncmp(ir_string(node, "nearest_mode"), "round", strlen("round")) == 0;
    bool repeats = is_nearest && (is_asymmetric ? has_text(node, "nearest_mode", "floor") : rounds);
    int64_t after = spread == 1 || repeats ? 0 : has_text(node, "mode", "cubic") ? 2 : 1;
    int64_t before = is_asymmetric && after ? after - 1 : after;
    stream_window window = {before + after, 1, spread, apply_resize, node, x.axis, x.axis, &before};
    stream_set(self, node->outputs[0], stream_slide(self, stream_pad_with_copies(self, x, before, false), &window));
}
