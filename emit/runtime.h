/* The parts of runtime_min that a generated file needs.
 *
 * A part is a paragraph, ended by a blank line outside any braces and any #if. It defines each placeholder that it is
 * the first to mention, with the files read in the order of their #include lines. */
#pragma once

#include "emit/program.h"
#include "emit/tokens.h"

/* The files that all sections share, or the vector files of one section. */
typedef struct emit_runtime emit_runtime;

typedef enum {
    EMIT_RUNTIME_EMBED,
    EMIT_RUNTIME_LINK, /* the functions of runtime_min/ops/ are only declared, and come from libaotc_rt */
} emit_runtime_mode;

emit_runtime *emit_runtime_create(ir_context *context, emit_runtime_mode mode);
emit_runtime *emit_runtime_for_section(emit_runtime *shared, const emit_section *section);

/* Notes the parts that the text needs, and all that those need in turn. */
void emit_runtime_use(emit_runtime *runtime, emit_span text);
/* The text of the part that defines an identifier, for a caller that writes it elsewhere. It is not written again. */
emit_span emit_runtime_take(emit_runtime *runtime, const char *identifier);

/* The system headers of the parts that were noted, in this runtime and its sections, and `always`, a list of headers
 * like "<stddef.h>" that ends with NULL. */
void emit_runtime_write_includes(ir_buffer *out, emit_runtime *shared, const char *const *always);
void emit_runtime_write(ir_buffer *out, const emit_runtime *runtime, emit_renaming renaming);

/* The source of libaotc_rt. Its symbols carry a hash of the runtime's text, so a model links only with the library of
 * the aotc that compiled it. */
void emit_runtime_write_library(ir_buffer *out);
