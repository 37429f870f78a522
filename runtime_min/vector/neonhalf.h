/* The vector vocabulary for float16 on AArch64, as far as the kernels of --arithmetic f16 use it. An element is held as
 * its bits. The arithmetic is in assembly, since compilers give the intrinsics only to flags that enable them. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime_min/half.h"
#include "runtime_min/platform.h"

typedef uint16_t vec_element;

#include <arm_neon.h>
typedef uint16x8_t vec;
typedef uint16x8_t vec_mask;

#define VEC_LANES 8

#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
#define VEC_TARGET
#define VEC_ASSEMBLE(text) text
#elif defined(__clang__)
#define VEC_TARGET RT_TARGET("fullfp16")
#define VEC_ASSEMBLE(text) text
#else
#define VEC_TARGET RT_TARGET("+fp16")
#define VEC_ASSEMBLE(text) ".arch armv8.4-a+crypto+fp16+sve\n\t" text
#endif

#define VEC_INLINE RT_INLINE VEC_TARGET

#define VEC_KERNEL RT_FUNCTION RT_NOINLINE VEC_TARGET

/* The body of a word of one operand, or of two. */
#define VEC_OF_ONE(instruction, a)                                                                                     \
    vec result;                                                                                                        \
    __asm__(VEC_ASSEMBLE(instruction " %0.8h, %1.8h") : "=w"(result) : "w"(a));                                        \
    return result
#define VEC_OF_TWO(instruction, a, b)                                                                                  \
    vec result;                                                                                                        \
    __asm__(VEC_ASSEMBLE(instruction " %0.8h, %1.8h, %2.8h") : "=w"(result) : "w"(a), "w"(b));                         \
    return result

VEC_INLINE vec vec_zero(void) {
    return vdupq_n_u16(0);
}

VEC_INLINE vec vec_splat(float x) {
    return vdupq_n_u16(rt_to_float16(x));
}

VEC_INLINE vec vec_broadcast(const vec_element *p) {
    return vld1q_dup_u16(p);
}

VEC_INLINE vec vec_load(const vec_element *p) {
    return vld1q_u16(p);
}

VEC_INLINE void vec_store(vec_element *p, vec v) {
    vst1q_u16(p, v);
}

VEC_INLINE vec vec_gather(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    vec_element lanes[VEC_LANES] = {0};
    for (ptrdiff_t i = 0; i < n && i < VEC_LANES; i++) lanes[i] = p[i * stride];
    return vec_load(lanes);
}

/* Up to four elements. */
VEC_INLINE uint16x4_t vec_load_few(const vec_element *p, ptrdiff_t n) {
    uint64_t bits = 0;
    if (n >= 4) return vld1_u16(p);
    if (n > 0) memcpy(&bits, p, (size_t)n * sizeof *p);
    return vcreate_u16(bits);
}

VEC_INLINE vec vec_load_part(const vec_element *p, ptrdiff_t n) {
    return vcombine_u16(vec_load_few(p, n), n > 4 ? vec_load_few(p + 4, n - 4) : vdup_n_u16(0));
}

VEC_INLINE void vec_store_few(vec_element *p, uint16x4_t four, ptrdiff_t n) {
    const uint64_t bits = vget_lane_u64(vreinterpret_u64_u16(four), 0);
    if (n >= 4) vst1_u16(p, four);
    if (n == 2 || n == 3) memcpy(p, &bits, 2 * sizeof *p);
    if (n == 1) vst1_lane_u16(p, four, 0);
    if (n == 3) vst1_lane_u16(p + 2, four, 2);
}

VEC_INLINE void vec_store_part(vec_element *p, vec v, ptrdiff_t n) {
    vec_store_few(p, vget_low_u16(v), n);
    if (n > 4) vec_store_few(p + 4, vget_high_u16(v), n - 4);
}

VEC_INLINE vec vec_load_float32(const float *p, ptrdiff_t stride, ptrdiff_t n) {
    float lanes[VEC_LANES] = {0};
    const float *const from = stride == 1 && n == VEC_LANES ? p : lanes;
    for (ptrdiff_t i = 0; (stride != 1 || n < VEC_LANES) && i < n; i++) lanes[i] = p[i * stride];
    return vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(vld1q_f32(from)), vld1q_f32(from + 4)));
}

VEC_INLINE void vec_store_float32(float *p, ptrdiff_t stride, vec v, ptrdiff_t n) {
    float lanes[VEC_LANES];
    float *const to = stride == 1 && n == VEC_LANES ? p : lanes;
    vst1q_f32(to, vcvt_f32_f16(vreinterpret_f16_u16(vget_low_u16(v))));
    vst1q_f32(to + 4, vcvt_high_f32_f16(vreinterpretq_f16_u16(v)));
    for (ptrdiff_t i = 0; (stride != 1 || n < VEC_LANES) && i < n; i++) p[i * stride] = lanes[i];
}

VEC_INLINE vec vec_add(vec a, vec b) {
    VEC_OF_TWO("fadd", a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b) {
    VEC_OF_TWO("fsub", a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b) {
    VEC_OF_TWO("fmul", a, b);
}

VEC_INLINE vec vec_div(vec a, vec b) {
    VEC_OF_TWO("fdiv", a, b);
}

VEC_INLINE vec vec_max(vec a, vec b) {
    VEC_OF_TWO("fmax", a, b);
}

VEC_INLINE vec vec_min(vec a, vec b) {
    VEC_OF_TWO("fmin", a, b);
}

VEC_INLINE vec vec_neg(vec v) {
    VEC_OF_ONE("fneg", v);
}

VEC_INLINE vec vec_abs(vec v) {
    VEC_OF_ONE("fabs", v);
}

VEC_INLINE vec vec_round(vec v) {
    VEC_OF_ONE("frintn", v);
}

VEC_INLINE vec vec_to_whole(vec v) {
    VEC_OF_ONE("fcvtns", v);
}

VEC_INLINE vec_mask vec_less(vec a, vec b) {
    VEC_OF_TWO("fcmgt", b, a);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    VEC_OF_TWO("fcmeq", a, b);
}

VEC_INLINE vec vec_select(vec_mask mask, vec a, vec b) {
    return vbslq_u16(mask, a, b);
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    __asm__(VEC_ASSEMBLE("fmla %0.8h, %1.8h, %2.8h") : "+w"(c) : "w"(a), "w"(b));
    return c;
}

typedef struct {
    vec four;
    int lane;
} vec_lane;

VEC_INLINE vec_lane vec_lane_of(const vec_element *p, int lane, int n) {
    const vec_lane taken = {vcombine_u16(n == 4 ? vld1_u16(p) : vcreate_u16(p[lane]), vdup_n_u16(0)),
                            n == 4 ? lane : 0};
    return taken;
}

/* Volatile, or gcc reorders the steps and runs out of registers. Only the first sixteen can give a lane. */
VEC_INLINE vec vec_fma_lane(vec_lane a, vec b, vec c) {
    if (a.lane == 0) __asm__ __volatile__(VEC_ASSEMBLE("fmla %0.8h, %1.8h, %2.h[0]") : "+w"(c) : "w"(b), "x"(a.four));
    if (a.lane == 1) __asm__ __volatile__(VEC_ASSEMBLE("fmla %0.8h, %1.8h, %2.h[1]") : "+w"(c) : "w"(b), "x"(a.four));
    if (a.lane == 2) __asm__ __volatile__(VEC_ASSEMBLE("fmla %0.8h, %1.8h, %2.h[2]") : "+w"(c) : "w"(b), "x"(a.four));
    if (a.lane == 3) __asm__ __volatile__(VEC_ASSEMBLE("fmla %0.8h, %1.8h, %2.h[3]") : "+w"(c) : "w"(b), "x"(a.four));
    return c;
}

VEC_INLINE vec vec_zip_low(vec a, vec b) {
    return vzip1q_u16(a, b);
}

VEC_INLINE vec vec_zip_high(vec a, vec b) {
    return vzip2q_u16(a, b);
}

/* p * 2^n, for a whole number n. */
VEC_INLINE vec vec_scale_by_power(vec p, vec n) {
    return vaddq_u16(p, vshlq_n_u16(vec_to_whole(n), 10));
}
