/* The words for 8-bit integers in WebAssembly's SIMD128. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/bytes.h"
#include "runtime_min/vector/wasm.h"

VEC_INLINE vec_int vec_int_load(const void *p) {
    return wasm_v128_load(p);
}

VEC_INLINE vec_int vec_int_short(vec_int i) {
    return wasm_v128_and(i, wasm_i32x4_splat(0xffff));
}

VEC_INLINE vec_int vec_int_mul_short(vec_int a, vec_int b) {
    return wasm_i32x4_dot_i16x8(a, b);
}

VEC_INLINE vec_int vec_int_mul(vec_int a, vec_int b) {
    return wasm_i32x4_mul(a, b);
}

VEC_INLINE vec_int vec_int_mul_high(vec_int a, vec_int b) {
    return wasm_i32x4_shuffle(wasm_i64x2_extmul_low_i32x4(a, b), wasm_i64x2_extmul_high_i32x4(a, b), 1, 3, 5, 7);
}

VEC_INLINE vec_int vec_int_shift_right(vec_int i, int bits) {
    return wasm_i32x4_shr(i, (uint32_t)bits);
}

VEC_INLINE vec_int vec_int_max(vec_int a, vec_int b) {
    return wasm_i32x4_max(a, b);
}

VEC_INLINE vec_int vec_int_min(vec_int a, vec_int b) {
    return wasm_i32x4_min(a, b);
}

VEC_INLINE vec_int vec_load_bytes(const void *p, ptrdiff_t n, int is_signed) {
    v128_t bytes = n < VEC_LANES ? wasm_i32x4_splat((int32_t)rt_load_few_bytes(p, n)) : wasm_v128_load32_zero(p);
    return wasm_i32x4_extend_low_i16x8(is_signed ? wasm_i16x8_extend_low_i8x16(bytes)
                                                 : wasm_u16x8_extend_low_u8x16(bytes));
}

VEC_INLINE void vec_store_bytes(void *p, vec_int i, ptrdiff_t n, int is_signed) {
    v128_t words = wasm_i16x8_narrow_i32x4(i, i);
    v128_t bytes = is_signed ? wasm_i8x16_narrow_i16x8(words, words) : wasm_u8x16_narrow_i16x8(words, words);
    int32_t bits = wasm_i32x4_extract_lane(bytes, 0);
    memcpy(p, &bits, (size_t)n);
}

typedef v128_t vec_short;

typedef struct {
    vec_int low, high;
} vec_pair;

VEC_INLINE vec_short vec_short_load_bytes(const void *p, int zero, int is_signed) {
    return wasm_i16x8_sub(is_signed ? wasm_i16x8_load8x8(p) : wasm_u16x8_load8x8(p), wasm_i16x8_splat((int16_t)zero));
}

VEC_INLINE vec_pair vec_pair_load(const int32_t *p) {
    const vec_pair pair = {vec_int_load(p), vec_int_load(p + VEC_LANES)};
    return pair;
}

/* A difference of bytes times a signed byte fits 16 bits. */
VEC_INLINE vec_pair vec_short_mul_add(vec_short a, vec_short b, vec_pair sums) {
    const vec_short products = wasm_i16x8_mul(a, b);
    sums.low = vec_int_add(sums.low, wasm_i32x4_extend_low_i16x8(products));
    sums.high = vec_int_add(sums.high, wasm_i32x4_extend_high_i16x8(products));
    return sums;
}

VEC_INLINE void vec_store_byte_pair(void *p, vec_int low, vec_int high, int is_signed) {
    const v128_t words = wasm_i16x8_narrow_i32x4(low, high);
    wasm_v128_store64_lane(p, is_signed ? wasm_i8x16_narrow_i16x8(words, words) : wasm_u8x16_narrow_i16x8(words, words),
                           0);
}
