/* Matrix products: the direct one, and the choice between it and the others. */
#pragma once

#include "kernels/kinds/tile.h"

/* Plans all of a direct product but its operands. */
const tile_problem *product_plan(kernel_plan *plan, ir_size depth, ir_size columns, int64_t matrices);
/* Its `fit`, for blocks of at most so many rows. */
void product_fit(kernel_plan *plan, const tile_problem *problem, int64_t matrices, int64_t block_rows);

/* These are for an anchor whose second input is one constant matrix. `reach` is its first input's. */
void product_select_matrix(kernel_plan *plan, kernel_reach reach);
tile_problem product_matrix(const kernel_plan *plan);
ir_size product_rows(const kernel_plan *plan);
