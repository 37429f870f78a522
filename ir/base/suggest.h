/* Finding the name that a misspelt one was meant to be. Start a search as `ir_suggestion nearest = {.wrong = name}`. */
#pragma once

#include "ir/base/context.h"

typedef struct {
    const char *wrong;
    const char *best; /* NULL while no candidate is close */
    int distance;
} ir_suggestion;

void ir_consider(ir_suggestion *search, const char *candidate);
/* A line to end a message with, or "". */
const char *ir_suggestion_text(ir_context *context, const ir_suggestion *search);
