/* Stages: what the scheduler of bands makes of a kernel, and what emit/ must know to call it. */
#pragma once

#include "kernels/kernel.h"

/* A kernel that makes one band of one image at a call, as a stage of a run. Band n is made at the run's tick
 * n * period + delay. */
typedef struct kernel_band {
    int axis;               /* of the result */
    ir_size extent, images; /* of the whole result, on that axis and on the first */
    int64_t rows;
    bool is_ragged; /* a call may have fewer rows, and is told `row_count` */
    int64_t period, delay;
    int64_t lead, trail; /* the bands before and after a thread's share that it makes too, for later stages */
} kernel_band;

/* A copy of a plan, as a stage whose calls make `rows` rows. The caller may put its operands in rings, then fits it. */
kernel_plan *kernel_stage(const kernel_plan *whole, const kernel_band *band, ir_size rows);
/* Whether it is a stage that is told its `first_row`. */
bool kernel_takes_first_row(const kernel_plan *plan);
/* The operand's axis that lines up with one of the result's, or -1 if all of that axis reads the same of it. */
int kernel_operand_axis(const kernel_plan *plan, const kernel_operand *operand, int axis);
