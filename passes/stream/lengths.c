/* Offline sizes are made of floor quotients, but they are straight lines over the multiples of the total stride. So
 * they are evaluated far beyond their range, at a number that every likely stride divides. */
#include <inttypes.h>

#include "passes/stream/signal.h"

#define ROUND_NUMBER (INT64_C(65536) * 81 * 125 * 49 * 11 * 13)

enum { LONGEST_STEP = 1 << 20 };

int64_t stream_size_at(const streamer *self, ir_size size, int64_t length) {
    enum { FEW = 64 };
    int count = size_symbol_count(self->context);
    int64_t few[FEW], *values = count <= FEW ? few : IR_NEW_ARRAY(self->context, int64_t, count);
    for (int i = 0; i < count; i++) values[i] = size_symbol_at(self->context, i)->high;
    values[self->whole->index] = length;
    return size_evaluate(size, values);
}

/* Over `far` more elements of the input. */
static int64_t rise(const streamer *self, ir_size size) {
    if (!size_mentions(size, self->whole)) return 0;
    return stream_size_at(self, size, 2 * self->far) - stream_size_at(self, size, self->far);
}

int stream_axis_of(const streamer *self, const ir_type *type) {
    for (int axis = 0; axis < type->rank; axis++)
        if (size_mentions(type->dims[axis], self->whole)) return axis;
    return -1;
}

int stream_axis_count(const streamer *self, const ir_type *type) {
    int count = 0;
    for (int axis = 0; axis < type->rank; axis++) count += size_mentions(type->dims[axis], self->whole);
    return count;
}

int64_t stream_growth(const streamer *self, ir_size size) {
    return rise(self, size) / (self->far / self->step);
}

static void note_other_symbol(const size_symbol *symbol, void *user) {
    const streamer *self = user;
    if (symbol != self->whole) stream_refuse(self, "its place in time depends on another size that is not fixed");
}

int64_t stream_constant(const streamer *self, ir_size size) {
    enum { STEPS_TRIED = 8 };
    if (size_is_constant(size)) return size.constant;
    size_visit_symbols(size, note_other_symbol, (void *)self);
    int64_t number = stream_size_at(self, size, self->far + self->lead);
    for (int i = 1; i <= STEPS_TRIED; i++)
        if (rise(self, size) || stream_size_at(self, size, self->far + self->lead + i * self->step) != number)
            stream_refuse(self, "it counts from the end of time");
    return number;
}

ir_size stream_block_length(const streamer *self, ir_size size) {
    size_visit_symbols(size, note_other_symbol, (void *)self);
    int64_t growth = stream_growth(self, size);
    if (growth <= 0 || growth * (self->far / self->step) != rise(self, size))
        stream_refuse(self, "its length does not keep pace with the input's");
    return size_multiply(size_divide(self->block, size_of(self->step)), size_of(growth));
}

int64_t stream_excess(const streamer *self, ir_size size) {
    return stream_size_at(self, size, self->far + self->lead) - rise(self, size);
}

/* The least length of input for which a size grows by a whole number. */
static int64_t step_of(const streamer *self, ir_size size) {
    int64_t growth = rise(self, size);
    bool is_straight = stream_size_at(self, size, 3 * self->far) - stream_size_at(self, size, self->far) == 2 * growth;
    if (growth < 0 || stream_size_at(self, size, 3 * self->far) == INT64_MAX) return 1;
    if (!is_straight && growth / self->far >= LONGEST_STEP) return 1;
    return self->far / ir_common_factor(self->far, growth);
}

static void take_strides(streamer *self, const ir_node *node, const ir_type *type) {
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t step = step_of(self, type->dims[axis]);
        if (step <= LONGEST_STEP) self->step = ir_common_multiple(self->step, step);
        if (step > LONGEST_STEP || self->step > LONGEST_STEP)
            ir_node_fail(
                self->context, node,
                "--stream cannot tell the total stride here\n  give it as the size's step: --dim %s=MIN..MAX/STEP",
                self->whole->name);
    }
}

/* Enough zeros for every output to be as long as its blocks, and a whole number of them in each input. */
static void find_lead(streamer *self) {
    const ir_graph *graph = self->model->graph;
    int64_t unit = 1;
    for (int i = 0; i < graph->inputs.count; i++) {
        const ir_type *type = &graph->inputs.items[i]->type;
        if (stream_axis_of(self, type) >= 0)
            unit = ir_common_multiple(unit, step_of(self, type->dims[stream_axis_of(self, type)]));
    }
    for (int i = 0; i < graph->sink->input_count; i++) {
        const ir_type *type = ir_input_type(graph->sink, i);
        int axis = stream_axis_of(self, type);
        int64_t growth = axis < 0 ? 0 : stream_growth(self, type->dims[axis]);
        if (growth <= 0) continue;
        int64_t lack = rise(self, type->dims[axis]) - stream_size_at(self, type->dims[axis], self->far);
        if (lack > INT32_MAX) continue;
        if (lack > 0) self->lead = ir_max(self->lead, ir_round_up((lack * self->step + growth - 1) / growth, unit));
        while (stream_excess(self, type->dims[axis]) < 0 && self->lead < INT32_MAX) self->lead += unit;
    }
}

void stream_measure(streamer *self) {
    int64_t given = self->model->stream.step, rest = given / ir_common_factor(given, ROUND_NUMBER);
    if (rest > LONGEST_STEP / 1024)
        ir_fail_usage(self->context, "--stream: the step of %s has too large a prime factor", self->whole->name);
    self->far = ROUND_NUMBER * rest;
    self->step = 1;
    const ir_graph *graph = self->model->graph;
    for (const ir_node *node = graph->first; node; node = node->next) {
        for (int i = 0; i < node->input_count; i++)
            if (ir_input(node, i)) take_strides(self, node, ir_input_type(node, i));
    }
    find_lead(self);
}
