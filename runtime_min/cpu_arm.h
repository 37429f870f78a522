/* AArch64's extensions: which of them the compiler can build, and which the CPU has. */
#pragma once

#include <stddef.h>

#include "runtime_min/platform.h"

/* Whether single functions can use extensions that the flags do not enable. */
#if !RT_HAS_NEON || !defined(__aarch64__)
#define RT_CAN_EXTEND_NEON 0
#elif defined(__clang__)
#define RT_CAN_EXTEND_NEON (__clang_major__ >= 9)
#elif defined(__GNUC__)
#define RT_CAN_EXTEND_NEON (__GNUC__ >= 9)
#else
#define RT_CAN_EXTEND_NEON 0
#endif

/* Whether the system has an extension, by what Linux, Apple and Windows each call it. */
#if RT_CAN_EXTEND_NEON && defined(__APPLE__)
#define RT_CAN_ASK_SYSTEM 1
int rt_sysctl_by_name(const char *, void *, size_t *, void *, size_t) __asm__("_sysctlbyname");
RT_INLINE int rt_system_has(int word, int bit, const char *name, unsigned feature) {
    int has = 0;
    size_t bytes = sizeof has;
    (void)word, (void)bit, (void)feature;
    return rt_sysctl_by_name(name, &has, &bytes, NULL, 0) == 0 && has;
}
#elif RT_CAN_EXTEND_NEON && defined(_WIN32)
#define RT_CAN_ASK_SYSTEM 1
int rt_is_feature_present(unsigned feature) __asm__("IsProcessorFeaturePresent");
RT_INLINE int rt_system_has(int word, int bit, const char *name, unsigned feature) {
    (void)word, (void)bit, (void)name;
    return rt_is_feature_present(feature) != 0;
}
#elif RT_CAN_EXTEND_NEON && defined(__linux__)
#define RT_CAN_ASK_SYSTEM 1
#include <sys/auxv.h>
RT_INLINE int rt_system_has(int word, int bit, const char *name, unsigned feature) {
    (void)name, (void)feature;
    return getauxval(word == 1 ? AT_HWCAP : AT_HWCAP2) >> bit & 1;
}
#else
#define RT_CAN_ASK_SYSTEM 0
#define rt_system_has(word, bit, name, feature) 0
#endif

enum { RT_ARM_KNOWN = 1, RT_ARM_DOT = 2, RT_ARM_HALF = 4, RT_ARM_I8MM = 8 };

/* Those that the flags enable, and those that the system names. */
RT_FUNCTION int rt_arm_probe(void) {
    int features = RT_ARM_KNOWN;
#ifdef __ARM_FEATURE_DOTPROD
    features |= RT_ARM_DOT;
#endif
#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
    features |= RT_ARM_HALF;
#endif
#ifdef __ARM_FEATURE_MATMUL_INT8
    features |= RT_ARM_I8MM;
#endif
    if (rt_system_has(1, 20, "hw.optional.arm.FEAT_DotProd", 43)) features |= RT_ARM_DOT;
    if (rt_system_has(1, 10, "hw.optional.neon_fp16", 67)) features |= RT_ARM_HALF;
    if (rt_system_has(2, 13, "hw.optional.arm.FEAT_I8MM", 66)) features |= RT_ARM_I8MM;
    return features;
}

/* Whether the CPU has all of these. Threads that race here store the same value. */
RT_FUNCTION int rt_arm_has(int wanted) {
#if RT_CAN_EXTEND_NEON
    static int cache;
    int features = __atomic_load_n(&cache, __ATOMIC_RELAXED);
    if (!features) __atomic_store_n(&cache, features = rt_arm_probe(), __ATOMIC_RELAXED);
    return (features & wanted) == wanted;
#else
    return !wanted;
#endif
}

/* Whether this compiler can build the code for the dot product. Define as 0 to leave it out, and those after it. */
#ifndef RT_HAS_NEONDOT
#ifdef __ARM_FEATURE_DOTPROD
#define RT_HAS_NEONDOT RT_CAN_EXTEND_NEON
#else
#define RT_HAS_NEONDOT RT_CAN_ASK_SYSTEM
#endif
#endif

RT_FUNCTION int rt_cpu_has_neondot(void) {
    return rt_arm_has(RT_ARM_DOT);
}

/* Whether it can build the code for float16. Define as 0 to leave it out, and the one after it. */
#ifndef RT_HAS_NEONHALF
#define RT_HAS_NEONHALF RT_HAS_NEONDOT
#endif

RT_FUNCTION int rt_cpu_has_neonhalf(void) {
    return rt_arm_has(RT_ARM_DOT | RT_ARM_HALF);
}

/* Whether this compiler can build the code for the matrix product. Define as 0 to leave it out. */
#ifndef RT_HAS_NEONI8MM
#if defined(__clang__)
#define RT_HAS_NEONI8MM (RT_HAS_NEONHALF && __clang_major__ >= 13)
#elif defined(__GNUC__)
#define RT_HAS_NEONI8MM (RT_HAS_NEONHALF && __GNUC__ >= 11)
#else
#define RT_HAS_NEONI8MM 0
#endif
#endif

RT_FUNCTION int rt_cpu_has_neoni8mm(void) {
    return rt_arm_has(RT_ARM_DOT | RT_ARM_HALF | RT_ARM_I8MM);
}
