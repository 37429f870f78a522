/* The words for weights of 4 and 8 bits in AVX-512 without VNNI. They work as AVX2's do. */
#pragma once

#include "runtime_min/vector/codes/loads_512.h"

/* As RT_KEEP_IN_REGISTER, with all 32 registers to choose from. */
#if RT_EMULATE_AVX512 || !(defined(__GNUC__) || defined(__clang__))
#define VEC_KEEP_APART(sum) ((void)0)
#else
#define VEC_KEEP_APART(sum) __asm__ __volatile__("" : "+v"(sum))
#endif

VEC_INLINE vec_codes vec_load_codes(const int8_t *p) {
    return vec_int_load(p);
}

VEC_INLINE vec_int vec_codes_dot(vec_quad x, vec_codes w, vec_int sum) {
    const vec_int flipped = _mm512_mask_sub_epi8(x, _mm512_movepi8_mask(w), _mm512_setzero_si512(), x);
    sum = vec_int_add(sum, vec_int_mul_short(_mm512_maddubs_epi16(_mm512_abs_epi8(w), flipped), _mm512_set1_epi16(1)));
    VEC_KEEP_APART(sum);
    return sum;
}

VEC_INLINE int32_t vec_nibbles_start(int32_t start) {
    return start & 0xffff;
}

VEC_INLINE vec_int vec_nibbles_dot(vec_quad x, vec_codes w, vec_int sum) {
    sum = _mm512_add_epi16(sum, _mm512_maddubs_epi16(w, x));
    VEC_KEEP_APART(sum);
    return sum;
}

VEC_INLINE vec_int vec_nibbles_total(vec_int sum) {
    return vec_int_mul_short(sum, _mm512_set1_epi16(1));
}

VEC_INLINE vec_int vec_pairs_dot(vec_quad x, vec_codes w, vec_int pairs) {
    pairs = _mm512_add_epi16(pairs, _mm512_maddubs_epi16(x, w));
    VEC_KEEP_APART(pairs);
    return pairs;
}

VEC_INLINE vec_int vec_pairs_widen(vec_int pairs, vec_int sum) {
    return vec_int_add(sum, vec_nibbles_total(pairs));
}
