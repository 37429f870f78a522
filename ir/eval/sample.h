/* What checking a computation by its numbers needs: sizes to run it at, random tensors, and a measure of agreement. */
#pragma once

#include "ir/tensor.h"

/* The share of a tensor's largest magnitude that each element may be off by: usually, and in 8 or 16 bits. */
#define IR_FINE_SLACK 1e-4
#define IR_COARSE_SLACK 5e-2

/* Gives each symbol whose entry in `numbers` is negative a value, so that the graph's requirements hold: the first that
 * does from `wanted` up, or else the highest. Requirements on sizes that come from data count only `with_data`.
 * Returns false if it finds none. */
bool ir_choose_sizes(const ir_graph *graph, int64_t wanted, bool with_data, int64_t *numbers);

/* The same on every host. Integers include both ends. */
ir_tensor ir_random_tensor(ir_context *context, uint64_t *seed, const ir_type *type, double low, double high);

typedef struct {
    double slack;          /* for floats. Above IR_FINE_SLACK it holds for 8-bit integers too; others must be equal. */
    bool skips_non_finite; /* where the expected element is NaN or infinite, any will do */
    int64_t compared;      /* counts the elements */
    double worst_share;    /* rises to the largest error, as a share of what is allowed */
} ir_comparison;

/* How far an element may be from the expected one, given the largest finite magnitude in its tensor. */
double ir_allowed_error(ir_dtype dtype, double slack, double expected, double largest);
double ir_largest_finite(const ir_tensor *tensor);
/* NULL if the tensors agree, or else the worst difference: "element [0, 3] is 1.5, not 2". */
const char *ir_compare_tensors(ir_context *context, ir_comparison *how, const ir_tensor *expected,
                               const ir_tensor *actual);
