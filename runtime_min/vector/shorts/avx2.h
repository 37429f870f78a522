/* The words for 16-bit integers in AVX2. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/vector/bytes/avx2.h"

typedef vec_int vec_short, vec_two;

VEC_INLINE void vec_short_store(void *p, vec_short v) {
    _mm256_storeu_si256((vec_int *)p, v);
}

VEC_INLINE vec_short vec_short_add(vec_short a, vec_short b) {
    return _mm256_add_epi16(a, b);
}

VEC_INLINE vec_short vec_short_sub(vec_short a, vec_short b) {
    return _mm256_sub_epi16(a, b);
}

VEC_INLINE vec_short vec_short_of_bytes(const void *p, int flip) {
    return _mm256_cvtepi8_epi16(_mm_xor_si128(_mm_loadu_si128((const __m128i *)p), _mm_set1_epi8((char)flip)));
}

VEC_INLINE vec_short vec_short_of_weights(const int8_t *p, int half) {
    const vec_int first = _mm256_setr_epi16(0, 0x101, 0x404, 0x505, 0x808, 0x909, 0xc0c, 0xd0d, 0, 0x101, 0x404, 0x505,
                                            0x808, 0x909, 0xc0c, 0xd0d);
    const vec_int doubled = _mm256_add_epi8(first, _mm256_set1_epi8((char)(2 * half)));
    return _mm256_srai_epi16(_mm256_shuffle_epi8(vec_int_load(p), doubled), 8);
}

VEC_INLINE vec_two vec_two_shorts(const void *p) {
    int32_t two;
    memcpy(&two, p, sizeof two);
    return vec_int_splat(two);
}

VEC_INLINE vec_int vec_short_dot(vec_two two, vec_short weights, vec_int sum) {
    sum = vec_int_add(sum, vec_int_mul_short(two, weights));
    RT_KEEP_IN_REGISTER(sum);
    return sum;
}
