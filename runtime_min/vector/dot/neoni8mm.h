/* The matrix product of bytes on AArch64: two rows by two columns, eight deep. */
#pragma once

#include "runtime_min/vector/dot/neondot.h"

typedef int8x16_t vec_rows;

/* These two hold a vector's first two columns, and its last two. */
typedef struct {
    int32x4_t low, high;
} vec_columns, vec_matrix;

/* `n` bytes of each, 4 or 8, and then zeros. */
VEC_INLINE vec_rows vec_two_rows(const char *first, const char *second, int n) {
    int64_t rows[2] = {0, 0};
    memcpy(rows, first, (size_t)n);
    memcpy(rows + 1, second, (size_t)n);
    return vcombine_s8(vcreate_s8((uint64_t)rows[0]), vcreate_s8((uint64_t)rows[1]));
}

/* Volatile, as the product is, or gcc holds a whole step's operands and runs out of registers. */
VEC_INLINE vec_columns vec_two_groups(vec_weights first, vec_weights second) {
    vec_columns columns;
    __asm__ __volatile__("zip1 %0.4s, %1.4s, %2.4s" : "=w"(columns.low) : "w"(first), "w"(second));
    __asm__ __volatile__("zip2 %0.4s, %1.4s, %2.4s" : "=w"(columns.high) : "w"(first), "w"(second));
    return columns;
}

VEC_INLINE vec_matrix vec_matrix_of(vec_int row) {
    const int64x2_t pairs = vreinterpretq_s64_s32(row);
    const vec_matrix sums = {vreinterpretq_s32_s64(vzip1q_s64(pairs, pairs)),
                             vreinterpretq_s32_s64(vzip2q_s64(pairs, pairs))};
    return sums;
}

VEC_INLINE vec_int vec_matrix_row(vec_matrix sums, int row) {
    const int64x2_t low = vreinterpretq_s64_s32(sums.low), high = vreinterpretq_s64_s32(sums.high);
    return vreinterpretq_s32_s64(row ? vzip2q_s64(low, high) : vzip1q_s64(low, high));
}

#if defined(__ARM_FEATURE_MATMUL_INT8) || defined(__clang__)
#define VEC_SMMLA "smmla %0.4s, %1.16b, %2.16b"
#else
#define VEC_SMMLA ".arch armv8.6-a+crypto+fp16+sve\n\tsmmla %0.4s, %1.16b, %2.16b"
#endif

VEC_INLINE vec_matrix vec_matrix_add(vec_rows rows, vec_columns columns, vec_matrix sums) {
    __asm__ __volatile__(VEC_SMMLA : "+w"(sums.low) : "w"(rows), "w"(columns.low));
    __asm__ __volatile__(VEC_SMMLA : "+w"(sums.high) : "w"(rows), "w"(columns.high));
    return sums;
}
