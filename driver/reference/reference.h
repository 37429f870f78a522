/* One call of a model, and the reference evaluator's answer to it. */
#pragma once

#include "driver/compile.h"
#include "ir/eval/sample.h"

/* The reference runs the graph as this pass leaves it: typed, and untouched by any rule, unless it is to be quantised.
 */
const char *driver_reference_pass(const driver_run *run);

typedef struct {
    const char *label;
    int64_t *sizes; /* by symbol, for those that there were at that pass; negative until chosen */
    int size_count;
    ir_tensor *inputs;  /* by port; the data is NULL until there is some */
    ir_tensor *outputs; /* likewise: what is expected */
    int input_count;    /* later passes may add states, which start as zeros */
} driver_call;

/* Fails if an input holds strings, as driver_call_create does. */
void driver_refuse_strings(const ir_model *model);
driver_call driver_call_create(const ir_model *model, const char *label);
/* Chooses the sizes that are still open, from `wanted` up (INT64_MAX for the largest), and gives each input that has no
 * data seeded numbers. Such a state is zeros, and empty unless its length is set. */
void driver_call_complete(driver_call *call, const ir_model *model, int64_t wanted, uint64_t seed);
/* A tensor of numbers that suit this input: floats in -1..1, all 8-bit integers, indices within their table, and else 0
 * and 1. */
ir_tensor driver_random_input(ir_context *context, uint64_t *seed, const ir_value *input, const ir_type *type);
bool driver_is_state(const ir_model *model, int input);

/* What the model's graph, as it now stands, answers: a tensor for each output. */
ir_tensor *driver_evaluate(const ir_model *model, const driver_call *call);
/* The first node that the evaluator cannot run, or NULL. */
const ir_node *driver_opaque_node(const ir_model *model);
/* A slack for each output: coarse if something that leads to it is rounded to 16 bits or fewer. */
const double *driver_slacks(const driver_run *run);
/* The least slack that --weight-type leaves, since the reference has the weights as they were. */
double driver_weight_slack(const driver_run *run);
