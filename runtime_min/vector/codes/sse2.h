/* The words for weights of 4 and 8 bits in SSE2, which multiplies the even bytes and the odd ones as 16 bits each. */
#pragma once

#include "runtime_min/vector/dot/sse2.h"

typedef vec_weights vec_quad, vec_codes;

VEC_INLINE vec_quad vec_load_quad(const int8_t *p, int quad) {
    int32_t four;
    memcpy(&four, p + 4 * quad, sizeof four);
    return vec_split(vec_int_splat(four));
}

VEC_INLINE vec_codes vec_load_codes(const int8_t *p) {
    return vec_split(vec_int_load(p));
}

VEC_INLINE vec_codes vec_load_nibbles(const uint8_t *p, int is_high) {
    const vec_int bytes = vec_int_load(p), mask = _mm_set1_epi16(15);
    const vec_codes codes = {_mm_and_si128(_mm_srli_epi16(bytes, 4 * is_high), mask),
                             _mm_and_si128(_mm_srli_epi16(bytes, 4 * is_high + 8), mask)};
    return codes;
}

VEC_INLINE vec_int vec_codes_dot(vec_quad x, vec_codes w, vec_int sum) {
    sum = vec_int_add(sum, vec_int_add(_mm_madd_epi16(w.even, x.even), _mm_madd_epi16(w.odd, x.odd)));
    RT_KEEP_IN_REGISTER(sum);
    return sum;
}
