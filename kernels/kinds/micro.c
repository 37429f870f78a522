#include "kernels/kinds/micro.h"

#include <inttypes.h>

#include "kernels/kinds/integer.h"

enum {
    WORD = 4,
    QUAD = 4,
    QUAD_STEP = 16,
    TAP_CHANNELS = 8,
    NIBBLE_BLOCK = 32,
    MOST_TAPS = 64,         /* their pointers are on the stack */
    LONGEST_WIDENED = 256,  /* under --optimize size, of a single row that the usual kernel takes */
    MOST_GATHERED_ROWS = 4, /* for quads */
};

typedef enum { USUAL, QUADS, SINGLES, TAPS, SUM } micro_algorithm;

/* The weights as a matrix of depth x columns. */
typedef struct {
    const int16_t *weights;
    const int32_t *bias, *multipliers;
    int64_t depth, columns, groups, zero;
    bool gathers;         /* else each row of the input is a patch as it stands */
    bool has_whole_steps; /* each tap's channels are a multiple of four */
    micro_algorithm algorithm;
    int64_t widened_bytes; /* of the scratch, if the weights are stored in four bits */
} layer;

static int64_t weight_at(const layer *matrix, int64_t k, int64_t column) {
    return matrix->weights[k * matrix->columns + column];
}

/* Makes up for the zero point, and for `raise`, which the kernel adds to each input. */
static int32_t start_of(const layer *matrix, int64_t column, int64_t raise) {
    int64_t start = matrix->bias ? matrix->bias[column] : 0;
    for (int64_t k = 0; k < matrix->depth; k++) start -= (matrix->zero + raise) * weight_at(matrix, k, column);
    return (int32_t)start;
}

static bool fits_bits(const layer *matrix, int bits) {
    for (int64_t i = 0; i < matrix->depth * matrix->columns; i++)
        if (matrix->weights[i] < -(1 << (bits - 1)) || matrix->weights[i] >= 1 << (bits - 1)) return false;
    return true;
}

/* Each has some words before its weights, which are bytes, and some after. */
typedef struct {
    const int32_t *data;
    int64_t count, before, words, after;
} records;

static int64_t narrow_words(records all) {
    return all.before + all.after + ir_round_up(all.words * WORD, NIBBLE_BLOCK) / 2 / WORD;
}

static const int32_t *in_nibbles(ir_context *context, records all) {
    int32_t *packed = IR_NEW_ARRAY(context, int32_t, all.count * narrow_words(all));
    for (int64_t i = 0; i < all.count; i++) {
        const int32_t *from = all.data + i * (all.before + all.words + all.after);
        int32_t *to = packed + i * narrow_words(all);
        memcpy(to, from, (size_t)all.before * WORD);
        memcpy(to + all.before, from + all.before + all.words, (size_t)all.after * WORD);
        uint8_t *halves = (uint8_t *)(to + all.before + all.after);
        for (int64_t k = 0, half = NIBBLE_BLOCK / 2; k < all.words * WORD; k++)
            halves[k / NIBBLE_BLOCK * half + k % half] |=
                (uint8_t)((((const int8_t *)(from + all.before))[k] + 8) << k / half % 2 * 4);
    }
    return packed;
}

/* A model has weights of four bits to save flash, so that is the cost. */
static void read_records(kernel_plan *plan, layer *matrix, records all) {
    int64_t words = all.before + all.words + all.after;
    kernel_choice choice = {.subject = KERNEL_PACKING};
    kernel_offer(plan->context, &choice, (double)words, "bytes");
    if (plan->options->micro && fits_bits(matrix, 4))
        kernel_offer(plan->context, &choice, (double)narrow_words(all) + 0.5, "nibbles");
    if (kernel_choose(plan, &choice)) {
        matrix->widened_bytes = ir_round_up(words * WORD + NIBBLE_BLOCK, 8);
        all.data = in_nibbles(plan->context, all), words = narrow_words(all);
    }
    kernel_set_int(plan, "record_words", words);
    kernel_set_int(plan, "widened_bytes", matrix->widened_bytes);
    kernel_read_array(plan, "w", IR_INT32, all.count * words, all.data);
}

static void pack_singles(kernel_plan *plan, layer *matrix, int64_t raise) {
    int64_t words = 2 + ir_divide_up(matrix->depth, WORD);
    int32_t *packed = IR_NEW_ARRAY(plan->context, int32_t, matrix->columns * words);
    for (int64_t column = 0; column < matrix->columns; column++) {
        int32_t *own = packed + column * words;
        own[0] = start_of(matrix, column, raise), own[words - 1] = matrix->multipliers[column];
        for (int64_t k = 0; k < matrix->depth; k++) ((int8_t *)(own + 1))[k] = (int8_t)weight_at(matrix, k, column);
    }
    read_records(plan, matrix, (records){packed, matrix->columns, 1, words - 2, 1});
}

static void pack_quads(kernel_plan *plan, layer *matrix, int64_t raise) {
    int64_t width = matrix->columns / matrix->groups, quads = ir_divide_up(width, QUAD);
    int64_t words = QUAD * (2 + ir_round_up(matrix->depth, QUAD_STEP) / WORD);
    int32_t *packed = IR_NEW_ARRAY(plan->context, int32_t, matrix->groups * quads * words);
    for (int64_t column = 0; column < matrix->columns; column++) {
        int64_t lane = column % width % QUAD;
        int32_t *own = packed + (column / width * quads + column % width / QUAD) * words;
        own[lane] = start_of(matrix, column, raise),
        own[QUAD + lane] = matrix->multipliers ? matrix->multipliers[column] : 0;
        for (int64_t k = 0; k < matrix->depth; k++)
            ((int8_t *)(own + QUAD + QUAD))[(k / QUAD_STEP * QUAD + lane) * QUAD_STEP + k % QUAD_STEP] =
                (int8_t)weight_at(matrix, k, column);
    }
    read_records(plan, matrix, (records){packed, matrix->groups * quads, QUAD + QUAD, words - QUAD - QUAD, 0});
}

static void pack_taps(kernel_plan *plan, const layer *matrix) {
    int64_t count = ir_round_up(matrix->columns, TAP_CHANNELS), words = TAP_CHANNELS * (2 + (matrix->depth + 1) / 2);
    int32_t *packed = IR_NEW_ARRAY(plan->context, int32_t, count / TAP_CHANNELS * words);
    for (int64_t i = 0; i < count; i++) {
        int64_t lane = i % TAP_CHANNELS, column = ir_min(i - lane, matrix->columns - TAP_CHANNELS) + lane;
        int32_t *own = packed + i / TAP_CHANNELS * words + lane;
        own[0] = start_of(matrix, column, 0), own[words - TAP_CHANNELS] = matrix->multipliers[column];
        for (int64_t k = 0; k < matrix->depth; k++)
            own[(1 + k / 2) * TAP_CHANNELS] |=
                (int32_t)((uint32_t)(uint16_t)weight_at(matrix, k, column) << k % 2 * 16);
    }
    kernel_read_array(plan, "w", IR_INT32, count / TAP_CHANNELS * words, packed);
}

/* The rows that tiles run along: all of the result's if they are patches as they stand, else one line of them. */
static int64_t run_length(const kernel_plan *plan, const layer *matrix) {
    const ir_type *y = kernel_result_type(plan);
    int64_t rows = 1;
    for (int axis = y->rank - 2; axis >= 0 && (rows == 1 || !matrix->gathers); axis--)
        rows *= ir_max(size_high(y->dims[axis]), 1);
    return rows;
}

/* Costs are instructions for each row of the result. */
static double singles_cost(const kernel_micro *core, const layer *matrix, int64_t height, int64_t rows) {
    double steps = (double)ir_divide_up(matrix->depth, WORD), share = 1 / (double)height;
    double each_step = core->step.shared * share + core->step.each + (height % 2 ? share / 2 : 0);
    double waste = (double)ir_round_up(rows, height) / (double)rows;
    return waste * (steps * 6 + (double)matrix->columns * (steps * each_step + core->finish + 10 * share));
}

static double quads_cost(const kernel_micro *core, const layer *matrix) {
    double steps = (double)ir_round_up(matrix->depth, core->is_vector ? QUAD_STEP : WORD) / QUAD_STEP;
    return (double)ir_round_up(matrix->columns, QUAD) * (steps * core->quad_step / QUAD + core->finish);
}

static int64_t patch_bytes(const layer *matrix, int64_t height) {
    return (2 * height + (matrix->gathers && !matrix->has_whole_steps)) * ir_round_up(matrix->depth, WORD);
}

static kernel_choice singles_tiles(const kernel_plan *plan, const layer *matrix) {
    const kernel_micro *core = plan->options->micro;
    int64_t rows = run_length(plan, matrix);
    kernel_choice choice = {.subject = KERNEL_TILE};
    for (int64_t height = 1; height <= ir_min(rows, core->most_height); height++) {
        if (height > 2 && plan->options->optimize_size && patch_bytes(matrix, height) > MICRO_SCRATCH) break;
        kernel_offer(plan->context, &choice, singles_cost(core, matrix, height, rows), "%" PRId64 "x1", height);
    }
    return choice;
}

static void fit(kernel_plan *plan) {
    const layer *matrix = plan->detail;
    const kernel_micro *core = plan->options->micro;
    int64_t results = ir_type_most_elements(kernel_result_type(plan)), padded = ir_round_up(matrix->depth, WORD);
    double rows = (double)results / (double)matrix->columns;
    if (matrix->algorithm == SINGLES) {
        kernel_choice tiles = singles_tiles(plan, matrix);
        int64_t height = 1 + kernel_choose(plan, &tiles);
        kernel_set_int(plan, "height", height);
        plan->scratch_bytes = matrix->widened_bytes + patch_bytes(matrix, height);
        plan->cycles = rows * tiles.candidates.items[tiles.taken].cost;
    } else if (matrix->algorithm == QUADS) {
        int64_t most = matrix->gathers ? ir_min(MOST_GATHERED_ROWS, ir_max(MICRO_SCRATCH / 2 / padded, 1)) : 16;
        int64_t length = run_length(plan, matrix), tiles = ir_divide_up(length, most);
        int64_t height = ir_divide_up(length, tiles);
        kernel_set_int(plan, "height", height);
        plan->scratch_bytes = matrix->widened_bytes + (matrix->gathers ? height * padded : 0);
        if (core) plan->cycles = rows * quads_cost(core, matrix);
    } else {
        plan->cycles = (double)results * ((double)matrix->depth * core->tap + core->finish);
    }
}

/* Where no microcontroller is named, only --optimize size takes one of these: to spare a long row its scratch. */
static micro_algorithm choose(kernel_plan *plan, const window_shape *shape, const layer *matrix) {
    const kernel_micro *core = plan->options->micro;
    kernel_choice choice = {.subject = KERNEL_ALGORITHM};
    bool is_window = shape->count > 0 && shape->is_depthwise;
    if (is_window ? matrix->columns < TAP_CHANNELS || matrix->depth > MOST_TAPS : !fits_bits(matrix, 8)) return USUAL;
    if (!core) {
        bool is_long_row = run_length(plan, matrix) == 1 && !matrix->gathers && matrix->depth > LONGEST_WIDENED;
        return plan->options->optimize_size && is_long_row && !is_window ? QUADS : USUAL;
    }
    kernel_offer(plan->context, &choice, 16 * (double)(matrix->columns * (matrix->depth + QUAD_STEP)), "direct");
    if (is_window) {
        kernel_offer(plan->context, &choice, (double)(matrix->columns * matrix->depth) * core->tap, "taps");
        return kernel_choose(plan, &choice) ? TAPS : USUAL;
    }
    kernel_offer(plan->context, &choice, quads_cost(core, matrix), "quads");
    kernel_choice tiles = singles_tiles(plan, matrix);
    double least = tiles.candidates.items[kernel_decide(plan->options, NULL, &tiles)].cost;
    if (matrix->multipliers) kernel_offer(plan->context, &choice, least, "singles");
    return (micro_algorithm)kernel_choose(plan, &choice);
}

/* A tap in the padding points at a pixel of zero points. */
static void select_taps(kernel_plan *plan, const window_shape *shape, const layer *matrix) {
    plan->template_name = "micro_depthwise";
    window_read(plan, KERNEL_DENSE_ROWS);
    window_along(plan, shape);
    pack_taps(plan, matrix);
    uint8_t *padding = IR_NEW_ARRAY(plan->context, uint8_t, matrix->columns);
    memset(padding, (int)matrix->zero, (size_t)matrix->columns);
    if (shape->is_padded) kernel_read_array(plan, "padding", shape->x->type.dtype, matrix->columns, padding);
}

static void select_product(kernel_plan *plan, const window_shape *shape, layer *matrix) {
    bool is_signed = shape->x->type.dtype == IR_INT8;
    plan->template_name = "micro_product";
    window_read(plan, KERNEL_DENSE);
    if (!matrix->gathers) kernel_allow_bands(plan, "x", KERNEL_SAME_ROWS);
    if (matrix->algorithm == SINGLES) pack_singles(plan, matrix, is_signed ? 128 : 0);
    if (matrix->algorithm == QUADS) pack_quads(plan, matrix, is_signed ? 0 : -128);
    kernel_set_int(plan, "has_quads", matrix->algorithm == QUADS);
    kernel_set_int(plan, "depth", matrix->depth);
    kernel_set_int(plan, "gathers", matrix->gathers);
    kernel_set_int(plan, "known_zero", matrix->gathers ? matrix->zero : 0);
    kernel_set_int(plan, "is_compact", true);
}

static bool sums_image(const window_shape *shape, const layer *matrix) {
    bool is_sum = shape->count > 0 && shape->is_depthwise && !shape->is_padded;
    for (const window_axis *axis = shape->axes; axis < shape->axes + shape->count; axis++)
        is_sum &= size_equal(axis->taps, axis->input) && axis->dilation == 1;
    for (int64_t i = 0; is_sum && i < matrix->depth * matrix->columns; i++) is_sum = matrix->weights[i] == 1;
    return is_sum;
}

static void fit_sum(kernel_plan *plan) {
    const layer *matrix = plan->detail;
    plan->scratch_bytes = plan->band ? ir_round_up(matrix->columns, KERNEL_PANEL) * (int64_t)sizeof(int32_t) : 0;
}

/* A global average takes its input by bands, so that no run has to end in a whole tensor for it. */
static void select_sum(kernel_plan *plan, const window_shape *shape, const layer *matrix) {
    int64_t padded = matrix->columns + KERNEL_PANEL;
    int32_t *starts = IR_NEW_ARRAY(plan->context, int32_t, padded);
    int32_t *multipliers = IR_NEW_ARRAY(plan->context, int32_t, padded);
    for (int64_t column = 0; column < matrix->columns; column++)
        starts[column] = start_of(matrix, column, 0), multipliers[column] = matrix->multipliers[column];
    plan->template_name = "integer_sum";
    plan->element = IR_FLOAT32;
    plan->fit = fit_sum;
    plan->is_sequential = plan->counts_input_rows = true;
    kernel_read(plan, "x", shape->x, KERNEL_DENSE_ROWS);
    kernel_allow_bands(plan, "x", KERNEL_SAME_ROWS);
    kernel_read_array(plan, "starts", IR_INT32, padded, starts);
    kernel_read_array(plan, "multipliers", IR_INT32, padded, multipliers);
    kernel_set_size(plan, "whole_rows", shape->axes[0].input);
}

bool micro_select(kernel_plan *plan, const window_shape *shape) {
    const ir_value *zero = ir_input(plan->anchor, INTEGER_ZERO), *bias = ir_input(plan->anchor, INTEGER_BIAS),
                   *multipliers = ir_input(plan->anchor, INTEGER_MULTIPLIERS);
    bool gives_floats = plan->anchor->outputs[0]->type.dtype == IR_FLOAT32;
    bool gives_sums = (plan->options->micro || !gives_floats) && !(shape->count > 0 && shape->is_depthwise);
    if (!(multipliers || gives_sums) || !zero->data || !kernel_largest(shape->w)) return false;
    layer matrix = {shape->w->data,
                    bias ? bias->data : NULL,
                    multipliers ? multipliers->data : NULL,
                    ir_type_span(&shape->w->type, 0, shape->count + 1).constant,
                    shape->filters.constant,
                    shape->groups,
                    .zero = ir_known_size(zero, 0).constant};
    matrix.has_whole_steps = shape->channels.constant / shape->groups % WORD == 0;
    matrix.gathers = integer_gathers(shape);
    bool is_sum = (plan->options->optimize_size || plan->options->micro) && sums_image(shape, &matrix);
    matrix.algorithm = is_sum ? SUM : choose(plan, shape, &matrix);
    if (matrix.algorithm == USUAL) return false;
    plan->element = gives_floats ? IR_FLOAT32 : IR_INT8;
    plan->has_tasks = !is_sum;
    plan->flops = kernel_product_flops(plan, size_of(matrix.depth));
    plan->fit = fit;
    if (is_sum) select_sum(plan, shape, &matrix);
    if (matrix.algorithm == TAPS) select_taps(plan, shape, &matrix);
    if (matrix.algorithm == QUADS || matrix.algorithm == SINGLES) select_product(plan, shape, &matrix);
    plan->detail = ir_copy(plan->context, &matrix, sizeof matrix);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    return true;
}
