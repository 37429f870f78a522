/* The vector vocabulary for RISC-V's V extension. docs/runtime.md gives the meaning of each name.
 *
 * Its own types have no size, so they cannot be in arrays. These are clang's vectors of eight lanes, which take a pair
 * of registers at the least vector length, 128 bits, and are right at any other. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime_min/half.h"
#include "runtime_min/platform.h"

typedef float vec_element;

#define VEC_LANES 8

#define VEC_OF(type) type __attribute__((ext_vector_type(VEC_LANES)))

typedef VEC_OF(float) vec;
typedef VEC_OF(int32_t) vec_int;
typedef VEC_OF(uint32_t) vec_unsigned;
typedef vec_int vec_mask;

/* For pointers that have only their element's alignment. */
#define VEC_IN_MEMORY(type) type __attribute__((ext_vector_type(VEC_LANES), aligned(sizeof(type)), may_alias))
typedef VEC_IN_MEMORY(float) vec_stored;
typedef VEC_IN_MEMORY(int32_t) vec_stored_int32;
typedef VEC_IN_MEMORY(uint16_t) vec_stored_uint16;
typedef VEC_IN_MEMORY(int8_t) vec_stored_int8;
typedef VEC_IN_MEMORY(uint8_t) vec_stored_uint8;

#define VEC_FUSED 1

#define VEC_INLINE RT_INLINE

#define VEC_KERNEL RT_FUNCTION RT_NOINLINE

VEC_INLINE vec vec_splat(vec_element x) {
    return x;
}

VEC_INLINE vec vec_zero(void) {
    return vec_splat(0);
}

VEC_INLINE vec_element vec_first(vec v) {
    return v[0];
}

VEC_INLINE vec_mask vec_mask_first(ptrdiff_t n) {
    const vec_int lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    return lanes < (int32_t)n;
}

VEC_INLINE vec vec_load(const vec_element *p) {
    return *(const vec_stored *)p;
}

VEC_INLINE void vec_store(vec_element *p, vec v) {
    *(vec_stored *)p = v;
}

VEC_INLINE vec vec_gather(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    vec v = vec_zero();
    for (int i = 0; i < VEC_LANES; i++)
        if (i < n) v[i] = p[i * stride];
    return v;
}

VEC_INLINE vec vec_load_part(const vec_element *p, ptrdiff_t n) {
    return n >= VEC_LANES ? vec_load(p) : vec_gather(p, 1, n);
}

VEC_INLINE void vec_store_part(vec_element *p, vec v, ptrdiff_t n) {
    for (int i = 0; i < VEC_LANES; i++)
        if (i < n) p[i] = v[i];
}

VEC_INLINE vec vec_add(vec a, vec b) {
    return a + b;
}

VEC_INLINE vec vec_sub(vec a, vec b) {
    return a - b;
}

VEC_INLINE vec vec_mul(vec a, vec b) {
    return a * b;
}

VEC_INLINE vec vec_neg(vec v) {
    return -v;
}

VEC_INLINE vec vec_div(vec a, vec b) {
    return a / b;
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return __builtin_elementwise_fma(a, b, c);
}

VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return vec_fma(-a, b, c);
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
    return (vec)((mask & (vec_int)a) | (~mask & (vec_int)b));
}

VEC_INLINE vec vec_max(vec a, vec b) {
    return vec_select(a > b, a, b);
}

VEC_INLINE vec vec_min(vec a, vec b) {
    return vec_select(a < b, a, b);
}

VEC_INLINE vec vec_abs(vec v) {
    return __builtin_elementwise_abs(v);
}

VEC_INLINE vec vec_sqrt(vec v) {
    return __builtin_elementwise_sqrt(v);
}

VEC_INLINE vec vec_round(vec v) {
    return __builtin_elementwise_roundeven(v);
}

VEC_INLINE vec vec_floor(vec v) {
    return __builtin_elementwise_floor(v);
}

VEC_INLINE vec vec_ceil(vec v) {
    return __builtin_elementwise_ceil(v);
}

VEC_INLINE vec vec_swap(vec v, int distance) {
    if (distance == 4) return __builtin_shufflevector(v, v, 4, 5, 6, 7, 0, 1, 2, 3);
    if (distance == 2) return __builtin_shufflevector(v, v, 2, 3, 0, 1, 6, 7, 4, 5);
    return __builtin_shufflevector(v, v, 1, 0, 3, 2, 5, 4, 7, 6);
}

VEC_INLINE vec vec_zip_low(vec a, vec b) {
    return __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
}

VEC_INLINE vec vec_zip_high(vec a, vec b) {
    return __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

/* Beside 1.5 * 2^23, a float's last bit is worth 1. */
VEC_INLINE vec_int vec_to_int(vec v) {
    return (vec_int)((vec_unsigned)(v + 12582912.0f) - 0x4b400000);
}

VEC_INLINE vec vec_from_int(vec_int i) {
    return __builtin_convertvector(i, vec);
}

VEC_INLINE vec_int vec_to_bits(vec v) {
    return (vec_int)v;
}

VEC_INLINE vec vec_from_bits(vec_int i) {
    return (vec)i;
}

VEC_INLINE vec_int vec_int_splat(int32_t x) {
    return x;
}

VEC_INLINE vec_int vec_int_add(vec_int a, vec_int b) {
    return (vec_int)((vec_unsigned)a + (vec_unsigned)b);
}

VEC_INLINE vec_int vec_int_sub(vec_int a, vec_int b) {
    return (vec_int)((vec_unsigned)a - (vec_unsigned)b);
}

VEC_INLINE vec_int vec_to_exponent(vec_int i) {
    return (vec_int)((vec_unsigned)i << 23);
}

VEC_INLINE vec_int vec_from_exponent(vec_int i) {
    return (vec_int)((vec_unsigned)i >> 23);
}

VEC_INLINE vec vec_load_byte(const uint32_t *words, int byte) {
    const vec_int all = *(const vec_stored_int32 *)words;
    return vec_from_int(all >> 8 * byte & 255);
}

/* Halves need an extension of their own. Moved into a float's bits, each is 2^112 too small, or else not finite. */
VEC_INLINE vec vec_load_float16(const uint16_t *p) {
    const vec_unsigned halves = __builtin_convertvector(*(const vec_stored_uint16 *)p, vec_unsigned);
    const vec_unsigned moved = (halves & 0x7fff) << 13;
    const vec size = vec_select(moved >= 0x7c00 << 13, (vec)(moved | 0x7f800000), (vec)moved * 5.192296858534828e33f);
    return (vec)((vec_unsigned)size | (halves & 0x8000) << 16);
}

VEC_INLINE vec vec_load_bfloat16(const uint16_t *p) {
    return (vec)(__builtin_convertvector(*(const vec_stored_uint16 *)p, vec_unsigned) << 16);
}

VEC_INLINE vec_int vec_int_load_uint8(const uint8_t *p) {
    return __builtin_convertvector(*(const vec_stored_uint8 *)p, vec_int);
}

VEC_INLINE vec vec_load_int8(const int8_t *p) {
    return __builtin_convertvector(*(const vec_stored_int8 *)p, vec);
}

VEC_INLINE vec vec_load_low_nibbles(const uint8_t *p) {
    return vec_from_int(vec_int_load_uint8(p) & 15);
}

VEC_INLINE vec vec_load_high_nibbles(const uint8_t *p) {
    return vec_from_int(vec_int_load_uint8(p) >> 4);
}
