/* Tests on NUL-terminated text. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool ir_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static inline bool ir_ends_with(const char *text, const char *ending) {
    size_t length = strlen(text);
    return length >= strlen(ending) && strcmp(text + length - strlen(ending), ending) == 0;
}
