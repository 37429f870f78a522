/* The encodings of text. */
#pragma once

#include "ir/base/context.h"

/* The length of the well-formed UTF-8 sequence that starts this NUL-terminated text, or 0. Sets `code` to its value. */
int ir_decode_utf8(const char *text, uint32_t *code);

/* A text file's content in UTF-8, with a NUL after it and no byte order mark. The file is in UTF-8, or in UTF-16 with
 * that mark. Updates `length`. Returns NULL for UTF-16 that is not well formed. */
char *ir_utf8_of_file(ir_context *context, const void *data, size_t *length);
bool ir_is_utf16(const void *data, size_t length);
