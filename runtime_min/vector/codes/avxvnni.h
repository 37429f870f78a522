/* The words for weights of 4 and 8 bits in AVX-VNNI, whose unsigned operand the weights are. */
#pragma once

#include "runtime_min/vector/codes/loads_256.h"

enum { VEC_CODE_BIAS = 128 };

VEC_INLINE vec_codes vec_load_codes(const int8_t *p) {
    return _mm256_xor_si256(vec_int_load(p), _mm256_set1_epi8(-128));
}

VEC_INLINE vec_int vec_codes_dot(vec_quad x, vec_codes w, vec_int sum) {
    return VEC_DPBUSD(sum, w, x);
}
