/* Winograd's convolution. Along one axis, F(m, r) makes m outputs of r taps from m + r - 1 products, its span.
 *
 * The transforms are Toom-Cook's, at zero, infinity, and pairs of points of either sign. */
#include "emit/kinds/convolution.h"
#include "emit/kinds/tile.h"
#include "ir/numbers.h"

/* Rounding errors grow with the span, and those of two axes multiply: so the largest is for one axis alone. */
enum { MOST_TAPS = 5, MOST_SPAN = 8, LEAST_BLOCK = 24, MOST_BLOCK = 96 };

static const double points[MOST_SPAN - 1] = {0, 1, -1, 2, -2, 0.5, -0.5};

/* The vertical and the horizontal axis. A convolution over one axis has a vertical one with a single tap. */
typedef struct {
    int taps[2], spans[2];
} winograd;

static int positions_of(const winograd *form) {
    return form->spans[0] * form->spans[1];
}

/* The factor of a tap in a position: a power of that position's point, over its distances from the other points. */
static double weight_factor(const winograd *form, int axis, int position, int tap) {
    int span = form->spans[axis];
    if (position == span - 1) return tap == form->taps[axis] - 1;
    double factor = 1;
    for (int other = 0; other < span - 1; other++)
        if (other != position) factor /= points[position] - points[other];
    for (int power = 0; power < tap; power++) factor *= points[position];
    return factor;
}

/* [taps, pairs] to [positions, pairs], where a pair is a channel and a filter. */
static float *transform_weights(ir_context *context, const winograd *form, const float *weights, size_t pairs) {
    int taps = form->taps[0] * form->taps[1];
    float *transformed = IR_NEW_ARRAY(context, float, (size_t)positions_of(form) * pairs);
    for (int position = 0; position < positions_of(form); position++) {
        double factors[MOST_TAPS * MOST_TAPS];
        for (int tap = 0; tap < taps; tap++)
            factors[tap] = weight_factor(form, 0, position / form->spans[1], tap / form->taps[1]) *
                           weight_factor(form, 1, position % form->spans[1], tap % form->taps[1]);
        for (size_t pair = 0; pair < pairs; pair++) {
            double sum = 0;
            for (int tap = 0; tap < taps; tap++) sum += factors[tap] * weights[(size_t)tap * pairs + pair];
            transformed[(size_t)position * pairs + pair] = (float)sum;
        }
    }
    return transformed;
}

static ir_size tile_count(const window_shape *shape, const winograd *form) {
    ir_size count = shape->batch;
    for (int i = 0, axis = 2 - shape->count; i < shape->count; i++, axis++)
        count = size_multiply(count,
                              size_divide_up(shape->axes[i].output, size_of(form->spans[axis] - form->taps[axis] + 1)));
    return count;
}

/* On a core that does 16 multiply-adds a cycle, and draws 5 bytes a cycle from memory while it does. With spans equal
 * to the taps, this is the direct convolution. */
static double cycles(const window_shape *shape, const winograd *form, bool is_transformed) {
    int64_t whole_filters = (shape->filters.constant + 7) / 8 * 8;
    double channels = (double)shape->channels.constant, filters = (double)whole_filters;
    double tiles = (double)size_high(tile_count(shape, form)), positions = positions_of(form);
    double arithmetic = tiles * positions * channels * filters / 16, traffic = positions * channels * filters * 4 / 5;
    double transforms = is_transformed ? tiles * positions * (channels + filters) * 0.6 : 0;
    return (arithmetic > traffic ? arithmetic + traffic / 4 : traffic + arithmetic / 4) + transforms;
}

static bool applies(const kernel_plan *plan, const window_shape *shape) {
    const kernel_options *options = plan->options;
    if (options->strict_math || options->optimize_size || options->weight_type != WEIGHTS_FLOAT32) return false;
    if (plan->element != IR_FLOAT32 || shape->count > 2 || shape->groups != 1 || !shape->w->data) return false;
    for (const window_axis *axis = shape->axes; axis < shape->axes + shape->count; axis++)
        if (axis->taps.constant > MOST_TAPS || axis->taps.constant % 2 == 0 || axis->stride != 1 || axis->dilation != 1)
            return false;
    return shape->channels.constant >= 8 && shape->filters.constant > 4 && kernel_largest(plan->anchor->outputs[0]) > 0;
}

/* The spans for an axis are the even numbers above its taps; a single tap is left as it is. */
static int least_span(int taps) {
    return taps == 1 ? 1 : taps + 1;
}

static int most_span(int taps) {
    return taps == 1 ? 1 : MOST_SPAN;
}

/* False if the direct convolution is quickest. */
static bool choose(const window_shape *shape, winograd *best) {
    int down = shape->count == 2 ? (int)shape->axes[0].taps.constant : 1,
        across = (int)shape->axes[shape->count - 1].taps.constant;
    winograd form = {{down, across}, {down, across}};
    double direct = cycles(shape, &form, false), least = direct;
    for (form.spans[0] = least_span(down); form.spans[0] <= most_span(down); form.spans[0] += 2)
        for (form.spans[1] = least_span(across); form.spans[1] <= most_span(across); form.spans[1] += 2) {
            bool is_exact_enough = down == 1 || across == 1 || (form.spans[0] < MOST_SPAN && form.spans[1] < MOST_SPAN);
            if (!is_exact_enough || cycles(shape, &form, true) >= least) continue;
            least = cycles(shape, &form, true);
            *best = form;
        }
    return least < direct;
}

/* The tiles to transform at a time: as many as stay in L2, and enough to repay a pass over the weights. */
static int64_t block_of(const kernel_plan *plan, ir_size tiles, int64_t tile_bytes) {
    int64_t block = TILE_L2_BYTES / 2 / tile_bytes / 12 * 12, threads = kernel_threads(plan);
    block = block < LEAST_BLOCK ? LEAST_BLOCK : block > MOST_BLOCK ? MOST_BLOCK : block;
    if (!size_is_constant(tiles)) return LEAST_BLOCK;
    int64_t blocks = (tiles.constant + block / 2) / block;
    if (blocks > 1) blocks = ir_round_up(blocks, threads);
    return blocks ? (tiles.constant + blocks - 1) / blocks : tiles.constant;
}

bool winograd_select(kernel_plan *plan, const window_shape *shape) {
    winograd form = {0};
    if (!applies(plan, shape) || !choose(shape, &form)) return false;
    int64_t positions = positions_of(&form), channels = shape->channels.constant, filters = shape->filters.constant;
    ir_size tiles = tile_count(shape, &form);
    plan->template_name = "winograd";
    plan->has_tasks = true;
    plan->flops = size_high(size_multiply(tiles, size_of(channels * filters * positions * 2)));
    int64_t block = block_of(plan, tiles, channels * positions * 4);
    tile_plan(plan, &(tile_problem){size_of(positions * channels), shape->filters, block, 0});
    if (size_high(tiles) <= block) tile_split(plan, size_of(1), 1, 1);

    kernel_read(plan, "x", shape->x, KERNEL_DENSE_ROWS);
    size_t pairs = (size_t)(channels * filters);
    float *transformed = transform_weights(plan->context, &form, shape->w->data, pairs);
    tile_pack(plan, &(tile_matrices){transformed, 1, 0, filters});
    ir_release(plan->context, transformed, pairs * (size_t)positions * sizeof(float));
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);

    /* Scratch holds a zero pixel, the transformed inputs, and the products of the widest tile. An odd number of cache
     * lines between positions keeps them from evicting each other. */
    int64_t zeros = (channels + 15) / 16 * 16, position_stride = ((block * channels + 15) / 16 | 1) * 16;
    int64_t widest = filters < TILE_MOST_COLUMNS ? (filters + 15) / 16 * 16 : TILE_MOST_COLUMNS;
    plan->scratch_bytes = (zeros + positions * (position_stride + block * widest)) * 4;
    window_describe(plan, shape);
    kernel_set(plan, (ir_attribute){"points", IR_FLOATS, IR_COUNT(points), .floats = points});
    kernel_set(plan, ir_ints_attribute(plan->context, "spans", 2, (const int64_t[]){form.spans[0], form.spans[1]}));
    kernel_set_int(plan, "block_tiles", block);
    kernel_set_int(plan, "inputs_start", zeros);
    kernel_set_int(plan, "position_stride", position_stride);
    return true;
}
