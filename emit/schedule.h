/* The schedule: the statements that call the kernels in order, and the functions that they turn out to need. */
#pragma once

#include "emit/program.h"
#include "ir/base/map.h"
#include "kernels/band.h"
#include "kernels/memory_plan.h"
#include "kernels/template.h"

/* A C function, shared by all the kernels that have one description. */
typedef struct {
    const char *name;            /* "product_3" */
    kernel_plan *plan;           /* the first of them */
    kernel_templates *templates; /* of that one's entry point */
    bool takes_sizes;
    IR_LIST(const char *) sources; /* what each of them computes, for people */
} schedule_function;

/* What the schedules of all entry points add to. */
typedef struct {
    struct emit_weights *weights;
    emit_steps steps;
    ir_map by_description;
    IR_LIST(schedule_function *) functions;
    ir_buffer runs; /* the functions of the runs of bands */
    bool shares_runs, keeps_denormals;
} schedule_pool;

typedef struct {
    ir_context *context;
    const emit_links *links;
    memory_plan *memory;
    kernel_templates *templates;
    schedule_pool *pool;
    ir_buffer text;
    int depth;
} schedule;

/* Appends the statements for a graph's nodes, then those that fill its outputs. */
void schedule_graph(schedule *out, const ir_graph *graph);
/* If, Loop, Require and aotc.Fail. Any other node is left alone. */
void schedule_control(schedule *out, const ir_node *node);

/* Adds the function of a run of bands, and returns its call. */
const char *schedule_run(const schedule *out, const kernel_plan *run, const char *name);
/* The function for a kernel, which is added unless an equal one has been. */
schedule_function *schedule_function_for(schedule *out, kernel_plan *plan);

/* Appends a line, indented by the braces so far. */
void schedule_line(schedule *out, const char *format, ...) IR_PRINTF(2, 3);
const char *schedule_size(const schedule *out, ir_size size);
/* A C expression for the address of a view's first element. */
const char *schedule_pointer(const schedule *out, const kernel_view *view, ir_dtype dtype);

/* Whether the function is written for each target, and so is called through the table of kernels. */
static inline bool schedule_is_per_target(const schedule_function *function) {
    return kernel_is_per_target(function->plan);
}
/* How the schedule names the function in a call, given a C expression for the table. */
const char *schedule_callee(const schedule_function *function, const char *table);
