/* Model files to IR. The format is told from the content. */
#pragma once

#include "frontend/file.h"
#include "ir/model.h"

typedef struct {
    frontend_bytes bytes;
    const char *path; /* where the bytes are from; without it, the model cannot refer to other files */
    /* Tensors to take as the outputs, if not the model's own. Nodes that no output needs are left out. */
    const char *const *outputs;
    int output_count;
} frontend_source;

ir_model *frontend_read(ir_context *context, const frontend_source *source);

/* Fails unless a tensor of these dimensions is within the limits. `subject` names it in the message. */
ir_type frontend_checked_type(ir_context *context, const char *subject, ir_dtype dtype, size_t rank,
                              const int64_t *dims);

/* Fails if the bytes are the small text that Git LFS leaves in place of a file. */
void frontend_refuse_lfs_pointer(ir_context *context, frontend_bytes bytes, const char *subject);
