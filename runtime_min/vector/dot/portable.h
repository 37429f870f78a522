/* The dot product of bytes in plain C, and for Arm's DSP extension. */
#pragma once

#include "runtime_min/vector/bytes/portable.h"

#if defined(__ARM_FEATURE_SIMD32) && (defined(__GNUC__) || defined(__clang__)) &&                                      \
    (!defined(__thumb__) || defined(__thumb2__))
enum { VEC_PATCH_BYTES = 2, VEC_PATCH_BIAS = 0 };
typedef struct {
    uint32_t even, odd; /* two 16-bit numbers each */
} vec_weights;
VEC_INLINE vec_weights vec_split(const void *p, uint32_t flip) {
    vec_weights halves;
    uint32_t four;
    __builtin_memcpy(&four, p, sizeof four);
    __asm__("sxtb16 %0, %1" : "=r"(halves.even) : "r"(four ^ flip));
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(halves.odd) : "r"(four ^ flip));
    return halves;
}
RT_FUNCTION RT_NOINLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    for (ptrdiff_t i = 0; i < n; i += 4) {
        vec_weights halves = vec_split(bytes + i, (uint32_t)flip * 0x01010101u);
        __builtin_memcpy(__builtin_assume_aligned(patch + 2 * i, 4), &halves, sizeof halves);
    }
}
VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    return vec_split(p, 0);
}
VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    vec_weights halves;
    __builtin_memcpy(&halves, __builtin_assume_aligned(patch, 4), sizeof halves);
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(weights.even), "r"(halves.even));
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(weights.odd), "r"(halves.odd));
    return sum;
}
#else
enum { VEC_PATCH_BYTES = 1, VEC_PATCH_BIAS = 0 };
typedef const int8_t *vec_weights;
VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    rt_flip_bytes(patch, bytes, n, flip);
}
VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    return p;
}
VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights w, const char *patch) {
    const signed char *x = (const signed char *)patch;
    int32_t first = (int32_t)w[0] * x[0] + (int32_t)w[1] * x[1], second = (int32_t)w[2] * x[2] + (int32_t)w[3] * x[3];
    return vec_int_add(sum, (vec_int)(first + second));
}
#endif
