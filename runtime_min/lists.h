/* Lists of the lanes that a product cannot skip. Only little-endian targets use them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime_min/platform.h"

/* For each value of a byte, in order: `rest`, with `add` applied for each of its bits that is clear, highest first. */
#define RT_BIT_0(add, rest) add(rest, 0), rest
#define RT_BIT_1(add, rest) RT_BIT_0(add, add(rest, 1)), RT_BIT_0(add, rest)
#define RT_BIT_2(add, rest) RT_BIT_1(add, add(rest, 2)), RT_BIT_1(add, rest)
#define RT_BIT_3(add, rest) RT_BIT_2(add, add(rest, 3)), RT_BIT_2(add, rest)
#define RT_BIT_4(add, rest) RT_BIT_3(add, add(rest, 4)), RT_BIT_3(add, rest)
#define RT_BIT_5(add, rest) RT_BIT_4(add, add(rest, 5)), RT_BIT_4(add, rest)
#define RT_BIT_6(add, rest) RT_BIT_5(add, add(rest, 6)), RT_BIT_5(add, rest)
#define RT_BIT_7(add, rest) RT_BIT_6(add, add(rest, 7)), RT_BIT_6(add, rest)
#define RT_LISTED(rest, bit) ((rest) << 8 | (bit))
#define RT_COUNTED(rest, bit) ((rest) + 1)

/* Appends first + i for each bit i that is clear, of the eight from `lowest` up, and returns the new end. It writes
   eight bytes. */
RT_INLINE uint8_t *rt_list_clear_bits(uint8_t *end, unsigned bits, int lowest, ptrdiff_t first) {
    static const uint64_t lists[256] = {RT_BIT_7(RT_LISTED, (uint64_t)0)};
    static const uint8_t counts[256] = {RT_BIT_7(RT_COUNTED, 0)};
    const unsigned byte = bits >> lowest & 255;
    const uint64_t list = lists[byte] + (uint64_t)(first + lowest) * UINT64_C(0x0101010101010101);
    memcpy(end, &list, sizeof list);
    return end + counts[byte];
}
