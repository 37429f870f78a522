/* Operators in the fixed point of TensorFlow Lite, whose every rounding they follow: a recurrent layer feeds its errors
 * back, so any other arithmetic drifts away from the model that was validated. */
#pragma once

#include "runtime_min/ops/elements.h"

RT_INLINE int32_t rt_within(int64_t x, int32_t low, int32_t high) {
    return x < low ? low : x > high ? high : (int32_t)x;
}

RT_INLINE int32_t rt_within_16(int32_t x) {
    return x < -32768 ? -32768 : x > 32767 ? 32767 : x;
}

/* x / 2^bits, with halves away from zero. */
RT_INLINE int32_t rt_halve(int32_t x, int bits) {
    const int32_t mask = (int32_t)(((uint32_t)1 << bits) - 1);
    return (x >> bits) + ((x & mask) > (mask >> 1) + (x < 0));
}

/* x * multiplier * 2^(shift - 31), rounded twice. The multiplier is not negative. */
RT_INLINE int32_t rt_scale_fixed(int32_t x, int32_t multiplier, int shift) {
    if (shift > 0) x = rt_within((int64_t)x * ((int32_t)1 << shift), INT32_MIN, INT32_MAX);
    return rt_halve((int32_t)(((int64_t)x * multiplier + (1 << 30)) >> 31), shift < 0 ? -shift : 0);
}

/* The attributes are the multiplier, the shift, the zero points of the input and of the result, and the limits. */
RT_FUNCTION int rt_rescale_integers(const rt_call *call) {
    const int32_t multiplier = (int32_t)rt_int_attribute(call, 0), after = (int32_t)rt_int_attribute(call, 3);
    const int32_t low = (int32_t)rt_int_attribute(call, 4), high = (int32_t)rt_int_attribute(call, 5);
    const int32_t before = (int32_t)rt_int_attribute(call, 2), least = rt_within((int64_t)low - after, INT32_MIN, 0);
    const int32_t most = rt_within((int64_t)high - after, 0, INT32_MAX);
    const int shift = (int)rt_int_attribute(call, 1), from = call->inputs->dtype, to = call->outputs->dtype;
    const void *const x = call->inputs->data;
    void *const y = call->outputs->data;
    for (ptrdiff_t i = 0, count = (ptrdiff_t)rt_count(call->inputs); i < count; i++) {
        int32_t level = from == RT_INT32   ? ((const int32_t *)x)[i]
                        : from == RT_INT16 ? ((const int16_t *)x)[i]
                                           : ((const int8_t *)x)[i];
        level = rt_scale_fixed((int32_t)((uint32_t)level - (uint32_t)before), multiplier, shift);
        level = (level < least ? least : level > most ? most : level) + after;
        if (to == RT_INT32) ((int32_t *)y)[i] = level;
        if (to == RT_INT16) ((int16_t *)y)[i] = (int16_t)level;
        if (to == RT_INT8) ((int8_t *)y)[i] = (int8_t)level;
    }
    return RT_OK;
}

/* The product of two 16-bit numbers, over 2^15. */
RT_INLINE int32_t rt_times_15(int32_t a, int32_t b) {
    return (a * b + (1 << 14)) >> 15;
}

/* exp(x) with 15 bits of fraction, where x is negative and has `bits` of them, from 8 to 14. A series round -1/8 takes
   x's place within its quarter, and each bit of the whole quarters is one more factor. */
RT_INLINE int32_t rt_fixed_exp(int32_t x, int bits) {
    static const int16_t factors[] = {25520, 19875, 12055, 4435, 600, 11, 0, 0};
    const int32_t quarter = 1 << (bits - 2), rest = (x & (quarter - 1)) - quarter;
    const int32_t t = rest * (1 << (15 - bits)) + 4096, square = rt_times_15(t, t);
    const int32_t high_terms = rt_halve(rt_times_15(square, square), 2) + rt_times_15(square, t);
    const int32_t series = t + rt_halve(rt_times_15(high_terms, 10923) + square, 1);
    int32_t result = rt_within_16(28918 + rt_times_15(28918, series));
    for (int32_t i = 0, quarters = (rest - x) >> (bits - 2); quarters && i < 8; i++, quarters >>= 1)
        if (quarters & 1) result = rt_times_15(result, factors[i]);
    return x < -(32 << bits) ? 0 : result;
}

/* 2 / (1 + x) with 13 bits of fraction, for x from 0 to 1, by three of Newton's steps. */
RT_INLINE int32_t rt_fixed_ratio(int32_t x) {
    const int32_t half = (x + 32768) >> 1;
    int32_t y = 23130 + rt_times_15(half, -15420);
    for (int i = 0; i < 3; i++) y += 4 * rt_times_15(y, 8192 - rt_times_15(half, y));
    return y;
}

/* These give 15 bits of fraction. The logistic function takes 12. */
RT_FUNCTION int32_t rt_fixed_sigmoid(int32_t x) {
    if (x == 0) return 1 << 14;
    const int32_t y = rt_within_16(2 * rt_fixed_ratio(rt_fixed_exp(x < 0 ? x : -x, 12)));
    return x < 0 ? 32767 - y : y;
}

RT_FUNCTION int32_t rt_fixed_tanh(int32_t x, int bits) {
    if (x == 0) return 0;
    const int32_t y = rt_within_16(4 * (rt_fixed_ratio(rt_fixed_exp(x < 0 ? x : -x, bits - 1)) - 8192));
    return x < 0 ? -y : y;
}

/* A gate's two sums, each scaled to 12 bits of fraction. */
RT_FUNCTION int32_t rt_gate_sum(const rt_call *call, ptrdiff_t at, int gate) {
    const int64_t *const scales = call->attributes[0].ints + 2 + 4 * gate;
    int32_t sum = 0;
    for (int i = 0; i < 2; i++) {
        const int32_t part = ((const int32_t *)call->inputs[i].data)[at];
        sum = rt_within((int64_t)sum + rt_scale_fixed(part, (int32_t)scales[2 * i], (int)scales[2 * i + 1]), -32768,
                        32767);
    }
    return sum;
}

/* One step of an LSTM, after its products. ir/ops/fixed.c describes the operands. */
RT_FUNCTION int rt_integer_lstm(const rt_call *call) {
    const int64_t *const scales = call->attributes[0].ints;
    const int gates = call->attributes[0].count / 4, bits = (int)rt_int_attribute(call, 1);
    const int32_t clip = (int32_t)rt_int_attribute(call, 2), zero = (int32_t)rt_int_attribute(call, 3);
    const ptrdiff_t rows = (ptrdiff_t)call->inputs[2].dims[0], size = (ptrdiff_t)call->inputs[2].dims[1];
    for (ptrdiff_t row = 0, at = 0; row < rows; row++) {
        for (ptrdiff_t i = row * gates * size, end = i + size; i < end; i++, at++) {
            const int32_t forget = rt_fixed_sigmoid(rt_gate_sum(call, i, 0));
            const int32_t update = rt_fixed_tanh(rt_gate_sum(call, i + size, 1), 12);
            const int32_t show = rt_fixed_sigmoid(rt_gate_sum(call, i + 2 * size, 2));
            const int32_t admit = gates == 4 ? rt_fixed_sigmoid(rt_gate_sum(call, i + 3 * size, 3)) : 32767 - forget;
            const int32_t kept = rt_halve(forget * ((const int16_t *)call->inputs[2].data)[at], 15);
            int32_t cell = rt_within_16(kept + rt_halve(admit * update, 30 - bits));
            if (clip) cell = rt_within(cell, -clip, clip);
            const int32_t hidden = rt_scale_fixed(show * rt_fixed_tanh(cell, bits), (int32_t)scales[0], (int)scales[1]);
            ((int8_t *)call->outputs[0].data)[at] = (int8_t)rt_within((int64_t)hidden + zero, -128, 127);
            ((int16_t *)call->outputs[1].data)[at] = (int16_t)cell;
        }
    }
    return RT_OK;
}
