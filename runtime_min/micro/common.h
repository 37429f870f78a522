/* What the microcontrollers' kernels on bytes share. Each word is written for Helium, for the DSP extension and in
 * plain C, over one layout of the weights, and the C compiler's flags pick one. Sizes are constants at every call.
 *
 * In Thumb code gcc reloads a spilt operand only into r0 to r7, of which the last may be the frame pointer. So in a
 * statement of assembly the operands and the clobbers among those come to seven at most, or it may not build. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime_min/platform.h"

/* Whether this compiler can build the code for Arm's DSP extension. Define as 0 to leave it out. */
#ifndef RT_HAS_DSP
#if defined(__ARM_FEATURE_SIMD32) && defined(__ARM_FEATURE_UNALIGNED) && defined(__thumb2__) && defined(__GNUC__)
#define RT_HAS_DSP 1
#else
#define RT_HAS_DSP 0
#endif
#endif

/* Whether it can build the code for Helium's integers. Define as 0 to leave it out. */
#ifndef RT_HAS_MVE
#if defined(__ARM_FEATURE_MVE) && defined(__GNUC__)
#define RT_HAS_MVE 1
#else
#define RT_HAS_MVE 0
#endif
#endif

/* Writes a statement out up to eight times, at any level of optimisation. */
#define RT_REPEAT(count, statement)                                                                                    \
    do {                                                                                                               \
        if ((count)&1) statement;                                                                                      \
        if ((count)&2) statement, statement;                                                                           \
        if ((count)&12) statement, statement, statement, statement;                                                    \
        if ((count)&8) statement, statement, statement, statement;                                                     \
    } while (0)

/* Hides a value from the compiler, which would otherwise reorder a loop until it ran out of registers. */
#if defined(__GNUC__) && (defined(__arm__) || defined(__riscv))
#define RT_PIN(variable) __asm__ __volatile__("" : "+r"(variable))
#else
#define RT_PIN(variable) ((void)0)
#endif

/* Spares a warning about an array that is filled before it is read, in a way that the compiler cannot follow. */
#if defined(__GNUC__) && !defined(__clang__)
#define RT_TAKE_AS_SET(array) __asm__("" : "=m"(array))
#else
#define RT_TAKE_AS_SET(array) ((void)0)
#endif

RT_INLINE uint32_t rt_load_word(const void *p) {
    uint32_t word;
#ifdef __GNUC__
    __builtin_memcpy(&word, p, sizeof word);
#else
    memcpy(&word, p, sizeof word);
#endif
    return word;
}

RT_INLINE void rt_store_word(void *p, uint32_t word) {
#ifdef __GNUC__
    __builtin_memcpy(p, &word, sizeof word);
#else
    memcpy(p, &word, sizeof word);
#endif
}

/* Firmware's memcpy and memset are often loops over bytes. These go by words or vectors where those need no alignment,
   and the last one overlaps. */
typedef struct {
    char *to;
    const char *from;
} rt_run;
#if RT_HAS_MVE
#include <arm_mve.h>
RT_INLINE void rt_copy_vector(rt_run *run) {
    __asm__ __volatile__("vldrb.8 q0, [%1], #16\n\tvstrb.8 q0, [%0], #16"
                         : "+r"(run->to), "+r"(run->from)
                         :
                         : "q0", "memory");
}
RT_INLINE void rt_copy_run(void *to, const void *from, size_t n) {
    rt_run run = {(char *)to, (const char *)from};
    for (size_t i = 0; i < n / 128; i++) RT_REPEAT(8, rt_copy_vector(&run));
    RT_REPEAT(n / 16 % 8, rt_copy_vector(&run));
    if (n % 16 == 4) rt_store_word(run.to, rt_load_word(run.from));
    if (n % 16 != 4 && n % 16)
        vstrbq_p_s8((int8_t *)run.to, vldrbq_z_s8((const int8_t *)run.from, vctp8q(n % 16)), vctp8q(n % 16));
}
RT_INLINE void rt_fill_run(void *to, int byte, size_t n) {
    for (size_t i = 0; i < n / 16; i++) vstrbq_s8((int8_t *)to + 16 * i, vdupq_n_s8((int8_t)byte));
    if (n % 16) vstrbq_p_s8((int8_t *)to + n / 16 * 16, vdupq_n_s8((int8_t)byte), vctp8q(n % 16));
}
#elif RT_HAS_DSP
RT_INLINE void rt_copy_word(rt_run *run) {
    rt_store_word(run->to, rt_load_word(run->from));
    run->to += 4, run->from += 4;
}
RT_INLINE void rt_copy_run(void *to, const void *from, size_t n) {
    rt_run run = {(char *)to, (const char *)from};
    for (size_t i = 0; i < n / 16; i++) RT_REPEAT(4, rt_copy_word(&run));
    RT_REPEAT(n / 4 % 4, rt_copy_word(&run));
    RT_REPEAT(n % 4, *run.to++ = *run.from++);
}
RT_INLINE void rt_fill_run(void *to, int byte, size_t n) {
    char *next = (char *)to;
    for (size_t i = 0; i < n / 4; i++, next += 4) {
        RT_PIN(next);
        rt_store_word(next, (uint8_t)byte * 0x01010101u);
    }
    RT_REPEAT(n % 4, *next++ = (char)byte);
}
#else
RT_INLINE void rt_copy_run(void *to, const void *from, size_t n) {
    memcpy(to, from, n);
}
RT_INLINE void rt_fill_run(void *to, int byte, size_t n) {
    memset(to, byte, n);
}
#endif

/* A sum becomes (the high half of sum * scale * multiplier, plus addend) >> bits, within low and high. */
typedef struct {
    int32_t scale, addend;
    int bits, low, high;
} rt_rescale;

/* The high half of a product, plus a number. Thumb-1 has no long multiplication, and libgcc's takes twice as long. */
RT_INLINE int32_t rt_multiply_high(int32_t a, int32_t b, int32_t addend) {
#if RT_HAS_DSP
    __asm__("smmla %0, %1, %2, %3" : "=r"(a) : "r"(a), "r"(b), "r"(addend));
    return a;
#elif defined(__thumb__) && !defined(__thumb2__)
    const int32_t a_low = a & 0xffff, b_low = b & 0xffff;
    const int32_t middle = (a >> 16) * b_low + (int32_t)((uint32_t)a_low * (uint32_t)b_low >> 16);
    return (a >> 16) * (b >> 16) + (middle >> 16) + ((a_low * (b >> 16) + (middle & 0xffff)) >> 16) + addend;
#else
    return (int32_t)((uint32_t)((int64_t)a * b >> 32) + (uint32_t)addend);
#endif
}

RT_INLINE uint8_t rt_finish(uint32_t sum, int32_t multiplier, const rt_rescale *rescale) {
    const int32_t scaled = (int32_t)(sum * (uint32_t)rescale->scale);
    int32_t level = rt_multiply_high(scaled, multiplier, rescale->addend) >> rescale->bits;
#if RT_HAS_DSP
    if (rescale->low == -128 && rescale->high == 127) return (uint8_t)__builtin_arm_ssat(level, 8);
    if (rescale->low == 0 && rescale->high == 255) return (uint8_t)__builtin_arm_usat(level, 8);
#endif
    if (level < rescale->low) level = rescale->low;
    return (uint8_t)(level < rescale->high ? level : rescale->high);
}

/* The same for four high halves, but for the limits. */
#if RT_HAS_MVE
#include <arm_mve.h>
RT_INLINE int32x4_t rt_shift_vector(int32x4_t halves, const rt_rescale *rescale) {
    return vshlq_r_s32(vaddq_n_s32(halves, rescale->addend), -rescale->bits);
}
#endif

/* A word's even bytes and its odd ones, each as two signed 16-bit numbers; and the products of two such pairs. */
#if RT_HAS_DSP
RT_INLINE uint32_t rt_even_bytes(uint32_t word) {
    __asm__ __volatile__("sxtb16 %0, %1" : "=r"(word) : "r"(word));
    return word;
}
RT_INLINE uint32_t rt_odd_bytes(uint32_t word) {
    __asm__ __volatile__("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
    return word;
}
RT_INLINE uint32_t rt_add_pair(uint32_t sum, uint32_t a, uint32_t b) {
    __asm__ __volatile__("smlad %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
    return sum;
}
#endif
