/* The words for weights of 4 and 8 bits in AVX-512 with VNNI, whose unsigned operand the weights are. */
#pragma once

#include "runtime_min/vector/codes/loads_512.h"

enum { VEC_CODE_BIAS = 128 };

VEC_INLINE vec_codes vec_load_codes(const int8_t *p) {
    return _mm512_xor_si512(vec_int_load(p), _mm512_set1_epi8(-128));
}

VEC_INLINE vec_int vec_codes_dot(vec_quad x, vec_codes w, vec_int sum) {
#if RT_EMULATE_AVX512 || !(defined(__GNUC__) || defined(__clang__))
    return _mm512_dpbusd_epi32(sum, w, x);
#else
    __asm__ __volatile__("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(w), "v"(x));
    return sum;
#endif
}
