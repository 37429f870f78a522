/* The dot product of bytes in WebAssembly's SIMD128. */
#pragma once

#include "runtime_min/vector/bytes/wasm.h"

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

VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    vec_weights weights = {wasm_i16x8_shr(wasm_i16x8_shl(wasm_v128_load(p), 8), 8),
                           wasm_i16x8_shr(wasm_v128_load(p), 8)};
    return weights;
}

VEC_INLINE vec_int vec_dot(vec_int sum, vec_weights weights, const char *patch) {
    sum = wasm_i32x4_add(sum, wasm_i32x4_dot_i16x8(weights.even, wasm_v128_load32_splat(patch)));
    return wasm_i32x4_add(sum, wasm_i32x4_dot_i16x8(weights.odd, wasm_v128_load32_splat(patch + 4)));
}
