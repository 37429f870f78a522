/* Inputs and outputs that go by rows. A kernel is given a port as three pointers: to the caller's array, to the
 * caller's pointer to a function, and that function's context. With no function, the array is used. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "runtime_min/platform.h"

typedef void rt_row_reader(void *context, void *rows, size_t row_bytes, size_t first, size_t count);

typedef void rt_row_writer(void *context, const void *rows, size_t row_bytes, size_t first, size_t count);

RT_INLINE void rt_read_rows(const void *port, void *rows, size_t row_bytes, size_t first, size_t count) {
    const void *const *const parts = (const void *const *)port;
    rt_row_reader *const function = *(rt_row_reader *const *)parts[1];
    if (function) function((void *)parts[2], rows, row_bytes, first, count);
    if (!function) memcpy(rows, (const char *)parts[0] + first * row_bytes, count * row_bytes);
}

RT_INLINE void rt_write_rows(const void *port, const void *rows, size_t row_bytes, size_t first, size_t count) {
    const void *const *const parts = (const void *const *)port;
    rt_row_writer *const function = *(rt_row_writer *const *)parts[1];
    if (function) function((void *)parts[2], rows, row_bytes, first, count);
    if (!function) memcpy((char *)parts[0] + first * row_bytes, rows, count * row_bytes);
}

/* Reads a frame's lines in order, up to `end`. It keeps the last two in `lines`, and their count in `*done`. */
RT_INLINE void rt_read_lines(const void *port, char *lines, size_t line_bytes, ptrdiff_t *done, ptrdiff_t end) {
    for (; *done < end; ++*done)
        rt_read_rows(port, lines + (size_t)(*done & 1) * line_bytes, line_bytes, (size_t)*done, 1);
}
