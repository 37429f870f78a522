/* The words for weights of 4 and 8 bits, for a target that has no better ones. docs/runtime.md gives their meaning. */
#pragma once

#include <stdint.h>

enum { VEC_CODE_BIAS = 0 };

typedef const int8_t *vec_quad;

typedef struct {
    int8_t of[VEC_LANES][4];
} vec_codes;

VEC_INLINE vec_quad vec_load_quad(const int8_t *p, int quad) {
    return p + 4 * quad;
}

VEC_INLINE vec_codes vec_load_codes(const int8_t *p) {
    vec_codes codes;
    RT_UNROLL
    for (int i = 0; i < 4 * VEC_LANES; i++) codes.of[i / 4][i % 4] = p[i];
    return codes;
}

VEC_INLINE vec_codes vec_load_nibbles(const uint8_t *p, int is_high) {
    vec_codes codes;
    RT_UNROLL
    for (int i = 0; i < 4 * VEC_LANES; i++) codes.of[i / 4][i % 4] = (int8_t)(p[i] >> 4 * is_high & 15);
    return codes;
}

VEC_INLINE vec_int vec_codes_dot(vec_quad x, vec_codes w, vec_int sum) {
    int32_t dots[VEC_LANES];
    for (int i = 0; i < VEC_LANES; i++) {
        const int8_t *const own = w.of[i];
        dots[i] = (int32_t)x[0] * own[0] + (int32_t)x[1] * own[1] + (int32_t)x[2] * own[2] + (int32_t)x[3] * own[3];
    }
    return vec_int_add(sum, vec_int_load(dots));
}

VEC_INLINE int32_t vec_nibbles_start(int32_t start) {
    return start;
}

VEC_INLINE vec_int vec_nibbles_dot(vec_quad x, vec_codes w, vec_int sum) {
    return vec_codes_dot(x, w, sum);
}

VEC_INLINE vec_int vec_nibbles_total(vec_int sum) {
    return sum;
}
