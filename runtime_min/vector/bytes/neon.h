/* The 8-bit vocabulary for NEON, with and without the dot product. docs/integers.md gives the meaning of each name.
 */
#pragma once

#include "runtime_min/bytes.h"
#include "runtime_min/vector/neon.h"

enum { VEC_PATCH_BYTES = 1, VEC_PATCH_BIAS = 0 };

VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    ptrdiff_t whole = n & ~(ptrdiff_t)15;
    for (ptrdiff_t i = 0; i < whole; i += 16)
        vst1q_u8((uint8_t *)patch + i, veorq_u8(vld1q_u8((const uint8_t *)bytes + i), vdupq_n_u8((uint8_t)flip)));
    rt_flip_bytes(patch + whole, bytes + whole, n - whole, flip);
}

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

VEC_INLINE vec_int vec_int_load(const void *p) {
    return vld1q_s32((const int32_t *)p);
}

VEC_INLINE vec_int vec_int_short(vec_int i) {
    return i;
}

VEC_INLINE vec_int vec_int_mul(vec_int a, vec_int b) {
    return vreinterpretq_s32_u32(vmulq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

VEC_INLINE vec_int vec_int_mul_short(vec_int a, vec_int b) {
    return vec_int_mul(a, b);
}

VEC_INLINE vec_int vec_int_mul_high(vec_int a, vec_int b) {
    return vshrq_n_s32(vqdmulhq_s32(a, b), 1);
}

VEC_INLINE vec_int vec_int_shift_right(vec_int i, int bits) {
    return vshlq_s32(i, vdupq_n_s32(-bits));
}

VEC_INLINE vec_int vec_int_max(vec_int a, vec_int b) {
    return vmaxq_s32(a, b);
}

VEC_INLINE vec_int vec_int_min(vec_int a, vec_int b) {
    return vminq_s32(a, b);
}

VEC_INLINE vec_int vec_load_bytes(const void *p, ptrdiff_t n, int is_signed) {
    uint32_t bits = (uint32_t)rt_load_few_bytes(p, n);
    uint8x8_t bytes = vreinterpret_u8_u32(vdup_n_u32(bits));
    int16x8_t words = is_signed ? vmovl_s8(vreinterpret_s8_u8(bytes)) : vreinterpretq_s16_u16(vmovl_u8(bytes));
    return vmovl_s16(vget_low_s16(words));
}

VEC_INLINE void vec_store_bytes(void *p, vec_int i, ptrdiff_t n, int is_signed) {
    int16x8_t words = vcombine_s16(vqmovn_s32(i), vqmovn_s32(i));
    uint8x8_t bytes = is_signed ? vreinterpret_u8_s8(vqmovn_s16(words)) : vqmovun_s16(words);
    uint32_t bits = vget_lane_u32(vreinterpret_u32_u8(bytes), 0);
    memcpy(p, &bits, (size_t)n);
}
