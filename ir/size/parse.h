/* Sizes from text: whole numbers, names, + - * and / (which rounds down, and may be spelt //), %, min(a, b), max(a, b)
 * and parentheses. This covers size_text, and the dimension names that exporters write, like "past + 1". */
#pragma once

#include "ir/size/size.h"

typedef struct {
    ir_context *context;
    /* Returns false for a name that has no size. */
    bool (*look_up)(void *user, const char *name, ir_size *size);
    void *user;
} size_names;

/* Reads the expression at the start of the text, and returns its end; or NULL if there is none, or a name in it has
 * no size. */
const char *size_parse(const size_names *names, const char *text, ir_size *size);
