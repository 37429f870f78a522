/* The dot product of bytes in Helium, over the weights that all targets share. micro/quads.h has a quicker layout. */
#pragma once

#include "runtime_min/vector/bytes/helium.h"

enum { VEC_PATCH_BYTES = 1, VEC_PATCH_BIAS = 0 };

typedef struct {
    vec_int bytes[4];
} vec_weights;

VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    rt_flip_bytes(patch, bytes, n, flip);
}

VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    const vec_int words = vreinterpretq_s32_s8(vldrbq_s8(p));
    const vec_weights weights = {{vshrq_n_s32(vshlq_n_s32(words, 24), 24), vshrq_n_s32(vshlq_n_s32(words, 16), 24),
                                  vshrq_n_s32(vshlq_n_s32(words, 8), 24), vshrq_n_s32(words, 24)}};
    return weights;
}

VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    const int8_t *const x = (const int8_t *)patch;
    sum = vmlaq_n_s32(vmlaq_n_s32(sum, weights.bytes[0], x[0]), weights.bytes[1], x[1]);
    return vmlaq_n_s32(vmlaq_n_s32(sum, weights.bytes[2], x[2]), weights.bytes[3], x[3]);
}
