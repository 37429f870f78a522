/* The words for 16-bit integers in WebAssembly's SIMD128. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/vector/bytes/wasm.h"

typedef v128_t vec_two;

VEC_INLINE void vec_short_store(void *p, vec_short v) {
    wasm_v128_store(p, v);
}

VEC_INLINE vec_short vec_short_add(vec_short a, vec_short b) {
    return wasm_i16x8_add(a, b);
}

VEC_INLINE vec_short vec_short_sub(vec_short a, vec_short b) {
    return wasm_i16x8_sub(a, b);
}

VEC_INLINE vec_short vec_short_of_bytes(const void *p, int flip) {
    return wasm_i16x8_extend_low_i8x16(wasm_v128_xor(wasm_v128_load64_zero(p), wasm_i8x16_splat((int8_t)flip)));
}

VEC_INLINE vec_short vec_short_of_weights(const int8_t *p, int half) {
    const v128_t bytes = wasm_v128_load(p), sorted = wasm_i16x8_shuffle(bytes, bytes, 0, 2, 4, 6, 1, 3, 5, 7);
    return half ? wasm_i16x8_extend_high_i8x16(sorted) : wasm_i16x8_extend_low_i8x16(sorted);
}

VEC_INLINE vec_two vec_two_shorts(const void *p) {
    return wasm_v128_load32_splat(p);
}

VEC_INLINE vec_int vec_short_dot(vec_two two, vec_short weights, vec_int sum) {
    return wasm_i32x4_add(sum, wasm_i32x4_dot_i16x8(two, weights));
}
