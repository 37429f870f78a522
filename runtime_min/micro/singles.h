/* A product of bytes, a single column and a few rows at a time: each weight is widened once for them all.
 *
 * A column of the weights is its sum's start, its bytes in steps of four, and its multiplier. For each step the patches
 * have each row's inputs 0, 2, 1 and 3, as unsigned 16-bit numbers. */
#pragma once

#include "runtime_min/micro/common.h"

/* What the patches are written and read as. */
#if RT_HAS_DSP
typedef uint32_t __attribute__((may_alias)) rt_patch;
#else
typedef uint16_t rt_patch;
#endif

RT_INLINE void rt_spread_step(rt_run *run, int height, int flip) {
    const uint8_t *const bytes = (const uint8_t *)run->from;
    rt_patch *const wide = (rt_patch *)(void *)run->to;
#if RT_HAS_DSP
    uint32_t even = rt_load_word(bytes) ^ (uint32_t)flip * 0x01010101u, odd;
    __asm__("uxtb16 %1, %0, ror #8\n\tuxtb16 %0, %0" : "+r"(even), "=r"(odd));
    wide[0] = even, wide[1] = odd;
#else
    wide[0] = (uint16_t)(bytes[0] ^ flip), wide[1] = (uint16_t)(bytes[2] ^ flip);
    wide[2] = (uint16_t)(bytes[1] ^ flip), wide[3] = (uint16_t)(bytes[3] ^ flip);
#endif
    run->to += 8 * height, run->from += 4;
}

/* Makes bytes, each XORed with `flip`, one row of the patches. */
RT_INLINE void rt_spread(char *patches, ptrdiff_t row, int height, const void *bytes, ptrdiff_t steps, int flip) {
    rt_run run = {patches + 8 * row, (const char *)bytes};
    RT_NO_UNROLL
    for (ptrdiff_t i = 0; i < steps / 4; i++) RT_REPEAT(4, rt_spread_step(&run, height, flip));
    RT_REPEAT(steps % 4, rt_spread_step(&run, height, flip));
}

/* The same for inputs that all have one level, from 0 to 255. */
RT_INLINE void rt_spread_level(char *patches, ptrdiff_t row, int height, int level, ptrdiff_t steps) {
    RT_NO_UNROLL
    for (ptrdiff_t i = 0; i < steps; i++) {
        rt_patch *const wide = (rt_patch *)(void *)(patches + 8 * (i * height + row));
        for (int k = 0; k < (int)(8 / sizeof *wide); k++) wide[k] = (rt_patch)((uint32_t)level * 0x10001u);
    }
}

typedef struct {
    const char *patches;
    const int32_t *w;
    uint32_t sums[6];
} rt_column;

#if RT_HAS_DSP
RT_INLINE void rt_add_two_rows(rt_column *column, int row, uint32_t even, uint32_t odd) {
    __asm__ __volatile__("ldm %2!, {r0, r1, r12, lr}\n\t"
                         "smlad %0, r0, %3, %0\n\tsmlad %0, r1, %4, %0\n\t"
                         "smlad %1, r12, %3, %1\n\tsmlad %1, lr, %4, %1"
                         : "+r"(column->sums[row]), "+r"(column->sums[row + 1]), "+r"(column->patches)
                         : "r"(even), "r"(odd)
                         : "r0", "r1", "r12", "lr", "memory");
}
RT_INLINE void rt_add_last_row(rt_column *column, int row, uint32_t even, uint32_t odd) {
    __asm__ __volatile__("ldrd r0, r1, [%1], #8\n\tsmlad %0, r0, %2, %0\n\tsmlad %0, r1, %3, %0"
                         : "+r"(column->sums[row]), "+r"(column->patches)
                         : "r"(even), "r"(odd)
                         : "r0", "r1", "memory");
}
RT_INLINE void rt_column_step(rt_column *column, int height) {
    uint32_t even, odd;
    __asm__ __volatile__("ldr %1, [%2], #4\n\tsxtb16 %0, %1\n\tsxtb16 %1, %1, ror #8"
                         : "=r"(even), "=r"(odd), "+r"(column->w));
    if (height >= 2) rt_add_two_rows(column, 0, even, odd);
    if (height >= 4) rt_add_two_rows(column, 2, even, odd);
    if (height >= 6) rt_add_two_rows(column, 4, even, odd);
    if (height % 2) rt_add_last_row(column, height - 1, even, odd);
}
#else
RT_INLINE void rt_add_input(rt_column *column, int row, int place, int32_t weight) {
    column->sums[row] += (uint32_t)(((const uint16_t *)(const void *)column->patches)[4 * row + place] * weight);
    RT_PIN(column->sums[row]);
}
RT_INLINE void rt_add_weight(rt_column *column, int height, int place, int32_t weight) {
    int row = 0;
    RT_REPEAT(height, rt_add_input(column, row++, place, weight));
}
RT_INLINE void rt_column_step(rt_column *column, int height) {
    const int8_t *const bytes = (const int8_t *)column->w++;
    rt_add_weight(column, height, 0, bytes[0]), rt_add_weight(column, height, 2, bytes[1]);
    rt_add_weight(column, height, 1, bytes[2]), rt_add_weight(column, height, 3, bytes[3]);
    column->patches += 8 * height;
    RT_PIN(column->patches);
}
#endif

RT_INLINE void rt_store_row(uint8_t *y, ptrdiff_t pitch, int row, ptrdiff_t rows, const rt_column *column,
                            int32_t multiplier, const rt_rescale *rescale) {
    if (row < rows) y[row * pitch] = rt_finish(column->sums[row], multiplier, rescale);
}

/* Stores the first `rows` of `height`, which are `pitch` bytes apart. A turn of the loop takes `unrolled` steps. */
RT_INLINE void rt_multiply_singles(void *y, ptrdiff_t pitch, const char *patches, const int32_t *w, int height,
                                   ptrdiff_t rows, ptrdiff_t steps, int unrolled, ptrdiff_t columns,
                                   const rt_rescale *rescale) {
    RT_NO_UNROLL
    for (uint8_t *to = (uint8_t *)y; to != (uint8_t *)y + columns; to++) {
        const uint32_t start = (uint32_t)*w;
        rt_column column = {patches, w + 1, {start, start, start, start, start, start}};
        int row = 0;
        RT_NO_UNROLL
        for (ptrdiff_t turns = steps / unrolled; turns; turns--) RT_REPEAT(unrolled, rt_column_step(&column, height));
        RT_REPEAT(steps % unrolled, rt_column_step(&column, height));
        const int32_t multiplier = *column.w;
        RT_REPEAT(height, rt_store_row(to, pitch, row++, rows, &column, multiplier, rescale));
        w = column.w + 1;
    }
}
