/* Elementary functions and activations for float vectors, once for all targets. Read after derived.h.

   tools/fit_vector_math.py makes the coefficients, and docs/runtime.md lists the errors. A NaN stays a NaN because
   every clamp has its argument second. No step rounds by adding a magic constant, or passes through an infinity on
   the way to a finite answer: -ffast-math would break both. */
#pragma once

#include <float.h>
#include <math.h>

VEC_INLINE vec vec_clamp(vec v, float low, float high) {
    return vec_min(vec_splat(high), vec_max(vec_splat(low), v));
}

/* One step of Horner's rule. */
VEC_INLINE vec vec_horner(vec sum, vec x, float coefficient) {
    return vec_fma(sum, x, vec_splat(coefficient));
}

/* 2^(n + offset), for sums from -127, which gives zero, to 127. */
VEC_INLINE vec vec_power_of_two(vec_int n, int offset) {
    return vec_from_bits(vec_to_exponent(vec_int_add(n, vec_int_splat(127 + offset))));
}

/* Defined as 1 for a model that relies on denormals: exponentials then reach down into them. */
#ifndef VEC_KEEPS_DENORMALS
#define VEC_KEEPS_DENORMALS 0
#endif

/* Splits x into n ln 2 + r with |r| <= ln 2 / 2, and returns r. */
VEC_INLINE vec vec_split_by_ln2(vec x, vec_int *n) {
    vec whole;
    *n = vec_to_int(vec_mul(x, vec_splat(1.44269504f)));
    whole = vec_from_int(*n);
    if (VEC_FUSED) return vec_fnma(whole, vec_splat(0.693147181f), x);
    /* The first part of ln 2 is short enough for its product to be exact. */
    return vec_fnma(whole, vec_splat(-2.12194440e-4f), vec_fnma(whole, vec_splat(0.693359375f), x));
}

/* exp(x) for x up to 89, at one instruction less than in general. Results under 2e-38 become zero, unless
   denormals are kept. */
VEC_INLINE vec vec_exp_bounded(vec x) {
    vec_int n;
    vec r = vec_split_by_ln2(vec_max(vec_splat(VEC_KEEPS_DENORMALS ? -104.0f : -87.3f), x), &n);
    vec twice = vec_horner(vec_splat(0.01658058f), r, 0.08379612f);
    twice = vec_horner(twice, r, 0.33335274f);
    twice = vec_horner(twice, r, 0.99998295f);
    twice = vec_horner(twice, r, 1.9999994f);
    twice = vec_horner(twice, r, 2.0f);
    if (VEC_KEEPS_DENORMALS) {
        vec_int half = vec_to_int(vec_mul(vec_from_int(n), vec_splat(0.5f)));
        return vec_mul(vec_mul(twice, vec_power_of_two(half, -1)), vec_power_of_two(vec_int_sub(n, half), 0));
    }
    return vec_mul(twice, vec_power_of_two(n, -1));
}

VEC_INLINE vec vec_exp(vec x) {
    return vec_exp_bounded(vec_min(vec_splat(89.0f), x));
}

/* exp(x) - 1, accurate near zero. It is worked out at half size, so that n = 128 does not overflow early. */
VEC_INLINE vec vec_expm1(vec x) {
    vec_int n;
    vec r = vec_split_by_ln2(vec_clamp(x, -20.0f, 89.0f), &n);
    vec scale = vec_power_of_two(n, -1), half;
    vec p = vec_horner(vec_splat(0.0013882519f), r, 0.008366534f);
    p = vec_horner(p, r, 0.0416672f);
    p = vec_horner(p, r, 0.16666543f);
    p = vec_horner(p, r, 0.49999997f);
    half = vec_fma(vec_fma(vec_mul(p, r), r, r), scale, vec_sub(scale, vec_splat(0.5f)));
    return vec_add(half, half);
}

VEC_INLINE vec vec_log(vec x) {
    const int32_t root_half = 0x3f3504f3, quiet_nan = 0x7fc00000, minus_infinity = -0x800000;
    vec_mask denormal = vec_less(x, vec_splat(FLT_MIN));
    vec_int bits = vec_to_bits(vec_select(denormal, vec_mul(x, vec_splat(8388608.0f)), x));
    /* x = 2^n (1 + f), with 1 + f between the roots of 1/2 and 2. */
    vec_int biased = vec_from_exponent(vec_int_add(bits, vec_int_splat(0x3f800000 - root_half)));
    vec_int n = vec_int_sub(biased, vec_int_splat(127));
    vec f = vec_sub(vec_from_bits(vec_int_sub(bits, vec_to_exponent(n))), vec_splat(1.0f));
    vec whole = vec_sub(vec_from_int(n), vec_select(denormal, vec_splat(23.0f), vec_zero()));
    vec y = vec_horner(vec_splat(-0.10082372f), f, 0.161805f);
    y = vec_horner(y, f, -0.17243226f);
    y = vec_horner(y, f, 0.19906883f);
    y = vec_horner(y, f, -0.24971229f);
    y = vec_horner(y, f, 0.33334714f);
    y = vec_horner(y, f, -0.5000032f);
    y = vec_fma(whole, vec_splat(0.693147181f), vec_fma(vec_mul(y, f), f, f));
    y = vec_select(vec_less_equal(x, vec_splat(FLT_MAX)), y, x);
    y = vec_select(vec_equal(x, vec_zero()), vec_from_bits(vec_int_splat(minus_infinity)), y);
    return vec_select(vec_less(x, vec_zero()), vec_from_bits(vec_int_splat(quiet_nan)), y);
}

/* The sigmoid of n ln 2 + r. With exp(r) = (even + odd) / (even - odd), one division serves both the exponential and
   the sigmoid. */
VEC_INLINE vec vec_sigmoid_of_parts(vec r, vec_int n) {
    vec even = vec_horner(r, r, 12.0300412f), slope = vec_splat(6.01498327f);
    vec top = vec_mul(vec_fma(r, slope, even), vec_power_of_two(n, 0));
    return vec_div(top, vec_add(top, vec_fnma(r, slope, even)));
}

/* The sigmoid of x >= -88, where it reaches zero. */
VEC_INLINE vec vec_sigmoid_bounded(vec x) {
    vec_int n;
    vec r = vec_split_by_ln2(vec_min(vec_splat(20.0f), x), &n);
    return vec_sigmoid_of_parts(r, n);
}

VEC_INLINE vec vec_sigmoid(vec x) {
    if (VEC_KEEPS_DENORMALS) {
        vec power = vec_exp_bounded(vec_min(vec_splat(20.0f), x));
        return vec_div(power, vec_add(power, vec_splat(1.0f)));
    }
    return vec_sigmoid_bounded(vec_max(vec_splat(-88.0f), x));
}

/* The words that end in _each take up to VEC_MOST_EACH vectors in place, a step at a time. One vector's steps each wait
   for the last, and fill a core's queue before it sees the next vector's. */
#define VEC_MOST_EACH 8
#define VEC_EACH RT_UNROLL for (int i = 0; i < count; i++)

VEC_INLINE void vec_sigmoid_each(vec *v, int count) {
    vec_int n[VEC_MOST_EACH];
    if (VEC_KEEPS_DENORMALS) {
        VEC_EACH v[i] = vec_sigmoid(v[i]);
        return;
    }
    VEC_EACH v[i] = vec_clamp(v[i], -88.0f, 20.0f);
    VEC_EACH v[i] = vec_split_by_ln2(v[i], &n[i]);
    VEC_EACH v[i] = vec_sigmoid_of_parts(v[i], n[i]);
}

/* x sigmoid(x) */
VEC_INLINE vec vec_silu(vec x) {
    x = vec_max(vec_splat(-88.0f), x);
    return vec_mul(x, vec_sigmoid_bounded(x));
}

/* The quotient rises past 1 just beyond the range that was fitted, so the last clamp makes the limits exact. */
VEC_INLINE void vec_tanh_each(vec *v, int count) {
    vec square[VEC_MOST_EACH], p[VEC_MOST_EACH], q[VEC_MOST_EACH];
    VEC_EACH v[i] = vec_clamp(v[i], -12.0f, 12.0f);
    VEC_EACH square[i] = vec_mul(v[i], v[i]);
    VEC_EACH p[i] = vec_horner(vec_splat(1.335464e-08f), square[i], 2.0609064e-05f);
    VEC_EACH p[i] = vec_horner(p[i], square[i], 0.003495587f);
    VEC_EACH p[i] = vec_horner(p[i], square[i], 0.13381025f);
    VEC_EACH p[i] = vec_horner(p[i], square[i], 1.0f);
    VEC_EACH v[i] = vec_mul(v[i], p[i]);
    VEC_EACH q[i] = vec_horner(vec_splat(7.776549e-07f), square[i], 0.0003285633f);
    VEC_EACH q[i] = vec_horner(q[i], square[i], 0.025876978f);
    VEC_EACH q[i] = vec_horner(q[i], square[i], 0.46714342f);
    VEC_EACH q[i] = vec_horner(q[i], square[i], 1.0f);
    VEC_EACH v[i] = vec_div(v[i], q[i]);
    VEC_EACH v[i] = vec_clamp(v[i], -1.0f, 1.0f);
}

VEC_INLINE vec vec_tanh(vec v) {
    vec_tanh_each(&v, 1);
    return v;
}

/* At 3.78 the quotient is just over 1, so the last clamp makes the limits exact. */
VEC_INLINE vec vec_erf(vec v) {
    vec x = vec_clamp(v, -3.78f, 3.78f), square = vec_mul(x, x);
    vec p = vec_horner(vec_horner(vec_splat(-1.5749633e-06f), square, 0.00027814746f), square, 0.011011921f);
    vec q = vec_horner(vec_splat(0.002594391f), square, 0.02975541f);
    p = vec_horner(vec_horner(vec_horner(p, square, 0.07491721f), square, 0.38246658f), square, 1.1283795f);
    q = vec_horner(vec_horner(vec_horner(q, square, 0.19052808f), square, 0.67228055f), square, 1.0f);
    return vec_clamp(vec_div(vec_mul(x, p), q), -1.0f, 1.0f);
}

/* max(x, 0) - |x| tail(|x|), where the normal distribution's tail is the square of a quotient that is zero at the
   clamp. Unlike 1 + erf, this does not cancel for negative x. */
VEC_INLINE vec vec_gelu(vec x) {
    vec end = vec_splat(5.75f), size = vec_min(end, vec_abs(x)), root;
    vec p = vec_horner(vec_horner(vec_splat(0.008378464f), size, -0.23509313f), size, 2.6084294f);
    vec q = vec_horner(vec_add(size, vec_splat(-5.069233f)), size, 30.881882f);
    p = vec_horner(vec_horner(p, size, -12.961595f), size, 24.229546f);
    q = vec_horner(vec_horner(q, size, -61.06546f), size, 197.0281f);
    root = vec_div(vec_mul(p, vec_sub(end, size)), q);
    return vec_fnma(vec_mul(size, root), root, vec_max(vec_zero(), x));
}

/* x (1 + tanh(u)) / 2 is x sigmoid(2 u). At the clamp, 2 u is -88. */
VEC_INLINE vec vec_gelu_tanh(vec v) {
    vec x = vec_max(vec_splat(-10.028f), v), inner = vec_min(vec_splat(10.0f), x);
    inner = vec_mul(inner, vec_horner(vec_mul(inner, inner), vec_splat(0.0713548163f), 1.59576912f));
    return vec_mul(x, vec_sigmoid_bounded(inner));
}

/* sin(x + turn pi), for a turn of 0 or 1/2. Taking multiples of pi from x needs a fused product, and an x that is not
   huge; otherwise libm does the work. */
VEC_INLINE vec vec_turned_sine(vec x, float turn, float (*exact)(float)) {
    vec n, r, square, p, odd, huge = vec_select(vec_less(vec_splat(1e5f), vec_abs(x)), vec_splat(1.0f), vec_zero());
    if (!VEC_FUSED || vec_reduce_add(huge) > 0) {
        float lanes[VEC_LANES];
        vec_store(lanes, x);
        for (int i = 0; i < VEC_LANES; i++) lanes[i] = exact(lanes[i]);
        return vec_load(lanes);
    }
    n = vec_round(vec_fma(x, vec_splat(0.318309886f), vec_splat(turn)));
    odd = vec_abs(vec_fnma(vec_round(vec_mul(n, vec_splat(0.5f))), vec_splat(2.0f), n));
    n = vec_sub(n, vec_splat(turn));
    r = vec_fnma(n, vec_splat(-8.74227766e-8f), vec_fnma(n, vec_splat(3.14159274f), x));
    r = vec_mul(r, vec_horner(odd, vec_splat(-2.0f), 1.0f));
    square = vec_mul(r, r);
    p = vec_horner(vec_splat(2.60195e-06f), square, -0.00019807943f);
    p = vec_horner(vec_horner(p, square, 0.008333045f), square, -0.16666658f);
    return vec_clamp(vec_fma(vec_mul(p, square), r, r), -1.0f, 1.0f);
}

VEC_INLINE vec vec_sin(vec x) {
    return vec_turned_sine(x, 0, sinf);
}

VEC_INLINE vec vec_cos(vec x) {
    return vec_turned_sine(x, 0.5f, cosf);
}

/* log(1 + exp(x)), as max(x, 0) + log(1 + exp(-|x|)). */
VEC_INLINE vec vec_softplus(vec x) {
    vec u = vec_exp_bounded(vec_neg(vec_abs(x)));
    vec p = vec_horner(vec_splat(-0.008539199f), u, 0.044089597f);
    p = vec_horner(p, u, -0.10768166f);
    p = vec_horner(p, u, 0.17745239f);
    p = vec_horner(p, u, -0.24495462f);
    p = vec_horner(p, u, 0.3327548f);
    p = vec_horner(p, u, -0.49997404f);
    p = vec_horner(p, u, 0.9999998f);
    return vec_fma(p, u, vec_max(vec_zero(), x));
}

/* x tanh(softplus(x)), which is x w / (w + 2) with w = exp(x) (exp(x) + 2). */
VEC_INLINE vec vec_mish(vec v) {
    vec x = vec_max(vec_splat(-87.3f), v), two = vec_splat(2.0f);
    vec e = vec_exp_bounded(vec_min(vec_splat(20.0f), x)), w = vec_mul(e, vec_add(e, two));
    return vec_mul(x, vec_div(w, vec_add(w, two)));
}
