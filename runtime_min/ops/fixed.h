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

/* Units are taken so many at a time, in loops without branches, which compilers make vector code of. */
enum { RT_FIXED_UNITS = 8 };

/* exp(-|x|) with 15 bits of fraction, where x has `bits` of them, from 8 to 14. A series round -1/8 takes x's place
   within its quarter, and each bit of the whole quarters is one more factor. */
RT_INLINE void rt_fixed_exps(const int32_t *x, int bits, int32_t *y) {
    static const int16_t factors[] = {25520, 19875, 12055, 4435, 600, 11, 0, 0, 0, 0};
    int32_t quarters[RT_FIXED_UNITS], any = 0;
    for (int i = 0; i < RT_FIXED_UNITS; i++) {
        const int32_t negative = x[i] < 0 ? x[i] : -x[i], quarter = 1 << (bits - 2);
        const int32_t rest = (negative & (quarter - 1)) - quarter;
        const int32_t t = rest * (1 << (15 - bits)) + 4096, square = rt_times_15(t, t);
        const int32_t high_terms = ((rt_times_15(square, square) + 2) >> 2) + rt_times_15(square, t);
        const int32_t series = t + rt_halve(rt_times_15(high_terms, 10923) + square, 1);
        const int32_t power = 28918 + rt_times_15(28918, series);
        y[i] = power > 32767 ? 32767 : power;
        any |= quarters[i] = x[i] ? (rest - negative) >> (bits - 2) : 0;
    }
    for (int bit = 0; any >> bit; bit++)
        for (int i = 0; i < RT_FIXED_UNITS; i++) {
            const int32_t less = rt_times_15(y[i], factors[bit]);
            y[i] = quarters[i] & 1 << bit ? less : y[i];
        }
}

/* One of Newton's steps towards 1 / half. */
RT_INLINE int32_t rt_fixed_step(int32_t y, int32_t half) {
    return y + 4 * rt_times_15(y, 8192 - rt_times_15(half, y));
}

/* In place, to 15 bits of fraction: the logistic function of numbers with 12, or else tanh of those with `bits`. */
RT_FUNCTION void rt_fixed_activate(int32_t *x, int is_tanh, int bits) {
    const int32_t gain = is_tanh ? 4 : 2, offset = is_tanh ? 8192 : 0, mirror = is_tanh ? 0 : 32767;
    int32_t powers[RT_FIXED_UNITS];
    rt_fixed_exps(x, bits - is_tanh, powers);
    for (int i = 0; i < RT_FIXED_UNITS; i++) {
        const int32_t half = (powers[i] + 32768) >> 1, guess = 23130 + rt_times_15(half, -15420);
        const int32_t ratio = rt_fixed_step(rt_fixed_step(rt_fixed_step(guess, half), half), half);
        const int32_t scaled = gain * (ratio - offset), y = scaled > 32767 ? 32767 : scaled;
        x[i] = x[i] < 0 ? mirror - y : x[i] ? y : (mirror + 1) >> 1;
    }
}

/* A gate of some units: its two sums, each scaled to 12 bits of fraction, and its activation. */
RT_FUNCTION void rt_fixed_gate(const rt_call *call, ptrdiff_t at, ptrdiff_t count, int gate, int32_t *result) {
    const int64_t *const scales = call->attributes[0].ints + 2 + 4 * gate;
    memset(result, 0, RT_FIXED_UNITS * sizeof *result);
    for (int side = 0; side < 2; side++) {
        const int32_t *const parts = (const int32_t *)call->inputs[side].data + at;
        const int32_t multiplier = (int32_t)scales[2 * side], shift = (int32_t)scales[2 * side + 1];
        for (ptrdiff_t i = 0; i < count; i++)
            result[i] = rt_within((int64_t)result[i] + rt_scale_fixed(parts[i], multiplier, shift), -32768, 32767);
    }
    rt_fixed_activate(result, gate == 1, 12);
}

/* Some units of one row, whose sums start at `first` and whose cells at `at`. */
RT_INLINE void rt_fixed_units(const rt_call *call, ptrdiff_t first, ptrdiff_t at, ptrdiff_t count) {
    enum { FORGET, UPDATE, SHOW, ADMIT };
    const int64_t *const scales = call->attributes[0].ints;
    const int gate_count = call->attributes[0].count / 4, bits = (int)rt_int_attribute(call, 1);
    const int32_t clip = (int32_t)rt_int_attribute(call, 2), zero = (int32_t)rt_int_attribute(call, 3);
    int32_t gates[4][RT_FIXED_UNITS], cells[RT_FIXED_UNITS] = {0};
    for (int gate = 0; gate < 3 || gate < gate_count; gate++)
        rt_fixed_gate(call, first + gate * (ptrdiff_t)call->inputs[2].dims[1], count, gate, gates[gate]);
    for (ptrdiff_t i = 0; i < count; i++) {
        const int32_t admit = gate_count == 4 ? gates[ADMIT][i] : 32767 - gates[FORGET][i];
        const int32_t kept = rt_halve(gates[FORGET][i] * ((const int16_t *)call->inputs[2].data)[at + i], 15);
        cells[i] = rt_within_16(kept + rt_halve(admit * gates[UPDATE][i], 30 - bits));
        if (clip) cells[i] = rt_within(cells[i], -clip, clip);
        ((int16_t *)call->outputs[1].data)[at + i] = (int16_t)cells[i];
    }
    rt_fixed_activate(cells, 1, bits);
    for (ptrdiff_t i = 0; i < count; i++) {
        const int32_t hidden = rt_scale_fixed(gates[SHOW][i] * cells[i], (int32_t)scales[0], (int)scales[1]);
        ((int8_t *)call->outputs[0].data)[at + i] = (int8_t)rt_within((int64_t)hidden + zero, -128, 127);
    }
}

/* One step of an LSTM, after its products. ir/ops/fixed.c describes the operands. */
RT_FUNCTION int rt_integer_lstm(const rt_call *call) {
    const ptrdiff_t rows = (ptrdiff_t)call->inputs[2].dims[0], size = (ptrdiff_t)call->inputs[2].dims[1];
    const ptrdiff_t sums = call->attributes[0].count / 4 * size;
    for (ptrdiff_t row = 0; row < rows; row++)
        for (ptrdiff_t i = 0; i < size; i += RT_FIXED_UNITS)
            rt_fixed_units(call, row * sums + i, row * size + i, rt_min(size - i, RT_FIXED_UNITS));
    return RT_OK;
}
