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
    const char *weights_path; /* the user's choice of a second file, for a format that has one; or NULL */
    const char *signature;    /* the one to read, of a format that has several; or NULL for its first graph */
    bool has_siblings;        /* other signatures of the file are compiled beside it */
} frontend_source;

/* The build finds each `const frontend_format NAME = {` in frontend/. What no format recognises is read as ONNX. */
typedef struct {
    bool (*recognises)(frontend_bytes bytes);
    /* Fills in the graph, with the source's names on its values, the ports, and the count of nodes, and adds any other
     * file that it reads to `files`. It may ignore source->outputs, which are then applied for it. */
    void (*read)(ir_model *model, const frontend_source *source);
    bool has_signatures;
} frontend_format;

ir_model *frontend_read(ir_context *context, const frontend_source *source);

/* Fails unless a tensor of these dimensions is within the limits. `subject` names it in the message. */
ir_type frontend_checked_type(ir_context *context, const char *subject, ir_dtype dtype, size_t rank,
                              const int64_t *dims);

/* Fails if the bytes are the small text that Git LFS leaves in place of a file. */
void frontend_refuse_lfs_pointer(ir_context *context, frontend_bytes bytes, const char *subject);
