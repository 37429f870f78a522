/* The dot product of bytes in SSE2. */
#pragma once

#include "runtime_min/vector/bytes/sse2.h"

enum { VEC_PATCH_BYTES = 2, VEC_PATCH_BIAS = 0 };

typedef struct {
    vec_int even, odd;
} vec_weights;

VEC_INLINE vec_weights vec_split(vec_int bytes) {
    vec_weights halves = {_mm_srai_epi16(_mm_slli_epi16(bytes, 8), 8), _mm_srai_epi16(bytes, 8)};
    return halves;
}

VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    for (ptrdiff_t i = 0; i < n; i += 4) {
        int32_t four;
        memcpy(&four, bytes + i, sizeof four);
        vec_weights halves = vec_split(_mm_xor_si128(_mm_cvtsi32_si128(four), _mm_set1_epi8((char)flip)));
        _mm_storel_epi64((vec_int *)(void *)(patch + 2 * i), _mm_unpacklo_epi32(halves.even, halves.odd));
    }
}

VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    return vec_split(vec_int_load(p));
}

VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    vec_int both = _mm_loadl_epi64((const vec_int *)(const void *)patch);
    sum = _mm_add_epi32(sum, _mm_madd_epi16(weights.even, _mm_shuffle_epi32(both, 0x00)));
    return _mm_add_epi32(sum, _mm_madd_epi16(weights.odd, _mm_shuffle_epi32(both, 0x55)));
}
