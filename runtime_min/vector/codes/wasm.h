/* The words for weights of 4 and 8 bits in WebAssembly's SIMD128. They work as SSE2's do. */
#pragma once

#include "runtime_min/vector/dot/wasm.h"

typedef vec_weights vec_quad, vec_codes;

VEC_INLINE vec_quad vec_load_quad(const int8_t *p, int quad) {
    const v128_t bytes = wasm_v128_load32_splat(p + 4 * quad);
    const vec_quad halves = {wasm_i16x8_shr(wasm_i16x8_shl(bytes, 8), 8), wasm_i16x8_shr(bytes, 8)};
    return halves;
}

VEC_INLINE vec_codes vec_load_codes(const int8_t *p) {
    return vec_load_weights(p);
}

VEC_INLINE vec_codes vec_load_nibbles(const uint8_t *p, int is_high) {
    const v128_t bytes = wasm_u16x8_shr(wasm_v128_load(p), is_high ? 4 : 0), mask = wasm_i16x8_splat(15);
    const vec_codes codes = {wasm_v128_and(bytes, mask), wasm_v128_and(wasm_u16x8_shr(bytes, 8), mask)};
    return codes;
}

VEC_INLINE vec_int vec_codes_dot(vec_quad x, vec_codes w, vec_int sum) {
    return vec_int_add(sum, vec_int_add(wasm_i32x4_dot_i16x8(w.even, x.even), wasm_i32x4_dot_i16x8(w.odd, x.odd)));
}
