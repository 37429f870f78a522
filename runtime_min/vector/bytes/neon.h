/* The words for 8-bit integers in NEON. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/bytes.h"
#include "runtime_min/vector/neon.h"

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
    uint8x8_t bytes = vcreate_u8((uint32_t)rt_load_few_bytes(p, n));
    int16x8_t words = is_signed ? vmovl_s8(vreinterpret_s8_u8(bytes)) : vreinterpretq_s16_u16(vmovl_u8(bytes));
    return vmovl_s16(vget_low_s16(words));
}

VEC_INLINE void vec_store_bytes(void *p, vec_int i, ptrdiff_t n, int is_signed) {
    int16x8_t words = vcombine_s16(vqmovn_s32(i), vdup_n_s16(0));
    uint8x8_t bytes = is_signed ? vreinterpret_u8_s8(vqmovn_s16(words)) : vqmovun_s16(words);
    uint32_t bits = vget_lane_u32(vreinterpret_u32_u8(bytes), 0);
    memcpy(p, &bits, (size_t)n);
}

VEC_INLINE vec_int vec_int_scale(vec_int i, vec_int multiplier, int bits, int32_t zero) {
    return vaddq_s32(vrshlq_s32(vqdmulhq_s32(i, multiplier), vdupq_n_s32(-bits - 1)), vdupq_n_s32(zero));
}

enum { VEC_PATCH_BYTES = 1, VEC_PATCH_BIAS = 0 };

VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    ptrdiff_t whole = n & ~(ptrdiff_t)15;
    for (ptrdiff_t i = 0; i < whole; i += 16)
        vst1q_u8((uint8_t *)patch + i, veorq_u8(vld1q_u8((const uint8_t *)bytes + i), vdupq_n_u8((uint8_t)flip)));
    rt_flip_bytes(patch + whole, bytes + whole, n - whole, flip);
}

typedef int16x8_t vec_short;

typedef struct {
    vec_int low, high;
} vec_pair;

VEC_INLINE vec_pair vec_pair_load(const int32_t *p) {
    const vec_pair pair = {vld1q_s32(p), vld1q_s32(p + 4)};
    return pair;
}

VEC_INLINE vec_short vec_short_load_bytes(const void *p, int zero, int is_signed) {
    if (is_signed) return vsubl_s8(vld1_s8((const int8_t *)p), vdup_n_s8((int8_t)zero));
    return vreinterpretq_s16_u16(vsubl_u8(vld1_u8((const uint8_t *)p), vdup_n_u8((uint8_t)zero)));
}

VEC_INLINE vec_pair vec_short_mul_add(vec_short a, vec_short b, vec_pair sums) {
    sums.low = vmlal_s16(sums.low, vget_low_s16(a), vget_low_s16(b));
#if VEC_AARCH64
    sums.high = vmlal_high_s16(sums.high, a, b);
#else
    sums.high = vmlal_s16(sums.high, vget_high_s16(a), vget_high_s16(b));
#endif
    return sums;
}

VEC_INLINE void vec_store_byte_pair(void *p, vec_int low, vec_int high, int is_signed) {
    const vec_short words = vcombine_s16(vqmovn_s32(low), vqmovn_s32(high));
    vst1_u8((uint8_t *)p, is_signed ? vreinterpret_u8_s8(vqmovn_s16(words)) : vqmovun_s16(words));
}
