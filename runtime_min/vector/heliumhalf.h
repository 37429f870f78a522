/* The vector vocabulary for float16 in Helium, as far as the kernels of --arithmetic f16 use it. An element is held as
 * its bits, since gcc has the type of a half only with a flag. So the arithmetic is in assembly. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime_min/half.h"
#include "runtime_min/platform.h"

typedef uint16_t vec_element;

#include <arm_mve.h>
typedef uint16x8_t vec;
typedef mve_pred16_t vec_mask;

#define VEC_LANES 8

#define VEC_INLINE RT_INLINE

#define VEC_KERNEL RT_FUNCTION RT_NOINLINE

/* The body of a word of one operand, of two, or of a comparison. */
#define VEC_OF_ONE(instruction, a)                                                                                     \
    vec result;                                                                                                        \
    __asm__(instruction " %q0, %q1" : "=w"(result) : "w"(a));                                                          \
    return result
#define VEC_OF_TWO(instruction, a, b)                                                                                  \
    vec result;                                                                                                        \
    __asm__(instruction " %q0, %q1, %q2" : "=w"(result) : "w"(a), "w"(b));                                             \
    return result
#define VEC_COMPARE(condition, a, b)                                                                                   \
    uint32_t mask, kept;                                                                                               \
    __asm__("vmrs %1, p0\n\tvcmp.f16 " condition ", %q2, %q3\n\tvmrs %0, p0\n\tvmsr p0, %1"                            \
            : "=r"(mask), "=&r"(kept)                                                                                  \
            : "w"(a), "w"(b));                                                                                         \
    return (vec_mask)mask

VEC_INLINE vec vec_zero(void) {
    return vdupq_n_u16(0);
}

VEC_INLINE vec vec_splat(float x) {
    return vdupq_n_u16(rt_to_float16(x));
}

VEC_INLINE vec vec_broadcast(const vec_element *p) {
    return vdupq_n_u16(*p);
}

VEC_INLINE vec vec_load(const vec_element *p) {
    return vldrhq_u16(p);
}

VEC_INLINE void vec_store(vec_element *p, vec v) {
    vstrhq_u16(p, v);
}

VEC_INLINE vec vec_gather(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    vec_element lanes[VEC_LANES] = {0};
    for (ptrdiff_t i = 0; i < n && i < VEC_LANES; i++) lanes[i] = p[i * stride];
    return vec_load(lanes);
}

VEC_INLINE vec vec_load_part(const vec_element *p, ptrdiff_t n) {
    return vec_gather(p, 1, n);
}

VEC_INLINE void vec_store_part(vec_element *p, vec v, ptrdiff_t n) {
    vec_element lanes[VEC_LANES];
    vec_store(lanes, v);
    for (ptrdiff_t i = 0; i < n && i < VEC_LANES; i++) p[i] = lanes[i];
}

/* Conversions take the even lanes alone, so the halves are narrowed and widened through memory. They keep to
   q0, for the reason that helium.h gives. */
VEC_INLINE vec vec_load_float32(const float *p, ptrdiff_t stride, ptrdiff_t n) {
    float lanes[VEC_LANES] = {0};
    const float *const from = stride == 1 && n == VEC_LANES ? p : lanes;
    vec_element halves[VEC_LANES];
    for (ptrdiff_t i = 0; (stride != 1 || n < VEC_LANES) && i < n; i++) lanes[i] = p[i * stride];
    __asm__ __volatile__("vldrw.32 q0, [%1]\n\tvcvtb.f16.f32 q0, q0\n\tvstrh.32 q0, [%0]\n\t"
                         "vldrw.32 q0, [%1, #16]\n\tvcvtb.f16.f32 q0, q0\n\tvstrh.32 q0, [%0, #8]"
                         :
                         : "l"(halves), "r"(from)
                         : "q0", "memory");
    return vec_load(halves);
}

VEC_INLINE void vec_store_float32(float *p, ptrdiff_t stride, vec v, ptrdiff_t n) {
    float lanes[VEC_LANES];
    float *const to = stride == 1 && n == VEC_LANES ? p : lanes;
    vec_element halves[VEC_LANES];
    vec_store(halves, v);
    __asm__ __volatile__("vldrh.u32 q0, [%0]\n\tvcvtb.f32.f16 q0, q0\n\tvstrw.32 q0, [%1]\n\t"
                         "vldrh.u32 q0, [%0, #8]\n\tvcvtb.f32.f16 q0, q0\n\tvstrw.32 q0, [%1, #16]"
                         :
                         : "l"(halves), "r"(to)
                         : "q0", "memory");
    for (ptrdiff_t i = 0; (stride != 1 || n < VEC_LANES) && i < n; i++) p[i * stride] = lanes[i];
}

VEC_INLINE vec vec_add(vec a, vec b) {
    VEC_OF_TWO("vadd.f16", a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b) {
    VEC_OF_TWO("vsub.f16", a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b) {
    VEC_OF_TWO("vmul.f16", a, b);
}

/* Helium has no division. */
VEC_INLINE vec vec_div(vec a, vec b) {
    float over[VEC_LANES], under[VEC_LANES];
    vec_store_float32(over, 1, a, VEC_LANES), vec_store_float32(under, 1, b, VEC_LANES);
    for (int i = 0; i < VEC_LANES; i++) over[i] /= under[i];
    return vec_load_float32(over, 1, VEC_LANES);
}

VEC_INLINE vec vec_neg(vec v) {
    VEC_OF_ONE("vneg.f16", v);
}

VEC_INLINE vec vec_abs(vec v) {
    VEC_OF_ONE("vabs.f16", v);
}

VEC_INLINE vec vec_round(vec v) {
    VEC_OF_ONE("vrintn.f16", v);
}

VEC_INLINE vec vec_to_whole(vec v) {
    VEC_OF_ONE("vcvtn.s16.f16", v);
}

/* gcc cannot be told that assembly changes the predicate, so these put it back. */
VEC_INLINE vec_mask vec_less(vec a, vec b) {
    VEC_COMPARE("gt", b, a);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    VEC_COMPARE("eq", a, b);
}

VEC_INLINE vec vec_select(vec_mask mask, vec a, vec b) {
    return vpselq_u16(a, b, mask);
}

VEC_INLINE vec vec_max(vec a, vec b) {
    return vec_select(vec_less(b, a), a, b);
}

VEC_INLINE vec vec_min(vec a, vec b) {
    return vec_select(vec_less(a, b), a, b);
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    __asm__("vfma.f16 %q0, %q1, %q2" : "+w"(c) : "w"(a), "w"(b));
    return c;
}

typedef uint32_t vec_scalar;

VEC_INLINE vec_scalar vec_load_scalar(const vec_element *p) {
    return *p;
}

/* Volatile, or gcc reorders a tile's steps and runs out of registers. */
VEC_INLINE vec vec_fma_scalar(vec_scalar a, vec b, vec c) {
    __asm__ __volatile__("vfma.f16 %q0, %q1, %2" : "+w"(c) : "w"(b), "r"(a));
    return c;
}

VEC_INLINE vec vec_zip_low(vec a, vec b) {
    const vec v = {a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]};
    return v;
}

VEC_INLINE vec vec_zip_high(vec a, vec b) {
    const vec v = {a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
    return v;
}

/* p * 2^n, for a whole number n. */
VEC_INLINE vec vec_scale_by_power(vec p, vec n) {
    return vaddq_u16(p, vshlq_n_u16(vec_to_whole(n), 10));
}
