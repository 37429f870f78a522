/* What aotc inspect finds out about a model, and its forms for scripts and for browsers. */
#pragma once

#include "driver/cli/cli.h"
#include "ir/base/map.h"
#include "kernels/memory_plan.h"

typedef struct {
    const ir_op *op;
    int count;
} inspect_operator;

typedef IR_LIST(ir_origin) inspect_origins;

/* Of all of a step's calls in one run. A limit is in nanoseconds too, and 0 if it is not known. */
typedef struct {
    double nanoseconds, arithmetic_limit, memory_limit;
} inspect_timing;

typedef struct {
    const emit_step *step;
    inspect_origins origins;
    const char *result; /* its first result's type */
    int64_t weight_bytes, workspace_bytes;
    inspect_timing timing;
} inspect_kernel;

typedef struct {
    ir_context *context;
    const ir_model *source;              /* as its file has it */
    IR_LIST(inspect_operator) operators; /* the most used first */
    ir_map types;                        /* by the name of a value: the text of its type, before any rule */
    const char *problem;                 /* why it cannot be compiled, or NULL. The rest is set only if it can. */
    const driver_run *run;
    IR_LIST(inspect_kernel) kernels;
    int64_t flops;
    const char *timing; /* if the kernels were timed: how, and how long a call takes */
} inspection;

inspection *inspect_model(const ir_model *source);
/* The first takes a compilation that has typed its graph, and the second one that has been emitted. */
void inspect_add_types(inspection *facts, const driver_run *run);
void inspect_add_kernels(inspection *facts, const driver_run *run);

/* A port's type: as compiled if the model is, and else as declared. */
const char *inspect_port_type(const inspection *facts, bool is_output, int index);
/* Adds the source nodes that a node stands for, but for those that the list has. */
void inspect_add_origins(ir_context *context, inspect_origins *origins, const ir_node *node);

/* Safe to put in a script element, whatever the model's names hold. */
void inspect_write_json(ir_buffer *out, const inspection *facts);
/* One file, which loads nothing else. */
void inspect_write_page(const char *path, const inspection *facts);
