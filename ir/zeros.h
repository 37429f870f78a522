/* A guess at how many of a value's elements are zero, from the operators that make it. It serves costs alone. */
#pragma once

#include "ir/graph.h"

/* From 0 to 1. */
double ir_share_of_zeros(const ir_value *value);
