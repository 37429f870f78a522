/* The dot product of bytes in WebAssembly's SIMD128. */
#pragma once

#include "runtime_min/vector/bytes/wasm.h"

enum { VEC_PATCH_BYTES = 2, VEC_PATCH_BIAS = 0 };

typedef struct {
    v128_t even, odd;
} vec_weights;

VEC_INLINE v128_t vec_widened(v128_t bytes, int flip) {
    const v128_t wide = wasm_i16x8_extend_low_i8x16(wasm_v128_xor(bytes, wasm_i8x16_splat((int8_t)flip)));
    return wasm_i16x8_shuffle(wide, wide, 0, 2, 1, 3, 4, 6, 5, 7);
}

VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    const ptrdiff_t whole = n & ~(ptrdiff_t)7;
    for (ptrdiff_t i = 0; i < whole; i += 8)
        wasm_v128_store(patch + 2 * i, vec_widened(wasm_v128_load64_zero(bytes + i), flip));
    if (whole < n)
        wasm_v128_store64_lane(patch + 2 * whole, vec_widened(wasm_v128_load32_zero(bytes + whole), flip), 0);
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
