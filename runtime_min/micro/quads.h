/* A product of bytes, four columns and one row at a time, straight from the input's bytes.
 *
 * Four columns of the weights are their sums' starts, their multipliers, and then for each step 16 bytes of each. */
#pragma once

#include "runtime_min/micro/common.h"

typedef struct {
    const int8_t *x;
    const int32_t *w;
    uint32_t sums[4];
} rt_quad;

/* A step takes `n` inputs, each XORed with `flip`. Only the last may have under 16. */
#if RT_HAS_MVE
#include <arm_mve.h>
#define RT_DOT(instruction, sum) "vldrb.8 q0, [%4], #16\n\t" instruction ".s8 " sum ", q0, %q5\n\t"
#define RT_DOTS(instruction, access)                                                                                   \
    __asm__ __volatile__(                                                                                              \
        RT_DOT(instruction, "%0") RT_DOT(instruction, "%1") RT_DOT(instruction, "%2") RT_DOT(instruction, "%3")        \
        : access(quad->sums[0]), access(quad->sums[1]), access(quad->sums[2]), access(quad->sums[3]), "+r"(quad->w)    \
        : "w"(inputs)                                                                                                  \
        : "q0")
RT_INLINE void rt_quad_step(rt_quad *quad, int n, int flip, int is_first) {
    int8x16_t inputs;
    if (n == 16) __asm__ __volatile__("vldrb.8 %q0, [%1], #16" : "=w"(inputs), "+r"(quad->x) : : "memory");
    if (n < 16) inputs = vldrbq_z_s8(quad->x, vctp8q((uint32_t)n));
    if (flip) inputs = veorq_s8(inputs, vdupq_n_s8((int8_t)flip));
    if (is_first) RT_DOTS("vmladav", "=&Te");
    if (!is_first) RT_DOTS("vmladava", "+Te");
}
#elif RT_HAS_DSP
RT_INLINE void rt_add_eight(uint32_t *sum, const int32_t *w, const uint32_t inputs[4], int n) {
    const uint32_t first = (uint32_t)w[0], second = (uint32_t)w[1];
    *sum = rt_add_pair(*sum, rt_even_bytes(first), inputs[0]), *sum = rt_add_pair(*sum, rt_odd_bytes(first), inputs[1]);
    if (n == 4) return;
    *sum = rt_add_pair(*sum, rt_even_bytes(second), inputs[2]);
    *sum = rt_add_pair(*sum, rt_odd_bytes(second), inputs[3]);
}
RT_INLINE void rt_half_step(rt_quad *quad, int half, int n, int flip) {
    const uint32_t flips = (uint32_t)flip * 0x01010101u, first = rt_load_word(quad->x + 8 * half) ^ flips;
    const uint32_t second = n > 4 ? rt_load_word(quad->x + 8 * half + 4) ^ flips : 0;
    const uint32_t inputs[] = {rt_even_bytes(first), rt_odd_bytes(first), rt_even_bytes(second), rt_odd_bytes(second)};
    const int32_t *const w = quad->w + 2 * half;
    rt_add_eight(quad->sums, w, inputs, n), rt_add_eight(quad->sums + 1, w + 4, inputs, n);
    rt_add_eight(quad->sums + 2, w + 8, inputs, n), rt_add_eight(quad->sums + 3, w + 12, inputs, n);
}
RT_INLINE void rt_quad_step(rt_quad *quad, int n, int flip, int is_first) {
    (void)is_first;
    rt_half_step(quad, 0, n, flip);
    if (n > 8) rt_half_step(quad, 1, n - 8, flip);
    quad->x += 16, quad->w += 16;
}
#else
RT_INLINE void rt_quad_step(rt_quad *quad, int n, int flip, int is_first) {
    const int8_t *const w = (const int8_t *)quad->w;
    int32_t sums[4] = {0};
    (void)is_first;
    for (int k = 0; k < n; k++) {
        const int32_t input = (int8_t)(quad->x[k] ^ flip);
        sums[0] += input * w[k], sums[1] += input * w[16 + k], sums[2] += input * w[32 + k];
        sums[3] += input * w[48 + k];
    }
    for (int i = 0; i < 4; i++) quad->sums[i] += (uint32_t)sums[i];
    quad->x += n, quad->w += 16;
}
#endif

/* Four columns of some rows, of which `count` are stored. */
#if RT_HAS_MVE
#include <arm_mve.h>
RT_INLINE void rt_quad_rows(uint8_t *y, ptrdiff_t pitch, const int8_t *x, ptrdiff_t x_pitch, const int32_t *w,
                            ptrdiff_t rows, ptrdiff_t depth, int unrolled, int count, int flip,
                            const rt_rescale *rescale) {
    const int32x4_t starts = vldrwq_s32(w), multipliers = vldrwq_s32(w + 4);
    const int32x4_t low = vdupq_n_s32(rescale ? rescale->low : 0), high = vdupq_n_s32(rescale ? rescale->high : 0);
    const ptrdiff_t steps = depth > 16 ? depth / 16 - 1 : 0;
    RT_NO_UNROLL
    for (; rows; rows--, x += x_pitch, y += pitch) {
        rt_quad quad = {x, w + 8, {0}};
        int32x4_t sums;
        rt_quad_step(&quad, depth < 16 ? (int)depth : 16, flip, 1);
        RT_NO_UNROLL
        for (ptrdiff_t turns = steps / unrolled; turns; turns--) RT_REPEAT(unrolled, rt_quad_step(&quad, 16, flip, 0));
        RT_REPEAT(steps % unrolled, rt_quad_step(&quad, 16, flip, 0));
        if (depth > 16 && depth % 16) rt_quad_step(&quad, (int)(depth % 16), flip, 0);
        __asm__("vmov %q0[2], %q0[0], %1, %3\n\tvmov %q0[3], %q0[1], %2, %4"
                : "=w"(sums)
                : "r"(quad.sums[0]), "r"(quad.sums[1]), "r"(quad.sums[2]), "r"(quad.sums[3]));
        sums = vaddq_s32(sums, starts);
        if (!rescale) {
            if (count == 4) vstrwq_s32((int32_t *)(void *)y, sums);
            for (int i = 0; count < 4 && i < count; i++) rt_store_word(y + 4 * i, (uint32_t)sums[i]);
            continue;
        }
        if (rescale->scale != 1) sums = vmulq_n_s32(sums, rescale->scale);
        sums = vminq_s32(vmaxq_s32(rt_shift_vector(vmulhq_s32(sums, multipliers), rescale), low), high);
        if (count == 4) vstrbq_s32((int8_t *)y, sums);
        if (count < 4) vstrbq_p_s32((int8_t *)y, sums, vctp32q((uint32_t)count));
    }
}
#else
RT_INLINE void rt_quad_rows(uint8_t *y, ptrdiff_t pitch, const int8_t *x, ptrdiff_t x_pitch, const int32_t *w,
                            ptrdiff_t rows, ptrdiff_t depth, int unrolled, int count, int flip,
                            const rt_rescale *rescale) {
    (void)unrolled;
    RT_NO_UNROLL
    for (; rows; rows--, x += x_pitch, y += pitch) {
        rt_quad quad = {x, w + 8, {(uint32_t)w[0], (uint32_t)w[1], (uint32_t)w[2], (uint32_t)w[3]}};
        RT_NO_UNROLL
        for (ptrdiff_t steps = depth / 16; steps; steps--) rt_quad_step(&quad, 16, flip, 0);
        if (depth % 16) rt_quad_step(&quad, (int)(depth % 16), flip, 0);
        if (!rescale) {
            int i = 0;
            RT_REPEAT(count, (rt_store_word(y + 4 * i, quad.sums[i]), i++));
            continue;
        }
        y[0] = rt_finish(quad.sums[0], w[4], rescale);
        if (count > 1) y[1] = rt_finish(quad.sums[1], w[5], rescale);
        if (count > 2) y[2] = rt_finish(quad.sums[2], w[6], rescale);
        if (count > 3) y[3] = rt_finish(quad.sums[3], w[7], rescale);
    }
}
#endif

/* The rows of y are `pitch` bytes apart, and those of x `x_pitch`. The depth is a multiple of four. With no `rescale`,
   y has the sums. */
RT_INLINE void rt_multiply_quads(void *y, ptrdiff_t pitch, const void *x, ptrdiff_t x_pitch, const int32_t *w,
                                 ptrdiff_t rows, ptrdiff_t depth, int unrolled, ptrdiff_t columns, int flip,
                                 const rt_rescale *rescale) {
    uint8_t *to = (uint8_t *)y;
    const ptrdiff_t quad_bytes = rescale ? 4 : 16;
    RT_NO_UNROLL
    for (; to != (uint8_t *)y + columns / 4 * quad_bytes; to += quad_bytes, w += 8 + (depth + 15) / 16 * 16)
        rt_quad_rows(to, pitch, (const int8_t *)x, x_pitch, w, rows, depth, unrolled, 4, flip, rescale);
    if (columns % 4)
        rt_quad_rows(to, pitch, (const int8_t *)x, x_pitch, w, rows, depth, 1, (int)(columns % 4), flip, rescale);
}
