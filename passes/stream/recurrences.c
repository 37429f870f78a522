/* Operators whose every result depends on all that came before: each call hands a little on to the next. */
#include <math.h>

#include "passes/stream/signal.h"
#include "runtime_min/ops/recurrent.h"

/* The steps that mean nothing must not move the state, so the layer gets a shorter block. */
static ir_size skipped_steps(streamer *self, const stream_signal *x) {
    if (x->lag <= 0) return size_of(0);
    ir_size elapsed = ir_model_counter(self->model, stream_length(x), x->lag, false);
    return size_min(size_subtract(size_of(x->lag), elapsed), stream_length(x));
}

void stream_recurrent(streamer *self, const ir_node *node) {
    if (ir_int(node, "reverse")) stream_refuse(self, "it runs backwards in time");
    if (ir_input(node, RT_CELL_LENGTHS)) stream_refuse(self, "it takes the lengths of whole sequences");
    stream_signal x = stream_signal_of(self, ir_input(node, RT_CELL_X)), y = x;
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, node->input_count), **results;
    for (int i = RT_CELL_R; i < node->input_count; i++) inputs[i] = stream_signal_of(self, ir_input(node, i)).now;
    if (x.past) {
        inputs[RT_CELL_X] = stream_past(self, &x, 0, -x.lag);
        results = stream_repeat(self, node, inputs, 0, NULL);
        y.past = results[0];
        for (int i = 1; i < node->output_count; i++) inputs[RT_CELL_H + i - 1] = results[i];
    }
    stream_carry carries[2];
    for (int i = 0; i + 1 < node->output_count; i++) {
        carries[i] = stream_carry_in(self, &x, inputs[RT_CELL_H + i]);
        inputs[RT_CELL_H + i] = carries[i].value;
    }
    ir_size skipped = skipped_steps(self, &x);
    inputs[RT_CELL_X] = ir_build_slice(&self->builder, x.now, 0, skipped, stream_length(&x));
    results = stream_repeat(self, node, inputs, 0, NULL);
    y = (stream_signal){results[0], 0, x.lag, y.past, .oldest = INFINITY, .newest = x.newest};
    if (x.lag > 0)
        y.now = stream_concat(self, 0, stream_spread(self, &y, ir_scalar(self->context, y.now->type.dtype, 0), skipped),
                              y.now);
    stream_set(self, node->outputs[0], y);
    for (int i = 1; i < node->output_count; i++) {
        stream_carry_out(self, carries[i - 1], results[i]);
        stream_set(self, node->outputs[i], (stream_signal){results[i], .axis = -1});
        self->facts[node->outputs[i]->id].is_final = true;
    }
}

/* The totals before each element of x, and after its last, starting from `total`. */
static ir_value *totals(streamer *self, const ir_node *node, int axis, ir_value *total, ir_value *x) {
    ir_attribute inclusive = ir_int_attribute(self->context, "exclusive", 0);
    return stream_repeat(self, node, (ir_value *[]){stream_concat(self, axis, total, x), ir_input(node, 1)}, 1,
                         &inclusive)[0];
}

static ir_value *results_among(streamer *self, const ir_node *node, int axis, ir_value *all) {
    int64_t first = !ir_int(node, "exclusive");
    return ir_build_slice(&self->builder, all, axis, size_of(first),
                          size_add(all->type.dims[axis], size_of(first - 1)));
}

static ir_value *last_of(streamer *self, int axis, ir_value *all) {
    return ir_build_slice(&self->builder, all, axis, size_subtract(all->type.dims[axis], size_of(1)),
                          all->type.dims[axis]);
}

void stream_accumulate(streamer *self, const ir_node *node) {
    if (ir_int(node, "reverse")) stream_refuse(self, "it runs backwards in time");
    stream_signal x = stream_signal_of(self, ir_input(node, 0));
    ir_value *neutral = ir_scalar(self->context, x.now->type.dtype, ir_is(node, "CumProd"));
    ir_value *total = stream_spread(self, &x, neutral, size_of(1));
    stream_signal y = {.axis = x.axis, .lag = x.lag, .oldest = INFINITY, .newest = x.newest};
    if (x.past) {
        ir_value *earlier = totals(self, node, x.axis, total, stream_past(self, &x, 0, -x.lag));
        y.past = results_among(self, node, x.axis, earlier);
        total = last_of(self, x.axis, earlier);
    }
    stream_carry carry = stream_carry_in(self, &x, total);
    ir_value *all = totals(self, node, x.axis, carry.value, stream_clear(self, x, neutral).now);
    stream_carry_out(self, carry, last_of(self, x.axis, all));
    y.now = results_among(self, node, x.axis, all);
    stream_set(self, node->outputs[0], y);
}
