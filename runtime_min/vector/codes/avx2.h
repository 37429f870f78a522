/* The words for weights of 4 and 8 bits in AVX2. A lane's sum of nibbles is two halves of 16 bits. */
#pragma once

#include "runtime_min/vector/codes/loads_256.h"

VEC_INLINE vec_codes vec_load_codes(const int8_t *p) {
    return vec_int_load(p);
}

/* With the weights' signs moved to x, which is never -128, pmaddubsw cannot saturate. */
VEC_INLINE vec_int vec_codes_dot(vec_quad x, vec_codes w, vec_int sum) {
    const vec_int pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8(x, w));
    sum = _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    RT_KEEP_IN_REGISTER(sum);
    return sum;
}

VEC_INLINE int32_t vec_nibbles_start(int32_t start) {
    return start & 0xffff;
}

VEC_INLINE vec_int vec_nibbles_dot(vec_quad x, vec_codes w, vec_int sum) {
    sum = _mm256_add_epi16(sum, _mm256_maddubs_epi16(w, x));
    RT_KEEP_IN_REGISTER(sum);
    return sum;
}

VEC_INLINE vec_int vec_nibbles_total(vec_int sum) {
    return _mm256_madd_epi16(sum, _mm256_set1_epi16(1));
}

VEC_INLINE vec_int vec_pairs_dot(vec_quad x, vec_codes w, vec_int pairs) {
    pairs = _mm256_add_epi16(pairs, _mm256_maddubs_epi16(x, w));
    RT_KEEP_IN_REGISTER(pairs);
    return pairs;
}

VEC_INLINE vec_int vec_pairs_widen(vec_int pairs, vec_int sum) {
    return vec_int_add(sum, vec_nibbles_total(pairs));
}
