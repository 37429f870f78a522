/* One direction of a recurrent layer, in every variant. Those with the usual activations have vector kernels instead.
 */
#pragma once

#include <math.h>

#include "runtime_min/ops/elements.h"

/* The places of aotc.Recurrent's inputs and attributes. */
enum {
    RT_CELL_X,
    RT_CELL_R,
    RT_CELL_H,
    RT_CELL_C,
    RT_CELL_RESET_BIAS,
    RT_CELL_PEEPHOLES,
    RT_CELL_LENGTHS,
    RT_CELL_PROJECTION,
    RT_CELL_PROJECTION_BIAS
};
enum {
    RT_CELL_KIND,
    RT_CELL_REVERSE,
    RT_CELL_LINEAR_BEFORE_RESET,
    RT_CELL_INPUT_FORGET,
    RT_CELL_CLIP,
    RT_CELL_ACTIVATIONS,
    RT_CELL_ALPHAS,
    RT_CELL_BETAS,
    RT_CELL_MEMORY_CLIP,
    RT_CELL_PROJECTION_CLIP
};

/* In the order of `activations` in rules/operators/recurrent.lua. */
enum {
    RT_ACTIVATE_SIGMOID,
    RT_ACTIVATE_TANH,
    RT_ACTIVATE_RELU,
    RT_ACTIVATE_SOFTSIGN,
    RT_ACTIVATE_SOFTPLUS,
    RT_ACTIVATE_LEAKY_RELU,
    RT_ACTIVATE_THRESHOLDED_RELU,
    RT_ACTIVATE_ELU,
    RT_ACTIVATE_AFFINE,
    RT_ACTIVATE_SCALED_TANH,
    RT_ACTIVATE_HARD_SIGMOID
};

typedef struct {
    int64_t kind;
    double alpha, beta;
} rt_activation;

RT_FUNCTION double rt_activate(const rt_activation *activation, double x) {
    double alpha = activation->alpha, line = alpha * x + activation->beta;
    switch (activation->kind) {
    case RT_ACTIVATE_SIGMOID: return 0.5 + 0.5 * tanh(0.5 * x);
    case RT_ACTIVATE_TANH: return tanh(x);
    case RT_ACTIVATE_RELU: return x < 0 ? 0 : x;
    case RT_ACTIVATE_SOFTSIGN: return x / (1 + fabs(x));
    case RT_ACTIVATE_SOFTPLUS: return (x < 0 ? 0 : x) + log1p(exp(-fabs(x)));
    case RT_ACTIVATE_LEAKY_RELU: return x < 0 ? alpha * x : x;
    case RT_ACTIVATE_THRESHOLDED_RELU: return x > alpha ? x : 0;
    case RT_ACTIVATE_ELU: return x < 0 ? alpha * expm1(x) : x;
    case RT_ACTIVATE_AFFINE: return line;
    case RT_ACTIVATE_SCALED_TANH: return alpha * tanh(activation->beta * x);
    default: return line < 0 ? 0 : line > 1 ? 1 : line;
    }
}

/* One entry of the batch on its way through the steps. */
typedef struct {
    const rt_call *call;
    int64_t size, shown;                    /* of c, and of h */
    rt_activation activations[3];           /* ONNX's f, g and h */
    double *hidden, *memory, *spare, *sums; /* `sums` has a row for each gate */
} rt_cell;

RT_INLINE double rt_cell_clip(const rt_cell *cell, int attribute, double x) {
    double limit = cell->call->attributes[attribute].floats[0];
    return limit <= 0 ? x : x > limit ? limit : x < -limit ? -limit : x;
}

RT_INLINE double rt_cell_gate(const rt_cell *cell, int activation, double sum) {
    return rt_activate(&cell->activations[activation], rt_cell_clip(cell, RT_CELL_CLIP, sum));
}

/* Adds the state's product with the recurrent weights of some gates to `sums`. */
RT_FUNCTION void rt_cell_multiply(const rt_cell *cell, const double *state, int first_gate, int gates, double *sums) {
    const rt_tensor *weights = &cell->call->inputs[RT_CELL_R];
    for (int64_t k = 0; k < cell->shown; k++)
        for (int64_t i = 0; i < gates * cell->size; i++)
            sums[i] += state[k] * rt_get_real(weights, k * weights->dims[1] + first_gate * cell->size + i);
}

RT_INLINE double rt_cell_parameter(const rt_cell *cell, int input, int64_t at) {
    const rt_tensor *tensor = rt_optional_input(cell->call, input);
    return tensor ? rt_get_real(tensor, at) : 0;
}

RT_FUNCTION void rt_cell_step_rnn(const rt_cell *cell) {
    rt_cell_multiply(cell, cell->hidden, 0, 1, cell->sums);
    for (int64_t i = 0; i < cell->size; i++) cell->hidden[i] = rt_cell_gate(cell, 0, cell->sums[i]);
}

RT_FUNCTION void rt_cell_step_gru(const rt_cell *cell) {
    double *update = cell->sums, *reset = update + cell->size, *candidate = reset + cell->size;
    rt_cell_multiply(cell, cell->hidden, 0, 2, cell->sums);
    for (int64_t i = 0; i < 2 * cell->size; i++) cell->sums[i] = rt_cell_gate(cell, 0, cell->sums[i]);
    if (rt_int_attribute(cell->call, RT_CELL_LINEAR_BEFORE_RESET)) {
        for (int64_t i = 0; i < cell->size; i++) cell->spare[i] = rt_cell_parameter(cell, RT_CELL_RESET_BIAS, i);
        rt_cell_multiply(cell, cell->hidden, 2, 1, cell->spare);
        for (int64_t i = 0; i < cell->size; i++) candidate[i] += reset[i] * cell->spare[i];
    } else {
        for (int64_t i = 0; i < cell->size; i++) cell->spare[i] = reset[i] * cell->hidden[i];
        rt_cell_multiply(cell, cell->spare, 2, 1, candidate);
    }
    for (int64_t i = 0; i < cell->size; i++)
        cell->hidden[i] = (1 - update[i]) * rt_cell_gate(cell, 1, candidate[i]) + update[i] * cell->hidden[i];
}

/* The gates, and the peepholes, come in the order input, output, forget. The candidate is last. */
RT_INLINE double rt_cell_lstm_gate(const rt_cell *cell, int gate, int64_t i) {
    int64_t at = gate * cell->size + i;
    return rt_cell_gate(cell, 0, cell->sums[at] + rt_cell_parameter(cell, RT_CELL_PEEPHOLES, at) * cell->memory[i]);
}

RT_FUNCTION void rt_cell_project(const rt_cell *cell) {
    for (int64_t i = 0; i < cell->shown; i++) {
        double sum = rt_cell_parameter(cell, RT_CELL_PROJECTION_BIAS, i);
        for (int64_t k = 0; k < cell->size; k++)
            sum += cell->spare[k] * rt_cell_parameter(cell, RT_CELL_PROJECTION, k * cell->shown + i);
        cell->hidden[i] = rt_cell_clip(cell, RT_CELL_PROJECTION_CLIP, sum);
    }
}

RT_FUNCTION void rt_cell_step_lstm(const rt_cell *cell) {
    double *result = rt_optional_input(cell->call, RT_CELL_PROJECTION) ? cell->spare : cell->hidden;
    rt_cell_multiply(cell, cell->hidden, 0, 4, cell->sums);
    for (int64_t i = 0; i < cell->size; i++) {
        double input = rt_cell_lstm_gate(cell, 0, i);
        double forget = rt_int_attribute(cell->call, RT_CELL_INPUT_FORGET) ? 1 - input : rt_cell_lstm_gate(cell, 2, i);
        double memory = forget * cell->memory[i] + input * rt_cell_gate(cell, 1, cell->sums[3 * cell->size + i]);
        cell->memory[i] = rt_cell_clip(cell, RT_CELL_MEMORY_CLIP, memory);
        result[i] = rt_cell_lstm_gate(cell, 1, i) * rt_activate(&cell->activations[2], cell->memory[i]);
    }
    if (result != cell->hidden) rt_cell_project(cell);
}

RT_FUNCTION void rt_cell_choose_activations(rt_cell *cell, int64_t gates) {
    const rt_attribute *attributes = cell->call->attributes;
    for (int i = 0; i < 3; i++) {
        rt_activation *activation = &cell->activations[i];
        activation->kind = i == 0 && gates > 1 ? RT_ACTIVATE_SIGMOID : RT_ACTIVATE_TANH;
        if (i < attributes[RT_CELL_ACTIVATIONS].count) activation->kind = attributes[RT_CELL_ACTIVATIONS].ints[i];
        activation->alpha = i < attributes[RT_CELL_ALPHAS].count ? attributes[RT_CELL_ALPHAS].floats[i] : 0;
        activation->beta = i < attributes[RT_CELL_BETAS].count ? attributes[RT_CELL_BETAS].floats[i] : 0;
    }
}

/* A result's row; zeros if `row` is NULL. */
RT_FUNCTION void rt_cell_store(const rt_cell *cell, int output, int64_t index, const double *row) {
    int64_t width = output == 2 ? cell->size : cell->shown;
    for (int64_t i = 0; output < cell->call->output_count && i < width; i++)
        rt_set_real(&cell->call->outputs[output], index * width + i, row ? row[i] : 0);
}

RT_FUNCTION void rt_cell_run(const rt_cell *cell, int64_t gates, int64_t entry, int64_t length) {
    const rt_tensor *x = &cell->call->inputs[RT_CELL_X];
    for (int64_t i = 0; i < cell->shown; i++)
        cell->hidden[i] = rt_cell_parameter(cell, RT_CELL_H, entry * cell->shown + i);
    for (int64_t i = 0; i < cell->size; i++)
        cell->memory[i] = rt_cell_parameter(cell, RT_CELL_C, entry * cell->size + i);
    for (int64_t step = 0; step < length; step++) {
        int64_t row = (rt_int_attribute(cell->call, RT_CELL_REVERSE) ? length - 1 - step : step) * x->dims[1] + entry;
        for (int64_t i = 0; i < x->dims[2]; i++) cell->sums[i] = rt_get_real(x, row * x->dims[2] + i);
        (gates == 4 ? rt_cell_step_lstm : gates == 3 ? rt_cell_step_gru : rt_cell_step_rnn)(cell);
        rt_cell_store(cell, 0, row, cell->hidden);
    }
    for (int64_t step = length; step < x->dims[0]; step++) rt_cell_store(cell, 0, step * x->dims[1] + entry, NULL);
    int is_skipped = length == 0 && rt_optional_input(cell->call, RT_CELL_LENGTHS);
    rt_cell_store(cell, 1, entry, is_skipped ? NULL : cell->hidden);
    rt_cell_store(cell, 2, entry, is_skipped ? NULL : cell->memory);
}

/* aotc.Recurrent. Scratch: three rows of doubles, and one more for each gate. */
RT_FUNCTION int rt_recurrent(const rt_call *call) {
    const rt_tensor *x = &call->inputs[RT_CELL_X], *lengths = rt_optional_input(call, RT_CELL_LENGTHS);
    rt_cell cell;
    cell.call = call;
    cell.shown = call->inputs[RT_CELL_R].dims[0];
    cell.size = rt_optional_input(call, RT_CELL_PROJECTION) ? call->inputs[RT_CELL_PROJECTION].dims[0] : cell.shown;
    cell.hidden = (double *)call->scratch;
    cell.memory = cell.hidden + cell.shown;
    cell.spare = cell.memory + cell.size;
    cell.sums = cell.spare + cell.size;
    int64_t gates = x->dims[2] / cell.size;
    rt_cell_choose_activations(&cell, gates);
    for (int64_t entry = 0; entry < x->dims[1]; entry++) {
        int64_t length = lengths ? rt_get_integer(lengths, entry) : x->dims[0];
        if (length < 0 || length > x->dims[0]) return RT_ERROR_VALUE;
        rt_cell_run(&cell, gates, entry, length);
    }
    return RT_OK;
}
