/* The words of the vector vocabulary that are written once, over the others. Read after a target's file. */
#pragma once

#include <stddef.h>

#include "runtime_min/platform.h"

VEC_INLINE vec vec_broadcast(const vec_element *p) {
    return vec_splat(*p);
}

VEC_INLINE vec vec_load_strided(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    return stride == 1 ? vec_load_part(p, n) : vec_gather(p, stride, n);
}

VEC_INLINE void vec_store_strided(vec_element *p, ptrdiff_t stride, vec v, ptrdiff_t n) {
    vec_element lanes[VEC_LANES];
    if (stride == 1) {
        vec_store_part(p, v, n);
        return;
    }
    vec_store(lanes, v);
    RT_UNROLL
    for (int i = 0; i < VEC_LANES; i++)
        if (i < n) p[i * stride] = lanes[i];
}

/* A product that has been rounded before anything is added to it. gcc would otherwise fuse the two, after which
   x x - x x is not zero. */
VEC_INLINE vec vec_rounded(vec product) {
#if defined(__GNUC__) || defined(__clang__)
    __asm__("" : "+m"(product));
#endif
    return product;
}

/* A NaN in either operand comes through. */
VEC_INLINE vec vec_maximum(vec a, vec b) {
    return vec_select(vec_equal(a, a), vec_max(a, b), a);
}

/* A NaN in either operand comes through. */
VEC_INLINE vec vec_minimum(vec a, vec b) {
    return vec_select(vec_equal(a, a), vec_min(a, b), a);
}

/* Combines all the lanes of v, and leaves the result in each. */
#define VEC_ACROSS(combine, v)                                                                                         \
    do {                                                                                                               \
        if (VEC_LANES > 8) (v) = combine(v, vec_swap(v, 8));                                                           \
        if (VEC_LANES > 4) (v) = combine(v, vec_swap(v, 4));                                                           \
        if (VEC_LANES > 2) (v) = combine(v, vec_swap(v, 2));                                                           \
        if (VEC_LANES > 1) (v) = combine(v, vec_swap(v, 1));                                                           \
    } while (0)

VEC_INLINE vec_element vec_reduce_add(vec v) {
    VEC_ACROSS(vec_add, v);
    return vec_first(v);
}

VEC_INLINE vec_element vec_reduce_mul(vec v) {
    VEC_ACROSS(vec_mul, v);
    return vec_first(v);
}

VEC_INLINE vec_element vec_reduce_max(vec v) {
    VEC_ACROSS(vec_maximum, v);
    return vec_first(v);
}

VEC_INLINE vec_element vec_reduce_min(vec v) {
    VEC_ACROSS(vec_minimum, v);
    return vec_first(v);
}

/* Each round of zips moves one bit of the row number into the lane number. */
#ifndef VEC_HAS_TRANSPOSE
VEC_INLINE void vec_transpose(vec rows[VEC_LANES]) {
    enum { half = VEC_LANES / 2, rounds = (VEC_LANES > 1) + (VEC_LANES > 2) + (VEC_LANES > 4) + (VEC_LANES > 8) };
    RT_UNROLL
    for (int turn = 0; turn < rounds; turn++) {
        vec before[VEC_LANES];
        RT_UNROLL
        for (int i = 0; i < VEC_LANES; i++) before[i] = rows[i];
        RT_UNROLL
        for (int i = 0; i < VEC_LANES; i++) {
            vec a = before[i / 2], b = before[i / 2 + half];
            rows[i] = i % 2 ? vec_zip_high(a, b) : vec_zip_low(a, b);
        }
    }
}
#endif

VEC_INLINE vec vec_load_uint8(const uint8_t *p) {
    return vec_from_int(vec_int_load_uint8(p));
}
