/* NumPy's files of one array. */
#pragma once

#include "frontend/file.h"
#include "ir/base/buffer.h"
#include "ir/type.h"

/* Takes bool, integers and floats, in either byte order and either order of axes. */
ir_tensor npy_read(ir_context *context, const char *path);
/* The same from memory, for one array among several: one of strings or objects gives a note, and a tensor with no data.
 * `path` and `name` are only for messages. */
ir_tensor npy_parse_if_numbers(ir_context *context, const char *path, const char *name, frontend_bytes file);
/* What comes before a tensor's bytes in its file. NumPy has no bfloat16. */
ir_buffer npy_header(ir_context *context, const ir_tensor *tensor);
