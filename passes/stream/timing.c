/* What a signal needs of other times than the block's: its history, a delay, and special values at its start. */
#include <math.h>

#include "ir/eval/eval.h"
#include "passes/stream/signal.h"

double stream_period(const streamer *self, const stream_signal *signal) {
    return (double)size_high(self->block) / (double)size_high(stream_length(signal));
}

ir_value *stream_fold(streamer *self, ir_value *value) {
    ir_node *node = value->producer;
    if (!node || node->output_count != 1 || !ir_type_is_static(&value->type) || !node->op->evaluate ||
        ir_has_class(node, IR_CLASS_EFFECT) || ir_is(node, "aotc.History"))
        return value;
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i) && !ir_input(node, i)->data) return value;
    ir_tensor tensor;
    ir_evaluate_constants(self->context, node, &tensor);
    return ir_constant(self->context, &tensor.type, tensor.data);
}

bool stream_is_all(const ir_value *value, double number) {
    while (ir_has_class(value->producer, IR_CLASS_VIEW)) value = ir_input(value->producer, 0);
    for (int64_t i = 0, count = ir_type_most_elements(&value->type); value->data && i < count; i++)
        if (ir_constant_number(value, i) != number) return false;
    return value->data != NULL;
}

ir_value *stream_concat(streamer *self, int axis, ir_value *a, ir_value *b) {
    ir_attribute along = ir_int_attribute(self->context, "axis", axis);
    return ir_build(&self->builder, "Concat", 2, (ir_value *[]){a, b}, 1, &along);
}

ir_value *stream_spread(streamer *self, const stream_signal *like, ir_value *value, ir_size length) {
    ir_type type = like->now->type;
    type.dims[like->axis] = length;
    return ir_build_expand(&self->builder, value, type.rank, type.dims);
}

ir_value *stream_past(streamer *self, const stream_signal *signal, int64_t start, int64_t end) {
    if (stream_has_plain_past(signal))
        return stream_fold(self, stream_spread(self, signal, signal->past, size_of(end - start)));
    return ir_build_slice(&self->builder, signal->past, signal->axis, size_of(start), size_of(end));
}

/* A part of a table that moves along with time, until `limit`. */
static ir_value *moving_part(streamer *self, ir_value *table, int axis, ir_size step, int64_t limit, ir_size length) {
    ir_size elapsed = ir_model_counter(self->model, step, limit, false);
    return ir_build_slice(&self->builder, table, axis, elapsed, size_add(elapsed, length));
}

ir_value *stream_is_early(streamer *self, ir_size step, int64_t limit, ir_size length, int rank, int axis) {
    ir_type type = {.dtype = IR_BOOL, .rank = rank};
    for (int i = 0; i < rank; i++) type.dims[i] = size_of(i == axis ? limit + size_high(length) : 1);
    ir_tensor table = ir_tensor_create(self->context, &type);
    memset(table.data, 1, (size_t)limit);
    return moving_part(self, ir_constant(self->context, &type, table.data), axis, step, limit, length);
}

/* The last `count` elements of a filler, with any before them and `more` after them. */
static ir_value *filler_table(streamer *self, ir_value *filler, int axis, int64_t count, int64_t more) {
    int64_t pads[2 * IR_MAX_RANK] = {0}, rank = filler->type.rank;
    pads[axis] = count - filler->type.dims[axis].constant;
    pads[rank + axis] = more;
    ir_value *amounts = ir_int_vector(self->context, 2 * (int)rank, pads);
    return stream_fold(self, ir_build_binary(&self->builder, "Pad", filler, amounts));
}

/* Replaces the elements of `window` that come before `limit` in the stream of its first ones. */
static ir_value *overlay(streamer *self, const stream_signal *signal, ir_value *window, int64_t limit,
                         ir_value *filler) {
    int axis = signal->axis;
    ir_size step = stream_length(signal), length = window->type.dims[axis];
    if (filler->type.rank && !size_is(filler->type.dims[axis], 1))
        filler =
            moving_part(self, filler_table(self, filler, axis, limit, size_high(length)), axis, step, limit, length);
    ir_value *is_early = stream_is_early(self, step, limit, length, window->type.rank, axis);
    return ir_build(&self->builder, "Where", 3, (ir_value *[]){is_early, filler, window}, 0, NULL);
}

/* `length` elements, from `count` before the block on. */
static ir_value *look_back(streamer *self, const stream_signal *signal, int64_t count, ir_size length) {
    ir_attribute attributes[] = {ir_int_attribute(self->context, "axis", signal->axis),
                                 ir_int_attribute(self->context, "length", count)};
    ir_value *window = ir_build(&self->builder, "aotc.History", 1, &signal->now, IR_COUNT(attributes), attributes);
    window = ir_build_slice(&self->builder, window, signal->axis, size_of(0), length);
    return !signal->past || stream_is_all(signal->past, 0) ? window
                                                           : overlay(self, signal, window, count, signal->past);
}

ir_value *stream_recall(streamer *self, const stream_signal *signal, int64_t count) {
    ir_size length = stream_length(signal);
    if (count <= 0) return ir_build_slice(&self->builder, signal->now, signal->axis, size_of(-count), length);
    return look_back(self, signal, count, size_add(length, size_of(count)));
}

stream_signal stream_delay(streamer *self, stream_signal signal, int64_t lag) {
    int64_t wait = lag - signal.lag;
    if (wait == 0) return signal;
    stream_signal later = signal;
    later.lag = lag;
    later.past = lag >= 0 ? NULL : stream_has_plain_past(&signal) ? signal.past : stream_past(self, &signal, 0, -lag);
    later.centred = NULL;
    if (signal.is_steady) return later;
    later.now = look_back(self, &signal, wait, stream_length(&signal));
    later.oldest += (double)wait * stream_period(self, &signal);
    later.newest += (double)wait * stream_period(self, &signal);
    return later;
}

stream_signal stream_clear(streamer *self, stream_signal signal, ir_value *filler) {
    if (signal.lag <= 0) return signal;
    signal.now = overlay(self, &signal, signal.now, signal.lag, filler);
    signal.is_steady = false;
    signal.is_cleared = true;
    return signal;
}

stream_signal stream_tame(streamer *self, stream_signal signal) {
    return signal.is_cleared ? signal : stream_clear(self, signal, ir_scalar(self->context, signal.now->type.dtype, 0));
}

static bool is_same_constant(const ir_value *past, const ir_value *filler) {
    return filler->data && size_is(ir_type_count(&filler->type), 1) &&
           stream_is_all(past, ir_constant_number(filler, 0));
}

stream_signal stream_pad(streamer *self, stream_signal signal, int64_t count, ir_value *filler) {
    if (count <= 0) return stream_crop(self, signal, -count);
    stream_signal padded = stream_clear(self, signal, filler);
    stream_signal border = {signal.now, signal.axis, .past = filler};
    if (!filler->type.rank) border.past = stream_fold(self, stream_spread(self, &signal, filler, size_of(1)));
    padded.lag -= count;
    padded.is_steady = false;
    padded.centred = NULL;
    if (padded.lag >= 0 || (signal.past && is_same_constant(signal.past, filler) && stream_has_plain_past(&signal)))
        return padded;
    if (signal.past)
        padded.past = stream_concat(self, signal.axis, stream_past(self, &border, 0, count),
                                    stream_past(self, &signal, 0, -signal.lag));
    else
        padded.past = stream_has_plain_past(&border) ? border.past : stream_past(self, &border, 0, -padded.lag);
    return padded;
}

/* The border waits for the elements that it copies. Each place then picks its element from a window, at a distance
 * that is a function of time. */
stream_signal stream_pad_with_copies(streamer *self, stream_signal signal, int64_t count, bool reflects) {
    if (count <= 0) return stream_crop(self, signal, -count);
    int64_t needed = reflects ? count + 1 : 1;
    if (signal.lag <= -needed) {
        int64_t *sources = IR_NEW_ARRAY(self->context, int64_t, count);
        for (int64_t i = 0; reflects && i < count; i++) sources[i] = count - i;
        ir_value *inputs[] = {stream_past(self, &signal, 0, needed), ir_int_vector(self->context, (int)count, sources)};
        ir_attribute along = ir_int_attribute(self->context, "axis", signal.axis);
        ir_value *border =
            stream_has_plain_past(&signal) ? signal.past : ir_build(&self->builder, "Gather", 2, inputs, 1, &along);
        stream_signal padded = stream_pad(self, signal, count, border);
        if (stream_has_plain_past(&signal)) padded.past = signal.past;
        return padded;
    }
    signal = stream_delay(self, signal, ir_max(signal.lag, 0));
    ir_size length = stream_length(&signal);
    int64_t wait = reflects ? count : 0, back = count + wait, limit = signal.lag + back, most = size_high(length);
    int64_t *shifts = IR_NEW_ARRAY(self->context, int64_t, limit + most),
            *places = IR_NEW_ARRAY(self->context, int64_t, most);
    for (int64_t j = signal.lag + wait; j < limit; j++) shifts[j] = (limit - j) * (reflects ? 2 : 1);
    for (int64_t i = 0; i < most; i++) places[i] = i;
    ir_value *indices = ir_build_binary(
        &self->builder, "Add",
        ir_build_slice(&self->builder, ir_int_vector(self->context, (int)most, places), 0, size_of(0), length),
        moving_part(self, ir_int_vector(self->context, (int)(limit + most), shifts), 0, length, limit, length));
    ir_attribute along = ir_int_attribute(self->context, "axis", signal.axis);
    signal.now =
        ir_build(&self->builder, "Gather", 2, (ir_value *[]){stream_recall(self, &signal, back), indices}, 1, &along);
    signal.lag += wait;
    signal.oldest += (double)back * stream_period(self, &signal);
    signal.is_steady = false;
    return signal;
}

stream_signal stream_crop(streamer *self, stream_signal signal, int64_t count) {
    if (signal.lag + count >= 0)
        signal.past = signal.centred = NULL;
    else if (!stream_has_plain_past(&signal))
        signal.past = stream_past(self, &signal, count, -signal.lag);
    signal.lag += count;
    return signal;
}

stream_carry stream_carry_in(streamer *self, const stream_signal *clock, ir_value *initial) {
    const char *name = self->node->origin.name ? self->node->origin.name : "carry";
    ir_state state = ir_model_add_state(self->model, name, &initial->type);
    ir_value *value = self->model->graph->inputs.items[state.input];
    if (stream_is_all(initial, 0)) return (stream_carry){value, state.output};
    ir_value *is_first = stream_is_early(self, stream_length(clock), 1, size_of(1), 1, 0);
    is_first = ir_build_reshape(&self->builder, is_first, 0, NULL);
    return (stream_carry){ir_build(&self->builder, "Where", 3, (ir_value *[]){is_first, initial, value}, 0, NULL),
                          state.output};
}

void stream_carry_out(streamer *self, stream_carry carry, ir_value *next) {
    ir_node_set_input(self->model->graph->sink, carry.output, next);
}
