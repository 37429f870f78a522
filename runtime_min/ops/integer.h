/* Operators on 8-bit integers that are rare enough to need no vector kernel. */
#pragma once

#include "runtime_min/ops/elements.h"

/* Softmax along the last axis. The second input has the exponential of each distance below a row's highest element,
   with 2^20 for 1. The attributes are what a probability of 1 comes to, times 2^16, and the result's zero point. */
RT_FUNCTION int rt_integer_softmax(const rt_call *call) {
    const rt_tensor *x = &call->inputs[0], *y = &call->outputs[0];
    const int32_t *exponentials = (const int32_t *)call->inputs[1].data;
    const int flip = x->dtype == RT_INT8 ? 0x80 : 0;
    const ptrdiff_t length = (ptrdiff_t)x->dims[x->rank - 1], count = (ptrdiff_t)rt_count(x);
    const int64_t most = y->dtype == RT_INT8 ? 127 : 255;
    const int32_t zero = (int32_t)rt_int_attribute(call, 1);
    uint8_t *const results = (uint8_t *)y->data;
    for (ptrdiff_t first = 0; first < count; first += length) {
        const uint8_t *row = (const uint8_t *)x->data + first;
        int highest = 0;
        uint64_t sum = 0;
        for (ptrdiff_t i = 0; i < length; i++) highest = (row[i] ^ flip) > highest ? row[i] ^ flip : highest;
        for (ptrdiff_t i = 0; i < length; i++) sum += (uint32_t)exponentials[highest - (row[i] ^ flip)];
        if (sum == 0) return RT_ERROR_VALUE;
        const uint64_t factor = ((uint64_t)rt_int_attribute(call, 0) << 20) / sum;
        for (ptrdiff_t i = 0; i < length; i++) {
            uint64_t scaled = (uint32_t)exponentials[highest - (row[i] ^ flip)] * factor;
            int64_t level = (int64_t)((scaled + ((uint64_t)1 << 35)) >> 36) + zero;
            results[first + i] = (uint8_t)(level < most ? level : most);
        }
    }
    return RT_OK;
}
