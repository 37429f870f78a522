/* What the user chose about the generated kernels, and the targets that they can be generated for. */
#pragma once

#include "ir/base/context.h"

/* A vector vocabulary, and what the cost models need to know about the machines that have it. */
typedef struct {
    const char *name;      /* its vocabulary is runtime_min/vector/<name>.h */
    const char *can_build; /* a preprocessor condition, or NULL for always */
    const char *can_run;   /* a C condition, or NULL if whatever builds it runs it */
    int lanes, registers;
    bool has_fma;
    bool hoists_loads; /* compilers move all of a step's loads to its top, so each needs a register */
} kernel_target;

enum { KERNEL_MAX_TARGETS = 8 };

/* In the order of --weight-type's choices. */
typedef enum { WEIGHTS_FLOAT32, WEIGHTS_FLOAT16, WEIGHTS_BFLOAT16, WEIGHTS_INT8, WEIGHTS_INT4 } kernel_weight_type;

typedef struct kernel_options {
    const kernel_target *targets[KERNEL_MAX_TARGETS]; /* the best first */
    int target_count;
    int threads; /* the most that the workspace serves; at least 1 */
    bool optimize_size, strict_math;
    kernel_weight_type weight_type;
} kernel_options;

/* Sets the targets from the text of --target, or fails as bad usage. */
void kernel_choose_targets(ir_context *context, kernel_options *options, const char *list);
/* Plain C: the target of every kernel that does not compute in float32. */
const kernel_target *kernel_portable_target(void);
