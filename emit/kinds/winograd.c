/* Winograd's convolution: F(m, 3) makes m x m outputs from (m + 2) x (m + 2) products, in place of 9 for each.
 *
 * The transforms are Toom-Cook's, at zero, infinity, and pairs of points of either sign. */
#include "emit/kinds/convolution.h"
#include "emit/kinds/tile.h"

enum { TAPS = 3, MOST_SPAN = 6, LEAST_BLOCK = 24, MOST_BLOCK = 96 };

static const double points[MOST_SPAN - 1] = {0, 1, -1, 2, -2};

/* Row j of the weights' transform: the powers of point j, over its distances from the other points. */
static void weight_transform(int span, double rows[MOST_SPAN][TAPS]) {
    for (int j = 0; j < span - 1; j++) {
        double power = 1;
        for (int other = 0; other < span - 1; other++)
            if (other != j) power /= points[j] - points[other];
        for (int k = 0; k < TAPS; k++, power *= points[j]) rows[j][k] = power;
    }
    for (int k = 0; k < TAPS; k++) rows[span - 1][k] = k == TAPS - 1;
}

/* [3, 3, pairs] to [span, span, pairs], where a pair is a channel and a filter. */
static float *transform_weights(ir_context *context, const float *weights, int span, size_t pairs) {
    double rows[MOST_SPAN][TAPS];
    weight_transform(span, rows);
    float *transformed = IR_NEW_ARRAY(context, float, (size_t)(span * span) * pairs);
    for (int position = 0; position < span * span; position++) {
        double factors[TAPS * TAPS];
        for (int tap = 0; tap < TAPS * TAPS; tap++) factors[tap] = rows[position / span][tap / TAPS] * rows[position % span][tap % TAPS];
        for (size_t pair = 0; pair < pairs; pair++) {
            double sum = 0;
            for (size_t tap = 0; tap < (size_t)TAPS * TAPS; tap++) sum += factors[tap] * weights[tap * pairs + pair];
            transformed[(size_t)position * pairs + pair] = (float)sum;
        }
    }
    return transformed;
}

static ir_size tile_count(const window_shape *shape, int outputs) {
    ir_size down = size_divide_up(shape->axes[0].output, size_of(outputs));
    return size_multiply(shape->batch, size_multiply(down, size_divide_up(shape->axes[1].output, size_of(outputs))));
}

/* Cycles for F(outputs, 3), or for the direct convolution if that is 1, on a core that does 16 multiply-adds a cycle
 * and draws 5 bytes a cycle from memory while it does. */
static double cycles(const window_shape *shape, int outputs) {
    double channels = (double)shape->channels.constant, filters = (double)((shape->filters.constant + 7) / 8 * 8);
    double tiles = (double)size_high(tile_count(shape, outputs)), products = (outputs + 2) * (outputs + 2);
    double arithmetic = tiles * products * channels * filters / 16, traffic = products * channels * filters * 4 / 5;
    double transforms = outputs == 1 ? 0 : tiles * products * (channels + filters) * 0.6;
    return (arithmetic > traffic ? arithmetic + traffic / 4 : traffic + arithmetic / 4) + transforms;
}

static bool applies(const kernel_plan *plan, const window_shape *shape) {
    if (plan->options->strict_math || plan->options->optimize_size || plan->element != IR_FLOAT32) return false;
    if (plan->options->weight_type != WEIGHTS_FLOAT32) return false; /* it makes the weights larger */
    if (shape->count != 2 || shape->groups != 1 || !shape->w->data) return false;
    for (int i = 0; i < 2; i++)
        if (!size_is(shape->axes[i].taps, TAPS) || shape->axes[i].stride != 1 || shape->axes[i].dilation != 1) return false;
    return shape->channels.constant >= 8 && shape->filters.constant > 4;
}

/* The tiles to transform at a time: as many as stay in L2, and enough to repay a pass over the weights. */
static int64_t block_of(const kernel_plan *plan, ir_size tiles, int64_t tile_bytes) {
    int64_t block = TILE_L2_BYTES / 2 / tile_bytes / 12 * 12, threads = kernel_threads(plan);
    block = block < LEAST_BLOCK ? LEAST_BLOCK : block > MOST_BLOCK ? MOST_BLOCK : block;
    if (!size_is_constant(tiles)) return LEAST_BLOCK;
    int64_t blocks = (tiles.constant + block / 2) / block;
    if (blocks > 1) blocks = (blocks + threads - 1) / threads * threads;
    return blocks ? (tiles.constant + blocks - 1) / blocks : tiles.constant;
}

bool winograd_select(kernel_plan *plan, const window_shape *shape) {
    if (!applies(plan, shape) || size_high(tile_count(shape, 1)) == 0) return false;
    int outputs = 1;
    for (int tried = 2; tried + 2 <= MOST_SPAN; tried += 2)
        if (cycles(shape, tried) < cycles(shape, outputs)) outputs = tried;
    if (outputs == 1) return false;

    int span = outputs + 2, positions = span * span;
    int64_t channels = shape->channels.constant, filters = shape->filters.constant;
    ir_size tiles = tile_count(shape, outputs);
    plan->template_name = "winograd";
    plan->has_tasks = true;
    plan->flops = size_high(size_multiply(tiles, size_of(channels * filters * positions * 2)));
    int64_t block = block_of(plan, tiles, channels * positions * 4);
    tile_plan(plan, &(tile_problem){size_of(positions * channels), shape->filters, block, 0});
    if (size_high(tiles) <= block) tile_split(plan, size_of(1), 1, 1);

    kernel_read(plan, "x", shape->x, KERNEL_DENSE_ROWS);
    size_t pairs = (size_t)(channels * filters);
    float *transformed = transform_weights(plan->context, shape->w->data, span, pairs);
    tile_pack(plan, &(tile_matrices){transformed, 1, 0, filters});
    ir_release(plan->context, transformed, pairs * (size_t)positions * sizeof(float));
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);

    /* Scratch holds a zero pixel, the transformed inputs, and the products of the widest tile. An odd number of cache
     * lines between positions keeps them from evicting each other. */
    int64_t zeros = (channels + 15) / 16 * 16, position_stride = ((block * channels + 15) / 16 | 1) * 16;
    int64_t widest = filters < TILE_MOST_COLUMNS ? (filters + 15) / 16 * 16 : TILE_MOST_COLUMNS;
    plan->scratch_bytes = (zeros + positions * (position_stride + block * widest)) * 4;
    window_describe(plan, shape);
    kernel_set(plan, (ir_attribute){"points", IR_FLOATS, span - 1, .floats = points});
    kernel_set_int(plan, "block_tiles", block);
    kernel_set_int(plan, "inputs_start", zeros);
    kernel_set_int(plan, "position_stride", position_stride);
    return true;
}
