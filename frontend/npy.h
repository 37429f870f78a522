/* NumPy's files of one array. */
#pragma once

#include "ir/type.h"

/* Takes bool, integers and floats, in either byte order and either order of axes. */
ir_tensor npy_read(ir_context *context, const char *path);
