/* What all products share: the register tile and its one model of registers, packed weights, and cache blocking.
 * The parameters set here are read by kernels/templates/tile.c.in and sweep.c.in. */
#pragma once

#include "kernels/band.h"
#include "kernels/kinds/narrow.h"

/* No tile is wider or taller. */
enum { TILE_MOST_COLUMNS = 128, TILE_MOST_HEIGHT = 14 };

/* Some rows x depth, times depth x columns. */
typedef struct {
    ir_size depth, columns;
    int64_t run; /* how many steps along the depth have their left operands side by side */
} tile_problem;

/* `count` matrices in a constant, in elements. */
typedef struct {
    const void *data;
    int64_t count, matrix_stride, row_stride;
} tile_matrices;

/* What a choice of tiles came to, over all the targets. */
typedef struct {
    double cycles;               /* for each row, on the lead target */
    int64_t height, patch_bytes; /* the most rows, and bytes of their patches for each step of the depth */
} tile_outcome;

/* States a problem in the kernel's own element type. */
void tile_plan(kernel_plan *plan, const tile_problem *problem);
/* Chooses each target's tile, for runs of so many rows. A plan that uses dot products gets tiles of those. */
tile_outcome tile_choose(kernel_plan *plan, const tile_problem *problem, int64_t rows);
/* How many times longer runs of so few rows take than long ones, on the lead target. */
double tile_shortness(const kernel_plan *plan, int64_t columns, int64_t rows);
/* For a template that picks its tiles' widths itself: gives it the height that goes with each. */
void tile_offer_heights(kernel_plan *plan);

/* Reads the right operand as "w", packed: [count, elements of one matrix]. */
void tile_pack(kernel_plan *plan, const tile_problem *problem, const tile_matrices *matrices);
/* The same for one matrix that is in blocks already. */
void tile_pack_blocks(kernel_plan *plan, const tile_problem *problem, const narrow_blocks *blocks);
/* Reads it as it is. */
void tile_read(kernel_plan *plan, ir_value *weights, int dense_axes);

/* How many rows to finish at a time, if each brings `row_bytes` of the left operand into the cache. */
int64_t tile_block_rows(const kernel_plan *plan, const tile_problem *problem, int64_t row_bytes);
/* The cycles that so many passes over the weights add to the arithmetic. */
double tile_pass_cycles(const kernel_plan *plan, const tile_problem *problem, int64_t passes);
/* The number of blocks for an extent, such that threads get equal shares. If there are then still fewer tasks than
 * threads, counting `other_tasks` for each block, the columns are shared too. */
ir_size tile_split(kernel_plan *plan, const tile_problem *problem, ir_size extent, int64_t block, int64_t other_tasks);
