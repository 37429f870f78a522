/* The words for 8-bit integers in AVX2. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/bytes.h"
#include "runtime_min/vector/avx2.h"

VEC_INLINE vec_int vec_int_load(const void *p) {
    return _mm256_loadu_si256((const vec_int *)p);
}

VEC_INLINE vec_int vec_int_short(vec_int i) {
    return _mm256_and_si256(i, _mm256_set1_epi32(0xffff));
}

VEC_INLINE vec_int vec_int_mul_short(vec_int a, vec_int b) {
    return _mm256_madd_epi16(a, b);
}

VEC_INLINE vec_int vec_int_mul(vec_int a, vec_int b) {
    return _mm256_mullo_epi32(a, b);
}

VEC_INLINE vec_int vec_int_mul_high(vec_int a, vec_int b) {
    vec_int odd = _mm256_mul_epi32(_mm256_srli_epi64(a, 32), _mm256_srli_epi64(b, 32));
    return _mm256_blend_epi32(_mm256_srli_epi64(_mm256_mul_epi32(a, b), 32), odd, 0xaa);
}

VEC_INLINE vec_int vec_int_shift_right(vec_int i, int bits) {
    return _mm256_srai_epi32(i, bits);
}

VEC_INLINE vec_int vec_int_max(vec_int a, vec_int b) {
    return _mm256_max_epi32(a, b);
}

VEC_INLINE vec_int vec_int_min(vec_int a, vec_int b) {
    return _mm256_min_epi32(a, b);
}

VEC_INLINE vec_int vec_load_bytes(const void *p, ptrdiff_t n, int is_signed) {
    __m128i bytes =
        n < VEC_LANES ? _mm_cvtsi64_si128((int64_t)rt_load_few_bytes(p, n)) : _mm_loadl_epi64((const __m128i *)p);
    return is_signed ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes);
}

VEC_INLINE void vec_store_bytes(void *p, vec_int i, ptrdiff_t n, int is_signed) {
    __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(i), _mm256_extracti128_si256(i, 1));
    int64_t bits = _mm_cvtsi128_si64(is_signed ? _mm_packs_epi16(words, words) : _mm_packus_epi16(words, words));
    memcpy(p, &bits, (size_t)n);
}
