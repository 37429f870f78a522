/* Runs of kernels that go depth first, a band of rows at a time. */
#pragma once

#include "runtime_min/platform.h"

/* Where a row lies in a ring. */
RT_INLINE ptrdiff_t rt_wrap(ptrdiff_t row, size_t rows) {
    return (ptrdiff_t)((size_t)row % rows);
}

/* The first row of the band that a stage makes at this tick of its own, or -1 if it makes none. Only the rows from
   `first` to `end` are wanted. */
RT_INLINE ptrdiff_t rt_band_at(ptrdiff_t tick, ptrdiff_t period, ptrdiff_t rows, ptrdiff_t first, ptrdiff_t end) {
    /* With signed arithmetic here, gcc 12 at -O2 can drop a stage whose first band is late. */
    if (tick < 0 || (size_t)tick % (size_t)period != 0) return -1;
    const ptrdiff_t row = (ptrdiff_t)((size_t)tick / (size_t)period * (size_t)rows);
    return row >= first && row < end ? row : -1;
}
