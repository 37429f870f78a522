/* What aotc inspect finds out about a model, and its forms for scripts and for browsers. */
#pragma once

#include "driver/cli/cli.h"
#include "kernels/memory_plan.h"

typedef struct {
    const ir_op *op;
    int count;
} inspect_operator;

typedef IR_LIST(ir_origin) inspect_origins;

typedef struct {
    const emit_step *step;
    inspect_origins origins;
    const char *result; /* its first result's type */
    int64_t weight_bytes, workspace_bytes;
} inspect_kernel;

typedef struct {
    ir_context *context;
    const ir_model *source;              /* as its file has it */
    IR_LIST(inspect_operator) operators; /* the most used first */
    const char *problem;                 /* why it cannot be compiled, or NULL. The rest is set only if it can. */
    const driver_run *run;
    IR_LIST(inspect_kernel) kernels;
    int64_t flops;
} inspection;

/* A port's type: as compiled if the model is, and else as declared. */
const char *inspect_port_type(const inspection *facts, bool is_output, int index);
/* Adds the source nodes that a node stands for, but for those that the list has. */
void inspect_add_origins(ir_context *context, inspect_origins *origins, const ir_node *node);

/* Safe to put in a script element, whatever the model's names hold. */
void inspect_write_json(ir_buffer *out, const inspection *facts);
