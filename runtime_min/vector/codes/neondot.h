/* The words for weights of 4 and 8 bits with AArch64's dot product. */
#pragma once

#include "runtime_min/vector/dot/neondot.h"

typedef vec_patch vec_quad;

typedef vec_weights vec_codes;

VEC_INLINE vec_quad vec_load_quad(const int8_t *p, int quad) {
    return vec_patch_group((const char *)p, quad, 16);
}

VEC_INLINE vec_codes vec_load_codes(const int8_t *p) {
    return vld1q_s8(p);
}

VEC_INLINE vec_codes vec_load_nibbles(const uint8_t *p, int is_high) {
    return vreinterpretq_s8_u8(is_high ? vshrq_n_u8(vld1q_u8(p), 4) : vandq_u8(vld1q_u8(p), vdupq_n_u8(15)));
}

VEC_INLINE vec_int vec_codes_dot(vec_quad x, vec_codes w, vec_int sum) {
    return vec_dot_add(x, w, sum);
}
