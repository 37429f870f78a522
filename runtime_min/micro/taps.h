/* A depthwise convolution of bytes, eight channels of one result at a time, from a table of pointers to its taps.
 *
 * The weights are blocks of eight words, one for each channel: the sums' starts; for each two taps, their 16-bit
 * weights; and the multipliers. */
#pragma once

#include "runtime_min/micro/common.h"

/* rt_some_channels takes eight with Helium, and else four. It reads them `offset` bytes after each tap, and returns the
   end of their multipliers. */
#if RT_HAS_MVE
#include <arm_mve.h>
typedef struct {
    const char *const *taps;
    const int32_t *w;
    int32x4_t even, odd;
} rt_tap_sums;
#define RT_ADD_TAP(load, pointer, weights)                                                                             \
    "add " pointer ", %6\n\t" load " q0, [" pointer "]\n\tvmullb.s16 q1, q0, " weights "\n\tvadd.i32 %q0, %q0, q1\n\t" \
    "vmullt.s16 q1, q0, " weights "\n\tvadd.i32 %q1, %q1, q1\n\t"
#define RT_ADD_TAPS(text)                                                                                              \
    __asm__ __volatile__(text                                                                                          \
                         : "+w"(eight->even), "+w"(eight->odd), "+&r"(eight->taps), "+&r"(eight->w), "=&l"(first),     \
                           "=&l"(second)                                                                               \
                         : "r"(offset)                                                                                 \
                         : "q0", "q1", "q2", "q3", "memory")
#define RT_ONE_TAP(load)                                                                                               \
    "ldrd %4, %5, [%2], #8\n\tvld20.16 {q2, q3}, [%3]\n\tvld21.16 {q2, q3}, [%3]!\n\t" RT_ADD_TAP(load, "%4", "q2")
#define RT_TWO_TAPS(load) RT_ONE_TAP(load) RT_ADD_TAP(load, "%5", "q3")
#define RT_NEXT_BLOCK "vld20.32 {q2, q3}, [%2]\n\tvld21.32 {q2, q3}, [%2]!\n\t"
RT_INLINE void rt_add_taps(rt_tap_sums *eight, int count, ptrdiff_t offset, int is_signed) {
    const char *first, *second;
    if (count == 2 && is_signed) RT_ADD_TAPS(RT_TWO_TAPS("vldrb.s16"));
    if (count == 2 && !is_signed) RT_ADD_TAPS(RT_TWO_TAPS("vldrb.u16"));
    if (count == 1 && is_signed) RT_ADD_TAPS(RT_ONE_TAP("vldrb.s16"));
    if (count == 1 && !is_signed) RT_ADD_TAPS(RT_ONE_TAP("vldrb.u16"));
}
RT_INLINE const int32_t *rt_some_channels(uint8_t *y, const char *const *taps, int count, ptrdiff_t offset,
                                          const int32_t *w, int is_signed, const rt_rescale *rescale) {
    rt_tap_sums eight;
    eight.taps = taps, eight.w = w;
    __asm__ __volatile__(RT_NEXT_BLOCK "vmov %q0, q2\n\tvmov %q1, q3"
                         : "=w"(eight.even), "=w"(eight.odd), "+r"(eight.w)
                         :
                         : "q2", "q3");
    const int pairs = count / 2, unrolled = pairs <= 4 ? pairs : pairs % 4 ? 2 : 4;
    RT_NO_UNROLL
    for (int turns = unrolled ? pairs / unrolled : 0; turns; turns--)
        RT_REPEAT(unrolled, rt_add_taps(&eight, 2, offset, is_signed));
    if (unrolled && pairs % unrolled) rt_add_taps(&eight, 2, offset, is_signed);
    if (count % 2) rt_add_taps(&eight, 1, offset, is_signed);
    if (rescale->scale != 1)
        eight.even = vmulq_n_s32(eight.even, rescale->scale), eight.odd = vmulq_n_s32(eight.odd, rescale->scale);
    __asm__ __volatile__(RT_NEXT_BLOCK "vmulh.s32 %q0, %q0, q2\n\tvmulh.s32 %q1, %q1, q3"
                         : "+w"(eight.even), "+w"(eight.odd), "+r"(eight.w)
                         :
                         : "q2", "q3");
    const int32x4_t even = rt_shift_vector(eight.even, rescale), odd = rt_shift_vector(eight.odd, rescale);
    int16x8_t levels = vqmovntq_s32(vqmovnbq_s32(vreinterpretq_s16_s32(even), even), odd);
    if (rescale->low == -128 && rescale->high == 127)
        levels = vreinterpretq_s16_s8(vqmovnbq_s16(vreinterpretq_s8_s16(levels), levels));
    else
        levels = vminq_s16(vmaxq_s16(levels, vdupq_n_s16((int16_t)rescale->low)), vdupq_n_s16((int16_t)rescale->high));
    vstrbq_s16((int8_t *)y, levels);
    return eight.w;
}
#else
typedef struct {
    const char *const *taps;
    const int32_t *w;
    uint32_t sums[4];
} rt_tap_sums;
#if RT_HAS_DSP
/* A statement takes two channels. Each half of a `pair` has one tap's inputs of both. */
#define RT_TWO_TAPS(widen, channel, pair, step)                                                                        \
    __asm__ __volatile__("ldrd r1, r2, [%2], #" step "\n\t" widen " r0, %3\n\tsmlad %0, r0, r1, %0\n\t" widen          \
                         " r0, %3, ror #8\n\tsmlad %1, r0, r2, %1"                                                     \
                         : "+&r"(four->sums[channel]), "+r"(four->sums[(channel) + 1]), "+&r"(four->w)                 \
                         : "r"(pair)                                                                                   \
                         : "r0", "r1", "r2")
RT_INLINE void rt_add_taps(rt_tap_sums *four, ptrdiff_t offset, int is_signed) {
    uint32_t low, high;
    __asm__ __volatile__("ldrd r0, r1, [%2], #8\n\tldr r0, [r0, %3]\n\tldr r1, [r1, %3]\n\t"
                         "pkhbt %0, r0, r1, lsl #16\n\tpkhtb %1, r1, r0, asr #16"
                         : "=r"(low), "=r"(high), "+&r"(four->taps)
                         : "r"(offset)
                         : "r0", "r1", "memory");
    if (is_signed) RT_TWO_TAPS("sxtb16", 0, low, "8");
    if (is_signed) RT_TWO_TAPS("sxtb16", 2, high, "24");
    if (!is_signed) RT_TWO_TAPS("uxtb16", 0, low, "8");
    if (!is_signed) RT_TWO_TAPS("uxtb16", 2, high, "24");
}
#define RT_ONE_TAP(multiply, channel, step)                                                                            \
    __asm__ __volatile__("ldrd r0, r1, [%2], #" step "\n\t" multiply " %0, %3, r0, %0\n\t" multiply " %1, %4, r1, %1"  \
                         : "+&r"(four->sums[channel]), "+r"(four->sums[(channel) + 1]), "+&r"(four->w)                 \
                         : "r"(even), "r"(odd)                                                                         \
                         : "r0", "r1")
RT_INLINE void rt_add_last_tap(rt_tap_sums *four, ptrdiff_t offset, int is_signed) {
    uint32_t even = rt_load_word(*four->taps + offset), odd;
    if (is_signed) __asm__("sxtb16 %1, %0, ror #8\n\tsxtb16 %0, %0" : "+r"(even), "=r"(odd));
    if (!is_signed) __asm__("uxtb16 %1, %0, ror #8\n\tuxtb16 %0, %0" : "+r"(even), "=r"(odd));
    RT_ONE_TAP("smlabb", 0, "8");
    RT_ONE_TAP("smlatb", 2, "24");
}
#else
RT_INLINE void rt_add_channel(rt_tap_sums *four, int i, const char *x, const void *weight, int is_signed) {
    const int32_t input = is_signed ? ((const int8_t *)x)[i] : ((const uint8_t *)x)[i];
    int16_t number;
#ifdef __GNUC__
    __builtin_memcpy(&number, __builtin_assume_aligned(weight, 2), sizeof number);
#else
    memcpy(&number, weight, sizeof number);
#endif
    four->sums[i] += (uint32_t)(input * number);
    RT_PIN(four->sums[i]);
}
RT_INLINE void rt_add_tap(rt_tap_sums *four, const char *w, ptrdiff_t offset, int is_signed) {
    const char *const x = *four->taps++ + offset;
    rt_add_channel(four, 0, x, w, is_signed), rt_add_channel(four, 1, x, w + 4, is_signed);
    rt_add_channel(four, 2, x, w + 8, is_signed), rt_add_channel(four, 3, x, w + 12, is_signed);
}
RT_INLINE void rt_add_last_tap(rt_tap_sums *four, ptrdiff_t offset, int is_signed) {
    rt_add_tap(four, (const char *)four->w, offset, is_signed);
    four->w += 8;
}
RT_INLINE void rt_add_taps(rt_tap_sums *four, ptrdiff_t offset, int is_signed) {
    rt_add_last_tap(four, offset, is_signed);
    rt_add_tap(four, (const char *)four->w - 30, offset, is_signed);
}
#endif
RT_INLINE const int32_t *rt_some_channels(uint8_t *y, const char *const *taps, int count, ptrdiff_t offset,
                                          const int32_t *w, int is_signed, const rt_rescale *rescale) {
    const int pairs = count / 2, unrolled = !RT_HAS_DSP ? 1 : pairs <= 4 ? pairs : pairs % 4 ? 2 : 4;
    rt_tap_sums four = {taps, w + 8, {(uint32_t)w[0], (uint32_t)w[1], (uint32_t)w[2], (uint32_t)w[3]}};
    RT_NO_UNROLL
    for (int turns = unrolled ? pairs / unrolled : 0; turns; turns--)
        RT_REPEAT(unrolled, rt_add_taps(&four, offset, is_signed));
    if (unrolled && pairs % unrolled) rt_add_taps(&four, offset, is_signed);
    if (count % 2) rt_add_last_tap(&four, offset, is_signed);
    const int32_t multipliers[] = {four.w[0], four.w[1], four.w[2], four.w[3]};
    y[0] = rt_finish(four.sums[0], multipliers[0], rescale), y[1] = rt_finish(four.sums[1], multipliers[1], rescale);
    y[2] = rt_finish(four.sums[2], multipliers[2], rescale), y[3] = rt_finish(four.sums[3], multipliers[3], rescale);
    return four.w + 4;
}
#endif

/* One result, of eight channels or more. The last eight overlap those before. The table has room for a pair of taps. */
RT_INLINE void rt_multiply_taps(void *y, const char *const *taps, int count, ptrdiff_t offset, const int32_t *w,
                                ptrdiff_t channels, int is_signed, const rt_rescale *rescale) {
    const ptrdiff_t whole = channels / 8 * 8, end = (channels + 7) / 8 * 8;
    RT_NO_UNROLL
    for (ptrdiff_t next = 0; next != end; next += RT_HAS_MVE ? 8 : 4) {
        RT_PIN(next);
        const ptrdiff_t c = whole != end && next >= whole ? next + channels - end : next;
        w = rt_some_channels((uint8_t *)y + c, taps, count, offset + c, w, is_signed, rescale);
        if (!RT_HAS_MVE && !(next & 4)) w -= 8 + (count + 1) / 2 * 8;
    }
}
