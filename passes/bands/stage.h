/* What the scheduler of bands knows about each step: whether it can be a stage, at what cost, and which rows of which
 * buffers each of its bands touches. */
#pragma once

#include "kernels/band.h"
#include "passes/memory/memory.h"

/* One operand of a stage. The rows below are its buffer's own, which are `pitch` elements long. */
typedef struct {
    struct band_tensor *tensor;
    int step;
    const kernel_operand *operand;
    bool is_in_rows;           /* else nothing below is set, and the operand must be whole before the run starts */
    int64_t scale, shift;      /* the operand's row r lies within the `scale` rows from (r + shift) * scale */
    int64_t first, last;       /* the rows that band 0 touches */
    int64_t advance;           /* from one band to the next */
    int64_t ring_multiple;     /* what a ring's rows must be a multiple of, for no band to straddle its end */
    int64_t channel, channels; /* what it touches of each `pixel` of a row */
} band_access;

typedef struct band_tensor {
    kernel_buffer *buffer;
    IR_LIST(band_access *) accesses; /* in the order of their steps */
    ir_size pitch;
    int64_t row_bytes, pixel; /* a pixel is the shortest step, in elements, that an operand takes over its channels */
    bool is_passed;           /* from one stage to another, in the run that was timed last */
    int64_t ring_rows;        /* in that run; 0 if it is whole there */
} band_tensor;

typedef struct {
    kernel_plan *whole; /* NULL if the step cannot be a stage, or would gain nothing as one */
    kernel_band band;
    double band_cycles;
    int64_t scratch_bytes, weight_bytes;
    IR_LIST(band_access *) accesses; /* its operands, but for constants */
    int group;                       /* of a run's stages, those that edges connect have the same */
} band_stage;

/* One for each step. With `is_eager`, also the steps whose tensors fit the cache anyway. */
band_stage *band_find_stages(ir_context *context, const memory_steps *steps, bool is_eager);
/* The cycles that each byte of a whole kernel's tensors costs. */
double band_byte_cycles(const kernel_plan *plan);
/* How many bands cover one image, at the largest sizes. */
static inline int64_t band_count(const kernel_band *band) {
    return ir_divide_up(size_high(band->extent), band->rows);
}
