/* The dot product of bytes on AArch64, by lane: one load of a patch serves four steps. */
#pragma once

#include "runtime_min/vector/bytes/neon.h"

typedef int8x16_t vec_weights;

typedef struct {
    int8x16_t bytes;
    int lane;
} vec_patch;

VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    return vld1q_s8(p);
}

/* One group of four of the `n` bytes at p. */
VEC_INLINE vec_patch vec_patch_group(const char *p, int group, int n) {
    const int8_t *const bytes = (const int8_t *)p;
    vec_patch patch;
    int32_t four;
    memcpy(&four, bytes + 4 * group, sizeof four);
    patch.lane = group;
    if (n == 16)
        patch.bytes = vld1q_s8(bytes);
    else if (n >= 8 && group < 2)
        patch.bytes = vcombine_s8(vld1_s8(bytes), vdup_n_s8(0));
    else
        patch.bytes = vreinterpretq_s8_s32(vdupq_n_s32(four));
    return patch;
}

/* GNU as wants a later architecture than gcc names for VEC_TARGET. gcc names the old one again after the function. */
#if defined(__ARM_FEATURE_DOTPROD) || defined(__clang__)
#define VEC_SDOT "sdot %0.4s, %1.16b, %2.4b"
#else
#define VEC_SDOT ".arch armv8.4-a+crypto+fp16+sve\n\tsdot %0.4s, %1.16b, %2.4b"
#endif

/* In assembly, since compilers give the intrinsic only to flags that enable it, or to a whole other architecture.
   Volatile, or gcc reorders the steps and runs out of registers. */
VEC_INLINE vec_int vec_dot_add(vec_patch patch, vec_weights weights, vec_int sum) {
    if (patch.lane == 0) __asm__ __volatile__(VEC_SDOT "[0]" : "+w"(sum) : "w"(weights), "w"(patch.bytes));
    if (patch.lane == 1) __asm__ __volatile__(VEC_SDOT "[1]" : "+w"(sum) : "w"(weights), "w"(patch.bytes));
    if (patch.lane == 2) __asm__ __volatile__(VEC_SDOT "[2]" : "+w"(sum) : "w"(weights), "w"(patch.bytes));
    if (patch.lane == 3) __asm__ __volatile__(VEC_SDOT "[3]" : "+w"(sum) : "w"(weights), "w"(patch.bytes));
    return sum;
}
