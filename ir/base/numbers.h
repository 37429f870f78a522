/* Arithmetic on plain integers. Sizes have their own, in ir/size/size.h. */
#pragma once

#include <stdint.h>

static inline int64_t ir_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ir_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* -1, 0 or 1, as qsort wants. */
static inline int ir_compare(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

/* How many steps cover a number. Neither may be negative, and their sum must fit. */
static inline int64_t ir_divide_up(int64_t number, int64_t step) {
    return (number + step - 1) / step;
}

static inline int64_t ir_round_up(int64_t number, int64_t step) {
    return ir_divide_up(number, step) * step;
}

/* The greatest and the least, of positive numbers. */
static inline int64_t ir_common_factor(int64_t a, int64_t b) {
    return b ? ir_common_factor(b, a % b) : a;
}

static inline int64_t ir_common_multiple(int64_t a, int64_t b) {
    return a / ir_common_factor(a, b) * b;
}
