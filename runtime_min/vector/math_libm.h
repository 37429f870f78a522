/* The names of math.h, lane by lane through libm and in double precision: for strict maths, and for double vectors.
   Read after derived.h, in place of math.h. */
#pragma once

#include <math.h>

#include "runtime_min/platform.h"

VEC_INLINE vec vec_through_libm(double (*function)(double), vec v) {
    vec_element lanes[VEC_LANES];
    vec_store(lanes, v);
    for (int i = 0; i < VEC_LANES; i++) lanes[i] = (vec_element)function((double)lanes[i]);
    return vec_load(lanes);
}

RT_FUNCTION double vec_libm_sigmoid(double x) {
    double e = exp(-fabs(x));
    return (x < 0 ? e : 1) / (1 + e);
}

RT_FUNCTION double vec_libm_softplus(double x) {
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

/* x times a factor that vanishes as x goes to minus infinity, where the plain product would be NaN. */
RT_FUNCTION double vec_libm_gate(double x, double factor) {
    return factor == 0 ? 0 : x * factor;
}

RT_FUNCTION double vec_libm_silu(double x) {
    return vec_libm_gate(x, vec_libm_sigmoid(x));
}

RT_FUNCTION double vec_libm_gelu(double x) {
    return vec_libm_gate(x, 0.5 * erfc(-0.70710678118654752 * x));
}

RT_FUNCTION double vec_libm_gelu_tanh(double x) {
    return vec_libm_gate(x, vec_libm_sigmoid(1.5957691216057307 * x * (1 + 0.044715 * x * x)));
}

RT_FUNCTION double vec_libm_mish(double x) {
    return vec_libm_gate(x, tanh(vec_libm_softplus(x)));
}

VEC_INLINE vec vec_exp(vec x) {
    return vec_through_libm(exp, x);
}

VEC_INLINE vec vec_exp_bounded(vec x) {
    return vec_through_libm(exp, x);
}

VEC_INLINE vec vec_expm1(vec x) {
    return vec_through_libm(expm1, x);
}

VEC_INLINE vec vec_log(vec x) {
    return vec_through_libm(log, x);
}

VEC_INLINE vec vec_sigmoid(vec x) {
    return vec_through_libm(vec_libm_sigmoid, x);
}

VEC_INLINE vec vec_silu(vec x) {
    return vec_through_libm(vec_libm_silu, x);
}

VEC_INLINE vec vec_tanh(vec x) {
    return vec_through_libm(tanh, x);
}

VEC_INLINE void vec_sigmoid_each(vec *v, int count) {
    for (int i = 0; i < count; i++) v[i] = vec_sigmoid(v[i]);
}

VEC_INLINE void vec_tanh_each(vec *v, int count) {
    for (int i = 0; i < count; i++) v[i] = vec_tanh(v[i]);
}

VEC_INLINE vec vec_erf(vec x) {
    return vec_through_libm(erf, x);
}

VEC_INLINE vec vec_gelu(vec x) {
    return vec_through_libm(vec_libm_gelu, x);
}

VEC_INLINE vec vec_gelu_tanh(vec x) {
    return vec_through_libm(vec_libm_gelu_tanh, x);
}

VEC_INLINE vec vec_sin(vec x) {
    return vec_through_libm(sin, x);
}

VEC_INLINE vec vec_cos(vec x) {
    return vec_through_libm(cos, x);
}

VEC_INLINE vec vec_softplus(vec x) {
    return vec_through_libm(vec_libm_softplus, x);
}

VEC_INLINE vec vec_mish(vec x) {
    return vec_through_libm(vec_libm_mish, x);
}
