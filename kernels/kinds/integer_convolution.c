/* Convolutions of bytes with constant weights, matrix products among them, and pools of bytes. */
#include "kernels/kinds/integer.h"
#include "kernels/kinds/integer_bundles.h"
#include "kernels/kinds/integer_winograd.h"
#include "kernels/kinds/micro.h"

/* A convolution's weights as a matrix, and where its columns go in the kernel's tables. */
typedef struct {
    const int16_t *weights;
    int64_t depth, columns, padded_depth;
    int64_t group_columns, padded_group_columns, padded_columns;
    int32_t *zeros, *sums; /* what is added to each column's weights so that they fit a byte; their sum without it */
    bool has_zeros;
    int64_t largest_sum; /* of a column's weights times signed bytes */
} layer;

typedef struct {
    tile_problem tile;
    layer matrix;
} product;

static int64_t place_of(const layer *matrix, int64_t column) {
    return column / matrix->group_columns * matrix->padded_group_columns + column % matrix->group_columns;
}

static int32_t *new_table(kernel_plan *plan, const layer *matrix) {
    return IR_NEW_ARRAY(plan->context, int32_t, matrix->padded_columns + KERNEL_PANEL);
}

static void survey_column(kernel_plan *plan, layer *matrix, int64_t column) {
    int64_t lowest = INT16_MAX, highest = INT16_MIN, total = 0, magnitude = 0, place = place_of(matrix, column);
    for (int64_t k = 0; k < matrix->depth; k++) {
        int64_t weight = matrix->weights[k * matrix->columns + column];
        lowest = ir_min(lowest, weight), highest = ir_max(highest, weight), total += weight;
        magnitude += weight < 0 ? -weight : weight;
    }
    matrix->largest_sum = ir_max(matrix->largest_sum, -INT8_MIN * magnitude);
    if (highest - lowest > UINT8_MAX)
        ir_node_fail(plan->context, plan->anchor, "the weights of a channel span more than 256 values");
    if (lowest < INT8_MIN || highest > INT8_MAX)
        matrix->zeros[place] = (int32_t)(INT8_MIN - lowest), matrix->has_zeros = true;
    matrix->sums[place] = (int32_t)(total - (matrix->padded_depth - matrix->depth) * matrix->zeros[place]);
}

static layer layer_of(kernel_plan *plan, int64_t groups, int64_t depth_step) {
    const ir_value *w = ir_input(plan->anchor, INTEGER_WEIGHTS);
    layer matrix = {w->data, ir_type_span(&w->type, 0, w->type.rank - 1).constant,
                    .columns = w->type.dims[w->type.rank - 1].constant};
    matrix.padded_depth = ir_round_up(matrix.depth, depth_step);
    matrix.group_columns = matrix.columns / groups;
    matrix.padded_group_columns = ir_round_up(matrix.group_columns, KERNEL_PANEL);
    matrix.padded_columns = groups * matrix.padded_group_columns;
    matrix.zeros = new_table(plan, &matrix), matrix.sums = new_table(plan, &matrix);
    for (int64_t column = 0; column < matrix.columns; column++) survey_column(plan, &matrix, column);
    return matrix;
}

/* The tables that each column's sum starts from and is finished with. The starts make up for `excess` in each input. */
static void read_tables(kernel_plan *plan, const layer *matrix, int64_t excess, bool needs_sums) {
    const ir_node *node = plan->anchor;
    ir_value *zero = ir_input(node, INTEGER_ZERO);
    const int32_t *bias = ir_input(node, INTEGER_BIAS) ? ir_input(node, INTEGER_BIAS)->data : NULL;
    const int32_t *stated = ir_input(node, INTEGER_MULTIPLIERS) ? ir_input(node, INTEGER_MULTIPLIERS)->data : NULL;
    int32_t *starts = new_table(plan, matrix), *multipliers = new_table(plan, matrix);
    for (int64_t column = 0; column < matrix->columns; column++) {
        int64_t place = place_of(matrix, column);
        starts[place] = (int32_t)((bias ? bias[column] : 0) - excess * matrix->sums[place]);
        if (stated) multipliers[place] = stated[column];
    }
    kernel_read_array(plan, "starts", IR_INT32, matrix->padded_columns, starts);
    if (needs_sums) kernel_read_array(plan, "column_sums", IR_INT32, matrix->padded_columns, matrix->sums);
    if (matrix->has_zeros) kernel_read_array(plan, "weight_zeros", IR_INT32, matrix->padded_columns, matrix->zeros);
    if (stated) kernel_read_array(plan, "multipliers", IR_INT32, matrix->padded_columns, multipliers);
    if (zero->data)
        kernel_set_int(plan, "known_zero", ir_known_size(zero, 0).constant);
    else
        kernel_read(plan, "x_zero", zero, KERNEL_ANY_STRIDES);
}

void integer_select_max_pool(kernel_plan *plan) {
    window_plan(plan, "integer_depthwise");
    integer_plan(plan);
}

/* Weights that are all 1, as in an average, are left out. */
static void select_depthwise(kernel_plan *plan, const window_shape *shape) {
    integer_select_max_pool(plan);
    layer matrix = layer_of(plan, 1, 1);
    ir_type type = shape->w->type;
    int8_t *bytes = IR_NEW_ARRAY(plan->context, int8_t, matrix.depth * matrix.columns);
    bool only_adds = true;
    for (int64_t i = 0; i < matrix.depth * matrix.columns; i++) {
        bytes[i] = (int8_t)(matrix.weights[i] + matrix.zeros[i % matrix.columns]);
        only_adds &= matrix.weights[i] == 1;
    }
    type.dtype = IR_INT8;
    if (!only_adds) kernel_read(plan, "w", ir_constant(plan->context, &type, bytes), KERNEL_DENSE);
    const ir_value *zero = ir_input(plan->anchor, INTEGER_ZERO);
    bool subtracts = !zero->data || (shape->is_padded && ir_known_size(zero, 0).constant);
    read_tables(plan, &matrix, subtracts ? 0 : ir_known_size(zero, 0).constant, false);
    kernel_set_int(plan, "subtracts_zero", subtracts);
}

/* With zeros, a group of ones follows the panels: the kernel sums each patch with them. */
static void pack_panels(kernel_plan *plan, const layer *matrix) {
    int64_t panel_bytes = KERNEL_PANEL * matrix->padded_depth, bytes = matrix->padded_columns * matrix->padded_depth;
    int64_t ones = matrix->has_zeros ? KERNEL_PANEL * INTEGER_GROUP : 0;
    int8_t *packed = IR_NEW_ARRAY(plan->context, int8_t, bytes + ones + 1);
    for (int64_t k = 0; k < matrix->depth; k++) {
        int8_t *row = packed + k / INTEGER_GROUP * INTEGER_GROUP * KERNEL_PANEL + k % INTEGER_GROUP;
        for (int64_t column = 0; column < matrix->columns; column++) {
            int64_t place = place_of(matrix, column);
            row[place / KERNEL_PANEL * panel_bytes + place % KERNEL_PANEL * INTEGER_GROUP] =
                (int8_t)(matrix->weights[k * matrix->columns + column] + matrix->zeros[place]);
        }
    }
    memset(packed + bytes, 1, (size_t)ones);
    kernel_read_array(plan, "w", IR_INT8, bytes + ones + !bytes, packed);
    if (ir_input(plan->anchor, 0)->type.dtype == IR_UINT8 && !matrix->has_zeros)
        integer_bundles_select(plan, packed, matrix->padded_columns / KERNEL_PANEL, matrix->padded_depth);
}

/* Scratch holds one tile's patches, and before them perhaps the bytes that they were gathered from. */
static void fit_product(kernel_plan *plan) {
    const product *self = plan->detail;
    const tile_problem *problem = &self->tile;
    int64_t depth = problem->depth.constant, results = ir_type_most_elements(kernel_result_type(plan));
    int64_t rows = results / ir_max(window_shape_of(plan).filters.constant, 1);
    tile_outcome tiles = tile_choose(plan, problem, rows);
    plan->scratch_bytes = (tiles.patch_bytes + (problem->run < depth ? tiles.height : 0)) * depth + !depth;
    plan->cycles = tiles.cycles * (double)results / (double)ir_max(problem->columns.constant, 1);
    kernel_set_int(plan, "gathered_start", tiles.patch_bytes * depth);
    if (!self->matrix.has_zeros) integer_winograd_fit(plan, self->matrix.largest_sum);
}

/* They shuffle the weights for all the rows of a tile, and the sums after all of the depth. */
static bool suits_matrix_words(const kernel_plan *plan, const layer *matrix) {
    enum { LEAST_ROWS = 4, LEAST_DEPTH = 24 };
    return kernel_largest(plan->anchor->outputs[0]) >= LEAST_ROWS * matrix->columns && matrix->depth >= LEAST_DEPTH;
}

/* Under --optimize size, the scratch is small beside the layer's weights or its result. */
static void limit_patches(kernel_plan *plan, const layer *matrix) {
    int64_t bytes = ir_max(matrix->depth * matrix->columns / 16, kernel_largest(plan->anchor->outputs[0]) / 8);
    if (plan->options->optimize_size)
        plan->most_patch_bytes = ir_max(ir_max(bytes, MICRO_SCRATCH) / ir_max(matrix->padded_depth, 1), 1);
}

static void select_product(kernel_plan *plan, const window_shape *shape) {
    const ir_value *zero = ir_input(plan->anchor, INTEGER_ZERO);
    layer matrix = layer_of(plan, shape->groups, INTEGER_GROUP);
    bool gathers = integer_gathers(shape), needs_sums = !zero->data;
    tile_problem problem = {size_of(matrix.padded_depth), size_of(matrix.group_columns), gathers ? 0 : matrix.depth};
    plan->template_name = "integer_product";
    plan->words = KERNEL_DOT_WORDS | (suits_matrix_words(plan, &matrix) ? KERNEL_MATRIX_WORDS : 0);
    plan->detail = ir_copy(plan->context, &(product){problem, matrix}, sizeof(product));
    plan->fit = fit_product;
    limit_patches(plan, &matrix);
    plan->flops = kernel_product_flops(plan, size_of(matrix.depth));
    integer_plan(plan);
    window_read(plan, KERNEL_DENSE);
    if (!gathers) kernel_allow_bands(plan, "x", KERNEL_SAME_ROWS);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    for (int i = 0; i < plan->options->targets.count; i++)
        needs_sums |= plan->options->targets.items[i]->dot.patch_bias || plan->options->targets.items[i]->dot.has_pairs;
    pack_panels(plan, &matrix);
    int64_t offset = shape->x->type.dtype == IR_UINT8 ? 128 : 0; /* which the kernel takes off each input */
    read_tables(plan, &matrix, zero->data ? ir_known_size(zero, 0).constant - offset : 0, needs_sums);
    kernel_set_int(plan, "depth", matrix.depth);
    kernel_set_int(plan, "group_depth", INTEGER_GROUP);
    kernel_set_int(plan, "panel", KERNEL_PANEL);
    kernel_set_int(plan, "gathers", gathers);
}

void integer_select_convolution(kernel_plan *plan) {
    window_shape shape = window_shape_of(plan);
    if (micro_select(plan, &shape)) return;
    (shape.count > 0 && shape.is_depthwise ? select_depthwise : select_product)(plan, &shape);
}
