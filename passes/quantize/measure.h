/* Running samples through a float graph with the reference evaluator, to fill in a plan. The graph stays as it was. */
#pragma once

#include "passes/pass.h"
#include "passes/quantize/plan.h"

typedef struct {
    int count;
    /* A tensor for each input of the graph. They are given back after use. */
    ir_tensor *(*load)(void *user, int index);
    void *user;
} quantize_samples;

/* Gives a range to each tensor that the samples reach, and keeps in float the layers that they do not. */
void quantize_find_ranges(quantize_plan *plan, quantize_samples samples, quantize_method method, double percentile);
/* Sets the error of each layer whose input has a range. */
void quantize_measure_errors(pass_state *state, quantize_plan *plan, quantize_samples samples);
