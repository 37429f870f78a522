/* Runs kernel templates. The template language itself is Lua, in emit/kernels/lib/. */
#pragma once

#include "emit/describe.h"
#include "script/script.h"

typedef struct {
    ir_context *context;
    script *sandbox;
    const char *const *fields; /* for each symbol, the C lvalue that holds it: "size->width" */
    emit_size_list sizes;
    int render; /* the Lua function, in the registry */
} emit_templates;

emit_templates *emit_templates_create(ir_context *context, script *sandbox, const char *const *fields);
/* Appends the statements of the kernel's function for one target. */
void emit_template_render(emit_templates *templates, ir_buffer *out, kernel_plan *plan, const emit_target *target);
