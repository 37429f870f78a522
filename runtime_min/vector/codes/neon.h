/* The words for weights of 4 and 8 bits in NEON without its dot product. A lane's sum of nibbles is two halves of 16
 * bits. */
#pragma once

#include "runtime_min/vector/bytes/neon.h"

/* Each lane's first two bytes, and its last two. */
typedef struct {
    int8x8_t first, last;
} vec_quad, vec_codes;

VEC_INLINE vec_codes vec_codes_of(int16x4x2_t pairs) {
    const vec_codes codes = {vreinterpret_s8_s16(pairs.val[0]), vreinterpret_s8_s16(pairs.val[1])};
    return codes;
}

VEC_INLINE vec_quad vec_load_quad(const int8_t *p, int quad) {
    int16_t first, last;
    memcpy(&first, p + 4 * quad, sizeof first);
    memcpy(&last, p + 4 * quad + 2, sizeof last);
    const int16x4x2_t pairs = {{vdup_n_s16(first), vdup_n_s16(last)}};
    return vec_codes_of(pairs);
}

VEC_INLINE vec_codes vec_load_codes(const int8_t *p) {
    return vec_codes_of(vld2_s16((const int16_t *)(const void *)p));
}

VEC_INLINE int8x8_t vec_nibbles_of(int8x8_t bytes, int is_high) {
    return is_high ? vreinterpret_s8_u8(vshr_n_u8(vreinterpret_u8_s8(bytes), 4)) : vand_s8(bytes, vdup_n_s8(15));
}

VEC_INLINE vec_codes vec_load_nibbles(const uint8_t *p, int is_high) {
    const vec_codes both = vec_load_codes((const int8_t *)p);
    const vec_codes codes = {vec_nibbles_of(both.first, is_high), vec_nibbles_of(both.last, is_high)};
    return codes;
}

/* Two products fit 16 bits, since x is never -128. */
VEC_INLINE vec_int vec_codes_dot(vec_quad x, vec_codes w, vec_int sum) {
    return vpadalq_s16(sum, vmlal_s8(vmull_s8(w.first, x.first), w.last, x.last));
}

VEC_INLINE int32_t vec_nibbles_start(int32_t start) {
    return start & 0xffff;
}

VEC_INLINE vec_int vec_nibbles_dot(vec_quad x, vec_codes w, vec_int sum) {
    return vreinterpretq_s32_s16(vmlal_s8(vmlal_s8(vreinterpretq_s16_s32(sum), w.first, x.first), w.last, x.last));
}

VEC_INLINE vec_int vec_nibbles_total(vec_int sum) {
    return vpaddlq_s16(vreinterpretq_s16_s32(sum));
}
