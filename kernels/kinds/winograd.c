/* Winograd's convolution. Along one axis, F(m, r) makes m outputs of r taps from m + r - 1 products, its span.
 *
 * The transforms are Toom-Cook's, at zero, infinity, and pairs of points of either sign. A filter that is long, or has
 * a stride, is cut into segments of r taps that lie a stride apart, and these are summed as channels are. With a
 * dilation, a tile's outputs lie that far apart. F(1, 1) on both axes only gathers each window, which pays where rows
 * are too short for the direct convolution's tiles. Each group is a convolution of its own, so the shapes here are of
 * one. */
#include "kernels/kinds/convolution.h"
#include "kernels/kinds/transformed.h"

/* Rounding errors grow with the span, and those of two axes multiply: so the largest is for one axis alone. */
enum { MOST_PART = 5, MOST_SPAN = 8, MOST_TAPS = 64, MOST_WEIGHT_GROWTH = 4 };
/* The input transform takes so many channels through each of its two passes. */
enum { SLICE_CHANNELS = 128 };
enum { LEAST_CHANNELS = 3, FEW_CHANNELS = 8 };
/* Transforming one element takes as long as this many multiply-adds. */
static const double TRANSFORM_WORK = 9.6;
/* The cycles that a call must save for each byte that the file grows by. With ranges, the saving is reckoned at the
 * largest sizes, which few calls have. */
static const double BYTE_PRICE = 0.05, BYTE_PRICE_FOR_RANGES = 1;

/* For a span of 6, these points halve the rounding error that 1 and 2 would bring to each axis. */
static const double *points_of(int span) {
    static const double of_six[] = {0, 0.625, -0.625, 1.5, -1.5},
                        of_others[MOST_SPAN - 1] = {0, 1, -1, 2, -2, 0.5, -0.5};
    return span == 6 ? of_six : of_others;
}

/* With a span of 1, the axis is not transformed, and each tap is a segment. */
typedef struct {
    window_axis window;
    int part, span; /* the taps of a segment; its products */
    int segments;
    int64_t starts[MOST_TAPS]; /* each segment's first tap */
} winograd_axis;

/* A convolution over fewer axes has a single tap on the first ones. `deep` is never transformed. */
typedef struct {
    winograd_axis deep, down, across;
} winograd;

static winograd_axis cut_axis(const window_axis *window, int part, int span) {
    winograd_axis cut = {*window, part, span, .segments = 0};
    for (int64_t tap = 0; tap < window->taps.constant; tap++)
        if (tap / window->stride % part == 0) cut.starts[cut.segments++] = tap;
    return cut;
}

static int positions_of(const winograd *form) {
    return form->down.span * form->across.span;
}

static int segments_of(const winograd *form) {
    return form->deep.segments * form->down.segments * form->across.segments;
}

/* The factor of a filter's tap in a position of a segment: a power of that position's point, over its distances from
 * the other points. */
static double weight_factor(const winograd_axis *axis, int position, int segment, int64_t tap) {
    int64_t distance = tap - axis->starts[segment], power = distance / axis->window.stride;
    if (distance < 0 || distance % axis->window.stride || power >= axis->part) return 0;
    if (position == axis->span - 1) return power == axis->part - 1;
    const double *points = points_of(axis->span);
    double factor = 1;
    for (int other = 0; other < axis->span - 1; other++)
        if (other != position) factor /= points[position] - points[other];
    while (power--) factor *= points[position];
    return factor;
}

/* A group's share of [taps, channels, groups, filters] to [positions, segments, channels, filters]. Of groups that were
 * joined, each channel reaches only its own filters, and the rest is left as zeros. */
static void transform_weights(const window_shape *shape, const winograd *form, int64_t group, float *transformed) {
    const winograd_axis *down = &form->down, *across = &form->across;
    int64_t width = across->window.taps.constant, taps = down->window.taps.constant * width;
    int64_t channels = shape->channels.constant, filters = shape->filters.constant, all = filters * shape->groups;
    int64_t own_channels = shape->w->type.dims[shape->count].constant, own_filters = filters * own_channels / channels;
    const float *weights = (const float *)shape->w->data + group * filters;
    for (int row = 0; row < positions_of(form) * segments_of(form); row++) {
        int position = row / segments_of(form), count = 0;
        int in_plane = down->segments * across->segments, segment = row % in_plane;
        int64_t plane = row % segments_of(form) / in_plane;
        double factors[MOST_PART * MOST_PART];
        const float *sources[MOST_PART * MOST_PART];
        for (int64_t tap = 0; tap < taps; tap++) {
            double factor = weight_factor(down, position / across->span, segment / across->segments, tap / width) *
                            weight_factor(across, position % across->span, segment % across->segments, tap % width);
            if (factor == 0) continue;
            factors[count] = factor;
            sources[count++] = weights + (plane * taps + tap) * own_channels * all;
        }
        for (int64_t channel = 0; channel < channels; channel++, transformed += filters) {
            int64_t first = channel / own_channels * own_filters, start = channel % own_channels * all;
            for (int64_t filter = first; filter < first + own_filters; filter++) {
                double sum = 0;
                for (int i = 0; i < count; i++) sum += factors[i] * sources[i][start + filter];
                transformed[filter] = (float)sum;
            }
        }
    }
}

static int outputs_of(const winograd_axis *axis) {
    return axis->span - axis->part + 1;
}

/* How many tiles interleave their outputs. */
static int64_t phases_of(const winograd_axis *axis) {
    return outputs_of(axis) > 1 ? axis->window.dilation : 1;
}

static ir_size tiles_along(const winograd_axis *axis) {
    ir_size phases = size_of(phases_of(axis));
    return size_multiply(size_divide_up(axis->window.output, size_of(outputs_of(axis) * phases.constant)), phases);
}

static ir_size tile_count(const window_shape *shape, const winograd *form) {
    ir_size planes = size_multiply(shape->batch, tiles_along(&form->deep));
    return size_multiply(planes, size_multiply(tiles_along(&form->down), tiles_along(&form->across)));
}

static int64_t longest_row(const window_shape *shape) {
    return size_high(window_tiled_axis(shape)->output);
}

/* For one tile. A few channels, as a picture has, cost a whole vector in each pass. */
static double transform_cycles(const kernel_plan *plan, const window_shape *shape, const winograd *form) {
    const kernel_target *target = plan->options->lead;
    int64_t channels = shape->channels.constant, passes = form->down.span > 1 && form->across.span > 1 ? 2 : 1;
    int64_t inputs =
        segments_of(form) * (channels < FEW_CHANNELS ? ir_max(passes * target->lanes, channels) : channels);
    return (double)(positions_of(form) * (inputs + shape->filters.constant)) * TRANSFORM_WORK / target->rate;
}

/* The direct convolution has spans of 1, and runs along one row at a time. The weights come from memory, once. */
static double cycles(const kernel_plan *plan, const window_shape *shape, const winograd *form, bool is_direct) {
    const kernel_target *target = plan->options->lead;
    double depth = (double)shape->channels.constant * segments_of(form);
    double filters = (double)ir_round_up(shape->filters.constant, target->lanes);
    double tiles = (double)size_high(tile_count(shape, form)), positions = positions_of(form);
    double arithmetic = tiles * positions * depth * filters / target->rate;
    if (is_direct) arithmetic *= tile_shortness(plan, shape->filters.constant, longest_row(shape));
    double traffic = positions * depth * filters * 4 / plan->options->core->memory_rate;
    double transforms = is_direct ? 0 : tiles * transform_cycles(plan, shape, form);
    int64_t taps = ir_type_span(&shape->w->type, 0, shape->count).constant;
    double added_bytes = (positions * depth - (double)(taps * shape->channels.constant)) * filters * 4;
    double price = added_bytes * (size_is_constant(tile_count(shape, form)) ? BYTE_PRICE : BYTE_PRICE_FOR_RANGES);
    double product = arithmetic > traffic ? arithmetic + traffic / 3 : traffic + arithmetic / 4;
    return (product + transforms + price) * (double)shape->groups;
}

static bool applies(const kernel_plan *plan, const window_shape *shape) {
    if (shape->count > 3 || !transformed_is_allowed(plan)) return false;
    for (const window_axis *axis = shape->axes; axis < shape->axes + shape->count; axis++)
        if (axis->taps.constant > MOST_TAPS || (axis->stride != 1 && axis->dilation != 1)) return false;
    return shape->channels.constant >= LEAST_CHANNELS && shape->filters.constant > 4 &&
           kernel_largest(plan->anchor->outputs[0]) > 0;
}

typedef IR_LIST(winograd_axis) winograd_axes;

/* The axis as it is, and then every part with each even span above it. */
static winograd_axes ways_to_cut(ir_context *context, const window_axis *window) {
    winograd_axes ways = {0};
    IR_PUSH(context, ways, cut_axis(window, 1, 1));
    for (int part = 2; part <= MOST_PART && (part - 1) * window->stride < window->taps.constant; part++)
        for (int span = part / 2 * 2 + 2; span <= MOST_SPAN; span += 2)
            IR_PUSH(context, ways, cut_axis(window, part, span));
    return ways;
}

static bool is_sound(const winograd *form) {
    int down = form->down.span, across = form->across.span;
    int64_t taps = form->deep.segments * form->down.window.taps.constant * form->across.window.taps.constant;
    return (down == 1 || across == 1 || (down < MOST_SPAN && across < MOST_SPAN)) &&
           (int64_t)positions_of(form) * segments_of(form) <= MOST_WEIGHT_GROWTH * taps;
}

/* NULL if the direct convolution is taken. */
static winograd *choose(kernel_plan *plan, const window_shape *shape) {
    static const window_axis unit = {.output = {.constant = 1}, .taps = {.constant = 1}, .stride = 1, .dilation = 1};
    IR_LIST(winograd) forms = {0};
    kernel_choice choice = {.subject = KERNEL_ALGORITHM};
    winograd_axes downs = ways_to_cut(plan->context, shape->count > 1 ? &shape->axes[shape->count - 2] : &unit);
    winograd_axes acrosses = ways_to_cut(plan->context, &shape->axes[shape->count - 1]);
    winograd form = {.deep = cut_axis(shape->count == 3 ? shape->axes : &unit, 1, 1)};
    form.down = downs.items[0], form.across = acrosses.items[0];
    IR_PUSH(plan->context, forms, form);
    kernel_offer(plan->context, &choice, cycles(plan, shape, &form, true), "direct");
    for (int i = 0; i < downs.count * acrosses.count; i++) {
        form.down = downs.items[i / acrosses.count];
        form.across = acrosses.items[i % acrosses.count];
        if (!is_sound(&form)) continue;
        IR_PUSH(plan->context, forms, form);
        kernel_offer(plan->context, &choice, cycles(plan, shape, &form, false), "winograd_%d.%d_%d.%d",
                     outputs_of(&form.down), form.down.part, outputs_of(&form.across), form.across.part);
    }
    return kernel_choose(plan, &choice) ? &forms.items[choice.taken] : NULL;
}

static void describe(kernel_plan *plan, const winograd *form) {
    ir_context *context = plan->context;
    const winograd_axis *down = &form->down, *across = &form->across;
    kernel_set(plan, (ir_attribute){"points_down", IR_FLOATS, down->span - 1, .floats = points_of(down->span)});
    kernel_set(plan, (ir_attribute){"points_across", IR_FLOATS, across->span - 1, .floats = points_of(across->span)});
    kernel_set(plan, ir_ints_attribute(context, "spans", 2, (const int64_t[]){down->span, across->span}));
    kernel_set(plan, ir_ints_attribute(context, "part_taps", 2, (const int64_t[]){down->part, across->part}));
    kernel_set(plan, ir_ints_attribute(context, "starts_down", down->segments, down->starts));
    kernel_set(plan, ir_ints_attribute(context, "starts_across", across->segments, across->starts));
}

/* The form's axis that is the tensors' first. */
static winograd_axis *rows_of(winograd *form, const window_shape *shape) {
    return shape->count == 3 ? &form->deep : shape->count == 2 ? &form->down : &form->across;
}

static transformed_product product_of(const window_shape *shape, const winograd *form) {
    return (transformed_product){positions_of(form), shape->channels.constant * segments_of(form),
                                 shape->filters.constant, shape->groups};
}

/* The floats of one column of a tile, once it has been transformed downwards. */
static int64_t column_floats(const window_shape *shape, const winograd *form) {
    return form->down.span * ir_min(ir_round_up(shape->channels.constant, KERNEL_PANEL), SLICE_CHANNELS);
}

/* Neighbouring tiles overlap, and so do a long filter's segments. The slots of a ring in which each of their columns is
 * transformed once; 0 if there would be too many for L1, or nothing to gain. */
static int64_t ring_slots(const kernel_plan *plan, const window_shape *shape, const winograd *form) {
    const winograd_axis *across = &form->across;
    if (form->down.span == 1 || across->span == 1 || across->window.dilation > 1) return 0;
    int64_t slots = 1, rings = (int64_t)form->deep.segments * form->down.segments;
    while (slots <= across->starts[across->segments - 1] + (across->span - 1) * across->window.stride) slots *= 2;
    bool fits = rings * slots * column_floats(shape, form) * 4 <= plan->options->core->l1_bytes * 3 / 2;
    return fits && shape->channels.constant <= SLICE_CHANNELS ? slots : 0;
}

/* Scratch starts with a pixel of zeros, and the columns that wait for their rows' transform. */
static int64_t own_floats(kernel_plan *plan, const window_shape *shape, const winograd *form) {
    int64_t slots = ring_slots(plan, shape, form), columns = slots * form->deep.segments * form->down.segments;
    if (!slots && form->down.span > 1 && form->across.span > 1) columns = form->across.span;
    kernel_set_int(plan, "slots", slots);
    kernel_set_int(plan, "slice_channels", SLICE_CHANNELS);
    return ir_round_up(shape->channels.constant, KERNEL_PANEL) + columns * column_floats(shape, form);
}

/* Groups that are narrower than a vector are joined to fill it. */
static window_shape one_group(const kernel_plan *plan) {
    window_shape shape = window_shape_of(plan);
    int64_t widest = ir_max(size_high(shape.channels), size_high(shape.filters)) / shape.groups;
    int64_t joined = ir_max(plan->options->lead->lanes / ir_max(widest, 1), 1);
    while (shape.groups % joined) joined--;
    shape.groups /= joined;
    return window_one_group(shape);
}

static void fit(kernel_plan *plan) {
    window_shape shape = one_group(plan);
    winograd form = *(const winograd *)plan->detail;
    rows_of(&form, &shape)->window.output = plan->band ? size_of(plan->band->rows) : shape.axes[0].output;
    transformed_product product = product_of(&shape, &form);
    transformed_fit(plan, &product, tile_count(&shape, &form), transform_cycles(plan, &shape, &form),
                    own_floats(plan, &shape, &form));
}

static void read_weights(kernel_plan *plan, const window_shape *shape, const winograd *form) {
    transformed_product product = product_of(shape, form);
    int64_t each = product.positions * product.depth * product.columns, count = each * shape->groups;
    float *transformed = IR_NEW_ARRAY(plan->context, float, count);
    for (int64_t group = 0; group < shape->groups; group++)
        transform_weights(shape, form, group, transformed + group * each);
    transformed_plan(plan, &product, transformed);
    ir_release(plan->context, transformed, (size_t)count * sizeof(float));
    plan->flops = size_high(size_multiply(tile_count(shape, form), size_of(count * 2)));
}

bool winograd_select(kernel_plan *plan) {
    window_shape shape = one_group(plan);
    winograd *form = applies(plan, &shape) ? choose(plan, &shape) : NULL;
    if (!form) return false;
    plan->template_name = "winograd";
    plan->detail = form;
    plan->fit = fit;
    window_read(plan, KERNEL_DENSE_ROWS);
    plan->band_step = outputs_of(rows_of(form, &shape)) * phases_of(rows_of(form, &shape));
    read_weights(plan, &shape, form);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    describe(plan, form);
    return true;
}
