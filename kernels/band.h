/* Bands: which rows a kernel reads to make some, and the stage that the scheduler makes of such a kernel. */
#pragma once

#include "kernels/kernel.h"

/* Lets the kernel run by bands, and says which rows of an operand those read. The sides go with the result. */
void kernel_allow_bands(kernel_plan *plan, const char *operand, kernel_reach reach);
/* The same for a lookup in x. Along the rows, those that it reads must keep pace with the result's in short steps. */
void kernel_allow_bands_by_table(kernel_plan *plan, const ir_value *indices);

/* A kernel that makes one band of one image at a call, as a stage of a run. Band n is made at the run's tick
 * n * period + delay. */
typedef struct kernel_band {
    int axis;               /* of the result */
    ir_size extent, images; /* of the whole result, on that axis and on the first */
    int64_t rows;
    bool is_ragged; /* a call may have fewer rows, and is told `row_count` */
    int64_t period, delay;
    int64_t lead, trail;    /* the bands before and after a thread's share that it makes too, for later stages */
    int64_t scratch_offset; /* in the run's, if it is sequential and so keeps its own */
} kernel_band;

/* The tensor whose rows the bands count. */
const ir_type *kernel_banded_type(const kernel_plan *plan);

/* A copy of a plan, as a stage whose calls make `rows` rows. The caller may put its operands in rings, then fits it. */
kernel_plan *kernel_stage(const kernel_plan *whole, const kernel_band *band, ir_size rows);
/* Whether it is a stage that is told its `first_row`. */
bool kernel_takes_first_row(const kernel_plan *plan);
/* The operand's axis that lines up with one of the result's, or -1 if all of that axis reads the same of it. */
int kernel_operand_axis(const kernel_plan *plan, const kernel_operand *operand, int axis);
