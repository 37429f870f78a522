/* Runs kernel templates. The template language itself is Lua, in kernels/templates/lib/. */
#pragma once

#include "ir/base/map.h"
#include "kernels/describe.h"
#include "script/script.h"

typedef struct {
    ir_context *context;
    script *sandbox;
    const char *const *fields; /* for each symbol, the C lvalue that holds it: "size->width" */
    int render;                /* the Lua function, in the registry */
    ir_map bodies;             /* by plan and description, since targets of one shape get the same text */
} kernel_templates;

kernel_templates *kernel_templates_create(ir_context *context, script *sandbox, const char *const *fields);
/* Appends the statements of the kernel's function for one target. */
void kernel_template_render(kernel_templates *templates, ir_buffer *out, kernel_plan *plan,
                            const kernel_target *target);
