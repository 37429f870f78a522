/* What the user chose about the generated kernels. */
#pragma once

#include "kernels/cores.h"
#include "kernels/target.h"

/* In the order of --weight-type's choices. */
typedef enum { WEIGHTS_FLOAT32, WEIGHTS_FLOAT16, WEIGHTS_BFLOAT16, WEIGHTS_INT8, WEIGHTS_INT4 } kernel_weight_type;

/* In the order of --arithmetic's choices. */
typedef enum { ARITHMETIC_FLOAT32, ARITHMETIC_FLOAT16, ARITHMETIC_INT8 } kernel_arithmetic;

/* One --choose. */
typedef struct {
    const char *node; /* NULL for all */
    int subject;
    const char *candidate;
    bool is_used;
} kernel_force;

typedef struct kernel_options {
    kernel_targets targets;    /* the best first */
    const kernel_target *lead; /* the one of them for which algorithms and the weights' layout are chosen */
    const kernel_core *core;   /* the caches of the cores that were named, or else the lead's */
    int threads;               /* the most that the workspace serves; at least 1 */
    bool optimize_size, strict_math;
    kernel_weight_type weight_type;
    IR_LIST(kernel_force) forces; /* the later wins */
    int64_t choice_seed;          /* unless 0, draws the choices that are not forced */
    kernel_arithmetic arithmetic;
    const kernel_micro *micro; /* of the microcontroller that --target names; or NULL */
    int64_t most_live_bytes;   /* unless 0, the runs of bands are the quickest that keep no more than this live */
    bool keeps_floats;         /* even in products for which the model allows integers */
    bool shares_weights;       /* other entry points of the module may have the same */
    bool keeps_time;           /* the time of a call may not depend on its data */
} kernel_options;

/* Sets the targets from the text of --target, or fails as bad usage. A target comes with its parent and children. */
void kernel_choose_targets(ir_context *context, kernel_options *options, const char *list);
static inline const kernel_core *kernel_core_of(const kernel_options *options, const kernel_target *target) {
    return target == options->lead ? options->core : target->core;
}
/* The one of them that computes in float16, or NULL. */
const kernel_target *kernel_half_target(const kernel_options *options);
