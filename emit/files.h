/* A module as the text of its files. */
#pragma once

#include "emit/module.h"

typedef struct {
    const emit_module *module;
    ir_buffer header;
    ir_buffer code;       /* the source, but for embedded weights, which are too large to hold as text */
    size_t weights_place; /* where in `code` they go */
    ir_buffer row_end;    /* what follows each of their rows */
    uint32_t fingerprint;
} emit_files;

emit_files *emit_files_create(const emit_module *module);
void emit_write_source(const emit_files *files, emit_sink sink);
