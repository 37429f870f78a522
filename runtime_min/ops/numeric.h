/* Determinants and random numbers. */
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

/* The finaliser of the SplitMix64 generator. */
RT_INLINE uint64_t rt_mix_bits(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebu;
    return bits ^ (bits >> 31);
}

/* aotc.Random(shape; seed, stream) gives float32 numbers that are uniform strictly between 0 and 1. They depend on
 * nothing but the attributes and their position. */
RT_FUNCTION int rt_random(const rt_call *call) {
    float *result = (float *)call->outputs[0].data;
    uint64_t state;
    memcpy(&state, call->attributes[0].floats, sizeof state);
    state = rt_mix_bits(rt_mix_bits(state) + (uint64_t)rt_int_attribute(call, 1));
    for (int64_t i = 0, count = rt_count(call->outputs); i < count; i++) {
        state += 0x9e3779b97f4a7c15u;
        result[i] = (float)(int32_t)(rt_mix_bits(state) >> 40 | 1) / 16777216;
    }
    return RT_OK;
}
