/* The words for 16-bit integers in NEON. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/vector/bytes/neon.h"

typedef int16x4_t vec_two;

VEC_INLINE void vec_short_store(void *p, vec_short v) {
    vst1q_s16((int16_t *)p, v);
}

VEC_INLINE vec_short vec_short_add(vec_short a, vec_short b) {
    return vaddq_s16(a, b);
}

VEC_INLINE vec_short vec_short_sub(vec_short a, vec_short b) {
    return vsubq_s16(a, b);
}

VEC_INLINE vec_short vec_short_of_bytes(const void *p, int flip) {
    return vmovl_s8(veor_s8(vld1_s8((const int8_t *)p), vdup_n_s8((int8_t)flip)));
}

/* Every lane's first, and then every lane's second. */
VEC_INLINE vec_short vec_short_of_weights(const int8_t *p, int half) {
    const int8x8x2_t bytes = vld2_s8(p), sorted = vuzp_s8(bytes.val[0], bytes.val[1]);
    return vmovl_s8(sorted.val[half]);
}

VEC_INLINE vec_two vec_two_shorts(const void *p) {
    uint32_t two;
    memcpy(&two, p, sizeof two);
    return vcreate_s16(two);
}

VEC_INLINE vec_int vec_short_dot(vec_two two, vec_short weights, vec_int sum) {
    sum = vmlal_lane_s16(sum, vget_low_s16(weights), two, 0);
#if VEC_AARCH64
    return vmlal_high_lane_s16(sum, weights, two, 1);
#else
    return vmlal_lane_s16(sum, vget_high_s16(weights), two, 1);
#endif
}
