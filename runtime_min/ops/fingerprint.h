/* The 64-bit fingerprint that FarmHash defines, for keys of 4 to 64 bytes. */
#pragma once

#include "runtime_min/ops/elements.h"

enum { RT_LONGEST_KEY = 64 };

RT_INLINE uint64_t rt_little_endian(const unsigned char *bytes, int count) {
    uint64_t word = 0;
    while (count--) word = word << 8 | bytes[count];
    return word;
}

RT_INLINE uint64_t rt_turn_right(uint64_t word, int places) {
    return word >> places | word << (64 - places);
}

RT_INLINE uint64_t rt_blend_two(uint64_t first, uint64_t second, uint64_t factor) {
    uint64_t blend = (first ^ second) * factor;
    blend = (second ^ blend ^ blend >> 47) * factor;
    return (blend ^ blend >> 47) * factor;
}

/* Also leaves, in words[3], the first half of what it blends. */
RT_INLINE uint64_t rt_blend_four(uint64_t *words, uint64_t salt, uint64_t factor) {
    words[3] += rt_turn_right(words[0] + words[1], 43) + rt_turn_right(words[2], 30);
    return rt_blend_two(words[3], words[0] + rt_turn_right(words[1] + salt, 18) + words[2], factor);
}

RT_FUNCTION uint64_t rt_fingerprint_of(const unsigned char *key, size_t length) {
    const uint64_t prime = UINT64_C(0x9ae16a3b2f90404f), short_prime = UINT64_C(0xb492b66fbe98f273);
    const uint64_t factor = prime + 2 * length;
    const unsigned char *end = key + length;
    if (length < 8) return rt_blend_two(length + (rt_little_endian(key, 4) << 3), rt_little_endian(end - 4, 4), factor);
    uint64_t head = rt_little_endian(key, 8), tail = rt_little_endian(end - 8, 8);
    if (length <= 16)
        return rt_blend_two(rt_turn_right(tail, 37) * factor + head + prime,
                            (rt_turn_right(head + prime, 25) + tail) * factor, factor);
    uint64_t outer[4] = {head * (length <= 32 ? short_prime : prime), rt_little_endian(key + 8, 8), tail * factor,
                         rt_little_endian(end - 16, 8) * prime};
    uint64_t blend = rt_blend_four(outer, prime, factor);
    if (length <= 32) return blend;
    uint64_t inner[4] = {rt_little_endian(key + 16, 8) * factor, rt_little_endian(key + 24, 8),
                         (outer[3] + rt_little_endian(end - 32, 8)) * factor,
                         (blend + rt_little_endian(end - 24, 8)) * factor};
    return rt_blend_four(inner, outer[0], factor);
}

/* aotc.Fingerprint(seeds, x) gives [seeds, rows]: the fingerprint of each float32 seed's bytes and each row's. */
RT_FUNCTION int rt_fingerprint(const rt_call *call) {
    const rt_tensor *seeds = &call->inputs[0], *x = &call->inputs[1];
    size_t row_bytes = (size_t)rt_span(x, 1, x->rank) * rt_element_bytes(x);
    unsigned char key[RT_LONGEST_KEY];
    for (int64_t seed = 0; seed < seeds->dims[0]; seed++) {
        memcpy(key, (const float *)seeds->data + seed, sizeof(float));
        for (int64_t row = 0; row < x->dims[0]; row++) {
            memcpy(key + sizeof(float), (const char *)x->data + (size_t)row * row_bytes, row_bytes);
            rt_set_integer(call->outputs, seed * x->dims[0] + row, rt_fingerprint_of(key, sizeof(float) + row_bytes));
        }
    }
    return RT_OK;
}
