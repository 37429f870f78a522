/* A product's constant operand, in the order in which tiles read it. */
#include "kernels/kinds/tile.h"

enum { PREFETCH_FROM_BYTES = 32 * 1024 };

/* With so few columns most lanes would idle, so the vectors can run along the depth. They want x's rows dense. */
static bool takes_columns(kernel_plan *plan, const tile_problem *problem) {
    int64_t columns = problem->columns.constant;
    kernel_choice choice = {.subject = KERNEL_PACKING};
    kernel_offer(plan->context, &choice, 1, "panels");
    if (plan->element == IR_FLOAT32 && columns >= 1 && columns <= 4 && problem->run > 0)
        kernel_offer(plan->context, &choice, (8 * (double)columns - 0.5) / (double)problem->run, "columns");
    if (kernel_choose(plan, &choice) && ir_is(plan->anchor, "aotc.Conv"))
        plan->operands.items[0].dense_axes = KERNEL_DENSE_ROWS;
    return choice.taken;
}

/* The last panel is narrower, but keeps its rows aligned. */
static int64_t panel_width(int64_t columns_left) {
    return columns_left > 8 ? KERNEL_PANEL : (columns_left + 3) / 4 * 4;
}

/* [count, elements of one matrix]: panels, or single columns, each a run of `depth` rows. */
static ir_value *pack(kernel_plan *plan, const tile_matrices *matrices, ir_dtype dtype, int64_t depth, int64_t columns,
                      bool as_columns) {
    int64_t tail = columns % KERNEL_PANEL;
    int64_t element = ir_dtype_bytes(dtype), padded = as_columns ? columns : columns - tail + panel_width(tail);
    /* A vector may be wider than the last panel's rows, and then reads a little past them. */
    int64_t elements = padded * depth + (tail && !as_columns ? KERNEL_PANEL : 0);
    ir_type type = ir_type_of(dtype, 2, (const int64_t[]){matrices->count, elements});
    char *packed = ir_allocate(plan->context, (size_t)ir_type_bytes(&type), 1);
    for (int64_t i = 0; i < matrices->count; i++) {
        char *to = packed + i * elements * element;
        for (int64_t first = 0; first < columns; first += as_columns ? 1 : KERNEL_PANEL) {
            int64_t width = as_columns ? 1 : panel_width(columns - first),
                    used = width < columns - first ? width : columns - first;
            const char *from = (const char *)matrices->data + (i * matrices->matrix_stride + first) * element;
            for (int64_t k = 0; k < depth; k++, to += width * element)
                memcpy(to, from + k * matrices->row_stride * element, (size_t)(used * element));
        }
    }
    kernel_set(plan, ir_string_attribute(plan->context, "packing", as_columns ? "columns" : "panels"));
    kernel_set_int(plan, "last_panel", tail ? panel_width(tail) : KERNEL_PANEL);
    kernel_set_int(plan, "prefetches", elements * element >= PREFETCH_FROM_BYTES && !plan->options->optimize_size);
    return ir_constant(plan->context, &type, packed);
}

/* Two rows to a byte, the earlier in the low bits. */
static const uint8_t *pair_rows(ir_context *context, const uint8_t *codes, int64_t pairs, int64_t columns) {
    uint8_t *paired = IR_NEW_ARRAY(context, uint8_t, pairs * columns);
    for (int64_t pair = 0; pair < pairs; pair++, codes += 2 * columns)
        for (int64_t column = 0; column < columns; column++)
            paired[pair * columns + column] = (uint8_t)((codes[column] & 15) | codes[columns + column] << 4);
    return paired;
}

/* Signed bytes, whose sums are scaled once, at the end. */
static void pack_bytes(kernel_plan *plan, const tile_problem *problem, const tile_matrices *codes,
                       const float *scales) {
    kernel_read(plan, "w", pack(plan, codes, IR_INT8, problem->depth.constant, problem->columns.constant, false),
                KERNEL_DENSE);
    kernel_read_array(plan, "scales", IR_FLOAT32, codes->row_stride, scales);
}

/* The codes as signed bytes, if they are one block that needs no offsets in that form; else NULL. */
static const int8_t *signed_codes(ir_context *context, const narrow_blocks *blocks, int64_t depth, int64_t columns) {
    if (blocks->bits != 8 || blocks->block_rows != depth) return NULL;
    for (int64_t column = 0; column < columns; column++)
        if (blocks->offsets[column] != INT8_MIN * blocks->scales[column]) return NULL;
    int8_t *codes = IR_NEW_ARRAY(context, int8_t, depth * columns);
    for (int64_t i = 0; i < depth * columns; i++) codes[i] = (int8_t)(blocks->codes[i] + INT8_MIN);
    return codes;
}

void tile_pack_blocks(kernel_plan *plan, const tile_problem *problem, const narrow_blocks *blocks) {
    int64_t depth = problem->depth.constant, columns = problem->columns.constant, rows = depth * blocks->bits / 8;
    const int8_t *bytes = signed_codes(plan->context, blocks, depth, columns);
    if (bytes) {
        pack_bytes(plan, problem, &(tile_matrices){bytes, 1, 0, columns}, blocks->scales);
        return;
    }
    const uint8_t *codes = blocks->bits == 4 ? pair_rows(plan->context, blocks->codes, rows, columns) : blocks->codes;
    kernel_read(plan, "w", pack(plan, &(tile_matrices){codes, 1, 0, columns}, IR_UINT8, rows, columns, false),
                KERNEL_DENSE);

    int64_t count = depth / blocks->block_rows, padded = ir_round_up(columns, KERNEL_PANEL);
    ir_type type = ir_type_of(IR_FLOAT32, 3, (const int64_t[]){count, 2, padded});
    float *factors = IR_NEW_ARRAY(plan->context, float, count * 2 * padded);
    for (int64_t i = 0; i < count; i++) {
        memcpy(factors + 2 * i * padded, blocks->scales + i * columns, (size_t)columns * sizeof(float));
        memcpy(factors + (2 * i + 1) * padded, blocks->offsets + i * columns, (size_t)columns * sizeof(float));
    }
    kernel_read(plan, "factors", ir_constant(plan->context, &type, factors), KERNEL_DENSE);
    kernel_set_int(plan, "block_depth", blocks->block_rows);
    kernel_set_int(plan, "rows_per_byte", 8 / blocks->bits);
}

/* For matrices that lie side by side, so that each column of the result has a scale. */
static void pack_int8(kernel_plan *plan, const tile_problem *problem, const tile_matrices *matrices) {
    float *scales = IR_NEW_ARRAY(plan->context, float, matrices->row_stride);
    tile_matrices codes = *matrices;
    codes.data = narrow_to_int8(plan->context, matrices->data, matrices->row_stride, problem->depth.constant, 1,
                                matrices->row_stride, scales);
    pack_bytes(plan, problem, &codes, scales);
}

/* Where the narrow type that was asked for does not suit, the next wider one is used. */
void tile_pack(kernel_plan *plan, const tile_problem *problem, const tile_matrices *matrices) {
    int64_t depth = problem->depth.constant, columns = problem->columns.constant;
    kernel_weight_type type = plan->options->weight_type;
    bool as_columns = takes_columns(plan, problem);
    bool narrows = plan->element == IR_FLOAT32 && !as_columns &&
                   narrow_applies(plan->options, matrices->data, matrices->count * depth * columns);
    narrow_blocks blocks;
    if (narrows && type == WEIGHTS_INT4 && matrices->count == 1 && strcmp(plan->template_name, "product") == 0 &&
        narrow_to_int4(plan->context, matrices->data, depth, columns, &blocks)) {
        tile_pack_blocks(plan, problem, &blocks);
    } else if (narrows && type >= WEIGHTS_INT8 && matrices->count * columns == matrices->row_stride) {
        pack_int8(plan, problem, matrices);
    } else {
        ir_value *packed = pack(plan, matrices, plan->element, depth, columns, as_columns);
        kernel_read(plan, "w", narrows ? narrow_to_half(plan->context, plan->options, packed) : packed, KERNEL_DENSE);
    }
}

void tile_read(kernel_plan *plan, ir_value *weights, int dense_axes) {
    kernel_read(plan, "w", weights, dense_axes);
    kernel_set(plan, ir_string_attribute(plan->context, "packing", "none"));
}
