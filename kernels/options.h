/* What the user chose about the generated kernels. */
#pragma once

#include "kernels/target.h"

/* In the order of --weight-type's choices. */
typedef enum { WEIGHTS_FLOAT32, WEIGHTS_FLOAT16, WEIGHTS_BFLOAT16, WEIGHTS_INT8, WEIGHTS_INT4 } kernel_weight_type;

typedef struct kernel_options {
    kernel_targets targets;    /* the best first */
    const kernel_target *lead; /* the one of them for which algorithms and the weights' layout are chosen */
    int threads;               /* the most that the workspace serves; at least 1 */
    bool optimize_size, strict_math;
    kernel_weight_type weight_type;
} kernel_options;

/* Sets the targets from the text of --target, or fails as bad usage. A target comes with its parent and children. */
void kernel_choose_targets(ir_context *context, kernel_options *options, const char *list);
