/* The activations in float16, over the words of any target that computes in it. */
#pragma once

/* 1 + exp(-x). At the upper clamp the power of two is infinite. */
VEC_INLINE vec vec_sigmoid_divisor(vec x) {
    const vec power = vec_min(vec_splat(16), vec_max(vec_splat(-13), vec_mul(x, vec_splat(-1.44269504f))));
    const vec f = vec_sub(power, vec_round(power)), one = vec_splat(1);
    const vec p = vec_fma(vec_fma(vec_fma(vec_splat(0.0555f), f, vec_splat(0.2426f)), f, vec_splat(0.6932f)), f, one);
    return vec_add(vec_scale_by_power(p, power), one);
}

VEC_INLINE vec vec_sigmoid(vec x) {
    return vec_div(vec_splat(1), vec_sigmoid_divisor(x));
}

VEC_INLINE vec vec_silu(vec x) {
    return vec_div(vec_max(vec_splat(-20), x), vec_sigmoid_divisor(x));
}
