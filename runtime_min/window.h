/* Which taps of a window fall inside its input. Tap t lies at start + t * dilation. */
#pragma once

#include "runtime_min/platform.h"

/* How many taps of an endless window lie before the limit. */
RT_INLINE ptrdiff_t rt_taps_before(ptrdiff_t start, ptrdiff_t limit, ptrdiff_t dilation) {
    return start < limit ? (limit - start + dilation - 1) / dilation : 0;
}

RT_INLINE ptrdiff_t rt_taps_between(ptrdiff_t start, ptrdiff_t first, ptrdiff_t limit, ptrdiff_t dilation,
                                    ptrdiff_t taps) {
    return rt_max(rt_min(rt_taps_before(start, limit, dilation), taps) - rt_taps_before(start, first, dilation), 0);
}
