/* What matrix products and convolutions share: packed weights, the register tile, and cache blocking.
 * The parameters set here are read by kernels/templates/sweep.c.in. */
#pragma once

#include "kernels/kinds/narrow.h"

/* Packed weights lie in panels of this many columns, each a run of `depth` rows. */
enum { TILE_PANEL = 16 };
/* No tile is wider. */
enum { TILE_MOST_COLUMNS = 128 };

/* The shares of the caches that a block may count on, on any machine worth tuning for. */
enum { TILE_L1_BYTES = 16 * 1024, TILE_L2_BYTES = 224 * 1024 };

/* rows x depth times depth x columns. */
typedef struct {
    ir_size depth, columns;
    int64_t rows; /* the most that one tile could span */
    int64_t run;  /* how many steps along the depth have their left operands side by side */
} tile_problem;

/* `count` matrices in a constant, in elements. */
typedef struct {
    const void *data;
    int64_t count, matrix_stride, row_stride;
} tile_matrices;

/* States the problem, and makes the plan choose a tile for it on each target. */
void tile_plan(kernel_plan *plan, const tile_problem *problem);
/* Reads the right operand as "w", packed: [count, elements of one matrix]. */
void tile_pack(kernel_plan *plan, const tile_matrices *matrices);
/* The same for one matrix that is in blocks already. */
void tile_pack_blocks(kernel_plan *plan, const narrow_blocks *blocks);
/* Reads it as it is. */
void tile_read(kernel_plan *plan, ir_value *weights, int dense_axes);

/* How many rows to finish at a time, if each brings `row_bytes` of the left operand into the cache. */
int64_t tile_block_rows(const kernel_plan *plan, int64_t row_bytes);
/* The number of blocks for an extent, such that threads get equal shares. If there are then still fewer tasks than
 * threads, counting `other_tasks` for each block, the columns are shared too. */
ir_size tile_split(kernel_plan *plan, ir_size extent, int64_t block, int64_t other_tasks);
/* Both, for kernels/templates/product.c.in: `batches` products of `rows` rows each. */
void tile_block_product(kernel_plan *plan, ir_size rows, int64_t batches);
/* For a product that is run on one row of an image at a time, by one thread. */
void tile_block_row(kernel_plan *plan, ir_size width);
/* Whether packed weights have so few columns that most lanes would idle, so the vectors run along the depth instead. */
bool tile_wants_dot_products(const kernel_plan *plan);
