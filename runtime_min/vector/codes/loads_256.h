/* How AVX2 and AVX-VNNI load weights of 4 bits, and the bytes that they meet. */
#pragma once

#include "runtime_min/vector/bytes/avx2.h"

typedef vec_int vec_quad, vec_codes;

VEC_INLINE vec_quad vec_load_quad(const int8_t *p, int quad) {
    int32_t four;
    memcpy(&four, p + 4 * quad, sizeof four);
    return vec_int_splat(four);
}

VEC_INLINE vec_codes vec_load_nibbles(const uint8_t *p, int is_high) {
    return _mm256_and_si256(is_high ? _mm256_srli_epi16(vec_int_load(p), 4) : vec_int_load(p), _mm256_set1_epi8(15));
}
