/* Values that depend on no input: counts of time, and the indices that cut a signal into frames or put frames back.
 * However a model spells those, they are evaluated at some length and told by their numbers. */
#include <math.h>

#include "ir/eval/eval.h"
#include "passes/stream/signal.h"

enum { LEAST_FRAMES_PROBED = 48, MOST_INDICES_PROBED = 1 << 17 };

static void evaluate(ir_evaluator *evaluator, const ir_value *value) {
    if (!value || ir_evaluator_has(evaluator, value)) return;
    for (int i = 0; i < value->producer->input_count; i++) evaluate(evaluator, ir_input(value->producer, i));
    ir_evaluate_node(evaluator, value->producer);
}

static ir_tensor evaluate_at(streamer *self, const ir_value *value, int64_t whole) {
    ir_evaluator *evaluator = ir_evaluator_create(self->context);
    ir_evaluator_bind(evaluator, self->whole, whole);
    evaluate(evaluator, value);
    return ir_evaluator_get(evaluator, value);
}

/* An offline length at which a dimension is at least so long. */
static int64_t whole_for(streamer *self, ir_size dimension, int64_t length) {
    int64_t growth = size_high(stream_block_length(self, dimension)) * self->step / size_high(self->block);
    return self->lead + self->step * ((ir_max(length - stream_excess(self, dimension), 1) + growth - 1) / growth);
}

ir_tensor stream_probe(streamer *self, const ir_value *value, int64_t length) {
    return evaluate_at(self, value, whole_for(self, value->type.dims[stream_axis_of(self, &value->type)], length));
}

/* An offline length at which to look at indices for `count` frames: long, since a pattern may hold only at first. */
static int64_t whole_for_frames(streamer *self, ir_size count, const ir_value *indices) {
    for (int64_t frames = LEAST_FRAMES_PROBED;; frames *= 2) {
        int64_t longer = whole_for(self, count, 2 * frames);
        if (longer > self->whole->low ||
            stream_size_at(self, ir_type_count(&indices->type), longer) > MOST_INDICES_PROBED)
            return whole_for(self, count, frames);
    }
}

/* first + delta * (start, start + 1, ...), along one axis of a tensor like the table. */
static ir_value *progression(streamer *self, const ir_type *like, int axis, ir_value *start, ir_size length,
                             const double *line) {
    ir_builder *builder = &self->builder;
    int64_t most = size_high(length), *places = IR_NEW_ARRAY(self->context, int64_t, most);
    for (int64_t i = 0; i < most; i++) places[i] = i;
    ir_value *steps = ir_build_slice(builder, ir_int_vector(self->context, (int)most, places), 0, size_of(0), length);
    ir_dtype wide = ir_dtype_is_float(like->dtype) ? IR_FLOAT64 : IR_INT64;
    ir_value *terms = ir_build_cast(builder, ir_build_binary(builder, "Add", steps, start), wide);
    terms = ir_build_binary(builder, "Mul", terms, ir_scalar(self->context, wide, line[1]));
    terms = ir_build_binary(builder, "Add", terms, ir_scalar(self->context, wide, line[0]));
    ir_type type = *like;
    type.dims[axis] = length;
    return ir_build_reshape(builder, ir_build_cast(builder, terms, like->dtype), type.rank, type.dims);
}

/* Finds the first term and the difference. */
static void fit_line(streamer *self, ir_value *table, int axis, int64_t start, double *line) {
    const char *reason = "it reads a table of positions, which would run out";
    if (!stream_is_fixed(self, table) || !size_equal(ir_type_count(&table->type), table->type.dims[axis]))
        stream_refuse(self, reason);
    ir_tensor terms = evaluate_at(self, table, self->whole->high);
    int64_t count = ir_tensor_count(&terms) - start;
    if (count < 2) stream_refuse(self, reason);
    line[0] = ir_tensor_get(&terms, start);
    line[1] = (ir_tensor_get(&terms, start + count - 1) - line[0]) / (double)(count - 1);
    if (fabs(line[1] - rint(line[1])) < 1e-6 * fabs(line[1])) line[1] = rint(line[1]);
    for (int64_t i = 0; i < count; i += 1 + i / 1024) {
        double term = line[0] + line[1] * (double)i;
        if (!(fabs(ir_tensor_get(&terms, start + i) - term) <= 1e-6 * (fabs(term) + fabs(line[0]))))
            stream_refuse(self, reason);
    }
}

stream_signal stream_count(streamer *self, const ir_value *result, ir_value *table, int axis, int64_t start) {
    double line[2];
    fit_line(self, table, axis, start, line);
    ir_size length = stream_block_length(self, result->type.dims[axis]);
    stream_signal y = {.axis = axis,
                       .lag = -ir_max(stream_excess(self, result->type.dims[axis]), 0),
                       .oldest = -INFINITY,
                       .newest = INFINITY};
    ir_value *zero = ir_int_vector(self->context, 1, &(int64_t){0});
    stream_carry elapsed = stream_carry_in(self, NULL, zero);
    stream_carry_out(self, elapsed,
                     ir_build_binary(&self->builder, "Add", elapsed.value, ir_size_vector(self->context, 1, &length)));
    if (y.lag < 0) y.past = progression(self, &table->type, axis, zero, size_of(-y.lag), line);
    line[0] -= line[1] * (double)y.lag;
    y.now = progression(self, &table->type, axis, elapsed.value, length, line);
    return y;
}

/* Indices in which each frame repeats the one before, `hop` later. */
typedef struct {
    ir_tensor first; /* of the first frame */
    int axis;        /* of the frames */
    int64_t hop, last;
} framing;

static framing find_framing(streamer *self, ir_tensor indices, int axis, const char *reason) {
    ir_type type = indices.type;
    int64_t frames = ir_tensor_dim(&indices, axis), inner = ir_tensor_span(&indices, axis + 1, type.rank);
    type.dims[axis] = size_of(1);
    if (frames < 2 || !ir_tensor_count(&indices)) stream_refuse(self, reason);
    framing found = {ir_tensor_create(self->context, &type), axis,
                     ir_tensor_get_integer(&indices, inner) - ir_tensor_get_integer(&indices, 0), 0};
    for (int64_t i = 0, count = ir_tensor_count(&indices); i < count; i++) {
        int64_t frame = i / inner % frames, place = i / inner / frames * inner + i % inner;
        int64_t offset = ir_tensor_get_integer(&indices, i) - frame * found.hop;
        if (frame == 0) ir_tensor_set_integer(&found.first, place, offset);
        if (found.hop < 1 || offset < 0 || offset != ir_tensor_get_integer(&found.first, place))
            stream_refuse(self, reason);
        found.last = ir_max(found.last, offset);
    }
    return found;
}

static ir_value *apply_frames(streamer *self, const stream_window *window, ir_value *x) {
    const framing *frames = window->detail;
    ir_size room = size_subtract(x->type.dims[window->axis], size_of(window->extent + 1));
    ir_size count = size_add(size_divide(room, size_of(window->stride)), size_of(1));
    ir_type type = frames->first.type;
    type.dims[frames->axis] = size_of(size_high(count));
    ir_tensor table = ir_tensor_expand(self->context, &frames->first, &type);
    int64_t inner = ir_tensor_span(&table, frames->axis + 1, type.rank);
    for (int64_t i = 0, all = ir_tensor_count(&table); i < all; i++)
        ir_tensor_set_integer(&table, i, ir_tensor_get_integer(&table, i) + i / inner % size_high(count) * frames->hop);
    ir_value *indices = ir_build_slice(&self->builder, ir_constant(self->context, &table.type, table.data),
                                       frames->axis, size_of(0), count);
    return stream_repeat(self, window->node, (ir_value *[]){x, indices}, 0, NULL)[0];
}

void stream_frames(streamer *self, const ir_node *node) {
    const char *reason = "it picks moments that are not evenly spaced frames";
    stream_signal x = stream_signal_of(self, ir_input(node, 0));
    const ir_value *indices = ir_input(node, 1);
    if (stream_axis_count(self, &indices->type) != 1 || !stream_is_fixed(self, indices)) stream_refuse(self, reason);
    int axis = stream_axis_of(self, &indices->type);
    int64_t whole = whole_for_frames(self, indices->type.dims[axis], indices);
    framing frames = find_framing(self, evaluate_at(self, indices, whole), axis, reason);
    stream_window window = {frames.last, frames.hop, 1, apply_frames, node, x.axis, x.axis + frames.axis, &frames};
    stream_set(self, node->outputs[0], stream_slide(self, x, &window));
}

/* x is [outer, frames, hops * hop]. Each hop of the result sums one part of so many frames. */
static ir_value *apply_overlap(streamer *self, const stream_window *window, ir_value *x) {
    ir_builder *builder = &self->builder;
    ir_size count = size_subtract(x->type.dims[1], size_of(window->extent));
    ir_value *sum = NULL;
    for (int64_t first = 0; first <= window->extent; first++) {
        int64_t start = (window->extent - first) * window->spread;
        ir_value *part = ir_build_slice(builder, x, 1, size_of(first), size_add(count, size_of(first)));
        part = ir_build_slice(builder, part, 2, size_of(start), size_of(start + window->spread));
        sum = sum ? ir_build_binary(builder, "Add", sum, part) : part;
    }
    ir_type type = window->node->outputs[0]->type;
    type.dims[window->result_axis] = size_multiply(count, size_of(window->spread));
    return ir_build_reshape(builder, sum, type.rank, type.dims);
}

/* From [..., frames, length] or [..., length, frames] to [outer, frames, padded]. */
static ir_value *as_padded_frames(streamer *self, ir_value *x, int axis, int64_t length, int64_t padded,
                                  bool is_turned) {
    ir_builder *builder = &self->builder;
    ir_size frames = x->type.dims[axis], span = size_of(length);
    ir_size outer = size_divide(ir_type_span(&x->type, 0, axis), is_turned ? span : size_of(1));
    x = ir_build_reshape(builder, x, 3, (ir_size[]){outer, is_turned ? span : frames, is_turned ? frames : span});
    if (is_turned) x = ir_build_transpose(builder, x, (int64_t[]){0, 2, 1});
    if (padded == length) return x;
    return ir_build_binary(builder, "Pad", x,
                           ir_int_vector(self->context, 6, (int64_t[]){0, 0, 0, 0, 0, padded - length}));
}

/* The frames that Reshapes have flattened into the updates. */
static const ir_value *unflattened(const streamer *self, const ir_value *updates, int axis) {
    const ir_value *source = updates;
    while (ir_is(source->producer, "Reshape")) {
        int time = stream_axis_of(self, &source->type);
        bool is_flat = time >= 0 && size_equal(source->type.dims[time], updates->type.dims[axis]);
        if (!is_flat && !self->facts[source->id].refusal) break;
        source = ir_input(source->producer, 0);
    }
    return source;
}

/* The updates are frames, flattened with their own axis, that are added into zeros a hop apart. */
void stream_overlap_add(streamer *self, const ir_node *node) {
    const char *reason = "it scatters along time in another way than overlap-add";
    int axis = (int)ir_int(node, "axis");
    const ir_value *indices = ir_input(node, 1), *source = unflattened(self, ir_input(node, 2), axis);
    stream_signal x = stream_signal_of(self, source);
    if (strcmp(ir_string(node, "reduction"), "add") != 0 || !stream_is_all(ir_input(node, 0), 0) || x.axis < 0 ||
        !stream_is_fixed(self, indices) || axis != indices->type.rank - 1 ||
        stream_axis_of(self, &indices->type) != axis)
        stream_refuse(self, reason);
    ir_size count = source->type.dims[x.axis];
    int64_t whole = whole_for_frames(self, count, indices), frames = stream_size_at(self, count, whole);
    ir_tensor places = evaluate_at(self, indices, whole);
    int64_t length = ir_tensor_dim(&places, axis) / frames,
            inner = stream_constant(self, ir_type_span(&source->type, x.axis + 1, source->type.rank));
    bool is_turned = inner == 1 && length > 1;
    if (!is_turned && inner != length) stream_refuse(self, reason);
    places.type =
        ir_type_of(places.type.dtype, 3, (int64_t[]){ir_tensor_count(&places) / (frames * inner), frames, inner});
    framing found = find_framing(self, places, 1, reason);
    for (int64_t i = 0; i < ir_tensor_count(&found.first); i++)
        if (ir_tensor_get_integer(&found.first, i) != i % length) stream_refuse(self, reason);
    int64_t padded = ir_round_up(length, found.hop);
    stream_signal rows = {as_padded_frames(self, x.now, x.axis, length, padded, is_turned), 1, x.lag,
                          .oldest = x.oldest, .newest = x.newest};
    if (x.past) rows.past = as_padded_frames(self, x.past, x.axis, length, padded, is_turned);
    stream_window window = {padded / found.hop - 1, 1, found.hop, apply_overlap, node, 1, axis, NULL};
    rows = stream_pad(self, rows, window.extent, ir_scalar(self->context, x.now->type.dtype, 0));
    stream_set(self, node->outputs[0], stream_slide(self, rows, &window));
}
