/* Where a rounding error can grow without limit: the test that keeps inexact rules and algorithms away from there. */
#pragma once

#include "ir/graph.h"

/* Whether the value reaches a pole or a step (Sqrt, Log, a divisor, Sign, a comparison, Floor, ...) by way of operators
 * that carry its elements along: views, activations, pools and elementwise arithmetic. There an exact zero that has
 * become -1e-9 gives quite another answer. Products, norms and variances mix their inputs, and end the search. */
bool ir_reaches_singularity(const ir_value *value);
