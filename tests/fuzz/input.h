/* A fuzzer's input is one model file, or both files of a Caffe model: the text, which opens with a comment, then a
 * zero byte, then the weights. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "ir/base/context.h"

/* 0 for an input of one file. */
static inline size_t fuzz_weights_start(const uint8_t *data, size_t length) {
    const uint8_t *end_of_text = length > 0 && data[0] == '#' ? memchr(data, 0, length) : NULL;
    return end_of_text ? (size_t)(end_of_text - data) + 1 : 0;
}

static inline bool fuzz_starts_with(const uint8_t *data, size_t length, const char *mark) {
    return length >= strlen(mark) && memcmp(data, mark, strlen(mark)) == 0;
}

/* Or it is no model, as its start shows: a tuning file, of a model whose hash is 0; a file of sound or of arrays; or a
 * command line, which is a word on each further line, then a zero byte, then the model. */
#define FUZZ_TUNING "aotc-t"
#define FUZZ_SOUND "RIFF"
#define FUZZ_ARRAY "\x93NUMPY"
#define FUZZ_ARCHIVE "PK"
#define FUZZ_COMMAND "aotc-c\n"

static inline size_t fuzz_model_start(const uint8_t *data, size_t length) {
    const uint8_t *end_of_words = memchr(data, 0, length);
    return end_of_words ? (size_t)(end_of_words - data) + 1 : length;
}

/* Runs a step in a context of its own. A failure must have a message. */
bool fuzz_succeeds(void (*step)(ir_context *context, const void *argument), const void *argument);
/* A file that holds the bytes until it is closed. */
FILE *fuzz_file(const uint8_t *data, size_t length, char path[static 32]);
/* Returns false for a model. */
bool fuzz_other_input(const uint8_t *data, size_t length, bool readers_only);
