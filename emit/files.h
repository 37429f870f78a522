/* A planned model as the text of its files. */
#pragma once

#include "emit/interface.h"

typedef struct {
    const emit_interface *interface;
    ir_buffer header;
    ir_buffer code;       /* the source, but for embedded weights, which are too large to hold as text */
    size_t weights_place; /* where in `code` they go */
} emit_files;

emit_files *emit_files_create(memory_plan *plan, struct script *sandbox, const emit_settings *settings);
void emit_write_source(const emit_files *files, emit_sink sink);
