/* The words for 8-bit integers in Helium. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/bytes.h"
#include "runtime_min/vector/helium.h"

VEC_INLINE vec_int vec_int_load(const void *p) {
    return vec_to_bits(vec_load((const vec_element *)p));
}

VEC_INLINE vec_int vec_int_short(vec_int i) {
    return i;
}

VEC_INLINE vec_int vec_int_mul(vec_int a, vec_int b) {
    return (vec_int)((uint32x4_t)a * (uint32x4_t)b);
}

VEC_INLINE vec_int vec_int_mul_short(vec_int a, vec_int b) {
    return vec_int_mul(a, b);
}

VEC_INLINE vec_int vec_int_mul_high(vec_int a, vec_int b) {
    return vmulhq_s32(a, b);
}

VEC_INLINE vec_int vec_int_shift_right(vec_int i, int bits) {
    return vshlq_r_s32(i, -bits);
}

VEC_INLINE vec_int vec_int_max(vec_int a, vec_int b) {
    return vmaxq_s32(a, b);
}

VEC_INLINE vec_int vec_int_min(vec_int a, vec_int b) {
    return vminq_s32(a, b);
}

VEC_INLINE vec_int vec_load_bytes(const void *p, ptrdiff_t n, int is_signed) {
    vec_int i;
    vec_fence();
    if (n >= VEC_LANES)
        i = is_signed ? vldrbq_s32((const int8_t *)p) : (vec_int)vldrbq_u32((const uint8_t *)p);
    else if (is_signed)
        i = vldrbq_z_s32((const int8_t *)p, vec_mask_first(n));
    else
        i = (vec_int)vldrbq_z_u32((const uint8_t *)p, vec_mask_first(n));
    vec_fence();
    return i;
}

VEC_INLINE void vec_store_bytes(void *p, vec_int i, ptrdiff_t n, int is_signed) {
    i = vec_int_min(vec_int_max(i, vec_int_splat(is_signed ? -128 : 0)), vec_int_splat(is_signed ? 127 : 255));
    vec_fence();
    if (n >= VEC_LANES) vstrbq_s32((int8_t *)p, i);
    vec_fence();
    for (ptrdiff_t lane = 0; n < VEC_LANES && lane < n; lane++) ((uint8_t *)p)[lane] = (uint8_t)i[lane];
}
