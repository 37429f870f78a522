/* The vector vocabulary for plain C: one lane, of any arithmetic type. docs/runtime.md gives the meaning of each name.
 */
#pragma once

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime_min/half.h"
#include "runtime_min/platform.h"

#ifndef VEC_ELEMENT
#define VEC_ELEMENT float
#endif

typedef VEC_ELEMENT vec_element;

typedef vec_element vec;

typedef int vec_mask;

typedef int32_t vec_int;

#define VEC_IS_INTEGER ((vec_element)0.5 == 0)

#define VEC_LANES 1

#define VEC_FUSED 0

#define VEC_INLINE RT_INLINE

#define VEC_KERNEL RT_FUNCTION RT_NOINLINE

/* x87 computes in a wider type, and C compilers round to the element's only when they store. */
VEC_INLINE vec vec_narrow(vec v) {
#if defined(FLT_EVAL_METHOD) && FLT_EVAL_METHOD != 0 && (defined(__i386__) || defined(__x86_64__) || defined(__m68k__))
    volatile vec stored = v;
    return stored;
#else
    return v;
#endif
}

VEC_INLINE vec vec_zero(void) {
    return 0;
}

VEC_INLINE vec vec_splat(vec_element x) {
    return vec_narrow(x);
}

VEC_INLINE vec_element vec_first(vec v) {
    return v;
}

VEC_INLINE vec_mask vec_mask_first(ptrdiff_t n) {
    return n > 0;
}

VEC_INLINE vec vec_load(const vec_element *p) {
    return *p;
}

VEC_INLINE void vec_store(vec_element *p, vec v) {
    *p = v;
}

VEC_INLINE vec vec_load_part(const vec_element *p, ptrdiff_t n) {
    return n > 0 ? *p : 0;
}

VEC_INLINE void vec_store_part(vec_element *p, vec v, ptrdiff_t n) {
    if (n > 0) *p = v;
}

VEC_INLINE vec vec_gather(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    (void)stride;
    return vec_load_part(p, n);
}

/* Integer arithmetic wraps round, as it does in ONNX; signed overflow would be undefined in C. */
VEC_INLINE vec vec_wrap(uint64_t bits) {
    if (sizeof(vec) <= sizeof(uint32_t)) {
        uint32_t low = (uint32_t)bits;
        RT_KEEP_SCALAR(low);
        return (vec)low;
    }
    RT_KEEP_SCALAR(bits);
    return (vec)bits;
}

VEC_INLINE vec vec_add(vec a, vec b) {
    return VEC_IS_INTEGER ? vec_wrap((uint64_t)a + (uint64_t)b) : vec_narrow((vec)(a + b));
}

VEC_INLINE vec vec_sub(vec a, vec b) {
    return VEC_IS_INTEGER ? vec_wrap((uint64_t)a - (uint64_t)b) : vec_narrow((vec)(a - b));
}

VEC_INLINE vec vec_mul(vec a, vec b) {
    return VEC_IS_INTEGER ? vec_wrap((uint64_t)a * (uint64_t)b) : vec_narrow((vec)(a * b));
}

VEC_INLINE vec vec_neg(vec v) {
    return VEC_IS_INTEGER ? vec_sub(0, v) : (vec)-v;
}

/* An integer division never traps: by zero it gives zero, and the most negative number over -1 wraps round. */
VEC_INLINE vec vec_div(vec a, vec b) {
    if (VEC_IS_INTEGER && b == 0) return 0;
    if (VEC_IS_INTEGER && (vec)-1 < 1 && b == (vec)-1) return vec_neg(a);
    return vec_narrow((vec)(a / b));
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return vec_add(vec_mul(a, b), c);
}

VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return vec_sub(c, vec_mul(a, b));
}

VEC_INLINE vec vec_max(vec a, vec b) {
    return a > b ? a : b;
}

VEC_INLINE vec vec_min(vec a, vec b) {
    return a < b ? a : b;
}

VEC_INLINE vec vec_abs(vec v) {
    if (VEC_IS_INTEGER) return v > 0 ? v : vec_neg(v);
    return sizeof v == sizeof(float) ? (vec)fabsf((float)v) : (vec)fabs((double)v);
}

VEC_INLINE vec vec_sqrt(vec v) {
    return sizeof v == sizeof(float) && !VEC_IS_INTEGER ? vec_narrow((vec)sqrtf((float)v))
                                                        : vec_narrow((vec)sqrt((double)v));
}

VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return a < b;
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b) {
    return a <= b;
}

VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return a == b;
}

VEC_INLINE vec vec_select(vec_mask mask, vec a, vec b) {
    return mask ? a : b;
}

VEC_INLINE vec vec_round(vec v) {
    if (VEC_IS_INTEGER) return v;
    return sizeof v == sizeof(float) ? (vec)rintf((float)v) : (vec)rint((double)v);
}

VEC_INLINE vec vec_floor(vec v) {
    if (VEC_IS_INTEGER) return v;
    return sizeof v == sizeof(float) ? (vec)floorf((float)v) : (vec)floor((double)v);
}

VEC_INLINE vec vec_ceil(vec v) {
    if (VEC_IS_INTEGER) return v;
    return sizeof v == sizeof(float) ? (vec)ceilf((float)v) : (vec)ceil((double)v);
}

VEC_INLINE vec vec_swap(vec v, int distance) {
    (void)distance;
    return v;
}

VEC_INLINE vec vec_zip_low(vec a, vec b) {
    (void)b;
    return a;
}

VEC_INLINE vec vec_zip_high(vec a, vec b) {
    (void)a;
    return b;
}

/* This and the functions below are for float alone. */
VEC_INLINE vec_int vec_to_int(vec v) {
    float x = (float)v;
    return fabsf(x) < 1e9f ? (vec_int)(x + copysignf(0.5f, x)) : 0;
}

VEC_INLINE vec vec_from_int(vec_int i) {
    return vec_narrow((vec)i);
}

VEC_INLINE vec_int vec_to_bits(vec v) {
    float x = (float)v;
    vec_int i;
    memcpy(&i, &x, sizeof i);
    return i;
}

VEC_INLINE vec vec_from_bits(vec_int i) {
    float x;
    memcpy(&x, &i, sizeof x);
    return (vec)x;
}

VEC_INLINE vec_int vec_int_splat(int32_t x) {
    return x;
}

VEC_INLINE vec_int vec_int_add(vec_int a, vec_int b) {
    uint32_t sum = (uint32_t)a + (uint32_t)b;
    RT_KEEP_SCALAR(sum);
    return (vec_int)sum;
}

VEC_INLINE vec_int vec_int_sub(vec_int a, vec_int b) {
    return (vec_int)((uint32_t)a - (uint32_t)b);
}

VEC_INLINE vec_int vec_to_exponent(vec_int i) {
    return (vec_int)((uint32_t)i << 23);
}

VEC_INLINE vec_int vec_from_exponent(vec_int i) {
    return (vec_int)((uint32_t)i >> 23);
}

VEC_INLINE vec vec_load_byte(const uint32_t *words, int byte) {
    return (vec)(*words >> 8 * byte & 255);
}

VEC_INLINE vec vec_load_float16(const uint16_t *p) {
    return (vec)rt_from_float16(*p);
}

VEC_INLINE vec vec_load_bfloat16(const uint16_t *p) {
    return (vec)rt_from_bfloat16(*p);
}

VEC_INLINE vec_int vec_int_load_uint8(const uint8_t *p) {
    return *p;
}

VEC_INLINE vec vec_load_int8(const int8_t *p) {
    return (vec)*p;
}

VEC_INLINE vec vec_load_low_nibbles(const uint8_t *p) {
    return vec_from_int(vec_int_load_uint8(p) & 15);
}

VEC_INLINE vec vec_load_high_nibbles(const uint8_t *p) {
    return vec_from_int(vec_int_load_uint8(p) >> 4);
}
