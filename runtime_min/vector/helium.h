/* The vector vocabulary for Arm's Helium (MVE with floats). docs/runtime.md gives the meaning of each name. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime_min/half.h"
#include "runtime_min/platform.h"

typedef float vec_element;

#include <arm_mve.h>
typedef float32x4_t vec;
typedef mve_pred16_t vec_mask;
typedef int32x4_t vec_int;

#define VEC_LANES 4

#define VEC_FUSED 1

#define VEC_INLINE RT_INLINE

#define VEC_KERNEL RT_FUNCTION RT_NOINLINE

VEC_INLINE vec vec_of(float a, float b, float c, float d) {
    const vec v = {a, b, c, d};
    return v;
}

VEC_INLINE vec vec_splat(vec_element x) {
    return vdupq_n_f32(x);
}

VEC_INLINE vec vec_zero(void) {
    return vec_splat(0);
}

VEC_INLINE vec_element vec_first(vec v) {
    return v[0];
}

VEC_INLINE vec_mask vec_mask_first(ptrdiff_t n) {
    return vctp32q((uint32_t)rt_max(n, 0));
}

/* gcc 12 takes an intrinsic that moves floats, or that widens or narrows, to touch only its first element, and lets
   other accesses pass it. So whole vectors go by a pointer, and the rest stand between fences. */
typedef vec __attribute__((aligned(4), may_alias)) vec_stored;

VEC_INLINE void vec_fence(void) {
    __asm__ __volatile__("" : : : "memory");
}

VEC_INLINE vec vec_load(const vec_element *p) {
    return *(const vec_stored *)(const void *)p;
}

VEC_INLINE void vec_store(vec_element *p, vec v) {
    *(vec_stored *)(void *)p = v;
}

VEC_INLINE vec vec_load_part(const vec_element *p, ptrdiff_t n) {
    vec_fence();
    const vec v = vldrwq_z_f32(p, vec_mask_first(n));
    vec_fence();
    return v;
}

/* By lanes: gcc 12 describes a predicated store as one of the whole vector. */
VEC_INLINE void vec_store_part(vec_element *p, vec v, ptrdiff_t n) {
    if (n > 0) p[0] = v[0];
    if (n > 1) p[1] = v[1];
    if (n > 2) p[2] = v[2];
    if (n > 3) p[3] = v[3];
}

VEC_INLINE vec vec_gather(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    return vec_of(n > 0 ? p[0] : 0, n > 1 ? p[stride] : 0, n > 2 ? p[2 * stride] : 0, n > 3 ? p[3 * stride] : 0);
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

VEC_INLINE vec vec_div(vec a, vec b) {
    return vec_of(a[0] / b[0], a[1] / b[1], a[2] / b[2], a[3] / b[3]);
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return vfmaq_f32(c, a, b);
}

VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return vfmsq_f32(c, a, b);
}

/* The bits of a float, which stay in an integer register. */
typedef uint32_t __attribute__((may_alias)) vec_scalar;

VEC_INLINE vec_scalar vec_load_scalar(const vec_element *p) {
    return *(const vec_scalar *)(const void *)p;
}

/* Volatile, or gcc reorders a tile's steps and runs out of registers. */
VEC_INLINE vec vec_fma_scalar(vec_scalar a, vec b, vec c) {
    __asm__ __volatile__("vfma.f32 %q0, %q1, %2" : "+w"(c) : "w"(b), "r"(a));
    return c;
}

VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return vcmpgtq_f32(b, a);
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b) {
    return vcmpgeq_f32(b, a);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return vcmpeqq_f32(a, b);
}

/* The mask is hidden, since gcc 12 extends the sign of one that it knows, and turns 0x00ff into 0xffff. */
VEC_INLINE vec vec_select(vec_mask mask, vec a, vec b) {
    __asm__("" : "+r"(mask));
    return vpselq_f32(a, b, mask);
}

VEC_INLINE vec vec_max(vec a, vec b) {
    return vec_select(vec_less(b, a), a, b);
}

VEC_INLINE vec vec_min(vec a, vec b) {
    return vec_select(vec_less(a, b), a, b);
}

VEC_INLINE vec vec_abs(vec v) {
    return vabsq_f32(v);
}

VEC_INLINE vec vec_sqrt(vec v) {
    return vec_of(sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3]));
}

VEC_INLINE vec vec_round(vec v) {
    return vrndnq_f32(v);
}

VEC_INLINE vec vec_floor(vec v) {
    return vrndmq_f32(v);
}

VEC_INLINE vec vec_ceil(vec v) {
    return vrndpq_f32(v);
}

VEC_INLINE vec vec_swap(vec v, int distance) {
    return distance == 2 ? vec_of(v[2], v[3], v[0], v[1]) : vec_of(v[1], v[0], v[3], v[2]);
}

VEC_INLINE vec vec_zip_low(vec a, vec b) {
    return vec_of(a[0], b[0], a[1], b[1]);
}

VEC_INLINE vec vec_zip_high(vec a, vec b) {
    return vec_of(a[2], b[2], a[3], b[3]);
}

VEC_INLINE vec_int vec_to_int(vec v) {
    return vcvtnq_s32_f32(v);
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
    return (vec_int)((uint32x4_t)a + (uint32x4_t)b);
}

VEC_INLINE vec_int vec_int_sub(vec_int a, vec_int b) {
    return (vec_int)((uint32x4_t)a - (uint32x4_t)b);
}

VEC_INLINE vec_int vec_to_exponent(vec_int i) {
    return vshlq_n_s32(i, 23);
}

VEC_INLINE vec_int vec_from_exponent(vec_int i) {
    return (vec_int)vshrq_n_u32((uint32x4_t)i, 23);
}

VEC_INLINE vec vec_load_byte(const uint32_t *words, int byte) {
    return vcvtq_f32_u32(vandq_u32(vshlq_r_u32(vldrwq_u32(words), -8 * byte), vdupq_n_u32(255)));
}

/* The assembler of binutils 2.40 encodes the wrong registers for this conversion, unless both are q0. */
VEC_INLINE vec vec_load_float16(const uint16_t *p) {
    vec v;
    __asm__("vmov q0, %q1\n\tvcvtb.f32.f16 q0, q0\n\tvmov %q0, q0" : "=w"(v) : "w"(vldrhq_u32(p)) : "q0");
    return v;
}

VEC_INLINE vec vec_load_bfloat16(const uint16_t *p) {
    return vreinterpretq_f32_u32(vshlq_n_u32(vldrhq_u32(p), 16));
}

VEC_INLINE vec_int vec_int_load_uint8(const uint8_t *p) {
    vec_fence();
    const vec_int i = (vec_int)vldrbq_u32(p);
    vec_fence();
    return i;
}

VEC_INLINE vec vec_load_int8(const int8_t *p) {
    return vec_from_int(vldrbq_s32(p));
}

VEC_INLINE vec vec_load_low_nibbles(const uint8_t *p) {
    return vec_from_int(vandq_s32(vec_int_load_uint8(p), vec_int_splat(15)));
}

VEC_INLINE vec vec_load_high_nibbles(const uint8_t *p) {
    return vec_from_int(vshrq_n_s32(vec_int_load_uint8(p), 4));
}
