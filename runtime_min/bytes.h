/* What the kernels on bytes and on bits share. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime_min/cpu.h"

/* Copies a multiple of four bytes, with an exclusive or of each. */
RT_INLINE void rt_flip_bytes(char *to, const char *from, ptrdiff_t n, int flip) {
    for (ptrdiff_t i = 0; i < n; i += 4) {
        uint32_t four;
        memcpy(&four, from + i, sizeof four);
        four ^= (uint32_t)flip * 0x01010101u;
        memcpy(to + i, &four, sizeof four);
    }
}

/* Up to seven bytes, as the low ones of a number. One memcpy would go through the stack, where the load then stalls. */
RT_INLINE uint64_t rt_load_few_bytes(const void *p, ptrdiff_t n) {
    uint32_t four = 0;
    uint16_t two = 0;
    uint64_t last = n & 1 ? ((const uint8_t *)p)[n - 1] : 0;
    if (n & 4) memcpy(&four, p, sizeof four);
    if (n & 2) memcpy(&two, (const char *)p + (n & 4), sizeof two);
    return four | (uint64_t)two << 8 * (n & 4) | last << 8 * (n & 6);
}

/* Keeps the compiler from regrouping integer sums, which would need more registers than there are. */
#if defined(__x86_64__) && (defined(__GNUC__) || defined(__clang__))
#define RT_KEEP_IN_REGISTER(value) __asm__("" : "+x"(value))
#else
#define RT_KEEP_IN_REGISTER(value) ((void)0)
#endif

RT_INLINE int rt_count_bits(uint64_t word) {
#if defined(__GNUC__) || defined(__clang__)
    return __builtin_popcountll(word);
#else
    word -= word >> 1 & 0x5555555555555555u;
    word = (word & 0x3333333333333333u) + (word >> 2 & 0x3333333333333333u);
    return (int)(((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u >> 56);
#endif
}
