/* Names with a `*` in them, as flags give them. */
#pragma once

#include "ir/base/context.h"

/* What the pattern's one `*` stands for in the name; "" if it has none and is the name; else NULL. */
const char *ir_match_pattern(ir_context *context, const char *pattern, const char *name);
/* The pattern with that part in the place of its `*`. */
const char *ir_fill_pattern(ir_context *context, const char *pattern, const char *part);
