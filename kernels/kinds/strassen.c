/* Strassen's product makes a 2x2 block of results from 7 products of blocks in place of 8, and at two levels a 4x4
 * block from 49 in place of 64. A tile is that many neighbouring rows. The sums of the weights' blocks are made here.
 *
 * It adds rows to rows and columns to columns, so the rounding errors of a large one would swamp a small one. The rows
 * and columns of the weights are therefore scaled to one size here, and the rows of the input at run time. */
#include "kernels/kinds/strassen.h"

#include <math.h>

#include "kernels/kinds/product.h"
#include "kernels/kinds/transformed.h"

enum { MOST_LEVELS = 2, LEAST_PART = 8, SMALL_MATRIX = 1 << 14, MOST_ADDED_BYTES = 256 << 20 };
/* Transforming one element takes as long as this many multiply-adds. */
static const double TRANSFORM_WORK = 5;
/* Each level shortens the tiles' loops, and must repay three quarters more weights. */
static const double LEVEL_PENALTY = 1.062;

typedef struct {
    int levels;
    int64_t side; /* of the grid of blocks */
    transformed_product product;
} strassen;

typedef struct {
    const float *data;
    int64_t depth, columns;
    float *row_scales, *column_scales; /* each weight is their product, times a number whose mean size is 1 */
} balanced_matrix;

static strassen form_of(int levels, int64_t depth, int64_t columns) {
    int64_t side = (int64_t)1 << levels;
    return (strassen){levels, side, {(int64_t)pow(7, levels), depth / side, columns / side, .groups = 1}};
}

static double balanced_at(const balanced_matrix *w, int64_t row, int64_t column) {
    double scale = (double)w->row_scales[row] * w->column_scales[column];
    return scale > 0 ? w->data[row * w->columns + column] / scale : 0;
}

static void balance_columns(ir_context *context, balanced_matrix *w) {
    double *sums = IR_NEW_ARRAY(context, double, w->columns);
    for (int64_t k = 0; k < w->depth; k++)
        for (int64_t n = 0; n < w->columns; n++) sums[n] += fabs(balanced_at(w, k, n));
    for (int64_t n = 0; n < w->columns; n++) w->column_scales[n] *= (float)(sums[n] / (double)w->depth);
}

static void balance_rows(balanced_matrix *w) {
    for (int64_t k = 0; k < w->depth; k++) {
        double sum = 0;
        for (int64_t n = 0; n < w->columns; n++) sum += fabs(balanced_at(w, k, n));
        w->row_scales[k] *= (float)(sum / (double)w->columns);
    }
}

static bool is_moderate(const float *scales, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (scales[i] != 0 && !(scales[i] > 1e-30f && scales[i] < 1e15f)) return false;
    return true;
}

/* False if no scaling makes the weights alike, as in a selection, a band or a triangle. Their results may be much
 * smaller than the inputs that they leave out. */
static bool balance(ir_context *context, balanced_matrix *w) {
    w->row_scales = IR_NEW_ARRAY(context, float, w->depth);
    w->column_scales = IR_NEW_ARRAY(context, float, w->columns);
    for (int64_t k = 0; k < w->depth; k++) w->row_scales[k] = 1;
    for (int64_t n = 0; n < w->columns; n++) w->column_scales[n] = 1;
    balance_columns(context, w);
    balance_rows(w);
    balance_columns(context, w);
    int64_t small = 0;
    for (int64_t k = 0; k < w->depth; k++)
        for (int64_t n = 0; n < w->columns; n++)
            small += w->row_scales[k] > 0 && w->column_scales[n] > 0 && fabs(balanced_at(w, k, n)) < 1.0 / 64;
    return small < w->depth * w->columns / 8 && is_moderate(w->row_scales, w->depth) &&
           is_moderate(w->column_scales, w->columns);
}

/* The factor of one block of the weights in one position. The innermost level is the lowest digit of each. */
static int weight_factor(int levels, int64_t position, int64_t down, int64_t across) {
    static const int8_t factors[7][4] = {{1, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, -1}, {-1, 0, 1, 0},
                                         {0, 0, 0, 1}, {1, 1, 0, 0}, {0, 0, 1, 1}};
    if (!levels) return 1;
    return factors[position % 7][down % 2 * 2 + across % 2] *
           weight_factor(levels - 1, position / 7, down / 2, across / 2);
}

static void add_block(float *sums, const strassen *form, const balanced_matrix *w, int64_t block, int factor) {
    int64_t depth = form->product.depth, columns = form->product.columns;
    for (int64_t k = 0; factor && k < depth; k++)
        for (int64_t n = 0; n < columns; n++)
            sums[k * columns + n] +=
                (float)(factor * balanced_at(w, block / form->side * depth + k, block % form->side * columns + n));
}

static void read_weights(kernel_plan *plan, const strassen *form, const balanced_matrix *w) {
    int64_t each = form->product.depth * form->product.columns, count = form->product.positions * each;
    float *sums = IR_NEW_ARRAY(plan->context, float, count);
    for (int64_t position = 0; position < form->product.positions; position++)
        for (int64_t block = 0; block < form->side * form->side; block++)
            add_block(sums + position * each, form, w, block,
                      weight_factor(form->levels, position, block / form->side, block % form->side));
    transformed_plan(plan, &form->product, sums);
    ir_release(plan->context, sums, (size_t)count * sizeof *sums);
    kernel_read_array(plan, "row_scales", IR_FLOAT32, w->depth, w->row_scales);
    kernel_read_array(plan, "column_scales", IR_FLOAT32, w->columns, w->column_scales);
}

static ir_size tile_count(const kernel_plan *plan, const strassen *form) {
    return size_divide_up(product_rows(plan), size_of(form->side));
}

static double transform_cycles(const kernel_target *target, const strassen *form) {
    const transformed_product *product = &form->product;
    double elements = (double)(product->positions * (product->depth + product->columns));
    return form->levels ? elements * TRANSFORM_WORK / target->rate : 0;
}

/* At the least sizes, since weights that have grown cost most there. They come from memory, once. */
static double cycles(const kernel_plan *plan, const strassen *form) {
    const kernel_target *target = plan->options->lead;
    const transformed_product *product = &form->product;
    double tiles = (double)size_low(tile_count(plan, form));
    double weights = (double)(product->positions * product->depth * ir_round_up(product->columns, KERNEL_PANEL));
    double arithmetic = tiles * weights / target->rate, traffic = weights * 4 / plan->options->core->memory_rate;
    double sum = fmax(arithmetic, traffic) + traffic / 8 + tiles * transform_cycles(target, form);
    return sum * pow(LEVEL_PENALTY, form->levels);
}

static void fit(kernel_plan *plan) {
    const strassen *form = plan->detail;
    transformed_fit(plan, &form->product, tile_count(plan, form), transform_cycles(plan->options->lead, form), 0);
}

static void count_matrix(ir_node *node, void *bytes) {
    const ir_value *w = ir_is_among(node, " MatMul aotc.Conv ") ? ir_input(node, 1) : NULL;
    if (w && w->data && size_is(ir_type_span(&w->type, 0, w->type.rank - 2), 1))
        *(int64_t *)bytes += ir_type_bytes(&w->type);
}

/* So many that the file would stay in proportion if all of the model's matrices grew alike. */
static int most_levels(const kernel_plan *plan, const ir_value *w) {
    ir_graph *graph = plan->node->graph;
    while (graph->owner) graph = graph->owner->graph;
    int64_t bytes = 0;
    if (kernel_largest(w) > SMALL_MATRIX) ir_graph_walk(graph, count_matrix, &bytes);
    int levels = MOST_LEVELS;
    while ((double)bytes * (pow(1.75, levels) - 1) > MOST_ADDED_BYTES) levels--;
    return levels;
}

/* Weights that something else may read too are left as they are, so that the file needs only one copy. */
void strassen_offer(const kernel_plan *plan, kernel_choice *choice, bool may_transform) {
    const ir_value *w = ir_input(plan->anchor, 1);
    int64_t depth = product_matrix(plan).depth.constant, columns = product_matrix(plan).columns.constant;
    strassen form = form_of(0, depth, columns);
    kernel_offer(plan->context, choice, cycles(plan, &form), "direct");
    if (!may_transform || size_high(product_rows(plan)) < 2 || w->use_count > 1 || plan->options->shares_weights)
        return;
    for (int levels = 1, most = most_levels(plan, w); levels <= most; levels++) {
        form = form_of(levels, depth, columns);
        if (depth % form.side || columns % form.side || ir_min(depth, columns) < LEAST_PART * form.side) break;
        if (levels == 1 && !transformed_is_allowed(plan)) break;
        kernel_offer(plan->context, choice, cycles(plan, &form), "strassen_%d", levels);
    }
}

/* A band starts with a whole tile, so that the same rows meet whatever the bands and the threads. */
static void allow_bands(kernel_plan *plan, const strassen *form, kernel_reach reach) {
    const ir_type *y = kernel_result_type(plan);
    if (y->rank < 3) return;
    ir_size side = size_of(form->side), width = ir_type_span(y, 2, y->rank - 1);
    if (!size_is(y->dims[0], 1) && !size_is(size_modulo(size_multiply(width, y->dims[1]), side), 0)) return;
    kernel_allow_bands(plan, "x", reach);
    while (!size_is(size_modulo(size_multiply(width, size_of(plan->band_step)), side), 0)) plan->band_step *= 2;
}

bool strassen_select(kernel_plan *plan, int levels, kernel_reach reach) {
    tile_problem matrix = product_matrix(plan);
    balanced_matrix w = {ir_input(plan->anchor, 1)->data, matrix.depth.constant, .columns = matrix.columns.constant};
    if (!balance(plan->context, &w)) return false;
    strassen *form = IR_NEW(plan->context, strassen);
    *form = form_of(levels, w.depth, w.columns);
    plan->template_name = "strassen";
    plan->detail = form;
    plan->fit = fit;
    int64_t each = form->product.positions * form->product.depth * form->product.columns;
    plan->flops = size_high(size_multiply(tile_count(plan, form), size_of(2 * each)));
    kernel_read(plan, "x", ir_input(plan->anchor, 0), KERNEL_DENSE_ROWS);
    read_weights(plan, form, &w);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    kernel_set_int(plan, "levels", levels);
    allow_bands(plan, form, reach);
    return true;
}
