/* Choices: a kind offers its candidates with their costs, and the cheapest is taken unless the user forces another. */
#pragma once

#include "kernels/options.h"

/* What there is to choose, in the order of kernel_subject_name. */
typedef enum {
    KERNEL_ALGORITHM,
    KERNEL_PACKING,
    KERNEL_TILE,
    KERNEL_TAPS,
    KERNEL_BAND,
    KERNEL_RUNS,
    KERNEL_BLOCK
} kernel_subject;

typedef IR_LIST(kernel_force) kernel_forces;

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
/* -1 if there is none. */
int kernel_subject_named(const char *name);
/* Puts these before the forces that the options have, which therefore win. */
void kernel_force_weakly(ir_context *context, kernel_options *options, kernel_forces forces);
/* What a force calls one candidate of a choice, and no other target's: "6x2@avx2". */
const char *kernel_candidate_name(ir_context *context, const kernel_choice *choice, int place);
void kernel_offer(ir_context *context, kernel_choice *choice, double cost, const char *format, ...) IR_PRINTF(4, 5);
/* Sets `taken`, and returns it. `node` is the source node's name, or NULL. Of equals, the earliest is taken. */
int kernel_decide(const kernel_options *options, const char *node, kernel_choice *choice);
