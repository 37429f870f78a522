/* The vector vocabulary for NEON, on AArch64 and ARMv7. docs/runtime.md gives the meaning of each name. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime_min/half.h"
#include "runtime_min/platform.h"

typedef float vec_element;

#include <arm_neon.h>
typedef float32x4_t vec;
typedef uint32x4_t vec_mask;
typedef int32x4_t vec_int;

#define VEC_LANES 4

#if defined(__aarch64__) || defined(_M_ARM64)
#define VEC_AARCH64 1
#else
#define VEC_AARCH64 0
#endif

#if VEC_AARCH64 || defined(__ARM_FEATURE_FMA)
#define VEC_FUSED 1
#else
#define VEC_FUSED 0
#endif

#define VEC_TARGET

#define VEC_INLINE RT_INLINE VEC_TARGET

#define VEC_KERNEL RT_FUNCTION RT_NOINLINE VEC_TARGET

/* For the instructions that ARMv7 lacks. */
VEC_INLINE vec vec_each_lane(float (*function)(float), vec v) {
    float lanes[VEC_LANES];
    vst1q_f32(lanes, v);
    for (int i = 0; i < VEC_LANES; i++) lanes[i] = function(lanes[i]);
    return vld1q_f32(lanes);
}

VEC_INLINE vec vec_zero(void) {
    return vdupq_n_f32(0);
}

VEC_INLINE vec vec_splat(vec_element x) {
    return vdupq_n_f32(x);
}

VEC_INLINE vec_element vec_first(vec v) {
    return vgetq_lane_f32(v, 0);
}

VEC_INLINE vec_mask vec_mask_first(ptrdiff_t n) {
    static const uint32_t lanes[VEC_LANES] = {0, 1, 2, 3};
    return vcltq_u32(vld1q_u32(lanes), vdupq_n_u32((uint32_t)n));
}

VEC_INLINE vec vec_load(const vec_element *p) {
    return vld1q_f32(p);
}

VEC_INLINE void vec_store(vec_element *p, vec v) {
    vst1q_f32(p, v);
}

VEC_INLINE vec vec_load_part(const vec_element *p, ptrdiff_t n) {
    vec v = vec_zero();
    if (n >= VEC_LANES) return vec_load(p);
    if (n == 1) v = vld1q_lane_f32(p, v, 0);
    if (n >= 2) v = vcombine_f32(vld1_f32(p), vdup_n_f32(0));
    if (n == 3) v = vld1q_lane_f32(p + 2, v, 2);
    return v;
}

VEC_INLINE void vec_store_part(vec_element *p, vec v, ptrdiff_t n) {
    if (n >= VEC_LANES) vec_store(p, v);
    if (n == 1) vst1q_lane_f32(p, v, 0);
    if (n == 2 || n == 3) vst1_f32(p, vget_low_f32(v));
    if (n == 3) vst1q_lane_f32(p + 2, v, 2);
}

VEC_INLINE vec vec_gather(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    vec v = vec_zero();
    if (n > 0) v = vld1q_lane_f32(p, v, 0);
    if (n > 1) v = vld1q_lane_f32(p + stride, v, 1);
    if (n > 2) v = vld1q_lane_f32(p + 2 * stride, v, 2);
    if (n > 3) v = vld1q_lane_f32(p + 3 * stride, v, 3);
    return v;
}

VEC_INLINE vec vec_add(vec a, vec b) {
    return vaddq_f32(a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b) {
    return vsubq_f32(a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b) {
    return vmulq_f32(a, b);
}

VEC_INLINE vec vec_neg(vec v) {
    return vnegq_f32(v);
}

/* ARMv7 has only an estimate, with which 6 / 3 is not 2, so it divides lane by lane. */
VEC_INLINE vec vec_div(vec a, vec b) {
#if VEC_AARCH64
    return vdivq_f32(a, b);
#else
    float x[VEC_LANES], y[VEC_LANES];
    vec_store(x, a);
    vec_store(y, b);
    for (int i = 0; i < VEC_LANES; i++) {
        volatile float divisor = y[i]; /* or -ffast-math goes back to the estimate */
        x[i] /= divisor;
    }
    return vec_load(x);
#endif
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
#if VEC_FUSED
    return vfmaq_f32(c, a, b);
#else
    return vmlaq_f32(c, a, b);
#endif
}

/* In assembly and volatile, or gcc reorders the steps and runs out of registers. */
#if VEC_AARCH64 && (defined(__GNUC__) || defined(__clang__))
typedef struct {
    vec four;
    vec_element one;
    int lane;
} vec_lane;
VEC_INLINE vec_lane vec_lane_of(const vec_element *p, int lane, int n) {
    const vec_lane taken = {n == 4 ? vec_load(p) : vec_zero(), p[lane], n == 4 ? lane : -1};
    return taken;
}
VEC_INLINE vec vec_fma_lane(vec_lane a, vec b, vec c) {
    if (a.lane < 0) __asm__ __volatile__("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(c) : "w"(b), "w"(a.one));
    if (a.lane == 0) __asm__ __volatile__("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(c) : "w"(b), "w"(a.four));
    if (a.lane == 1) __asm__ __volatile__("fmla %0.4s, %1.4s, %2.s[1]" : "+w"(c) : "w"(b), "w"(a.four));
    if (a.lane == 2) __asm__ __volatile__("fmla %0.4s, %1.4s, %2.s[2]" : "+w"(c) : "w"(b), "w"(a.four));
    if (a.lane == 3) __asm__ __volatile__("fmla %0.4s, %1.4s, %2.s[3]" : "+w"(c) : "w"(b), "w"(a.four));
    return c;
}
#else
typedef vec vec_lane;
#define vec_lane_of(p, lane, n) vec_splat((p)[lane])
#define vec_fma_lane vec_fma
#endif

VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
#if VEC_FUSED
    return vfmsq_f32(c, a, b);
#else
    return vmlsq_f32(c, a, b);
#endif
}

VEC_INLINE vec vec_max(vec a, vec b) {
    return vmaxq_f32(a, b);
}

VEC_INLINE vec vec_min(vec a, vec b) {
    return vminq_f32(a, b);
}

VEC_INLINE vec vec_abs(vec v) {
    return vabsq_f32(v);
}

VEC_INLINE vec vec_sqrt(vec v) {
#if VEC_AARCH64
    return vsqrtq_f32(v);
#else
    return vec_each_lane(sqrtf, v);
#endif
}

VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return vcltq_f32(a, b);
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b) {
    return vcleq_f32(a, b);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return vceqq_f32(a, b);
}

VEC_INLINE vec vec_select(vec_mask mask, vec a, vec b) {
    return vbslq_f32(mask, a, b);
}

VEC_INLINE vec vec_round(vec v) {
#if VEC_AARCH64
    return vrndnq_f32(v);
#else
    return vec_each_lane(rintf, v);
#endif
}

VEC_INLINE vec vec_floor(vec v) {
#if VEC_AARCH64
    return vrndmq_f32(v);
#else
    return vec_each_lane(floorf, v);
#endif
}

VEC_INLINE vec vec_ceil(vec v) {
#if VEC_AARCH64
    return vrndpq_f32(v);
#else
    return vec_each_lane(ceilf, v);
#endif
}

VEC_INLINE vec vec_swap(vec v, int distance) {
    return distance == 2 ? vextq_f32(v, v, 2) : vrev64q_f32(v);
}

VEC_INLINE vec vec_zip_low(vec a, vec b) {
    return vzipq_f32(a, b).val[0];
}

VEC_INLINE vec vec_zip_high(vec a, vec b) {
    return vzipq_f32(a, b).val[1];
}

VEC_INLINE vec_int vec_to_int(vec v) {
#if VEC_AARCH64
    return vcvtnq_s32_f32(v);
#else
    return vcvtq_s32_f32(vec_add(v, vec_select(vdupq_n_u32(0x80000000u), v, vec_splat(0.5f))));
#endif
}

VEC_INLINE vec vec_from_int(vec_int i) {
    return vcvtq_f32_s32(i);
}

VEC_INLINE vec_int vec_to_bits(vec v) {
    return vreinterpretq_s32_f32(v);
}

VEC_INLINE vec vec_from_bits(vec_int i) {
    return vreinterpretq_f32_s32(i);
}

VEC_INLINE vec_int vec_int_splat(int32_t x) {
    return vdupq_n_s32(x);
}

VEC_INLINE vec_int vec_int_add(vec_int a, vec_int b) {
    return vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

VEC_INLINE vec_int vec_int_sub(vec_int a, vec_int b) {
    return vreinterpretq_s32_u32(vsubq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

VEC_INLINE vec_int vec_to_exponent(vec_int i) {
    return vshlq_n_s32(i, 23);
}

VEC_INLINE vec_int vec_from_exponent(vec_int i) {
    return vreinterpretq_s32_u32(vshrq_n_u32(vreinterpretq_u32_s32(i), 23));
}

VEC_INLINE vec vec_load_byte(const uint32_t *words, int byte) {
    return vcvtq_f32_u32(vandq_u32(vshlq_u32(vld1q_u32(words), vdupq_n_s32(-8 * byte)), vdupq_n_u32(255)));
}

VEC_INLINE vec vec_load_float16(const uint16_t *p) {
#if VEC_AARCH64
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
#else
    const float wide[4] = {rt_from_float16(p[0]), rt_from_float16(p[1]), rt_from_float16(p[2]), rt_from_float16(p[3])};
    return vec_load(wide);
#endif
}

VEC_INLINE vec vec_load_bfloat16(const uint16_t *p) {
    return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(p), 16));
}

VEC_INLINE vec_int vec_int_load_uint8(const uint8_t *p) {
    uint32_t word;
    memcpy(&word, p, sizeof word);
    return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(word)))));
}

VEC_INLINE vec vec_load_int8(const int8_t *p) {
    uint32_t word;
    memcpy(&word, p, sizeof word);
    return vec_from_int(vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(word)))));
}

VEC_INLINE vec vec_load_low_nibbles(const uint8_t *p) {
    return vec_from_int(vandq_s32(vec_int_load_uint8(p), vec_int_splat(15)));
}

VEC_INLINE vec vec_load_high_nibbles(const uint8_t *p) {
    return vec_from_int(vshrq_n_s32(vec_int_load_uint8(p), 4));
}
