/* The vector vocabulary for AVX-512 (F, DQ, BW and VL). docs/runtime.md gives the meaning of each name. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime_min/half.h"
#include "runtime_min/platform.h"

typedef float vec_element;

#if RT_EMULATE_AVX512
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#else
#include <immintrin.h>
#endif
/* In MSVC mode, that header leaves out what the command line does not enable. The order matters. */
#if defined(__clang__) && defined(_MSC_VER) && !RT_EMULATE_AVX512
/* clang-format off */
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <avx512fintrin.h>
#include <avx512vlintrin.h>
#include <avx512bwintrin.h>
#include <avx512dqintrin.h>
#include <avx512vlbwintrin.h>
#include <avx512vldqintrin.h>
/* clang-format on */
#endif
typedef __m512 vec;
typedef uint16_t vec_mask;
typedef __m512i vec_int;

#define VEC_LANES 16

#define VEC_FUSED (!RT_EMULATE_AVX512)

#if RT_EMULATE_AVX512
#define VEC_TARGET
#else
#define VEC_TARGET RT_TARGET("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,f16c")
#endif

#define VEC_INLINE RT_INLINE VEC_TARGET

#define VEC_KERNEL RT_FUNCTION RT_NOINLINE VEC_TARGET

VEC_INLINE vec vec_zero(void) {
    return _mm512_setzero_ps();
}

VEC_INLINE vec vec_splat(vec_element x) {
    return _mm512_set1_ps(x);
}

VEC_INLINE vec_element vec_first(vec v) {
    return _mm_cvtss_f32(_mm512_castps512_ps128(v));
}

VEC_INLINE vec_mask vec_mask_first(ptrdiff_t n) {
    return (vec_mask)((1u << n) - 1);
}

/* gcc takes a masked load for a blend with a whole vector. Where it knows the mask and can drop the blend, it reads all
   of that vector, which may lie past the end of a page. */
VEC_INLINE vec_mask vec_mask_for_load(ptrdiff_t n) {
    vec_mask mask = vec_mask_first(n);
#if defined(__GNUC__) && !defined(__clang__) && !RT_EMULATE_AVX512
    if (!(__builtin_constant_p(n) && n == VEC_LANES)) __asm__("" : "+k"(mask));
#endif
    return mask;
}

VEC_INLINE vec vec_load(const vec_element *p) {
    return _mm512_loadu_ps(p);
}

VEC_INLINE void vec_store(vec_element *p, vec v) {
    _mm512_storeu_ps(p, v);
}

VEC_INLINE vec vec_load_part(const vec_element *p, ptrdiff_t n) {
#if RT_EMULATE_AVX512
    vec v = vec_zero();
    memcpy(&v, p, (size_t)n * sizeof *p);
    return v;
#else
    return _mm512_maskz_loadu_ps(vec_mask_for_load(n), p);
#endif
}

VEC_INLINE void vec_store_part(vec_element *p, vec v, ptrdiff_t n) {
#if RT_EMULATE_AVX512
    memcpy(p, &v, (size_t)n * sizeof *p);
#else
    _mm512_mask_storeu_ps(p, vec_mask_first(n), v);
#endif
}

VEC_INLINE vec vec_gather(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    return _mm512_setr_ps(n > 0 ? p[0] : 0, n > 1 ? p[stride] : 0, n > 2 ? p[2 * stride] : 0, n > 3 ? p[3 * stride] : 0,
                          n > 4 ? p[4 * stride] : 0, n > 5 ? p[5 * stride] : 0, n > 6 ? p[6 * stride] : 0,
                          n > 7 ? p[7 * stride] : 0, n > 8 ? p[8 * stride] : 0, n > 9 ? p[9 * stride] : 0,
                          n > 10 ? p[10 * stride] : 0, n > 11 ? p[11 * stride] : 0, n > 12 ? p[12 * stride] : 0,
                          n > 13 ? p[13 * stride] : 0, n > 14 ? p[14 * stride] : 0, n > 15 ? p[15 * stride] : 0);
}

VEC_INLINE vec vec_add(vec a, vec b) {
    return _mm512_add_ps(a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b) {
    return _mm512_sub_ps(a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b) {
    return _mm512_mul_ps(a, b);
}

VEC_INLINE vec vec_neg(vec v) {
    return _mm512_xor_ps(v, _mm512_castsi512_ps(_mm512_set1_epi32(INT32_MIN)));
}

/* Under -ffast-math the compiler would use an estimate, with which 6 / 3 is not 2. */
VEC_INLINE vec vec_div(vec a, vec b) {
#if defined(__FAST_MATH__) && !RT_EMULATE_AVX512
    __asm__("vdivps {%1, %0, %0|%0, %0, %1}" : "+v"(a) : "v"(b));
    return a;
#else
    return _mm512_div_ps(a, b);
#endif
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return _mm512_fnmadd_ps(a, b, c);
}

VEC_INLINE vec vec_max(vec a, vec b) {
    return _mm512_max_ps(a, b);
}

VEC_INLINE vec vec_min(vec a, vec b) {
    return _mm512_min_ps(a, b);
}

VEC_INLINE vec vec_abs(vec v) {
    return _mm512_and_ps(v, _mm512_castsi512_ps(_mm512_set1_epi32(INT32_MAX)));
}

VEC_INLINE vec vec_sqrt(vec v) {
    return _mm512_sqrt_ps(v);
}

VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

VEC_INLINE vec vec_select(vec_mask mask, vec a, vec b) {
    return _mm512_mask_blend_ps(mask, b, a);
}

VEC_INLINE vec vec_or(vec a, vec b) {
    return _mm512_or_ps(a, b);
}

VEC_INLINE unsigned vec_zero_lanes(vec v) {
    return _mm512_cmpeq_epi32_mask(_mm512_castps_si512(v), _mm512_setzero_si512());
}

/* gcc would load it again for each of two multiplications. */
VEC_INLINE vec vec_load_once(const vec_element *p) {
    vec v = vec_load(p);
#if defined(__GNUC__) && !defined(__clang__) && !RT_EMULATE_AVX512
    __asm__("" : "+v"(v));
#endif
    return v;
}

VEC_INLINE vec vec_round(vec v) {
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT);
}

VEC_INLINE vec vec_floor(vec v) {
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEG_INF);
}

VEC_INLINE vec vec_ceil(vec v) {
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_POS_INF);
}

VEC_INLINE vec vec_swap(vec v, int distance) {
    vec_int lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return _mm512_permutexvar_ps(_mm512_xor_si512(lanes, _mm512_set1_epi32(distance)), v);
}

VEC_INLINE vec vec_zip_low(vec a, vec b) {
    return _mm512_permutex2var_ps(a, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), b);
}

VEC_INLINE vec vec_zip_high(vec a, vec b) {
    return _mm512_permutex2var_ps(a, _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31),
                                  b);
}

VEC_INLINE vec_int vec_to_int(vec v) {
#if RT_EMULATE_AVX512
    simde__m256i low = simde_mm256_cvtps_epi32(_mm512_castps512_ps256(v));
    return _mm512_inserti64x4(_mm512_castsi256_si512(low),
                              simde_mm256_cvtps_epi32(_mm512_castps512_ps256(vec_swap(v, 8))), 1);
#else
    return _mm512_cvtps_epi32(v);
#endif
}

VEC_INLINE vec vec_from_int(vec_int i) {
#if RT_EMULATE_AVX512
    int32_t whole[VEC_LANES];
    float lanes[VEC_LANES];
    memcpy(whole, &i, sizeof whole);
    for (int k = 0; k < VEC_LANES; k++) lanes[k] = (float)whole[k];
    return vec_load(lanes);
#else
    return _mm512_cvtepi32_ps(i);
#endif
}

VEC_INLINE vec_int vec_to_bits(vec v) {
    return _mm512_castps_si512(v);
}

VEC_INLINE vec vec_from_bits(vec_int i) {
    return _mm512_castsi512_ps(i);
}

VEC_INLINE vec_int vec_int_splat(int32_t x) {
    return _mm512_set1_epi32(x);
}

VEC_INLINE vec_int vec_int_add(vec_int a, vec_int b) {
    return _mm512_add_epi32(a, b);
}

VEC_INLINE vec_int vec_int_sub(vec_int a, vec_int b) {
    return _mm512_sub_epi32(a, b);
}

VEC_INLINE vec_int vec_to_exponent(vec_int i) {
    return _mm512_slli_epi32(i, 23);
}

VEC_INLINE vec_int vec_from_exponent(vec_int i) {
    return _mm512_srli_epi32(i, 23);
}

VEC_INLINE vec vec_load_byte(const uint32_t *words, int byte) {
    return vec_from_int(
        _mm512_and_si512(_mm512_srl_epi32(_mm512_loadu_si512(words), _mm_cvtsi32_si128(8 * byte)), vec_int_splat(255)));
}

VEC_INLINE vec vec_load_float16(const uint16_t *p) {
#if RT_EMULATE_AVX512
    float wide[16];
    for (int i = 0; i < 16; i++) wide[i] = rt_from_float16(p[i]);
    return vec_load(wide);
#else
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)p));
#endif
}

VEC_INLINE vec vec_load_bfloat16(const uint16_t *p) {
#if RT_EMULATE_AVX512
    float wide[16];
    for (int i = 0; i < 16; i++) wide[i] = rt_from_bfloat16(p[i]);
    return vec_load(wide);
#else
    return vec_from_bits(_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)p)), 16));
#endif
}

VEC_INLINE vec_int vec_int_load_uint8(const uint8_t *p) {
#if RT_EMULATE_AVX512
    int32_t wide[16];
    for (int i = 0; i < 16; i++) wide[i] = p[i];
    return _mm512_loadu_si512(wide);
#else
    return _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)p));
#endif
}

VEC_INLINE vec vec_load_int8(const int8_t *p) {
#if RT_EMULATE_AVX512
    float wide[16];
    for (int i = 0; i < 16; i++) wide[i] = p[i];
    return vec_load(wide);
#else
    return vec_from_int(_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)p)));
#endif
}

VEC_INLINE vec vec_load_low_nibbles(const uint8_t *p) {
    return vec_from_int(_mm512_and_si512(vec_int_load_uint8(p), vec_int_splat(15)));
}

VEC_INLINE vec vec_load_high_nibbles(const uint8_t *p) {
    return vec_from_int(_mm512_srli_epi32(vec_int_load_uint8(p), 4));
}
