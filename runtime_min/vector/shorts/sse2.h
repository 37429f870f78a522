/* The words for 16-bit integers in SSE2. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/vector/bytes/sse2.h"

typedef vec_int vec_short, vec_two;

VEC_INLINE void vec_short_store(void *p, vec_short v) {
    _mm_storeu_si128((vec_int *)p, v);
}

VEC_INLINE vec_short vec_short_add(vec_short a, vec_short b) {
    return _mm_add_epi16(a, b);
}

VEC_INLINE vec_short vec_short_sub(vec_short a, vec_short b) {
    return _mm_sub_epi16(a, b);
}

VEC_INLINE vec_short vec_short_of_bytes(const void *p, int flip) {
    const vec_int bytes = _mm_xor_si128(_mm_loadl_epi64((const vec_int *)p), _mm_set1_epi8((char)flip));
    return _mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
}

VEC_INLINE vec_short vec_short_of_weights(const int8_t *p, int half) {
    const vec_int words = _mm_srai_epi32(_mm_slli_epi32(vec_int_load(p), half ? 0 : 16), 16);
    const vec_int bytes = _mm_packs_epi32(words, words);
    return _mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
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
