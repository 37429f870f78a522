/* The calling thread's floating-point mode. Kernels need rounding to nearest, and no traps: they compute on spare
 * lanes, and pass through infinities. The caller may have set anything, and gets it back. */
#pragma once

#include <stdint.h>

#include "runtime_min/platform.h"

/* The control register of the vector unit; its plain setting, given the present one; the bits that flush denormals. */
#if defined(__SSE2__) && (defined(__x86_64__) || defined(__i386__)) && (defined(__GNUC__) || defined(__clang__))
#define RT_PLAIN_CONTROL(word) 0x1f80u
#define RT_FLUSH_BITS 0x8040u
RT_INLINE uint32_t rt_get_control(void) {
    uint32_t word;
    __asm__ __volatile__("stmxcsr %0" : "=m"(word));
    return word;
}
RT_INLINE void rt_set_control(uint32_t word) {
    __asm__ __volatile__("ldmxcsr %0" : : "m"(word) : "memory");
}
#elif defined(_MSC_VER) && (defined(_M_X64) || (defined(_M_IX86_FP) && _M_IX86_FP >= 2))
#include <intrin.h>
#define RT_PLAIN_CONTROL(word) 0x1f80u
#define RT_FLUSH_BITS 0x8040u
RT_INLINE uint32_t rt_get_control(void) {
    return _mm_getcsr();
}
RT_INLINE void rt_set_control(uint32_t word) {
    _mm_setcsr(word);
}
#elif defined(__aarch64__) && (defined(__GNUC__) || defined(__clang__))
#define RT_PLAIN_CONTROL(word) ((word) & ~0x1c09f00u)
#define RT_FLUSH_BITS 0x1000000u
RT_INLINE uint32_t rt_get_control(void) {
    uint64_t word;
    __asm__ __volatile__("mrs %0, fpcr" : "=r"(word));
    return (uint32_t)word;
}
RT_INLINE void rt_set_control(uint32_t word) {
    __asm__ __volatile__("msr fpcr, %0" : : "r"((uint64_t)word) : "memory");
}
#elif defined(__arm__) && defined(__ARM_FP) && (defined(__GNUC__) || defined(__clang__)) &&                            \
    (!defined(__thumb__) || defined(__thumb2__))
#define RT_PLAIN_CONTROL(word) ((word) & ~0x1c09f00u)
#define RT_FLUSH_BITS 0x1000000u
RT_INLINE uint32_t rt_get_control(void) {
    uint32_t word;
    __asm__ __volatile__("vmrs %0, fpscr" : "=r"(word));
    return word;
}
RT_INLINE void rt_set_control(uint32_t word) {
    __asm__ __volatile__("vmsr fpscr, %0" : : "r"(word) : "memory");
}
#else
#define RT_PLAIN_CONTROL(word) 0u
#define RT_FLUSH_BITS 0u
RT_INLINE uint32_t rt_get_control(void) {
    return 0;
}
RT_INLINE void rt_set_control(uint32_t word) {
    (void)word;
}
#endif

/* Sets the control word of x87, which libm uses even beside SSE, and returns the old one. Its flags are cleared with a
   change, since one that is set would trap as soon as it was unmasked. */
#if (defined(__x86_64__) || defined(__i386__)) && (defined(__GNUC__) || defined(__clang__) || defined(__TINYC__))
RT_INLINE uint16_t rt_change_x87_control(unsigned kept_bits, unsigned new_bits) {
    uint16_t old, word;
    __asm__ __volatile__("fnstcw %0" : "=m"(old));
    word = (uint16_t)((old & kept_bits) | new_bits);
    if (word != old) __asm__ __volatile__("fnclex; fldcw %0" : : "m"(word) : "memory");
    return old;
}
#else
RT_INLINE uint16_t rt_change_x87_control(unsigned kept_bits, unsigned new_bits) {
    return (uint16_t)(kept_bits & new_bits);
}
#endif

typedef struct {
    uint32_t control;
    uint16_t x87_control;
} rt_float_mode;

/* With `flushes`, denormals count as zero: they can be a hundred times slower. Returns the mode to restore. */
RT_INLINE rt_float_mode rt_enter_float_mode(int flushes) {
    const unsigned x87_all_but_rounding = 0xf3ffu, x87_no_traps = 0x3fu;
    rt_float_mode mode;
    mode.control = rt_get_control();
    mode.x87_control = rt_change_x87_control(x87_all_but_rounding, x87_no_traps);
    rt_set_control(RT_PLAIN_CONTROL(mode.control) | (flushes ? RT_FLUSH_BITS : 0));
    return mode;
}

RT_INLINE void rt_restore_float_mode(rt_float_mode mode) {
    rt_set_control(mode.control);
    rt_change_x87_control(0, mode.x87_control);
}
