/* The 8-bit vocabulary for WebAssembly's SIMD128. docs/integers.md gives the meaning of each name. */
#pragma once

#include "runtime_min/vector/wasm.h"

enum { VEC_PATCH_BYTES = 2, VEC_PATCH_BIAS = 0 };

typedef struct {
    v128_t even, odd;
} vec_weights;

VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    for (ptrdiff_t i = 0; i < n; i += 4) {
        v128_t narrow = wasm_v128_xor(wasm_v128_load32_zero(bytes + i), wasm_i8x16_splat((int8_t)flip));
        v128_t wide = wasm_i16x8_extend_low_i8x16(narrow);
        wasm_v128_store64_lane(patch + 2 * i, wasm_i16x8_shuffle(wide, wide, 0, 2, 1, 3, 4, 5, 6, 7), 0);
    }
}

VEC_INLINE vec_int vec_int_load(const void *p) {
    return wasm_v128_load(p);
}

VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    vec_weights weights = {wasm_i16x8_shr(wasm_i16x8_shl(wasm_v128_load(p), 8), 8),
                           wasm_i16x8_shr(wasm_v128_load(p), 8)};
    return weights;
}

VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    sum = wasm_i32x4_add(sum, wasm_i32x4_dot_i16x8(weights.even, wasm_v128_load32_splat(patch)));
    return wasm_i32x4_add(sum, wasm_i32x4_dot_i16x8(weights.odd, wasm_v128_load32_splat(patch + 4)));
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
    int32_t bits = (int32_t)rt_load_few_bytes(p, n);
    v128_t bytes = wasm_i32x4_splat(bits);
    return wasm_i32x4_extend_low_i16x8(is_signed ? wasm_i16x8_extend_low_i8x16(bytes)
                                                 : wasm_u16x8_extend_low_u8x16(bytes));
}

VEC_INLINE void vec_store_bytes(void *p, vec_int i, ptrdiff_t n, int is_signed) {
    v128_t words = wasm_i16x8_narrow_i32x4(i, i);
    v128_t bytes = is_signed ? wasm_i8x16_narrow_i16x8(words, words) : wasm_u8x16_narrow_i16x8(words, words);
    int32_t bits = wasm_i32x4_extract_lane(bytes, 0);
    memcpy(p, &bits, (size_t)n);
}
