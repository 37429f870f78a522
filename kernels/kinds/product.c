#include "kernels/kinds/product.h"

#include "kernels/kinds/codes.h"
#include "kernels/kinds/convolution.h"
#include "kernels/kinds/kinds.h"
#include "kernels/kinds/sparse.h"
#include "kernels/kinds/strassen.h"

typedef struct {
    tile_problem tile;
    int64_t matrices; /* of weights */
} product;

ir_size product_rows(const kernel_plan *plan) {
    const ir_type *y = kernel_result_type(plan);
    return ir_type_span(y, 0, y->rank - 1);
}

tile_problem product_matrix(const kernel_plan *plan) {
    const ir_type *w = &ir_input(plan->anchor, 1)->type;
    return (tile_problem){w->dims[w->rank - 2], .columns = w->dims[w->rank - 1]};
}

void product_fit(kernel_plan *plan, const tile_problem *problem, int64_t matrices, int64_t block_rows) {
    const ir_type *y = kernel_result_type(plan);
    ir_size rows = matrices == 1 ? product_rows(plan) : y->dims[y->rank - 2];
    ir_size blocks = tile_split(plan, problem, rows, block_rows, matrices);
    kernel_set_size(plan, "row_blocks", blocks);
    plan->cycles = tile_choose(plan, problem, size_high(rows)).cycles * (double)size_high(rows) +
                   tile_pass_cycles(plan, problem, size_high(blocks));
    if (kernel_threads(plan) == 1) return;
    /* Nothing is staged here, so the columns can make up a task for every piece. */
    int64_t tasks = ir_max(size_low(size_multiply(blocks, size_of(matrices))), 1);
    int64_t groups = ir_min((int64_t)kernel_threads(plan) * KERNEL_PIECES / tasks,
                            size_high(problem->columns) / (2 * (int64_t)KERNEL_PANEL));
    kernel_set_int(plan, "column_groups", ir_max(groups, 1));
}

static void fit(kernel_plan *plan) {
    const product *self = plan->detail;
    int64_t row_bytes = size_high(size_multiply(self->tile.depth, size_of(4)));
    product_fit(plan, &self->tile, self->matrices, tile_block_rows(plan, &self->tile, row_bytes));
}

const tile_problem *product_plan(kernel_plan *plan, ir_size depth, ir_size columns, int64_t matrices) {
    product *self = IR_NEW(plan->context, product);
    *self = (product){{depth, columns, size_high(depth)}, matrices};
    plan->template_name = "product";
    plan->detail = self;
    plan->fit = fit;
    plan->flops = kernel_product_flops(plan, depth);
    tile_plan(plan, &self->tile);
    return &self->tile;
}

static void select_direct(kernel_plan *plan, kernel_reach reach) {
    const ir_value *w = ir_input(plan->anchor, 1);
    tile_problem matrix = product_matrix(plan);
    kernel_read(plan, "x", ir_input(plan->anchor, 0), KERNEL_ANY_STRIDES);
    tile_pack(plan, product_plan(plan, matrix.depth, matrix.columns, 1),
              &(tile_matrices){w->data, 1, kernel_largest(w), matrix.columns.constant});
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    kernel_allow_bands(plan, "x", reach);
}

/* The candidates are the direct product, Strassen's by levels, and the sparse one. False if Strassen's was taken and
 * the weights do not suit it. */
static bool try_algorithms(kernel_plan *plan, kernel_reach reach, bool may_transform) {
    kernel_choice choice = {.subject = KERNEL_ALGORITHM};
    strassen_offer(plan, &choice, may_transform);
    int most_levels = choice.candidates.count - 1;
    sparse_offer(plan, &choice, choice.candidates.items[0].cost);
    int taken = choice.candidates.count > 1 ? kernel_choose(plan, &choice) : 0;
    if (taken > 0 && taken <= most_levels) return strassen_select(plan, taken, reach);
    select_direct(plan, reach);
    if (taken > most_levels) sparse_plan(plan);
    return true;
}

void product_select_matrix(kernel_plan *plan, kernel_reach reach) {
    if (try_algorithms(plan, reach, true)) return;
    plan->choices.count--; /* that choice was not to be had */
    try_algorithms(plan, reach, false);
}

/* Both operands have at least two axes by now. */
static void select_matmul(kernel_plan *plan) {
    ir_value *x = ir_input(plan->anchor, 0), *w = ir_input(plan->anchor, 1);
    int rank = w->type.rank;
    if (x->type.rank < 2 || rank < 2)
        ir_node_fail(plan->context, plan->anchor,
                     "no kernel takes a vector here\n  the rule \"matmul_of_vector\" may be replaced");
    if (w->data && rank == 2) {
        product_select_matrix(plan, KERNEL_SAME_ROWS);
        return;
    }
    ir_size depth = w->type.dims[rank - 2], columns = w->type.dims[rank - 1];
    int64_t matrices = size_high(ir_type_span(&w->type, 0, rank - 2));
    const tile_problem *problem = product_plan(plan, depth, columns, matrices);
    kernel_read(plan, "x", x, KERNEL_ANY_STRIDES);
    if (w->data)
        tile_pack(plan, problem,
                  &(tile_matrices){w->data, matrices, depth.constant * columns.constant, columns.constant});
    else
        tile_read(plan, w, KERNEL_DENSE_ROWS);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    kernel_set_sizes(plan, "w_batch", rank - 2, w->type.dims);
}

static void select_block_matmul(kernel_plan *plan) {
    const ir_node *node = plan->anchor;
    const ir_type *codes = &ir_input(node, 1)->type;
    narrow_blocks blocks = narrow_blocks_of(node);
    kernel_read(plan, "x", ir_input(node, 0), KERNEL_ANY_STRIDES);
    tile_pack_blocks(plan, product_plan(plan, codes->dims[0], codes->dims[1], 1), &blocks);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    kernel_allow_bands(plan, "x", KERNEL_SAME_ROWS);
}

static bool is_in_integers(const ir_node *node) {
    return ir_int(node, "in_integers");
}

/* Packs the matrix just as its product does, so that the file holds one copy for both. */
static void select_columns(kernel_plan *plan) {
    const ir_node *node = plan->anchor;
    const ir_value *w = ir_input(node, 1);
    const tile_problem *problem = product_plan(plan, w->type.dims[0], w->type.dims[1], 1);
    if (is_in_integers(node)) {
        codes_read_weights(plan);
    } else if (ir_input(node, 2)) {
        narrow_blocks blocks = narrow_blocks_of(node);
        tile_pack_blocks(plan, problem, &blocks);
    } else {
        tile_pack(plan, problem, &(tile_matrices){w->data, 1, kernel_largest(w), problem->columns.constant});
    }
    kernel_read(plan, "indices", ir_input(node, 0), KERNEL_DENSE);
    kernel_write(plan, "y", 0, KERNEL_DENSE);
    plan->template_name = "columns";
    plan->element = IR_UNTYPED;
    plan->fit = NULL;
    plan->can_fail = true;
    plan->can_work_in_place = false;
    plan->flops = 8 * kernel_largest(node->outputs[0]);
}

const kernel_kind kernel_product_kinds[] = {
    {.ops = " aotc.Columns ", .select = select_columns},
    {.ops = " aotc.BlockMatMul ", .takes = is_in_integers, .select = codes_select_product, .takes_epilogue = true},
    {.ops = " aotc.BlockMatMul ", .select = select_block_matmul, .takes_epilogue = true},
    {.ops = " MatMul ", .select = select_matmul, .takes_epilogue = true},
    {.ops = " aotc.Conv ", .select = convolution_select, .takes_epilogue = true},
    {.ops = " aotc.MaxPool aotc.AveragePool ", .select = window_select, .takes_epilogue = true},
    {0},
};
