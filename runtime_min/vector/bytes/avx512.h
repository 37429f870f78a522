/* The words for 8-bit integers in AVX-512. docs/runtime.md gives the meaning of each. */
#pragma once

#include "runtime_min/bytes.h"
#include "runtime_min/vector/avx512.h"

/* VNNI multiplies unsigned bytes by signed ones. */
enum { VEC_PATCH_BYTES = 1, VEC_PATCH_BIAS = 128 };

typedef vec_int vec_weights;

VEC_INLINE vec_int vec_int_load(const void *p) {
    return _mm512_loadu_si512(p);
}

VEC_INLINE void vec_prepare(char *patch, const char *bytes, ptrdiff_t n, int flip) {
    ptrdiff_t whole = n & ~(ptrdiff_t)63;
    const vec_int mask = _mm512_set1_epi8((char)(flip ^ 0x80));
    for (ptrdiff_t i = 0; i < whole; i += 64)
        _mm512_storeu_si512(patch + i, _mm512_xor_si512(vec_int_load(bytes + i), mask));
    rt_flip_bytes(patch + whole, bytes + whole, n - whole, flip ^ 0x80);
}

VEC_INLINE vec_weights vec_load_weights(const int8_t *p) {
    return vec_int_load(p);
}

VEC_INLINE vec_int vec_load_patch(const char *patch) {
    int32_t four;
    memcpy(&four, patch, sizeof four);
    return _mm512_set1_epi32(four);
}

/* The emulator's alias for this instruction is wrong. */
VEC_INLINE vec_int vec_int_mul_short(vec_int a, vec_int b) {
#if RT_EMULATE_AVX512
    return simde_mm512_madd_epi16(a, b);
#else
    return _mm512_madd_epi16(a, b);
#endif
}

VEC_INLINE vec_int vec_int_short(vec_int i) {
    return _mm512_and_si512(i, _mm512_set1_epi32(0xffff));
}

VEC_INLINE vec_int vec_int_mul(vec_int a, vec_int b) {
    return _mm512_mullo_epi32(a, b);
}

VEC_INLINE vec_int vec_int_mul_high(vec_int a, vec_int b) {
    vec_int odd = _mm512_mul_epi32(_mm512_srli_epi64(a, 32), _mm512_srli_epi64(b, 32));
    return _mm512_mask_blend_epi32(0xaaaa, _mm512_srli_epi64(_mm512_mul_epi32(a, b), 32), odd);
}

/* The emulator has no arithmetic shift of this width. */
VEC_INLINE vec_int vec_int_shift_right(vec_int i, int bits) {
#if RT_EMULATE_AVX512
    vec_int sign = _mm512_set1_epi32(INT32_MIN);
    return _mm512_sub_epi32(_mm512_srli_epi32(_mm512_xor_si512(i, sign), bits), _mm512_srli_epi32(sign, bits));
#else
    return _mm512_srai_epi32(i, (unsigned)bits);
#endif
}

VEC_INLINE vec_int vec_int_max(vec_int a, vec_int b) {
    return _mm512_max_epi32(a, b);
}

VEC_INLINE vec_int vec_int_min(vec_int a, vec_int b) {
    return _mm512_min_epi32(a, b);
}

VEC_INLINE vec_int vec_load_bytes(const void *p, ptrdiff_t n, int is_signed) {
#if RT_EMULATE_AVX512
    int32_t lanes[VEC_LANES] = {0};
    for (ptrdiff_t i = 0; i < n; i++) lanes[i] = is_signed ? ((const int8_t *)p)[i] : ((const uint8_t *)p)[i];
    return vec_int_load(lanes);
#else
    __m128i bytes = _mm_maskz_loadu_epi8(vec_mask_for_load(n), p);
    return is_signed ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes);
#endif
}

VEC_INLINE void vec_store_bytes(void *p, vec_int i, ptrdiff_t n, int is_signed) {
    if (!is_signed) i = _mm512_sub_epi32(vec_int_max(i, _mm512_setzero_si512()), _mm512_set1_epi32(128));
    __m128i bytes = _mm_xor_si128(_mm512_cvtsepi32_epi8(i), _mm_set1_epi8(is_signed ? 0 : -128));
    memcpy(p, &bytes, (size_t)n);
}
