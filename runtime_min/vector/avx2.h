/* The vector vocabulary for AVX2 with FMA. docs/runtime.md gives the meaning of each name. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime_min/platform.h"

typedef float vec_element;

#include <immintrin.h>
/* In MSVC mode, that header leaves out what the command line does not enable. The order matters. */
#if defined(__clang__) && defined(_MSC_VER)
/* clang-format off */
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#if RT_HAS_AVXVNNI
#include <avxvnniintrin.h>
#endif
/* clang-format on */
#endif
typedef __m256 vec;
typedef __m256 vec_mask;
typedef __m256i vec_int;

#define VEC_LANES 8

#define VEC_FUSED 1

#define VEC_TARGET RT_TARGET("avx2,fma,f16c")

#define VEC_INLINE RT_INLINE VEC_TARGET

#define VEC_KERNEL RT_FUNCTION RT_NOINLINE VEC_TARGET

VEC_INLINE vec vec_zero(void) {
    return _mm256_setzero_ps();
}

VEC_INLINE vec vec_splat(vec_element x) {
    return _mm256_set1_ps(x);
}

VEC_INLINE vec_element vec_first(vec v) {
    return _mm_cvtss_f32(_mm256_castps256_ps128(v));
}

VEC_INLINE vec_mask vec_mask_first(ptrdiff_t n) {
    return _mm256_castsi256_ps(
        _mm256_cmpgt_epi32(_mm256_set1_epi32((int)n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
}

VEC_INLINE vec vec_load(const vec_element *p) {
    return _mm256_loadu_ps(p);
}

VEC_INLINE void vec_store(vec_element *p, vec v) {
    _mm256_storeu_ps(p, v);
}

VEC_INLINE vec vec_load_part(const vec_element *p, ptrdiff_t n) {
    if (n >= VEC_LANES) return vec_load(p);
    return _mm256_maskload_ps(p, _mm256_castps_si256(vec_mask_first(n)));
}

/* Plain moves, because a masked store takes dozens of cycles on AMD. */
VEC_INLINE void vec_store_part(vec_element *p, vec v, ptrdiff_t n) {
    __m128 rest = _mm256_castps256_ps128(v);
    if (n >= VEC_LANES) {
        vec_store(p, v);
        return;
    }
    if (n & 4) {
        _mm_storeu_ps(p, rest);
        rest = _mm256_extractf128_ps(v, 1);
        p += 4;
    }
    if (n & 2) {
        memcpy(p, &rest, 2 * sizeof *p);
        rest = _mm_movehl_ps(rest, rest);
        p += 2;
    }
    if (n & 1) *p = _mm_cvtss_f32(rest);
}

VEC_INLINE vec vec_gather(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    return _mm256_setr_ps(n > 0 ? p[0] : 0, n > 1 ? p[stride] : 0, n > 2 ? p[2 * stride] : 0, n > 3 ? p[3 * stride] : 0,
                          n > 4 ? p[4 * stride] : 0, n > 5 ? p[5 * stride] : 0, n > 6 ? p[6 * stride] : 0,
                          n > 7 ? p[7 * stride] : 0);
}

VEC_INLINE vec vec_add(vec a, vec b) {
    return _mm256_add_ps(a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b) {
    return _mm256_sub_ps(a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b) {
    return _mm256_mul_ps(a, b);
}

VEC_INLINE vec vec_neg(vec v) {
    return _mm256_xor_ps(v, _mm256_castsi256_ps(_mm256_set1_epi32(INT32_MIN)));
}

/* Under -ffast-math the compiler would use an estimate, with which 6 / 3 is not 2. */
VEC_INLINE vec vec_div(vec a, vec b) {
#if defined(__FAST_MATH__)
    __asm__("vdivps {%1, %0, %0|%0, %0, %1}" : "+x"(a) : "x"(b));
    return a;
#else
    return _mm256_div_ps(a, b);
#endif
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return _mm256_fmadd_ps(a, b, c);
}

VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return _mm256_fnmadd_ps(a, b, c);
}

VEC_INLINE vec vec_max(vec a, vec b) {
    return _mm256_max_ps(a, b);
}

VEC_INLINE vec vec_min(vec a, vec b) {
    return _mm256_min_ps(a, b);
}

VEC_INLINE vec vec_abs(vec v) {
    return _mm256_and_ps(v, _mm256_castsi256_ps(_mm256_set1_epi32(INT32_MAX)));
}

VEC_INLINE vec vec_sqrt(vec v) {
    return _mm256_sqrt_ps(v);
}

VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b) {
    return _mm256_cmp_ps(a, b, _CMP_LE_OQ);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return _mm256_cmp_ps(a, b, _CMP_EQ_OQ);
}

VEC_INLINE vec vec_select(vec_mask mask, vec a, vec b) {
    return _mm256_blendv_ps(b, a, mask);
}

VEC_INLINE vec vec_or(vec a, vec b) {
    return _mm256_or_ps(a, b);
}

VEC_INLINE unsigned vec_zero_lanes(vec v) {
    return (unsigned)_mm256_movemask_ps(
        _mm256_castsi256_ps(_mm256_cmpeq_epi32(_mm256_castps_si256(v), _mm256_setzero_si256())));
}

/* gcc would load it again for each of two multiplications. */
VEC_INLINE vec vec_load_once(const vec_element *p) {
    vec v = vec_load(p);
#if defined(__GNUC__) && !defined(__clang__)
    __asm__("" : "+x"(v));
#endif
    return v;
}

VEC_INLINE vec vec_round(vec v) {
    return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

VEC_INLINE vec vec_floor(vec v) {
    return _mm256_round_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

VEC_INLINE vec vec_ceil(vec v) {
    return _mm256_round_ps(v, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

VEC_INLINE vec vec_swap(vec v, int distance) {
    if (distance == 4) return _mm256_permute2f128_ps(v, v, 1);
    return distance == 2 ? _mm256_shuffle_ps(v, v, 0x4e) : _mm256_shuffle_ps(v, v, 0xb1);
}

VEC_INLINE vec vec_zip_low(vec a, vec b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}

VEC_INLINE vec vec_zip_high(vec a, vec b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}

VEC_INLINE vec_int vec_to_int(vec v) {
    return _mm256_cvtps_epi32(v);
}

VEC_INLINE vec vec_from_int(vec_int i) {
    return _mm256_cvtepi32_ps(i);
}

VEC_INLINE vec_int vec_to_bits(vec v) {
    return _mm256_castps_si256(v);
}

VEC_INLINE vec vec_from_bits(vec_int i) {
    return _mm256_castsi256_ps(i);
}

VEC_INLINE vec_int vec_int_splat(int32_t x) {
    return _mm256_set1_epi32(x);
}

VEC_INLINE vec_int vec_int_add(vec_int a, vec_int b) {
    return _mm256_add_epi32(a, b);
}

VEC_INLINE vec_int vec_int_sub(vec_int a, vec_int b) {
    return _mm256_sub_epi32(a, b);
}

VEC_INLINE vec_int vec_to_exponent(vec_int i) {
    return _mm256_slli_epi32(i, 23);
}

VEC_INLINE vec_int vec_from_exponent(vec_int i) {
    return _mm256_srli_epi32(i, 23);
}

/* Half the shuffles of the general method, since a zip takes two here. */
#define VEC_HAS_TRANSPOSE 1
VEC_INLINE void vec_transpose(vec rows[VEC_LANES]) {
    vec quads[VEC_LANES];
    RT_UNROLL
    for (int i = 0; i < VEC_LANES; i += 4) {
        vec low01 = _mm256_unpacklo_ps(rows[i], rows[i + 1]), high01 = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
        vec low23 = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]), high23 = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        quads[i] = _mm256_shuffle_ps(low01, low23, 0x44);
        quads[i + 1] = _mm256_shuffle_ps(low01, low23, 0xee);
        quads[i + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
        quads[i + 3] = _mm256_shuffle_ps(high01, high23, 0xee);
    }
    RT_UNROLL
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

VEC_INLINE vec vec_load_byte(const uint32_t *words, int byte) {
    return vec_from_int(
        _mm256_and_si256(_mm256_srli_epi32(_mm256_loadu_si256((const __m256i *)words), 8 * byte), vec_int_splat(255)));
}

VEC_INLINE vec vec_load_float16(const uint16_t *p) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)p));
}

VEC_INLINE vec vec_load_bfloat16(const uint16_t *p) {
    return vec_from_bits(_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)p)), 16));
}

VEC_INLINE vec_int vec_int_load_uint8(const uint8_t *p) {
    return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p));
}

VEC_INLINE vec vec_load_int8(const int8_t *p) {
    return vec_from_int(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)p)));
}

VEC_INLINE vec vec_load_low_nibbles(const uint8_t *p) {
    return vec_from_int(_mm256_and_si256(vec_int_load_uint8(p), vec_int_splat(15)));
}

VEC_INLINE vec vec_load_high_nibbles(const uint8_t *p) {
    return vec_from_int(_mm256_srli_epi32(vec_int_load_uint8(p), 4));
}
