/* Choices: a kind offers its candidates with their costs, and the cheapest is taken unless the user forces another. */
#pragma once

#include "kernels/options.h"

/* What there is to choose, in the order of kernel_subject_name. */
typedef enum { KERNEL_ALGORITHM, KERNEL_PACKING, KERNEL_TILE, KERNEL_TAPS, KERNEL_BAND, KERNEL_RUNS } kernel_subject;

typedef struct {
    const char *name;
    double cost; /* in cycles for an algorithm; else only relative to the others' */
} kernel_candidate;

typedef struct {
    kernel_subject subject;
    const kernel_target *target; /* NULL if it holds for the whole file */
    IR_LIST(kernel_candidate) candidates;
    int taken;
} kernel_choice;

/* NULL past the last. */
const char *kernel_subject_name(int subject);
void kernel_offer(ir_context *context, kernel_choice *choice, double cost, const char *format, ...) IR_PRINTF(4, 5);
/* Sets `taken`, and returns it. `node` is the source node's name, or NULL. Of equals, the earliest is taken. */
int kernel_decide(const kernel_options *options, const char *node, kernel_choice *choice);
