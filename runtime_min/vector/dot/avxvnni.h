/* The dot product of bytes in AVX-VNNI. */
#pragma once

#include "runtime_min/vector/bytes/avx2.h"

/* It multiplies unsigned bytes by signed ones. */
enum { VEC_PATCH_BYTES = 1, VEC_PATCH_BIAS = 128 };

typedef vec_int vec_weights;

VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    ptrdiff_t whole = n & ~(ptrdiff_t)31;
    const vec_int mask = _mm256_set1_epi8((char)(flip ^ 0x80));
    for (ptrdiff_t i = 0; i < whole; i += 32)
        _mm256_storeu_si256((vec_int *)(void *)(patch + i), _mm256_xor_si256(vec_int_load(bytes + i), mask));
    rt_flip_bytes(patch + whole, bytes + whole, n - whole, flip ^ 0x80);
}

VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    return vec_int_load(p);
}

#if RT_EMULATE_AVXVNNI
#include <simde/x86/avx512/dpbusd.h>
#define VEC_DPBUSD(sum, a, b)                                                                                          \
    (vec_int) simde_mm256_dpbusd_epi32((simde__m256i)(sum), (simde__m256i)(a), (simde__m256i)(b))
#else
#define VEC_DPBUSD _mm256_dpbusd_avx_epi32
#endif

VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    int32_t four;
    memcpy(&four, patch, sizeof four);
    return VEC_DPBUSD(sum, _mm256_set1_epi32(four), weights);
}
