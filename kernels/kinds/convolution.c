/* Dense and grouped convolutions: a product whose depth runs over the taps and the channels.
 *
 * A padded convolution first copies a band of input rows, with their zeros, into scratch. The tiles then have no
 * borders, and the band is in the cache for all of them. */
#include "kernels/kinds/convolution.h"

#include "kernels/kinds/tile.h"

static ir_size reach(const window_axis *axis, ir_size outputs) {
    ir_size last_tap = size_multiply(size_subtract(axis->taps, size_of(1)), size_of(axis->dilation));
    ir_size last_start = size_multiply(size_subtract(outputs, size_of(1)), size_of(axis->stride));
    return size_add(size_add(last_start, last_tap), size_of(1));
}

static bool is_padded(const window_shape *shape) {
    for (int i = 0; i < shape->count; i++) {
        const window_axis *axis = &shape->axes[i];
        if (!size_is(axis->pad_before, 0) || size_high(size_subtract(reach(axis, axis->output), axis->input)) > 0)
            return true;
    }
    return false;
}

static bool is_pointwise(const window_shape *shape) {
    for (int i = 0; i < shape->count; i++)
        if (!size_is(shape->axes[i].taps, 1)) return false;
    return shape->groups == 1 && !is_padded(shape);
}

static void read_operands(kernel_plan *plan, const window_shape *shape, const tile_problem *problem) {
    tile_plan(plan, problem);
    plan->flops = size_high(size_multiply(size_of(kernel_largest(plan->anchor->outputs[0]) * 2), problem->depth));
    kernel_read(plan, "x", shape->x,
                shape->w->data && tile_wants_dot_products(plan) ? KERNEL_DENSE_ROWS : KERNEL_ANY_STRIDES);
    if (shape->w->data)
        tile_pack(plan,
                  &(tile_matrices){shape->w->data, shape->groups, problem->columns.constant, shape->filters.constant});
    else
        tile_read(plan, shape->w, KERNEL_DENSE);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
}

static void select_pointwise(kernel_plan *plan, const window_shape *shape) {
    const ir_type *y = &plan->anchor->outputs[0]->type;
    ir_size rows = ir_type_span(y, 0, y->rank - 1), steps[IR_MAX_RANK];
    for (int axis = 0; axis < y->rank - 1; axis++) steps[axis] = size_of(axis ? shape->axes[axis - 1].stride : 1);
    plan->template_name = "product";
    read_operands(plan, shape,
                  &(tile_problem){shape->channels, shape->filters, size_high(rows), size_high(shape->channels)});
    kernel_set_sizes(plan, "x_steps", y->rank - 1, steps);
    tile_block_product(plan, rows, 1);
}

/* Bands are cut along the first spatial axis that tiles do not run along. */
static void plan_bands(kernel_plan *plan, const window_shape *shape, const window_axis *along) {
    const window_axis *across = shape->count == 1 ? NULL : &shape->axes[along == shape->axes];
    ir_size row_bytes = size_multiply(shape->channels, size_of(ir_dtype_bytes(plan->element))), row_pixels = size_of(1);
    for (const window_axis *axis = shape->axes; axis < shape->axes + shape->count; axis++) {
        if (axis == across) continue;
        row_bytes = size_multiply(row_bytes, size_of(size_high(reach(axis, axis->output))));
        row_pixels = size_multiply(row_pixels, size_of(size_high(axis->output)));
    }
    int64_t pixels = size_high(row_pixels) > 0 ? size_high(row_pixels) : 1, bytes = size_high(row_bytes);
    int64_t block_rows = tile_block_rows(plan, bytes * (across ? across->stride : 1) / pixels),
            band = block_rows / pixels;
    /* Rows that two bands share are copied twice, so a band should have a few. */
    int64_t least = bytes > 0 && TILE_L2_BYTES / bytes >= 16 ? 4 : bytes > 0 && TILE_L2_BYTES / bytes >= 6 ? 2 : 1;
    band = plan->options->optimize_size ? 1 : band > least ? band : least;
    ir_size outputs = across ? across->output : size_of(1);
    ir_size bands = tile_split(plan, outputs, band, size_high(shape->batch));
    if (size_is_constant(outputs) && bands.constant > 0) band = size_divide_up(outputs, bands).constant;
    if (band > size_high(outputs)) band = size_high(outputs) > 0 ? size_high(outputs) : 1;
    kernel_set_int(plan, "band_rows", band);
    kernel_set_int(plan, "block_rows", block_rows);
    kernel_set_int(plan, "is_staged", is_padded(shape));
    if (is_padded(shape))
        plan->scratch_bytes =
            size_high(size_multiply(size_of(bytes), across ? reach(across, size_of(band)) : size_of(1)));
}

static void select_direct(kernel_plan *plan, const window_shape *shape) {
    const ir_type *w = &shape->w->type;
    const window_axis *along = window_describe(plan, shape), *last = &shape->axes[shape->count - 1];
    ir_size run = w->dims[w->rank - 2];
    if (shape->groups == 1 && last->dilation == 1 && last == along) run = size_multiply(run, last->taps);
    plan->template_name = "convolution";
    read_operands(plan, shape,
                  &(tile_problem){ir_type_span(w, 0, w->rank - 1), size_divide(shape->filters, size_of(shape->groups)),
                                  size_high(along->output), size_high(run)});
    plan_bands(plan, shape, along);
}

void convolution_select(kernel_plan *plan) {
    window_shape shape = window_shape_of(plan->anchor);
    if (shape.groups > 1 && size_is(shape.channels, shape.groups) && size_is(shape.filters, shape.groups))
        window_select(plan);
    else if (is_pointwise(&shape))
        select_pointwise(plan, &shape);
    else if (!winograd_select(plan, &shape))
        select_direct(plan, &shape);
}
