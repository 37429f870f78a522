/* The vector vocabulary for SSE2. docs/runtime.md gives the meaning of each name. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "runtime_min/half.h"
#include "runtime_min/platform.h"

typedef float vec_element;

#include <emmintrin.h>
typedef __m128 vec;
typedef __m128 vec_mask;
typedef __m128i vec_int;

#define VEC_LANES 4

#define VEC_FUSED 0

#define VEC_INLINE RT_INLINE

#define VEC_KERNEL RT_FUNCTION RT_NOINLINE

VEC_INLINE vec vec_zero(void) {
    return _mm_setzero_ps();
}

VEC_INLINE vec vec_splat(vec_element x) {
    return _mm_set1_ps(x);
}

VEC_INLINE vec_element vec_first(vec v) {
    return _mm_cvtss_f32(v);
}

VEC_INLINE vec_mask vec_mask_first(ptrdiff_t n) {
    return _mm_castsi128_ps(_mm_cmpgt_epi32(_mm_set1_epi32((int)n), _mm_setr_epi32(0, 1, 2, 3)));
}

VEC_INLINE vec vec_load(const vec_element *p) {
    return _mm_loadu_ps(p);
}

VEC_INLINE void vec_store(vec_element *p, vec v) {
    _mm_storeu_ps(p, v);
}

VEC_INLINE vec vec_load_part(const vec_element *p, ptrdiff_t n) {
    if (n >= VEC_LANES) return vec_load(p);
    return _mm_setr_ps(n > 0 ? p[0] : 0, n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0);
}

VEC_INLINE void vec_store_part(vec_element *p, vec v, ptrdiff_t n) {
    if (n >= VEC_LANES) {
        vec_store(p, v);
        return;
    }
    if (n & 2) {
        memcpy(p, &v, 2 * sizeof *p);
        v = _mm_movehl_ps(v, v);
        p += 2;
    }
    if (n & 1) *p = vec_first(v);
}

VEC_INLINE vec vec_gather(const vec_element *p, ptrdiff_t stride, ptrdiff_t n) {
    return _mm_setr_ps(n > 0 ? p[0] : 0, n > 1 ? p[stride] : 0, n > 2 ? p[2 * stride] : 0, n > 3 ? p[3 * stride] : 0);
}

VEC_INLINE vec vec_add(vec a, vec b) {
    return _mm_add_ps(a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b) {
    return _mm_sub_ps(a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b) {
    return _mm_mul_ps(a, b);
}

VEC_INLINE vec vec_neg(vec v) {
    return _mm_xor_ps(v, _mm_castsi128_ps(_mm_set1_epi32(INT32_MIN)));
}

/* Under -ffast-math the compiler would use an estimate, with which 6 / 3 is not 2. */
VEC_INLINE vec vec_div(vec a, vec b) {
#if defined(__FAST_MATH__) && defined(__AVX__)
    __asm__("vdivps {%1, %0, %0|%0, %0, %1}" : "+x"(a) : "x"(b));
    return a;
#elif defined(__FAST_MATH__)
    __asm__("divps {%1, %0|%0, %1}" : "+x"(a) : "x"(b));
    return a;
#else
    return _mm_div_ps(a, b);
#endif
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return vec_add(vec_mul(a, b), c);
}

VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return vec_sub(c, vec_mul(a, b));
}

VEC_INLINE vec vec_max(vec a, vec b) {
    return _mm_max_ps(a, b);
}

VEC_INLINE vec vec_min(vec a, vec b) {
    return _mm_min_ps(a, b);
}

VEC_INLINE vec vec_abs(vec v) {
    return _mm_and_ps(v, _mm_castsi128_ps(_mm_set1_epi32(INT32_MAX)));
}

VEC_INLINE vec vec_sqrt(vec v) {
    return _mm_sqrt_ps(v);
}

VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return _mm_cmplt_ps(a, b);
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b) {
    return _mm_cmple_ps(a, b);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return _mm_cmpeq_ps(a, b);
}

VEC_INLINE vec vec_select(vec_mask mask, vec a, vec b) {
    return _mm_or_ps(_mm_and_ps(mask, a), _mm_andnot_ps(mask, b));
}

/* Floats from 2^23 on are whole already. The sign is put back for the sake of -0. */
VEC_INLINE vec vec_round(vec v) {
    vec size = vec_abs(v), whole = _mm_cvtepi32_ps(_mm_cvtps_epi32(v));
    return vec_select(vec_less(size, vec_splat(8388608.0f)), _mm_or_ps(whole, _mm_xor_ps(v, size)), v);
}

VEC_INLINE vec vec_floor(vec v) {
    vec whole = vec_round(v);
    return vec_sub(whole, _mm_and_ps(vec_less(v, whole), vec_splat(1.0f)));
}

VEC_INLINE vec vec_ceil(vec v) {
    return vec_neg(vec_floor(vec_neg(v)));
}

VEC_INLINE vec vec_swap(vec v, int distance) {
    return distance == 2 ? _mm_shuffle_ps(v, v, 0x4e) : _mm_shuffle_ps(v, v, 0xb1);
}

VEC_INLINE vec vec_zip_low(vec a, vec b) {
    return _mm_unpacklo_ps(a, b);
}

VEC_INLINE vec vec_zip_high(vec a, vec b) {
    return _mm_unpackhi_ps(a, b);
}

VEC_INLINE vec_int vec_to_int(vec v) {
    return _mm_cvtps_epi32(v);
}

VEC_INLINE vec vec_from_int(vec_int i) {
    return _mm_cvtepi32_ps(i);
}

VEC_INLINE vec_int vec_to_bits(vec v) {
    return _mm_castps_si128(v);
}

VEC_INLINE vec vec_from_bits(vec_int i) {
    return _mm_castsi128_ps(i);
}

VEC_INLINE vec_int vec_int_splat(int32_t x) {
    return _mm_set1_epi32(x);
}

VEC_INLINE vec_int vec_int_add(vec_int a, vec_int b) {
    return _mm_add_epi32(a, b);
}

VEC_INLINE vec_int vec_int_sub(vec_int a, vec_int b) {
    return _mm_sub_epi32(a, b);
}

VEC_INLINE vec_int vec_to_exponent(vec_int i) {
    return _mm_slli_epi32(i, 23);
}

VEC_INLINE vec_int vec_from_exponent(vec_int i) {
    return _mm_srli_epi32(i, 23);
}

VEC_INLINE vec vec_load_byte(const uint32_t *words, int byte) {
    return vec_from_int(
        _mm_and_si128(_mm_srli_epi32(_mm_loadu_si128((const __m128i *)words), 8 * byte), vec_int_splat(255)));
}

VEC_INLINE vec vec_load_float16(const uint16_t *p) {
    const float wide[4] = {rt_from_float16(p[0]), rt_from_float16(p[1]), rt_from_float16(p[2]), rt_from_float16(p[3])};
    return vec_load(wide);
}

VEC_INLINE vec vec_load_bfloat16(const uint16_t *p) {
    return vec_from_bits(_mm_unpacklo_epi16(_mm_setzero_si128(), _mm_loadl_epi64((const __m128i *)p)));
}

VEC_INLINE vec_int vec_int_load_uint8(const uint8_t *p) {
    int32_t word;
    memcpy(&word, p, sizeof word);
    return _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(word), _mm_setzero_si128()), _mm_setzero_si128());
}

VEC_INLINE vec vec_load_int8(const int8_t *p) {
    return vec_from_int(_mm_srai_epi32(_mm_slli_epi32(vec_int_load_uint8((const uint8_t *)p), 24), 24));
}

VEC_INLINE vec vec_load_low_nibbles(const uint8_t *p) {
    return vec_from_int(_mm_and_si128(vec_int_load_uint8(p), vec_int_splat(15)));
}

VEC_INLINE vec vec_load_high_nibbles(const uint8_t *p) {
    return vec_from_int(_mm_srli_epi32(vec_int_load_uint8(p), 4));
}
