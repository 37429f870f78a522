/* Arithmetic on sizes that are chosen at run time. */
#pragma once

#include <stddef.h>

#include "runtime_min/platform.h"

/* Rounds down. A zero divisor gives 0. */
RT_INLINE ptrdiff_t rt_floor_divide(ptrdiff_t a, ptrdiff_t b) {
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* What two dimensions that fit each other broadcast to. */
RT_INLINE ptrdiff_t rt_broadcast(ptrdiff_t a, ptrdiff_t b) {
    return a == 0 || b == 0 ? 0 : a > b ? a : b;
}
