/* The caller's strings as numbers, which are equal just where the strings are. */
#pragma once

#include "runtime_min/ops/elements.h"

/* As the header's net_string. */
typedef struct {
    const char *text;
    size_t length;
} rt_string;

RT_INLINE int rt_compare_strings(rt_string a, rt_string b) {
    if (a.length != b.length) return a.length < b.length ? -1 : 1;
    return a.length ? memcmp(a.text, b.text, a.length) : 0;
}

/* The number of one of the model's own strings, or -1. */
RT_FUNCTION int64_t rt_find_word(const rt_call *call, rt_string string) {
    for (int64_t first = 0, end = call->inputs[1].dims[0]; first < end;) {
        int64_t middle = first + (end - first) / 2;
        const int64_t *entry = (const int64_t *)call->inputs[1].data + 3 * middle;
        rt_string word = {(const char *)call->inputs[0].data + entry[0], (size_t)entry[1]};
        int order = rt_compare_strings(string, word);
        if (order == 0) return entry[2];
        if (order < 0)
            end = middle;
        else
            first = middle + 1;
    }
    return -1;
}

/* The string's slot in a hash table that is never full, which it takes if it is new. An empty slot has no text. */
RT_FUNCTION int64_t rt_find_slot(rt_string *slots, int64_t count, rt_string string) {
    uint64_t hash = string.length;
    for (size_t i = 0; i < string.length; i++) hash = (hash ^ (unsigned char)string.text[i]) * UINT64_C(0x100000001b3);
    int64_t slot = (int64_t)(hash % (uint64_t)count);
    while (slots[slot].text && rt_compare_strings(slots[slot], string) != 0) slot = (slot + 1) % count;
    slots[slot] = string;
    return slot;
}

/* aotc.NumberStrings(text, entries, strings...) gives a tensor of numbers for each of rt_string. `entries` has the
 * start in `text`, the length and the number of each of the model's own strings, in rt_compare_strings' order. Others
 * get higher numbers. Scratch: two rt_string for each string. */
RT_FUNCTION int rt_number_strings(const rt_call *call) {
    rt_string *slots = (rt_string *)call->scratch;
    int64_t slot_count = 0;
    for (int i = 0; i < call->output_count; i++) slot_count += 2 * rt_count(&call->outputs[i]);
    for (int64_t i = 0; i < slot_count; i++) slots[i].text = NULL;
    for (int i = 0; i < call->output_count; i++) {
        for (int64_t at = 0, count = rt_count(&call->outputs[i]); at < count; at++) {
            rt_string string = ((const rt_string *)call->inputs[2 + i].data)[at];
            if (!string.text && string.length) return RT_ERROR_VALUE;
            if (!string.text) string.text = "";
            int64_t number = rt_find_word(call, string);
            if (number < 0) number = call->inputs[1].dims[0] + rt_find_slot(slots, slot_count, string);
            ((int64_t *)call->outputs[i].data)[at] = number;
        }
    }
    return RT_OK;
}
