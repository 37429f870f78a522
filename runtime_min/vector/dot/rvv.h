/* The dot product of bytes in RISC-V's V extension: a vector of weights times each of four scalars. */
#pragma once

#include "runtime_min/vector/bytes/rvv.h"

enum { VEC_PATCH_BYTES = 1, VEC_PATCH_BIAS = 0 };

typedef struct {
    vec_int bytes[4];
} vec_weights;

VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    for (ptrdiff_t i = 0; i < n; i++) patch[i] = (char)(bytes[i] ^ flip);
}

VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    const vec_unsigned words = (vec_unsigned)vec_int_load(p);
    const vec_weights weights = {{(vec_int)(words << 24) >> 24, (vec_int)(words << 16) >> 24,
                                  (vec_int)(words << 8) >> 24, (vec_int)words >> 24}};
    return weights;
}

VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    for (int i = 0; i < 4; i++) sum = vec_int_add(sum, vec_int_mul(weights.bytes[i], (int8_t)patch[i]));
    return sum;
}
