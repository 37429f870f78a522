/* Determinants, the recurrence of linear attention, and random numbers. */
#pragma once

#include <math.h>

#include "runtime_min/ops/elements.h"

/* Gaussian elimination with partial pivoting, in place. */
RT_FUNCTION double rt_eliminate(double *matrix, int64_t size) {
    double product = 1;
    for (int64_t k = 0; k < size; k++) {
        double *row = matrix + k * size, *pivot = row, *end = matrix + size * size;
        for (double *other = row + size; other < end; other += size)
            if (fabs(other[k]) > fabs(pivot[k])) pivot = other;
        if (pivot[k] == 0) return 0;
        product *= pivot == row ? pivot[k] : -pivot[k];
        for (int64_t i = k; i < size; i++) {
            double swapped = row[i];
            row[i] = pivot[i];
            pivot[i] = swapped;
        }
        for (double *other = row + size; other < end; other += size) {
            double factor = other[k] / row[k];
            for (int64_t i = k + 1; i < size; i++) other[i] -= factor * row[i];
        }
    }
    return product;
}

/* Det(x). Scratch: one matrix of doubles. */
RT_FUNCTION int rt_determinant(const rt_call *call) {
    const rt_tensor *x = &call->inputs[0];
    double *matrix = (double *)call->scratch;
    int64_t size = x->dims[x->rank - 1];
    for (int64_t n = 0, count = rt_count(call->outputs); n < count; n++) {
        for (int64_t i = 0; i < size * size; i++) matrix[i] = rt_get_real(x, n * size * size + i);
        rt_set_real(call->outputs, n, rt_eliminate(matrix, size));
    }
    return RT_OK;
}

/* Adds a multiple of one vector to another. */
RT_INLINE void rt_add_scaled(float *RT_RESTRICT sum, const float *RT_RESTRICT vector, float factor, int64_t count) {
    for (int64_t i = 0; i < count; i++) sum[i] += factor * vector[i];
}

/* Takes one token into a head's state, a matrix of keys by values. `token` counts over all heads. */
RT_FUNCTION void rt_delta_step(const rt_call *call, int64_t token, float *state) {
    int64_t keys = call->inputs[1].dims[3], values = call->inputs[2].dims[3];
    const float *key = (const float *)call->inputs[1].data + token * keys;
    const rt_tensor *decay = rt_optional_input(call, 4), *rate = rt_optional_input(call, 5);
    float *change = (float *)call->scratch, weight = rate ? ((const float *)rate->data)[token] : 1;
    for (int64_t j = 0; j < values; j++) change[j] = ((const float *)call->inputs[2].data)[token * values + j];
    for (int64_t i = 0; i < keys; i++) {
        for (int64_t j = 0; decay && j < values; j++)
            state[i * values + j] *= ((const float *)decay->data)[token * keys + i];
        if (rate) rt_add_scaled(change, state + i * values, -key[i], values);
    }
    for (int64_t i = 0; i < keys; i++) rt_add_scaled(state + i * values, change, weight * key[i], values);
}

/* aotc.DeltaRule(q, k, v, state, decay?, rate?) -> y, state, states?, all float32. q and y are
 * [batch, heads, queries for each head, steps, size]; k, v, decay and rate lack the third axis. Scratch: a row of v. */
RT_FUNCTION int rt_delta_rule(const rt_call *call) {
    const rt_tensor *q = &call->inputs[0], *y = &call->outputs[0];
    int64_t queries = q->dims[2], steps = q->dims[3], keys = q->dims[4], values = y->dims[4], area = keys * values;
    rt_copy_elements(&call->outputs[1], 0, &call->inputs[3], 0, rt_count(&call->inputs[3]));
    for (int64_t token = 0, tokens = rt_span(q, 0, 2) * steps; token < tokens; token++) {
        int64_t head = token / steps;
        float *state = (float *)call->outputs[1].data + head * area;
        rt_delta_step(call, token, state);
        if (call->output_count > 2)
            rt_copy_elements(&call->outputs[2], token * area, &call->outputs[1], head * area, area);
        for (int64_t query = 0; query < queries; query++) {
            int64_t row = (head * queries + query) * steps + token % steps;
            float *result = (float *)y->data + row * values;
            for (int64_t j = 0; j < values; j++) result[j] = 0;
            for (int64_t i = 0; i < keys; i++)
                rt_add_scaled(result, state + i * values, ((const float *)q->data)[row * keys + i], values);
        }
    }
    return RT_OK;
}

/* The finaliser of the SplitMix64 generator. */
RT_INLINE uint64_t rt_mix_bits(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebu;
    return bits ^ (bits >> 31);
}

/* aotc.Random(shape, keys; seed, stream) gives float32 numbers that are uniform strictly between 0 and 1. They depend
 * on nothing but the keys, the attributes and their position. */
RT_FUNCTION int rt_random(const rt_call *call) {
    float *result = (float *)call->outputs[0].data;
    uint64_t state, key = 0;
    for (int64_t i = 0; call->input_count > 1 && i < rt_count(call->inputs + 1); i++)
        key = rt_mix_bits(key + (uint64_t)((const int64_t *)call->inputs[1].data)[i]);
    memcpy(&state, call->attributes[0].floats, sizeof state);
    state = rt_mix_bits(rt_mix_bits(state) + (uint64_t)rt_int_attribute(call, 1)) + key;
    for (int64_t i = 0, count = rt_count(call->outputs); i < count; i++) {
        state += 0x9e3779b97f4a7c15u;
        result[i] = (float)(int32_t)(rt_mix_bits(state) >> 40 | 1) / 16777216;
    }
    return RT_OK;
}
