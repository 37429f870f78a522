/* The dot product of bytes in AVX-512 without VNNI. */
#pragma once

#include "runtime_min/vector/bytes/avx512.h"

/* pmaddubsw cannot saturate while every other byte is zero. */
VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    const vec_int bytes = vec_load_patch(patch), low = _mm512_set1_epi16(0xff), ones = _mm512_set1_epi16(1);
    vec_int even = vec_int_mul_short(_mm512_maddubs_epi16(bytes, _mm512_and_si512(low, weights)), ones);
    vec_int odd = vec_int_mul_short(_mm512_maddubs_epi16(bytes, _mm512_andnot_si512(low, weights)), ones);
    return _mm512_add_epi32(sum, _mm512_add_epi32(even, odd));
}
