/* How each operator is streamed. Most treat every moment alike, and only need their inputs at one lag. */
#include <math.h>

#include "passes/stream/signal.h"
#include "runtime_min/ops/recurrent.h"

static int time_axis(const streamer *self, const ir_node *node, int input) {
    return ir_input(node, input) ? stream_axis_of(self, ir_input_type(node, input)) : -1;
}

static bool lists(const ir_value *axes, int axis) {
    for (int64_t i = 0; axes && i < ir_type_most_elements(&axes->type); i++)
        if (ir_known_size(axes, i).constant == axis) return true;
    return false;
}

static bool accumulates_along(const ir_node *node, int axis) {
    const ir_value *stated = ir_input(node, 1);
    return !stated->data || lists(stated, axis) || lists(stated, axis - ir_input_type(node, 0)->rank);
}

/* Whether the operator keeps the places along this axis of an input apart. */
static bool keeps_apart(const ir_node *node, int input, int axis) {
    int rank = ir_input_type(node, input)->rank, from_end = rank - axis, result_rank = node->outputs[0]->type.rank;
    if (ir_has_class(node, IR_CLASS_ELEMENTWISE) ||
        ir_is_among(node, " Transpose Expand aotc.Quantize aotc.Dequantize "))
        return true;
    if (ir_has_class(node, IR_CLASS_REDUCTION)) return !lists(ir_input(node, 1), axis);
    if (ir_is_among(node, " Softmax LogSoftmax ArgMax ArgMin TopK Concat ")) return axis != ir_int(node, "axis");
    if (ir_is_among(node, " LayerNormalization RMSNormalization aotc.L2Normalization "))
        return result_rank - from_end < ir_int(node, "axis");
    if (ir_is(node, "Gather")) return input == 1 || axis != ir_int(node, "axis");
    if (ir_is(node, "MatMul")) return rank > 1 && from_end != 1 + input;
    if (ir_is_among(node, " CumSum CumProd ")) return !accumulates_along(node, axis);
    if (ir_is(node, "aotc.Recurrent")) return input == RT_CELL_X ? axis == 1 : input != RT_CELL_R && axis == 0;
    if (input > 0) return false;
    if (ir_is(node, "BatchNormalization")) return axis != 1;
    if (ir_is(node, "aotc.Fourier")) return from_end > 2;
    if (ir_is(node, "aotc.BlockMatMul")) return from_end > 1;
    return axis == 0 && ir_is_among(node, " Conv ConvTranspose MaxPool AveragePool aotc.IntegerConv ");
}

/* Reshape's and Expand's shape, for a block of some length. */
static ir_value *shape_with(streamer *self, const ir_node *node, ir_size length) {
    ir_type type = node->outputs[0]->type;
    type.dims[stream_axis_of(self, &type)] = length;
    return ir_size_vector(self->context, type.rank, type.dims);
}

static ir_value **apply_pointwise(streamer *self, const ir_node *node, ir_value **inputs, ir_size length) {
    if (ir_is(node, "Expand")) inputs[1] = shape_with(self, node, length);
    return stream_repeat(self, node, inputs, 0, NULL);
}

static ir_value **pointwise_past(streamer *self, const ir_node *node, const stream_signal *signals, int64_t lag) {
    bool is_plain = true;
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) is_plain &= stream_has_plain_past(&signals[i]);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = signals[i].axis < 0 ? signals[i].now : stream_past(self, &signals[i], 0, is_plain ? 1 : -lag);
    return apply_pointwise(self, node, inputs, size_of(is_plain ? 1 : -lag));
}

/* A residual sum stays centred, so that the next convolution has nothing to subtract. */
static void keep_centred(streamer *self, const stream_signal *terms, stream_signal *sum) {
    const stream_signal *a = terms[0].centred ? &terms[0] : &terms[1], *b = a == terms ? &terms[1] : &terms[0];
    if (!a->centred || !b->past || !b->past->data || !sum->past->data || !stream_has_plain_past(sum) ||
        !ir_same_type(&a->now->type, &b->now->type))
        return;
    for (int64_t i = 0; i < ir_type_most_elements(&b->past->type); i++)
        if (!isfinite(ir_constant_number(b->past, i))) return;
    ir_value *change = b->centred ? b->centred : ir_build_binary(&self->builder, "Sub", b->now, b->past);
    sum->centred = ir_build_binary(&self->builder, "Add", a->centred, change);
    sum->now = ir_build_binary(&self->builder, "Add", sum->centred, sum->past);
}

/* The signals of a node's inputs at one lag, which `joint` gets, with their reach. */
static stream_signal *aligned_inputs(streamer *self, const ir_node *node, stream_signal *joint) {
    stream_signal *signals = IR_NEW_ARRAY(self->context, stream_signal, node->input_count);
    *joint = (stream_signal){.lag = INT64_MIN, .is_steady = true, .oldest = -INFINITY, .newest = INFINITY};
    for (int i = 0; i < node->input_count; i++) {
        signals[i] = stream_signal_of(self, i == 1 && ir_is(node, "Expand") ? NULL : ir_input(node, i));
        if (signals[i].axis >= 0) joint->lag = ir_max(joint->lag, signals[i].lag);
    }
    for (stream_signal *signal = signals; signal < signals + node->input_count; signal++) {
        if (signal->axis < 0) continue;
        *signal = stream_delay(self, *signal, joint->lag);
        joint->is_steady &= signal->is_steady;
        joint->oldest = fmax(joint->oldest, signal->oldest);
        joint->newest = fmin(joint->newest, signal->newest);
    }
    if (joint->lag == INT64_MIN) stream_refuse(self, "it depends on the length of time");
    return signals;
}

void stream_pointwise(streamer *self, const ir_node *node) {
    stream_signal result, *signals = aligned_inputs(self, node, &result);
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) inputs[i] = signals[i].now;
    ir_value **blocks = apply_pointwise(self, node, inputs, signals[0].axis < 0 ? size_of(0) : stream_length(signals));
    ir_value **pasts = result.lag < 0 ? pointwise_past(self, node, signals, result.lag) : NULL;
    for (int i = 0; i < node->output_count; i++) {
        result.now = blocks[i];
        result.axis = stream_axis_of(self, &node->outputs[i]->type);
        result.past = pasts ? pasts[i] : NULL;
        if (result.axis < 0) stream_refuse(self, "it needs all of time");
        if (pasts && ir_is(node, "Add")) keep_centred(self, signals, &result);
        stream_set(self, node->outputs[i], result);
    }
}

/* A value that has no axis of time, repeated along one. */
static void stream_repetition(streamer *self, const ir_node *node) {
    const ir_type *type = &node->outputs[0]->type;
    int axis = stream_axis_of(self, type);
    ir_value *x = stream_signal_of(self, ir_input(node, 0)).now;
    stream_signal y = {ir_build_binary(&self->builder, "Expand", x,
                                       shape_with(self, node, stream_block_length(self, type->dims[axis]))),
                       axis,
                       -ir_max(stream_excess(self, type->dims[axis]), 0),
                       .is_steady = true,
                       .oldest = -INFINITY,
                       .newest = INFINITY};
    if (y.lag < 0) y.past = stream_spread(self, &y, x, size_of(1));
    stream_set(self, node->outputs[0], y);
}

static ir_value *reshaped(streamer *self, const ir_node *node, ir_value *x, ir_size length) {
    return stream_repeat(self, node, (ir_value *[]){x, shape_with(self, node, length)}, 0, NULL)[0];
}

/* Time may take in, or give up, the axes after it. */
static void stream_reshape(streamer *self, const ir_node *node) {
    const ir_type *from = ir_input_type(node, 0), *to = &node->outputs[0]->type;
    stream_signal x = stream_signal_of(self, ir_input(node, 0));
    int axis = stream_axis_of(self, to);
    if (x.axis < 0 || axis < 0 || !size_equal(ir_type_span(from, 0, x.axis), ir_type_span(to, 0, axis)))
        stream_refuse(self, "it mixes time with an axis before it");
    int64_t given = stream_growth(self, from->dims[x.axis]), made = stream_growth(self, to->dims[axis]);
    int64_t common = ir_common_factor(given, made),
            groups = size_divide_up(size_of(x.lag), size_of(given / common)).constant;
    x = stream_delay(self, x, groups * (given / common));
    stream_signal y = {reshaped(self, node, x.now, stream_block_length(self, to->dims[axis])),
                       axis,
                       groups * (made / common),
                       .is_steady = x.is_steady && given == made,
                       .oldest = x.oldest,
                       .newest = x.newest};
    if (x.past && given == made && stream_has_plain_past(&x))
        y.past = reshaped(self, node, x.past, size_of(1));
    else if (x.past)
        y.past = reshaped(self, node, stream_past(self, &x, 0, -x.lag), size_of(-y.lag));
    if (given != made) y.oldest += fmax(stream_period(self, &x) - stream_period(self, &y), 0);
    if (given != made) y.newest -= fmax(stream_period(self, &y) - stream_period(self, &x), 0);
    stream_set(self, node->outputs[0], y);
}

/* The same operator on the block and on the past. Its second input has been made to leave time alone. */
static stream_signal on_other_axes(streamer *self, const ir_node *node, stream_signal x, ir_value **inputs) {
    inputs[0] = x.now;
    x.now = stream_repeat(self, node, inputs, 0, NULL)[0];
    inputs[0] = x.past;
    if (x.past) x.past = stream_repeat(self, node, inputs, 0, NULL)[0];
    x.centred = NULL;
    return x;
}

static ir_value *apply_stride(streamer *self, const stream_window *window, ir_value *x) {
    ir_context *context = self->context;
    ir_value *inputs[] = {
        x, ir_int_vector(context, 1, &(int64_t){0}), ir_size_vector(context, 1, &x->type.dims[window->axis]),
        ir_int_vector(context, 1, &(int64_t){window->axis}), ir_int_vector(context, 1, &window->stride)};
    return ir_build(&self->builder, "Slice", IR_COUNT(inputs), inputs, 0, NULL);
}

/* The inputs of a Slice that leaves out one of its axes. Returns how many are left. */
static int slice_without(streamer *self, const ir_node *node, int axis, ir_value **inputs) {
    enum { AXES = 3 };
    int kept = 0;
    for (int input = 1; input < node->input_count; input++) {
        ir_size sizes[IR_MAX_RANK];
        kept = 0;
        for (int64_t i = 0; i < ir_type_most_elements(ir_input_type(node, AXES)); i++)
            if (!size_is(ir_known_size(ir_input(node, AXES), i), axis))
                sizes[kept++] = ir_known_size(ir_input(node, input), i);
        inputs[input] = stream_signal_of(self, ir_size_vector(self->context, kept, sizes)).now;
    }
    return kept;
}

static void stream_slice(streamer *self, const ir_node *node) {
    ir_size starts[IR_MAX_RANK];
    int64_t steps[IR_MAX_RANK];
    ir_slice_ranges(node, starts, steps);
    int axis = stream_axis_of(self, &node->outputs[0]->type);
    stream_signal x = stream_signal_of(self, ir_input(node, 0));
    if (axis < 0) stream_refuse(self, "it picks a part of time");
    if (steps[axis] < 0) stream_refuse(self, "it runs backwards in time");
    if (x.axis >= 0 && x.axis != axis) stream_refuse(self, "it depends on the length of time");
    int64_t start = stream_constant(self, starts[axis]);
    if (x.axis < 0 && steps[axis] != 1) stream_refuse(self, "it reads a table of positions, which would run out");
    x = x.axis < 0 ? stream_count(self, node->outputs[0], x.now, axis, start) : stream_crop(self, x, start);
    ir_value *inputs[5];
    if (slice_without(self, node, axis, inputs)) x = on_other_axes(self, node, x, inputs);
    stream_window window = {0, steps[axis], .apply = apply_stride, .axis = axis, .result_axis = axis};
    stream_set(self, node->outputs[0], steps[axis] > 1 ? stream_slide(self, x, &window) : x);
}

/* A border at the end of time never comes. */
static void stream_border(streamer *self, const ir_node *node) {
    stream_signal x = stream_signal_of(self, ir_input(node, 0));
    if (x.axis < 0) stream_refuse(self, "it depends on the length of time");
    int rank = x.now->type.rank;
    ir_size pads[2 * IR_MAX_RANK];
    bool pads_others = false;
    for (int i = 0; i < 2 * rank; i++) {
        pads[i] = i % rank == x.axis ? size_of(0) : ir_known_size(ir_input(node, 1), i);
        pads_others |= !size_is(pads[i], 0);
    }
    ir_value *filler = stream_signal_of(self, ir_input(node, 2)).now;
    ir_value *inputs[] = {NULL, stream_signal_of(self, ir_size_vector(self->context, 2 * rank, pads)).now, filler,
                          NULL};
    if (pads_others) x = on_other_axes(self, node, x, inputs);
    int64_t before = stream_constant(self, ir_known_size(ir_input(node, 1), x.axis));
    const char *mode = ir_string(node, "mode");
    if (before > 0 && strcmp(mode, "wrap") == 0) stream_refuse(self, "it starts with the end of time");
    if (strcmp(mode, "constant") == 0)
        x = stream_pad(self, x, before, filler ? filler : ir_scalar(self->context, x.now->type.dtype, 0));
    else
        x = stream_pad_with_copies(self, x, before, strcmp(mode, "reflect") == 0);
    stream_set(self, node->outputs[0], x);
}

/* What stands before the signal pads it. What stands after it never comes. */
static void stream_join(streamer *self, const ir_node *node) {
    int axis = (int)ir_int(node, "axis"), part = 0;
    while (time_axis(self, node, part) < 0) part++;
    for (int i = part + 1; i < node->input_count; i++)
        if (time_axis(self, node, i) >= 0) stream_refuse(self, "it puts one signal after the end of another");
    stream_signal x = stream_signal_of(self, ir_input(node, part));
    while (part-- > 0) {
        ir_value *filler = stream_signal_of(self, ir_input(node, part)).now;
        int64_t count = stream_constant(self, filler->type.dims[axis]);
        x = stream_pad(self, x, count,
                       stream_is_all(filler, 0) ? ir_scalar(self->context, filler->type.dtype, 0) : filler);
    }
    stream_set(self, node->outputs[0], x);
}

/* For an operator that does not keep the moments of its first signal apart. NULL if it has none. */
static stream_handler *handler_along_time(const streamer *self, const ir_node *node) {
    int axis = time_axis(self, node, 0);
    if (ir_is(node, "Concat")) return stream_join;
    if (ir_is(node, "ScatterElements")) return stream_overlap_add;
    if (axis < 0) return NULL;
    if (ir_is(node, "Gather")) return stream_frames;
    if (ir_is(node, "Resize")) return stream_resize;
    if (ir_is(node, "aotc.Recurrent") && axis == 0) return stream_recurrent;
    if (ir_is_among(node, " CumSum CumProd ") && ir_input(node, 1)->data) return stream_accumulate;
    if (axis < 2) return NULL;
    if (ir_is(node, "Conv")) return stream_convolution;
    if (ir_is(node, "ConvTranspose")) return stream_transposed;
    return ir_is_among(node, " MaxPool AveragePool ") ? stream_pool : NULL;
}

static stream_handler *handler_of(const streamer *self, const ir_node *node) {
    if (ir_is(node, "MatMul") && stream_axis_count(self, ir_input_type(node, 0)) == 2) return stream_attention;
    for (int i = 0; i < node->output_count; i++)
        if (stream_axis_count(self, &node->outputs[i]->type) > 1)
            stream_refuse(self, "it relates every moment to every other, and no mask limits that to a window");
    if (ir_is(node, "Reshape")) return stream_reshape;
    if (ir_is(node, "Slice")) return stream_slice;
    if (ir_is(node, "Pad")) return stream_border;
    if (ir_is(node, "Expand") && time_axis(self, node, 0) < 0) return stream_repetition;
    if (ir_is_among(node, " If Loop ")) return NULL;
    for (int i = 0; i < node->input_count; i++)
        if (time_axis(self, node, i) >= 0 && !keeps_apart(node, i, time_axis(self, node, i)))
            return handler_along_time(self, node);
    return stream_pointwise;
}

/* Both number the elements of a whole tensor. A pool's indices end in an Add (rules/opsets/pool_indices.lua). */
static void refuse_numbering(const streamer *self, const ir_node *node) {
    if (ir_is(node, "aotc.Random"))
        stream_refuse_with_cure(self,
                                "it draws a random number for each moment, and those would change with the blocks",
                                "export the model with that noise as an input, and pass it in with each block");
    if (ir_is(node, "Add") && node->origin.op && strcmp(node->origin.op, "MaxPool") == 0)
        stream_refuse_with_cure(self, "its indices count places in the whole recording, which has no length here",
                                "name only outputs that do not need them with --output, or export it without them");
}

void stream_operator(streamer *self, const ir_node *node) {
    refuse_numbering(self, node);
    stream_handler *handler = handler_of(self, node);
    if (handler) {
        handler(self, node);
        return;
    }
    for (int i = 0; i < node->input_count; i++) stream_signal_of(self, ir_input(node, i)); /* an earlier fault */
    bool is_known =
        ir_has_class(node, IR_CLASS_REDUCTION) ||
        ir_is_among(node,
                    " MatMul Softmax LogSoftmax LayerNormalization RMSNormalization aotc.Fourier TopK ArgMax ArgMin ");
    stream_refuse(self, is_known ? "it needs all of time" : "aotc cannot follow time through this operator");
}
