/* float16 and bfloat16, held as their bits. Narrowing rounds to nearest even, and keeps a NaN a NaN. No step passes
 * through a subnormal float, so flushing those changes nothing. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "runtime_min/platform.h"

RT_INLINE uint32_t rt_bits_of_float(float number) {
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

RT_INLINE float rt_float_of_bits(uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

RT_INLINE float rt_from_float16(uint16_t half) {
    const uint32_t magnitude = half & 0x7fffu, sign = (uint32_t)(half & 0x8000u) << 16;
    const uint32_t normal = (magnitude << 13) + (magnitude < 0x7c00u ? 0x38000000u : 0x70000000u);
    return rt_float_of_bits(sign | (magnitude < 0x400u ? rt_bits_of_float((float)(int)magnitude / 16777216) : normal));
}

RT_INLINE uint16_t rt_to_float16(float number) {
    const uint32_t bits = rt_bits_of_float(number), magnitude = bits & 0x7fffffffu;
    uint32_t half = (magnitude - 0x38000000u + 0xfffu + (magnitude >> 13 & 1)) >> 13;
    if (magnitude >= 0x47800000u) half = magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u;
    /* Beside 0.5, a float's last bit is worth the least float16, so the addition does the rounding. */
    if (magnitude < 0x38800000u) half = rt_bits_of_float(rt_float_of_bits(magnitude) + 0.5f) - 0x3f000000u;
    return (uint16_t)((bits >> 16 & 0x8000u) | half);
}

RT_INLINE float rt_from_bfloat16(uint16_t half) {
    return rt_float_of_bits((uint32_t)half << 16);
}

RT_INLINE uint16_t rt_to_bfloat16(float number) {
    const uint32_t bits = rt_bits_of_float(number);
    if ((bits & 0x7fffffffu) > 0x7f800000u) return (uint16_t)(bits >> 16 | 0x40u);
    return (uint16_t)((bits + 0x7fffu + (bits >> 16 & 1)) >> 16);
}
