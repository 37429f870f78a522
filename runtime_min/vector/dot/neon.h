/* The dot product of bytes in NEON. It has one instruction for it only if the compiler's flags say so. */
#pragma once

#include "runtime_min/vector/bytes/neon.h"

#ifdef __ARM_FEATURE_DOTPROD
typedef int8x16_t vec_weights;
VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    return vld1q_s8(p);
}
VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    int32_t four;
    memcpy(&four, patch, sizeof four);
    return vdotq_s32(sum, weights, vreinterpretq_s8_s32(vdupq_n_s32(four)));
}
#else
typedef int16x4x2_t vec_weights; /* each lane's first two bytes, and its last two */
VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    return vld2_s16((const int16_t *)(const void *)p);
}
VEC_INLINE vec_int vec_dot_pair(vec_int sum, int16x4_t weights, const char *patch) {
    int16_t two;
    memcpy(&two, patch, sizeof two);
    return vpadalq_s16(sum, vmull_s8(vreinterpret_s8_s16(weights), vreinterpret_s8_s16(vdup_n_s16(two))));
}
VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    return vec_dot_pair(vec_dot_pair(sum, weights.val[0], patch), weights.val[1], patch + 2);
}
#endif
