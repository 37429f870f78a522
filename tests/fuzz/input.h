/* A fuzzer's input is one model file, or both files of a Caffe model: the text, which opens with a comment, then a
 * zero byte, then the weights. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* 0 for an input of one file. */
static inline size_t fuzz_weights_start(const uint8_t *data, size_t length) {
    const uint8_t *end_of_text = length > 0 && data[0] == '#' ? memchr(data, 0, length) : NULL;
    return end_of_text ? (size_t)(end_of_text - data) + 1 : 0;
}

/* Or it is a tuning file, of a model whose hash is 0. */
static inline bool fuzz_is_tuning(const uint8_t *data, size_t length) {
    return length >= 6 && memcmp(data, "aotc-t", 6) == 0;
}
