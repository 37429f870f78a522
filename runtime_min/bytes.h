/* What the 8-bit vocabularies share. */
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

/* Keeps the compiler from regrouping integer sums, which would need more registers than there are. */
#if defined(__x86_64__) && (defined(__GNUC__) || defined(__clang__))
#define RT_KEEP_IN_REGISTER(value) __asm__("" : "+x"(value))
#else
#define RT_KEEP_IN_REGISTER(value) ((void)0)
#endif

/* Whether the AVX-512 kernels use VNNI. Define as 0 to test those that do not. */
#ifndef RT_USES_VNNI
#define RT_USES_VNNI (RT_EMULATE_AVX512 || (rt_cpu_features() & RT_CPU_VNNI) != 0)
#endif
