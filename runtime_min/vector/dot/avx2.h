/* The dot product of bytes in AVX2.
 *
 * pmaddubsw would saturate, so bytes are widened, and multiplied by pmaddwd: the even ones, then the odd ones. */
#pragma once

#include "runtime_min/vector/bytes/avx2.h"

enum { VEC_PATCH_BYTES = 2, VEC_PATCH_BIAS = 0 };

typedef struct {
    vec_int even, odd;
} vec_weights;

VEC_INLINE void vec_prepare_some(char *patch, const char *bytes, size_t n, int flip) {
    const __m128i order = _mm_setr_epi8(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15);
    __m128i narrow = _mm_setzero_si128();
    memcpy(&narrow, bytes, n);
    vec_int wide = _mm256_cvtepi8_epi16(_mm_shuffle_epi8(_mm_xor_si128(narrow, _mm_set1_epi8((char)flip)), order));
    if (n == sizeof narrow)
        _mm256_storeu_si256((vec_int *)(void *)patch, wide);
    else
        _mm_storel_epi64((__m128i *)(void *)patch, _mm256_castsi256_si128(wide));
}

VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    ptrdiff_t whole = n & ~(ptrdiff_t)15;
    for (ptrdiff_t i = 0; i < whole; i += 16) vec_prepare_some(patch + 2 * i, bytes + i, 16, flip);
    for (ptrdiff_t i = whole; i < n; i += 4) vec_prepare_some(patch + 2 * i, bytes + i, 4, flip);
}

VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    vec_int bytes = vec_int_load(p);
    vec_weights weights = {_mm256_srai_epi16(_mm256_slli_epi16(bytes, 8), 8), _mm256_srai_epi16(bytes, 8)};
    return weights;
}

VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    int32_t even, odd;
    memcpy(&even, patch, sizeof even);
    memcpy(&odd, patch + 4, sizeof odd);
    sum = _mm256_add_epi32(sum, _mm256_madd_epi16(weights.even, _mm256_set1_epi32(even)));
    RT_KEEP_IN_REGISTER(sum);
    sum = _mm256_add_epi32(sum, _mm256_madd_epi16(weights.odd, _mm256_set1_epi32(odd)));
    RT_KEEP_IN_REGISTER(sum);
    return sum;
}
