/* Text from a model, made harmless for generated C. The results are printable ASCII on one line. */
#pragma once

#include "ir/context.h"

/* For the inside of a comment. */
const char *emit_comment_text(ir_context *context, const char *raw);
/* A string literal, with its quotes, that holds exactly these bytes. */
const char *emit_string_literal(ir_context *context, const char *raw);
