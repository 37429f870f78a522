/* A model's names in C: as identifiers and in comments. Any bytes are safe in each. */
#pragma once

#include "ir/base/map.h"
#include "ir/text/c_literal.h"

/* Each run of characters other than ASCII letters and digits becomes `_`, and a digit at the start gains one. */
const char *emit_identifier(ir_context *context, const char *name);
bool emit_is_identifier(const char *text);
const char *emit_upper_case(ir_context *context, const char *text);

/* Whether a field of this name could clash with a keyword of C or C++, a common macro, a field that a flag adds, or
 * a type or macro of the model whose symbols start with `prefix`. */
bool emit_is_reserved(const char *identifier, const char *prefix);

/* Takes the identifier, or if it is taken the first free one of identifier_2, identifier_3, ... */
const char *emit_take_name(ir_map *taken, const char *identifier);

/* Text that cannot end a comment or its line. What is not printable is spelt \xNN. */
const char *emit_comment_text(ir_context *context, const char *text);
