/* The words for 8-bit integers in plain C. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/bytes.h"
#include "runtime_min/vector/portable.h"

VEC_INLINE vec_int vec_int_load(const void *p) {
    return (vec_int) * (const int32_t *)p;
}

VEC_INLINE vec_int vec_int_short(vec_int i) {
    return i;
}

VEC_INLINE vec_int vec_int_mul(vec_int a, vec_int b) {
    return (vec_int)((uint32_t)a * (uint32_t)b);
}

VEC_INLINE vec_int vec_int_mul_short(vec_int a, vec_int b) {
    return vec_int_mul(a, b);
}

VEC_INLINE vec_int vec_int_mul_high(vec_int a, vec_int b) {
    return (vec_int)((int64_t)(int32_t)a * (int32_t)b >> 32);
}

VEC_INLINE vec_int vec_int_shift_right(vec_int i, int bits) {
    return (vec_int)((int32_t)i >> bits);
}

VEC_INLINE vec_int vec_int_max(vec_int a, vec_int b) {
    return (int32_t)a > (int32_t)b ? a : b;
}

VEC_INLINE vec_int vec_int_min(vec_int a, vec_int b) {
    return (int32_t)a < (int32_t)b ? a : b;
}

VEC_INLINE vec_int vec_load_bytes(const void *p, ptrdiff_t n, int is_signed) {
    (void)n;
    return (vec_int)(is_signed ? *(const int8_t *)p : *(const uint8_t *)p);
}

VEC_INLINE void vec_store_bytes(void *p, vec_int i, ptrdiff_t n, int is_signed) {
    (void)n;
    *(uint8_t *)p = (uint8_t)vec_int_min(vec_int_max(i, is_signed ? -128 : 0), is_signed ? 127 : 255);
}
