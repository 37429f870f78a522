/* The words for 8-bit integers that are written once, over the others. Read after a target's files. */
#pragma once

typedef const char *vec_patch;

/* These two take their operands as vec_fma does, so that one tile and one window serve floats and bytes. */
VEC_INLINE vec_int vec_dot_add(vec_patch patch, vec_weights weights, vec_int sum) {
    return vec_dot(sum, weights, patch);
}

VEC_INLINE vec_int vec_int_mul_add(vec_int a, vec_int short_b, vec_int sum) {
    return vec_int_add(sum, vec_int_mul_short(a, short_b));
}

VEC_INLINE vec_int vec_int_scale(vec_int i, vec_int multiplier, int bits, int32_t zero) {
    const vec_int addend = vec_int_splat((2 * zero + 1) * ((int32_t)1 << (bits - 1)));
    return vec_int_shift_right(vec_int_add(vec_int_mul_high(i, multiplier), addend), bits);
}
