/* Dense and grouped convolutions: a product whose depth runs over the taps and the channels.
 *
 * A padded convolution first copies a few input rows, with their zeros, into scratch. The tiles then have no borders,
 * and the rows are in the cache for all of them. */
#include "kernels/kinds/convolution.h"

#include "kernels/kinds/product.h"

static void read_weights(kernel_plan *plan, const window_shape *shape, const tile_problem *problem) {
    if (shape->w->data)
        tile_pack(plan, problem,
                  &(tile_matrices){shape->w->data, shape->groups, problem->columns.constant, shape->filters.constant});
    else
        tile_read(plan, shape->w, KERNEL_DENSE);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
}

static void select_pointwise(kernel_plan *plan, const window_shape *shape) {
    ir_size steps[IR_MAX_RANK];
    for (int axis = 0; axis <= shape->count; axis++) steps[axis] = size_of(axis ? shape->axes[axis - 1].stride : 1);
    kernel_set_sizes(plan, "x_steps", shape->count + 1, steps);
    int64_t stride = shape->count ? shape->axes[0].stride : 1;
    kernel_reach reach = {stride, 1, .after = 1 - stride};
    if (shape->w->data) {
        product_select_matrix(plan, reach);
        return;
    }
    kernel_read(plan, "x", shape->x, KERNEL_ANY_STRIDES);
    read_weights(plan, shape, product_plan(plan, shape->channels, shape->filters, 1));
    kernel_allow_bands(plan, "x", reach);
}

/* The rows of results to make from one copy: a few, since what two copies share is copied twice. */
static int64_t staged_rows(kernel_plan *plan, const window_shape *shape, ir_size outputs, int64_t rows,
                           int64_t row_bytes) {
    int64_t room = plan->options->core->l2_bytes / ir_max(row_bytes, 1);
    rows = plan->options->optimize_size ? 1 : ir_max(rows, room >= 16 ? 4 : room >= 6 ? 2 : 1);
    ir_size copies = tile_split(plan, plan->detail, outputs, rows, size_high(shape->batch));
    if (size_is_constant(outputs) && copies.constant > 0) rows = size_divide_up(outputs, copies).constant;
    return ir_max(ir_min(rows, size_high(outputs)), 1);
}

/* The rows are cut along the first spatial axis that tiles do not run along. */
static void fit_direct(kernel_plan *plan) {
    const tile_problem *problem = plan->detail;
    window_shape shape = window_shape_of(plan);
    const window_axis *along = window_along(plan, &shape),
                      *across = shape.count == 1 ? NULL : &shape.axes[along == shape.axes];
    ir_size row_bytes = size_multiply(shape.channels, size_of(ir_dtype_bytes(plan->element))), row_pixels = size_of(1);
    for (const window_axis *axis = shape.axes; axis < shape.axes + shape.count; axis++) {
        if (axis == across) continue;
        row_bytes = size_multiply(row_bytes, size_of(size_high(window_reach(axis, axis->output))));
        row_pixels = size_multiply(row_pixels, size_of(size_high(axis->output)));
    }
    ir_size outputs = across ? across->output : size_of(1);
    int64_t pixels = ir_max(size_high(row_pixels), 1), bytes = size_high(row_bytes);
    int64_t block_rows = tile_block_rows(plan, problem, bytes * (across ? across->stride : 1) / pixels);
    int64_t rows = staged_rows(plan, &shape, outputs, block_rows / pixels, bytes);
    bool is_staged = shape.is_padded || plan->band; /* a ring's rows are not in order */
    kernel_set_int(plan, "staged_rows", rows);
    kernel_set_int(plan, "block_rows", block_rows);
    kernel_set_int(plan, "is_staged", is_staged);
    plan->scratch_bytes = size_high(
        size_multiply(size_of(is_staged ? bytes : 0), across ? window_reach(across, size_of(rows)) : size_of(1)));
    double each_copy =
        tile_choose(plan, problem, size_high(along->output)).cycles * (double)(rows * pixels * shape.groups) +
        tile_pass_cycles(plan, problem, shape.groups) + (double)plan->scratch_bytes / plan->options->lead->rate;
    plan->cycles = each_copy * (double)size_high(shape.batch) * (double)size_high(outputs) / (double)rows;
}

static void select_direct(kernel_plan *plan, const window_shape *shape) {
    const ir_type *w = &shape->w->type;
    const window_axis *last = &shape->axes[shape->count - 1];
    bool joins_taps = shape->groups == 1 && last->dilation == 1 && last == window_along(plan, shape);
    tile_problem *problem = IR_NEW(plan->context, tile_problem);
    *problem = (tile_problem){ir_type_span(w, 0, w->rank - 1), size_divide(shape->filters, size_of(shape->groups)),
                              size_high(size_multiply(w->dims[w->rank - 2], joins_taps ? last->taps : size_of(1)))};
    plan->template_name = "convolution";
    plan->detail = problem;
    plan->fit = fit_direct;
    plan->flops = kernel_product_flops(plan, problem->depth);
    tile_plan(plan, problem);
    window_read(plan, KERNEL_ANY_STRIDES);
    read_weights(plan, shape, problem);
}

void convolution_select(kernel_plan *plan) {
    window_shape shape = window_shape_of(plan);
    if (shape.groups > 1 && shape.is_depthwise)
        window_select(plan);
    else if (shape.is_pointwise)
        select_pointwise(plan, &shape);
    else if (!winograd_select(plan))
        select_direct(plan, &shape);
}
