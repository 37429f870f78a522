/* An x86 CPU at run time: which instruction sets it has. */
#pragma once

#include <stdint.h>

#include "runtime_min/platform.h"

enum { RT_CPU_KNOWN = 1, RT_CPU_AVX2 = 2, RT_CPU_AVX512 = 4, RT_CPU_VNNI = 8, RT_CPU_AVXVNNI = 16 };

/* The cpuid instruction, and the mask of the registers that the operating system saves. Zeros on other CPUs. */
#if defined(__x86_64__) && (defined(__GNUC__) || defined(__clang__))
RT_INLINE void rt_cpu_identify(uint32_t leaf, uint32_t part, uint32_t words[4]) {
    __asm__ __volatile__("cpuid"
                         : "=a"(words[0]), "=b"(words[1]), "=c"(words[2]), "=d"(words[3])
                         : "a"(leaf), "c"(part));
}
RT_INLINE uint32_t rt_cpu_saved_registers(void) {
    uint32_t low, high;
    __asm__ __volatile__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#elif defined(_M_X64) && defined(_MSC_VER) && !defined(_M_ARM64EC)
#include <intrin.h>
RT_INLINE void rt_cpu_identify(uint32_t leaf, uint32_t part, uint32_t words[4]) {
    __cpuidex((int *)words, (int)leaf, (int)part);
}
RT_INLINE uint32_t rt_cpu_saved_registers(void) {
    return (uint32_t)_xgetbv(0);
}
#else
RT_INLINE void rt_cpu_identify(uint32_t leaf, uint32_t part, uint32_t words[4]) {
    (void)leaf, (void)part;
    words[0] = words[1] = words[2] = words[3] = 0;
}
RT_INLINE uint32_t rt_cpu_saved_registers(void) {
    return 0;
}
#endif

RT_FUNCTION int rt_cpu_probe(void) {
    const uint32_t fma_xsave_avx_f16c = 1u << 12 | 1u << 27 | 1u << 28 | 1u << 29, avx2 = 1u << 5, vnni = 1u << 11;
    const uint32_t avx_vnni = 1u << 4;
    const uint32_t avx512_f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    const uint32_t ymm = 0x06, zmm = 0xe6;
    uint32_t words[4], saved;
    int features = RT_CPU_KNOWN | RT_CPU_AVX2;
    rt_cpu_identify(0, 0, words);
    if (words[0] < 7) return RT_CPU_KNOWN;
    rt_cpu_identify(1, 0, words);
    if ((words[2] & fma_xsave_avx_f16c) != fma_xsave_avx_f16c) return RT_CPU_KNOWN;
    saved = rt_cpu_saved_registers();
#ifdef __APPLE__
    saved |= zmm & ~ymm; /* macOS starts saving these when a thread first uses them */
#endif
    rt_cpu_identify(7, 0, words);
    if ((saved & ymm) != ymm || !(words[1] & avx2)) return RT_CPU_KNOWN;
    if ((saved & zmm) == zmm && (words[1] & avx512_f_dq_bw_vl) == avx512_f_dq_bw_vl)
        features |= RT_CPU_AVX512 | (words[2] & vnni ? RT_CPU_VNNI : 0);
    if (words[0] < 1) return features;
    rt_cpu_identify(7, 1, words);
    return features | (words[0] & avx_vnni ? RT_CPU_AVXVNNI : 0);
}

/* Cached, because cpuid takes microseconds in a virtual machine. Threads that race here store the same value. */
RT_FUNCTION int rt_cpu_features(void) {
    static volatile int cache;
#if defined(__GNUC__) || defined(__clang__)
    int features = __atomic_load_n(&cache, __ATOMIC_RELAXED);
    if (!features) __atomic_store_n(&cache, features = rt_cpu_probe(), __ATOMIC_RELAXED);
#else
    int features = cache;
    if (!features) cache = features = rt_cpu_probe();
#endif
    return features;
}

/* AVX2, FMA and F16C, enabled by the operating system. */
RT_FUNCTION int rt_cpu_has_avx2(void) {
    return (rt_cpu_features() & RT_CPU_AVX2) != 0;
}

/* AVX-512 F, DQ, BW and VL, enabled by the operating system. */
RT_FUNCTION int rt_cpu_has_avx512(void) {
    return RT_EMULATE_AVX512 || (rt_cpu_features() & RT_CPU_AVX512) != 0;
}

/* Define as 0 to run the kernels without VNNI on a CPU that has it. */
#ifndef RT_USES_VNNI
#define RT_USES_VNNI 1
#endif

RT_FUNCTION int rt_cpu_has_avx512vnni(void) {
    return RT_USES_VNNI && (RT_EMULATE_AVX512 || (rt_cpu_features() & RT_CPU_VNNI) != 0);
}

RT_FUNCTION int rt_cpu_has_avxvnni(void) {
    return RT_USES_VNNI && (rt_cpu_features() & (RT_EMULATE_AVXVNNI ? RT_CPU_AVX2 : RT_CPU_AVXVNNI)) != 0;
}
