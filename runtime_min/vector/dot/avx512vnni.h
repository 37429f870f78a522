/* The dot product of bytes in AVX-512 with VNNI. */
#pragma once

#include "runtime_min/vector/bytes/avx512.h"

/* In assembly, which compilers take that do not know the intrinsic. */
VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
#if RT_EMULATE_AVX512 || !(defined(__GNUC__) || defined(__clang__))
    return _mm512_dpbusd_epi32(sum, vec_load_patch(patch), weights);
#else
    __asm__ __volatile__("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(vec_load_patch(patch)), "v"(weights));
    return sum;
#endif
}
