/* The words for 8-bit integers in SSE2. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/bytes.h"
#include "runtime_min/vector/sse2.h"

VEC_INLINE vec_int vec_int_load(const void *p) {
    return _mm_loadu_si128((const vec_int *)p);
}

VEC_INLINE vec_int vec_int_short(vec_int i) {
    return _mm_and_si128(i, _mm_set1_epi32(0xffff));
}

VEC_INLINE vec_int vec_int_mul_short(vec_int a, vec_int b) {
    return _mm_madd_epi16(a, b);
}

/* The low or the high halves of the unsigned products. */
VEC_INLINE vec_int vec_int_mul_half(vec_int a, vec_int b, int is_high) {
    vec_int even = _mm_mul_epu32(a, b), odd = _mm_mul_epu32(_mm_srli_epi64(a, 32), _mm_srli_epi64(b, 32));
    vec_int first = _mm_unpacklo_epi32(even, odd), second = _mm_unpackhi_epi32(even, odd);
    return is_high ? _mm_unpackhi_epi64(first, second) : _mm_unpacklo_epi64(first, second);
}

VEC_INLINE vec_int vec_int_mul(vec_int a, vec_int b) {
    return vec_int_mul_half(a, b, 0);
}

VEC_INLINE vec_int vec_int_mul_high(vec_int a, vec_int b) {
    vec_int excess = _mm_add_epi32(_mm_and_si128(_mm_srai_epi32(a, 31), b), _mm_and_si128(_mm_srai_epi32(b, 31), a));
    return _mm_sub_epi32(vec_int_mul_half(a, b, 1), excess);
}

VEC_INLINE vec_int vec_int_shift_right(vec_int i, int bits) {
    return _mm_srai_epi32(i, bits);
}

VEC_INLINE vec_int vec_int_max(vec_int a, vec_int b) {
    return _mm_xor_si128(b, _mm_and_si128(_mm_xor_si128(a, b), _mm_cmpgt_epi32(a, b)));
}

VEC_INLINE vec_int vec_int_min(vec_int a, vec_int b) {
    return _mm_xor_si128(_mm_xor_si128(a, b), vec_int_max(a, b));
}

VEC_INLINE vec_int vec_load_bytes(const void *p, ptrdiff_t n, int is_signed) {
    int32_t bits = (int32_t)rt_load_few_bytes(p, n);
    vec_int twice = _mm_unpacklo_epi8(_mm_cvtsi32_si128(bits), _mm_cvtsi32_si128(bits));
    vec_int spread = _mm_unpacklo_epi16(twice, twice);
    return is_signed ? _mm_srai_epi32(spread, 24) : _mm_srli_epi32(spread, 24);
}

VEC_INLINE void vec_store_bytes(void *p, vec_int i, ptrdiff_t n, int is_signed) {
    vec_int words = _mm_packs_epi32(i, i);
    int32_t bits = _mm_cvtsi128_si32(is_signed ? _mm_packs_epi16(words, words) : _mm_packus_epi16(words, words));
    memcpy(p, &bits, (size_t)n);
}
