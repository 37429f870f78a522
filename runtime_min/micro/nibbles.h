/* Weights of four bits, which are widened to bytes in the scratch just before a product reads them. */
#pragma once

#include "runtime_min/micro/common.h"

/* 16 bytes hold 32 weights, each plus 8: the first 16 in their low halves. */
#if RT_HAS_MVE
#include <arm_mve.h>
RT_INLINE void rt_widen_block(int32_t *to, const int32_t *from) {
    const uint8x16_t both = vldrbq_u8((const uint8_t *)from);
    vstrbq_u8((uint8_t *)to, vsubq_n_u8(vandq_u8(both, vdupq_n_u8(15)), 8));
    vstrbq_u8((uint8_t *)to + 16, vsubq_n_u8(vshrq_n_u8(both, 4), 8));
}
#else
RT_INLINE int32_t rt_widen_four(uint32_t halves) {
    return (int32_t)(((halves & 0x0f0f0f0fu) + 0x78787878u) ^ 0x80808080u);
}
RT_INLINE void rt_widen_word(int32_t *to, const int32_t *from) {
    const uint32_t both = (uint32_t)*from;
    to[0] = rt_widen_four(both), to[4] = rt_widen_four(both >> 4);
}
RT_INLINE void rt_widen_block(int32_t *to, const int32_t *from) {
    RT_REPEAT(4, rt_widen_word(to++, from++));
}
#endif

/* A record is `before` words, `words` words of weights, and `after` words. Packed, the weights come last, in whole
   blocks. `to` needs room for seven words more. */
RT_INLINE void rt_widen_record(int32_t *to, const int32_t *from, int before, ptrdiff_t words, int after) {
    RT_NO_UNROLL
    for (ptrdiff_t i = 0; i < words; i += 8) rt_widen_block(to + before + i, from + before + after + i / 2);
    int i = 0;
    RT_REPEAT(before, (to[i] = from[i], i++));
    RT_REPEAT(after, (to[words + i] = from[i], i++));
#ifdef __GNUC__
    __asm__ __volatile__("" : : : "memory"); /* the products' assembly does not say what it reads */
#endif
}
