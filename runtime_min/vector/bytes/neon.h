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
