/* The product of two computed tensors of bytes. */
#include "kernels/kinds/integer.h"

/* Scratch holds a tile's patches, the bytes that they come from, one matrix packed, and its columns' starts. */
static void fit(kernel_plan *plan) {
    enum { LONGEST_STEP = 16 }; /* along the depth, of any target's dot product */
    const ir_type *x = &ir_input(plan->anchor, 0)->type, *y = kernel_result_type(plan);
    ir_size depth = x->dims[x->rank - 1], step = size_of(size_is_constant(depth) ? INTEGER_GROUP : LONGEST_STEP);
    tile_problem problem = {size_multiply(size_divide_up(depth, step), step), y->dims[y->rank - 1], 0};
    tile_outcome tiles = tile_choose(plan, &problem, size_high(y->dims[y->rank - 2]));
    int64_t deepest = size_high(problem.depth), columns = ir_round_up(size_high(problem.columns), KERNEL_PANEL);
    int64_t packed_start = ir_round_up((tiles.patch_bytes + tiles.height) * deepest, KERNEL_ALIGNMENT);
    plan->scratch_bytes = packed_start + columns * (deepest + (int64_t)sizeof(int32_t)) + 1;
    plan->flops = kernel_product_flops(plan, depth);
    kernel_set_size(plan, "padded_depth", problem.depth);
    kernel_set_int(plan, "gathered_start", tiles.patch_bytes * deepest);
    kernel_set_int(plan, "packed_start", packed_start);
}

void integer_select_tensors(kernel_plan *plan) {
    static const char *const names[] = {"x", "w", "x_zero", "w_zero", "multipliers"};
    for (int i = 0; i < plan->anchor->input_count; i++)
        kernel_read(plan, names[i], ir_input(plan->anchor, i), i ? KERNEL_ANY_STRIDES : KERNEL_DENSE_ROWS);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    plan->template_name = "integer_tensors";
    plan->words = KERNEL_DOT_WORDS;
    plan->fit = fit;
    integer_plan(plan);
    kernel_set_int(plan, "group_depth", INTEGER_GROUP);
}
