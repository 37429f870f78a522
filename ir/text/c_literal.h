/* Any bytes as a string literal of C. */
#pragma once

#include "ir/base/context.h"

/* With its quotes. A text beyond the length that C promises to take is cut short. */
const char *ir_c_string_literal(ir_context *context, const char *text);
