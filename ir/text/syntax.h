/* What the printer and the parser of the text form agree on. */
#pragma once

#include <ctype.h>

#include "ir/graph.h"

/* Whether a name can hold the character without quotes. */
static inline bool ir_is_word_character(char character) {
    return isalnum((unsigned char)character) || character == '_' || character == '.' || character == '/';
}

/* The word that states the kind of a list, or NULL for a kind that is not a list. */
static inline const char *ir_list_keyword(ir_attribute_kind kind) {
    switch (kind) {
    case IR_INTS: return "ints";
    case IR_FLOATS: return "floats";
    case IR_STRINGS: return "strings";
    case IR_SIZES: return "sizes";
    default: return NULL;
    }
}
