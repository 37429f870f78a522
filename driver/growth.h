/* The note that says when kernels have traded the size of the weights for speed. */
#pragma once

#include "driver/compile.h"

/* Of the graph's constants. */
int64_t driver_weight_bytes(const ir_model *model);
/* Compares the module's weights, from the report, with what its entry points had before their kernels packed them. */
void driver_note_growth(ir_context *context, driver_run *const *runs, int count);
