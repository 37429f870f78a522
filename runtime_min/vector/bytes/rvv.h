/* The words for 8-bit integers in RISC-V's V extension. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/bytes.h"
#include "runtime_min/vector/rvv.h"

VEC_INLINE vec_int vec_int_load(const void *p) {
    return *(const vec_stored_int32 *)p;
}

VEC_INLINE vec_int vec_int_short(vec_int i) {
    return i;
}

VEC_INLINE vec_int vec_int_mul(vec_int a, vec_int b) {
    return (vec_int)((vec_unsigned)a * (vec_unsigned)b);
}

VEC_INLINE vec_int vec_int_mul_short(vec_int a, vec_int b) {
    return vec_int_mul(a, b);
}

VEC_INLINE vec_int vec_int_mul_high(vec_int a, vec_int b) {
    typedef VEC_OF(int64_t) wide;
    return __builtin_convertvector(__builtin_convertvector(a, wide) * __builtin_convertvector(b, wide) >> 32, vec_int);
}

VEC_INLINE vec_int vec_int_shift_right(vec_int i, int bits) {
    return i >> bits;
}

VEC_INLINE vec_int vec_int_max(vec_int a, vec_int b) {
    return __builtin_elementwise_max(a, b);
}

VEC_INLINE vec_int vec_int_min(vec_int a, vec_int b) {
    return __builtin_elementwise_min(a, b);
}

VEC_INLINE vec_int vec_load_bytes(const void *p, ptrdiff_t n, int is_signed) {
    uint8_t few[VEC_LANES] = {0};
    if (n < VEC_LANES) p = memcpy(few, p, (size_t)n);
    if (is_signed) return __builtin_convertvector(*(const vec_stored_int8 *)p, vec_int);
    return vec_int_load_uint8((const uint8_t *)p);
}

VEC_INLINE void vec_store_bytes(void *p, vec_int i, ptrdiff_t n, int is_signed) {
    const vec_int level = vec_int_min(vec_int_max(i, is_signed ? -128 : 0), is_signed ? 127 : 255);
    const vec_stored_uint8 bytes = __builtin_convertvector(level, vec_stored_uint8);
    if (n < VEC_LANES) memcpy(p, &bytes, (size_t)n);
    if (n >= VEC_LANES) *(vec_stored_uint8 *)p = bytes;
}
