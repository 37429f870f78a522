/* Matrix products. */
#include "kernels/kinds/convolution.h"
#include "kernels/kinds/kinds.h"
#include "kernels/kinds/tile.h"

static void start_product(kernel_plan *plan, ir_size rows, ir_size depth, ir_size columns) {
    plan->template_name = "product";
    tile_plan(plan, &(tile_problem){depth, columns, size_high(rows), size_high(depth)});
    plan->flops = size_high(size_multiply(size_of(kernel_largest(plan->anchor->outputs[0]) * 2), depth));
    kernel_read(plan, "x", ir_input(plan->anchor, 0), KERNEL_ANY_STRIDES);
}

/* Both operands have at least two axes by now. */
static void select_matmul(kernel_plan *plan) {
    ir_value *x = ir_input(plan->anchor, 0), *w = ir_input(plan->anchor, 1);
    const ir_type *y = &plan->anchor->outputs[0]->type;
    int rank = w->type.rank;
    if (x->type.rank < 2 || rank < 2)
        ir_node_fail(plan->context, plan->anchor,
                     "no kernel takes a vector here\n  the rule \"matmul_of_vector\" may be replaced");
    ir_size depth = w->type.dims[rank - 2], columns = w->type.dims[rank - 1],
            matrices = ir_type_span(&w->type, 0, rank - 2);
    ir_size rows = ir_type_span(y, size_is(matrices, 1) ? 0 : y->rank - 2, y->rank - 1);
    start_product(plan, rows, depth, columns);
    if (w->data)
        tile_pack(plan,
                  &(tile_matrices){w->data, matrices.constant, depth.constant * columns.constant, columns.constant});
    else
        tile_read(plan, w, KERNEL_DENSE_ROWS);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    kernel_set_sizes(plan, "w_batch", rank - 2, w->type.dims);
    tile_block_product(plan, rows, size_high(matrices));
}

static void select_block_matmul(kernel_plan *plan) {
    const ir_node *node = plan->anchor;
    const ir_type *codes = &ir_input(node, 1)->type, *y = &node->outputs[0]->type;
    ir_size rows = ir_type_span(y, 0, y->rank - 1);
    start_product(plan, rows, codes->dims[0], codes->dims[1]);
    tile_pack_blocks(plan, &(narrow_blocks){ir_input(node, 1)->data, ir_input(node, 2)->data, ir_input(node, 3)->data,
                                            codes->dims[0].constant / ir_input(node, 2)->type.dims[0].constant,
                                            (int)ir_int(node, "bits")});
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    tile_block_product(plan, rows, 1);
}

const kernel_kind kernel_product_kinds[] = {
    {.op = "aotc.BlockMatMul", .select = select_block_matmul, .takes_epilogue = true},
    {.op = "MatMul", .select = select_matmul, .takes_epilogue = true},
    {.op = "aotc.Conv", .select = convolution_select, .takes_epilogue = true},
    {.op = "aotc.MaxPool", .select = window_select, .takes_epilogue = true},
    {.op = "aotc.AveragePool", .select = window_select, .takes_epilogue = true},
    {0},
};
