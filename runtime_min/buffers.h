/* Checking the buffers that a caller hands over. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime_min/platform.h"

typedef struct {
    const void *start;
    size_t bytes;
} rt_buffer;

/* An empty buffer may be null. */
RT_INLINE int rt_any_null(const rt_buffer *buffers, int count) {
    int found = 0;
    for (int i = 0; i < count; i++) found |= !buffers[i].start && buffers[i].bytes;
    return found;
}

RT_INLINE int rt_overlap(const rt_buffer *a, const rt_buffer *b) {
    uintptr_t distance = (uintptr_t)b->start - (uintptr_t)a->start;
    return (distance < a->bytes || 0 - distance < b->bytes) && a->bytes && b->bytes;
}

/* Whether one of the first `written` buffers shares a byte with any other. */
RT_INLINE int rt_any_overlap(const rt_buffer *buffers, int written, int count) {
    for (int i = 0; i < written; i++)
        for (int j = i + 1; j < count; j++)
            if (rt_overlap(&buffers[i], &buffers[j])) return 1;
    return 0;
}

/* The same, but an output, from `first_output` on, may start where an input does that has its bit in `blocks`.
 * A stream has few buffers and short calls, so the loops are unrolled. */
RT_INLINE int rt_any_overlap_but_in_place(const rt_buffer *buffers, int first_output, int written, int count,
                                          uint64_t blocks) {
    RT_UNROLL
    for (int i = 0; i < written; i++) {
        RT_UNROLL
        for (int j = i + 1; j < count; j++) {
            int may_share = i >= first_output && j >= written && j - written < 64 && (blocks >> (j - written) & 1);
            if (rt_overlap(&buffers[i], &buffers[j]) && !(may_share && buffers[i].start == buffers[j].start)) return 1;
        }
    }
    return 0;
}

/* The first multiple of 64 at or after an address. */
RT_INLINE char *rt_align(void *address) {
    return (char *)address + (64 - (uintptr_t)address % 64) % 64;
}
