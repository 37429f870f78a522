/* Follows the arithmetic that exporters do on small tensors of sizes, so that it folds away for ranges too. */
#pragma once

#include "ir/op.h"

/* A `fold` for the elementwise operators, the reductions and the operators that only move elements. It looks through
 * floats and booleans on the way, as far as their arithmetic is exact. */
ir_value *ir_fold_sizes(ir_builder *builder, ir_node *node);

/* Finds the size that a value with one element of any type is equal to. */
bool ir_as_size(ir_context *context, const ir_value *value, ir_size *size);
/* The same for the fraction that it would be in exact arithmetic. */
bool ir_as_fraction(ir_context *context, const ir_value *value, ir_size *numerator, ir_size *denominator);
