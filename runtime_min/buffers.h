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

/* Whether one of the first `written` buffers shares a byte with any other. */
RT_INLINE int rt_any_overlap(const rt_buffer *buffers, int written, int count) {
    for (int i = 0; i < written; i++) {
        for (int j = i + 1; j < count; j++) {
            uintptr_t a = (uintptr_t)buffers[i].start, b = (uintptr_t)buffers[j].start;
            if ((b - a < buffers[i].bytes || a - b < buffers[j].bytes) && buffers[i].bytes && buffers[j].bytes)
                return 1;
        }
    }
    return 0;
}

/* The first multiple of 64 at or after an address. */
RT_INLINE char *rt_align(void *address) {
    return (char *)address + (64 - (uintptr_t)address % 64) % 64;
}
