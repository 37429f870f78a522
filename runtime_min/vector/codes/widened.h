/* The words for weights of 4 and 8 bits, where a `vec_weights` is four vectors of widened bytes. */
#pragma once

#include <stdint.h>

typedef vec_weights vec_codes;

VEC_INLINE vec_codes vec_load_codes(const int8_t *p) {
    return vec_load_weights(p);
}

VEC_INLINE vec_codes vec_load_nibbles(const uint8_t *p, int is_high) {
    vec_codes codes = vec_load_weights((const int8_t *)p);
    RT_UNROLL
    for (int i = 0; i < 4; i++) codes.bytes[i] = codes.bytes[i] >> 4 * is_high & 15;
    return codes;
}

VEC_INLINE vec_int vec_codes_dot(const int8_t *x, vec_codes w, vec_int sum) {
    return vec_dot(sum, w, (const char *)x);
}
