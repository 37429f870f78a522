/* The words for 16-bit integers in AVX-512. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/vector/bytes/avx512.h"

typedef vec_int vec_short, vec_two;

VEC_INLINE void vec_short_store(void *p, vec_short v) {
    _mm512_storeu_si512((vec_int *)p, v);
}

VEC_INLINE vec_short vec_short_add(vec_short a, vec_short b) {
    return _mm512_add_epi16(a, b);
}

VEC_INLINE vec_short vec_short_sub(vec_short a, vec_short b) {
    return _mm512_sub_epi16(a, b);
}

VEC_INLINE vec_short vec_short_of_bytes(const void *p, int flip) {
    const __m256i bytes = _mm256_loadu_si256((const __m256i *)p);
    return _mm512_cvtepi8_epi16(_mm256_xor_si256(bytes, _mm256_set1_epi8((char)flip)));
}

VEC_INLINE vec_short vec_short_of_weights(const int8_t *p, int half) {
    const vec_int first = _mm512_set4_epi32(0x0d0d0c0c, 0x09090808, 0x05050404, 0x01010000);
    const vec_int doubled = _mm512_add_epi8(first, _mm512_set1_epi8((char)(2 * half)));
    return _mm512_srai_epi16(_mm512_shuffle_epi8(vec_int_load(p), doubled), 8);
}

VEC_INLINE vec_two vec_two_shorts(const void *p) {
    int32_t two;
    memcpy(&two, p, sizeof two);
    return vec_int_splat(two);
}

VEC_INLINE vec_int vec_short_dot(vec_two two, vec_short weights, vec_int sum) {
    return vec_int_add(sum, vec_int_mul_short(two, weights));
}
