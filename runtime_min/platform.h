/* What differs between C compilers: attributes, pragmas, and the instruction sets that each can build. */
#pragma once

#include <stddef.h>

/* A function that may go unused. */
#if defined(__GNUC__) || defined(__clang__)
#define RT_FUNCTION static __attribute__((unused))
#else
#define RT_FUNCTION static
#endif

/* Inlining is forced only when optimising: at -O0 each inlined copy would get its own stack slots. */
#if (defined(__GNUC__) || defined(__clang__)) && defined(__OPTIMIZE__)
#define RT_INLINE static inline __attribute__((always_inline, unused))
#elif defined(__GNUC__) || defined(__clang__)
#define RT_INLINE static inline __attribute__((unused))
#elif defined(_MSC_VER)
#define RT_INLINE static __forceinline
#else
#define RT_INLINE static inline
#endif

#if defined(__GNUC__) || defined(__clang__)
#define RT_NOINLINE __attribute__((noinline))
#elif defined(_MSC_VER)
#define RT_NOINLINE __declspec(noinline)
#else
#define RT_NOINLINE
#endif

/* Goes before the type in a declaration. */
#if defined(__GNUC__) || defined(__clang__) || defined(__TINYC__)
#define RT_ALIGNED(bytes) __attribute__((aligned(bytes)))
#elif defined(_MSC_VER)
#define RT_ALIGNED(bytes) __declspec(align(bytes))
#else
#define RT_ALIGNED(bytes)
#endif

#if defined(_MSC_VER) || defined(__cplusplus)
#define RT_RESTRICT __restrict
#else
#define RT_RESTRICT restrict
#endif

/* An array of these elements, which lasts as long as the statement. C++ has no compound literals. */
#ifdef __cplusplus
template <typename element, size_t count> static inline const element *rt_first_of(const element (&array)[count]) {
    return array;
}
#define RT_ARRAY(type, ...) (rt_first_of<type>({__VA_ARGS__}))
#else
#define RT_ARRAY(type, ...) ((type const[]){__VA_ARGS__})
#endif

/* A hint that the address will be read soon. It never faults. */
#if defined(__GNUC__) || defined(__clang__)
#define RT_PREFETCH(address) __builtin_prefetch(address)
#elif defined(_MSC_VER) && defined(_M_X64)
#include <xmmintrin.h>
#define RT_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define RT_PREFETCH(address) ((void)(address))
#endif

/* Goes before a loop that must stay a loop. */
#if defined(__clang__)
#define RT_NO_UNROLL _Pragma("clang loop unroll(disable)")
#elif defined(__GNUC__) && __GNUC__ >= 8 && defined(__OPTIMIZE__)
#define RT_NO_UNROLL _Pragma("GCC unroll 1")
#else
#define RT_NO_UNROLL
#endif

/* Unrolls the next loop by 16, and so wholly if it has no more turns. Only gcc needs telling. */
#if !defined(__clang__) && defined(__GNUC__) && __GNUC__ >= 8 && defined(__OPTIMIZE__)
#define RT_UNROLL _Pragma("GCC unroll 16")
#else
#define RT_UNROLL
#endif

/* Hides how an integer was computed, from the compilers that need it: gcc 10 to 12 vectorise several sums in one loop
   wrongly if they pass through an unsigned type and back (its bug 107212). */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 10 && __GNUC__ <= 12
#define RT_KEEP_SCALAR(variable) __asm__("" : "+r"(variable))
#else
#define RT_KEEP_SCALAR(variable) ((void)0)
#endif

/* Where a maximum starts. Under -ffast-math there are no infinities, and the finite number given serves. */
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#define RT_MINUS_INFINITY_OR(lowest) (lowest)
#else
#define RT_MINUS_INFINITY_OR(lowest) (-INFINITY)
#endif

RT_INLINE ptrdiff_t rt_min(ptrdiff_t a, ptrdiff_t b) {
    return a < b ? a : b;
}

RT_INLINE ptrdiff_t rt_max(ptrdiff_t a, ptrdiff_t b) {
    return a > b ? a : b;
}

/* Lets one function use an instruction set that the command line does not enable. MSVC always allows that. */
#if defined(__GNUC__) || defined(__clang__)
#define RT_TARGET(features) __attribute__((target(features)))
#else
#define RT_TARGET(features)
#endif

/* For tests: define as 1 to build the AVX-512 code through SIMDe, and to run it on any CPU. */
#ifndef RT_EMULATE_AVX512
#define RT_EMULATE_AVX512 0
#endif

/* Whether this compiler can build the SSE2 code, which Emscripten only emulates. Define as 0 to leave it out. */
#ifndef RT_HAS_SSE2
#if (defined(__SSE2__) || (defined(_M_X64) && !defined(_M_ARM64EC))) && !defined(__TINYC__) && !defined(__wasm__)
#define RT_HAS_SSE2 1
#else
#define RT_HAS_SSE2 0
#endif
#endif

/* Whether single functions can use 256-bit and 512-bit registers. */
#if RT_EMULATE_AVX512 || defined(__TINYC__) || !(defined(__x86_64__) || defined(_M_X64)) || defined(_M_ARM64EC)
#define RT_HAS_WIDE_X86 0
#elif defined(__clang__)
#define RT_HAS_WIDE_X86 (__clang_major__ >= 6)
#elif defined(__GNUC__)
#define RT_HAS_WIDE_X86 (__GNUC__ >= 7)
#elif defined(_MSC_VER)
#define RT_HAS_WIDE_X86 (_MSC_VER >= 1920)
#else
#define RT_HAS_WIDE_X86 0
#endif

/* Starts a function whose vectors are wider than 16 bytes. gcc for Windows spills those with aligned moves, to a stack
   that it has not aligned (its bug 54412), so the assembler is told to take unaligned moves for them. Each function
   repeats that, because link-time optimisation may put it in a file of its own. */
#if RT_HAS_WIDE_X86 && defined(__GNUC__) && !defined(__clang__) && (defined(_WIN32) || defined(__CYGWIN__))
#define RT_ASSEMBLE_AS(old, replacement) ".macro " old " operands:vararg\n" replacement " \\operands\n.endm\n"
#define RT_WIDE_VECTORS                                                                                                \
    __asm__(".ifndef .Lunaligned_moves\n.set .Lunaligned_moves, 1\n" RT_ASSEMBLE_AS("vmovaps", "vmovups")              \
                RT_ASSEMBLE_AS("vmovapd", "vmovupd") RT_ASSEMBLE_AS("vmovdqa", "vmovdqu")                              \
                    RT_ASSEMBLE_AS("vmovdqa32", "vmovdqu32") RT_ASSEMBLE_AS("vmovdqa64", "vmovdqu64") ".endif")
RT_WIDE_VECTORS;
#else
#define RT_WIDE_VECTORS ((void)0)
#endif

/* Whether this compiler can build the AVX2 code. Define as 0 to leave it out. */
#ifndef RT_HAS_AVX2
#define RT_HAS_AVX2 RT_HAS_WIDE_X86
#endif

/* For tests: define as 1 to take AVX-VNNI's one instruction from SIMDe, and to run that code wherever AVX2 runs. */
#ifndef RT_EMULATE_AVXVNNI
#define RT_EMULATE_AVXVNNI 0
#endif

/* Whether this compiler can build the AVX-VNNI code. Define as 0 to leave it out. */
#ifndef RT_HAS_AVXVNNI
#if defined(__clang__)
#define RT_HAS_AVXVNNI (RT_HAS_AVX2 && __clang_major__ >= 13)
#elif defined(__GNUC__)
#define RT_HAS_AVXVNNI (RT_HAS_AVX2 && __GNUC__ >= 11)
#elif defined(_MSC_VER)
#define RT_HAS_AVXVNNI (RT_HAS_AVX2 && _MSC_VER >= 1930)
#else
#define RT_HAS_AVXVNNI 0
#endif
#endif

/* Whether this compiler can build the AVX-512 code. Define as 0 to leave it out. */
#ifndef RT_HAS_AVX512
#define RT_HAS_AVX512 (RT_HAS_WIDE_X86 || RT_EMULATE_AVX512)
#endif

/* Whether this compiler can build the NEON code. Define as 0 to leave it out. */
#ifndef RT_HAS_NEON
#if (defined(__ARM_NEON) || defined(_M_ARM64)) && !defined(__TINYC__)
#define RT_HAS_NEON 1
#else
#define RT_HAS_NEON 0
#endif
#endif

/* Whether this compiler can build the WebAssembly SIMD128 code, as clang can with -msimd128. */
#ifndef RT_HAS_WASM
#ifdef __wasm_simd128__
#define RT_HAS_WASM 1
#else
#define RT_HAS_WASM 0
#endif
#endif

/* Whether this compiler can build the Helium code, which needs MVE with floats. Define as 0 to leave it out. */
#ifndef RT_HAS_HELIUM
#if defined(__ARM_FEATURE_MVE) && defined(__GNUC__)
#define RT_HAS_HELIUM (__ARM_FEATURE_MVE >> 1 & 1)
#else
#define RT_HAS_HELIUM 0
#endif
#endif
/* gcc 12 joins stores of constants into vectors whose loads it takes for too short, so that branches fall short. */
#if RT_HAS_HELIUM && !defined(__clang__) && __GNUC__ < 13
#pragma GCC optimize("no-tree-slp-vectorize")
#endif

/* Whether it can build the code for RISC-V's V extension. Define as 0 to leave it out. */
#ifndef RT_HAS_RVV
#if defined(__riscv_v) && defined(__clang__)
#define RT_HAS_RVV (__clang_major__ >= 19)
#else
#define RT_HAS_RVV 0
#endif
#endif
