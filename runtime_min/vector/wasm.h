/* The vector vocabulary for WebAssembly with SIMD128. docs/runtime.md gives the meaning of each name. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime_min/half.h"
#include "runtime_min/platform.h"

typedef float vec_element;

#include <wasm_simd128.h>
typedef v128_t vec;
typedef v128_t vec_mask;
typedef v128_t vec_int;

#define VEC_LANES 4

#define VEC_FUSED 0

#define VEC_INLINE RT_INLINE

#define VEC_KERNEL RT_FUNCTION RT_NOINLINE

VEC_INLINE vec vec_zero(void) {
    return wasm_f32x4_splat(0);
}

VEC_INLINE vec vec_splat(vec_element x) {
    return wasm_f32x4_splat(x);
}

VEC_INLINE vec_element vec_first(vec v) {
    return wasm_f32x4_extract_lane(v, 0);
}

VEC_INLINE vec_mask vec_mask_first(ptrdiff_t n) {
    return wasm_i32x4_lt(wasm_i32x4_make(0, 1, 2, 3), wasm_i32x4_splat((int32_t)n));
}

VEC_INLINE vec vec_load(const vec_element *p) {
    return wasm_v128_load(p);
}

VEC_INLINE void vec_store(vec_element *p, vec v) {
    wasm_v128_store(p, v);
}

VEC_INLINE vec vec_load_part(const vec_element *p, ptrdiff_t n) {
    if (n >= VEC_LANES) return vec_load(p);
    return wasm_f32x4_make(n > 0 ? p[0] : 0, n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0);
}

VEC_INLINE void vec_store_part(vec_element *p, vec v, ptrdiff_t n) {
    if (n > 0) p[0] = wasm_f32x4_extract_lane(v, 0);
    if (n > 1) p[1] = wasm_f32x4_extract_lane(v, 1);
    if (n > 2) p[2] = wasm_f32x4_extract_lane(v, 2);
    if (n > 3) p[3] = wasm_f32x4_extract_lane(v, 3);
}

VEC_INLINE vec vec_gather(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    return wasm_f32x4_make(n > 0 ? p[0] : 0, n > 1 ? p[stride] : 0, n > 2 ? p[2 * stride] : 0,
                           n > 3 ? p[3 * stride] : 0);
}

VEC_INLINE vec vec_add(vec a, vec b) {
    return wasm_f32x4_add(a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b) {
    return wasm_f32x4_sub(a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b) {
    return wasm_f32x4_mul(a, b);
}

VEC_INLINE vec vec_neg(vec v) {
    return wasm_f32x4_neg(v);
}

VEC_INLINE vec vec_div(vec a, vec b) {
    return wasm_f32x4_div(a, b);
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return vec_add(vec_mul(a, b), c);
}

VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return vec_sub(c, vec_mul(a, b));
}

VEC_INLINE vec vec_max(vec a, vec b) {
    return wasm_f32x4_pmax(b, a);
}

VEC_INLINE vec vec_min(vec a, vec b) {
    return wasm_f32x4_pmin(b, a);
}

VEC_INLINE vec vec_abs(vec v) {
    return wasm_f32x4_abs(v);
}

VEC_INLINE vec vec_sqrt(vec v) {
    return wasm_f32x4_sqrt(v);
}

VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return wasm_f32x4_lt(a, b);
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b) {
    return wasm_f32x4_le(a, b);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return wasm_f32x4_eq(a, b);
}

VEC_INLINE vec vec_select(vec_mask mask, vec a, vec b) {
    return wasm_v128_bitselect(a, b, mask);
}

VEC_INLINE vec vec_round(vec v) {
    return wasm_f32x4_nearest(v);
}

VEC_INLINE vec vec_floor(vec v) {
    return wasm_f32x4_floor(v);
}

VEC_INLINE vec vec_ceil(vec v) {
    return wasm_f32x4_ceil(v);
}

VEC_INLINE vec vec_swap(vec v, int distance) {
    return distance == 2 ? wasm_i32x4_shuffle(v, v, 2, 3, 0, 1) : wasm_i32x4_shuffle(v, v, 1, 0, 3, 2);
}

VEC_INLINE vec vec_zip_low(vec a, vec b) {
    return wasm_i32x4_shuffle(a, b, 0, 4, 1, 5);
}

VEC_INLINE vec vec_zip_high(vec a, vec b) {
    return wasm_i32x4_shuffle(a, b, 2, 6, 3, 7);
}

VEC_INLINE vec_int vec_to_int(vec v) {
    return wasm_i32x4_trunc_sat_f32x4(vec_round(v));
}

VEC_INLINE vec vec_from_int(vec_int i) {
    return wasm_f32x4_convert_i32x4(i);
}

VEC_INLINE vec_int vec_to_bits(vec v) {
    return v;
}

VEC_INLINE vec vec_from_bits(vec_int i) {
    return i;
}

VEC_INLINE vec_int vec_int_splat(int32_t x) {
    return wasm_i32x4_splat(x);
}

VEC_INLINE vec_int vec_int_add(vec_int a, vec_int b) {
    return wasm_i32x4_add(a, b);
}

VEC_INLINE vec_int vec_int_sub(vec_int a, vec_int b) {
    return wasm_i32x4_sub(a, b);
}

VEC_INLINE vec_int vec_to_exponent(vec_int i) {
    return wasm_i32x4_shl(i, 23);
}

VEC_INLINE vec_int vec_from_exponent(vec_int i) {
    return wasm_u32x4_shr(i, 23);
}

VEC_INLINE vec vec_load_byte(const uint32_t *words, int byte) {
    return vec_from_int(wasm_v128_and(wasm_u32x4_shr(wasm_v128_load(words), 8 * byte), vec_int_splat(255)));
}

VEC_INLINE vec vec_load_float16(const uint16_t *p) {
    const float wide[4] = {rt_from_float16(p[0]), rt_from_float16(p[1]), rt_from_float16(p[2]), rt_from_float16(p[3])};
    return vec_load(wide);
}

VEC_INLINE vec vec_load_bfloat16(const uint16_t *p) {
    return wasm_i32x4_shl(wasm_u32x4_load16x4(p), 16);
}

VEC_INLINE vec_int vec_int_load_uint8(const uint8_t *p) {
    return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(p)));
}

VEC_INLINE vec vec_load_int8(const int8_t *p) {
    return vec_from_int(wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(p))));
}

VEC_INLINE vec vec_load_low_nibbles(const uint8_t *p) {
    return vec_from_int(wasm_v128_and(vec_int_load_uint8(p), vec_int_splat(15)));
}

VEC_INLINE vec vec_load_high_nibbles(const uint8_t *p) {
    return vec_from_int(wasm_u32x4_shr(vec_int_load_uint8(p), 4));
}
