/* Arithmetic on sizes that are chosen at run time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime_min/platform.h"

/* Rounds down. A zero divisor gives 0. */
RT_INLINE ptrdiff_t rt_floor_divide(ptrdiff_t a, ptrdiff_t b) {
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* What two dimensions that fit each other broadcast to. */
RT_INLINE ptrdiff_t rt_broadcast(ptrdiff_t a, ptrdiff_t b) {
    return a == 0 || b == 0 ? 0 : a > b ? a : b;
}

/* The same, and rt_min and rt_max, for sizes that may need more than the 32 bits that ptrdiff_t can have. */
RT_INLINE int64_t rt_wide_floor_divide(int64_t a, int64_t b) {
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

RT_INLINE int64_t rt_wide_broadcast(int64_t a, int64_t b) {
    return a == 0 || b == 0 ? 0 : a > b ? a : b;
}

RT_INLINE int64_t rt_wide_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

RT_INLINE int64_t rt_wide_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}
