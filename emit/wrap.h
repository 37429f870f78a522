/* Breaking the long lines of C text. */
#pragma once

#include "emit/tokens.h"

enum { EMIT_LINE_WIDTH = 120 };

/* Appends the text, which means the same as before. Only a word that is too long by itself still passes the width. */
void emit_wrapped(ir_buffer *out, emit_span text);
