/* Winograd's method for 3x3 convolutions of bytes. It is exact, and keeps the direct convolution's weights, so each
 * target decides for itself. It pays where a dot product of bytes is no quicker than one of 16-bit numbers. */
#include "kernels/kinds/integer_winograd.h"

#include <math.h>

#include "kernels/kinds/convolution.h"

enum { VECTORS = 2, LEAST_BLOCK = 48, MOST_BLOCK = 96 };

/* The cycles are those of a core that starts two products a cycle, for one vector of a tile or of a pair of filters. */
typedef struct {
    int64_t outputs;
    const char *name;
    int spare_bits; /* that a sum grows by on its way */
    double input_cycles, weight_cycles, output_cycles;
} form;

static const form forms[] = {{2, "winograd_2.3_2.3", 2, 30, 60, 20}, {4, "winograd_4.3_4.3", 6, 95, 175, 90}};

/* As the template takes it. The steps are the bytes from one point of a transform to the next. */
typedef struct {
    int64_t outputs, vectors, height, block, shares, weights_step, tiles_step;
} blocking;

typedef struct {
    blocking blocks;
    int64_t scratch_bytes;
    double cycles;
} estimate;

static bool suits(const window_shape *shape) {
    bool suits = shape->count == 2 && shape->channels.constant % 4 == 0;
    for (const window_axis *axis = shape->axes; axis < shape->axes + shape->count; axis++)
        suits &= size_is(axis->taps, 3) && axis->stride == 1 && axis->dilation == 1;
    return suits;
}

/* The largest share of so many that is at most `most`, if all shares are about equal. */
static int64_t even_share(int64_t count, int64_t most) {
    return ir_divide_up(count, ir_divide_up(count, most));
}

static int64_t tiles_of(const window_shape *shape, const form *kind) {
    return ir_max(ir_divide_up(size_high(shape->axes[0].output), kind->outputs) *
                      ir_divide_up(size_high(shape->axes[1].output), kind->outputs),
                  1);
}

/* A block of tiles stays in L2 if it can. The steps are odd in cache lines, so that the points do not share a set. */
static blocking blocking_of(const kernel_plan *plan, const window_shape *shape, const form *kind,
                            const kernel_target *target) {
    int64_t channels = shape->channels.constant, side = kind->outputs + 2, threads = kernel_threads(plan);
    int64_t tiles = tiles_of(shape, kind),
            room = kernel_core_of(plan->options, target)->l2_bytes / (2 * side * side * channels);
    int64_t block = even_share(tiles, ir_min(ir_max(room, LEAST_BLOCK + 1), MOST_BLOCK));
    int64_t height = even_share(block, target->most_sums        ? target->most_sums / VECTORS
                                       : target->registers > 16 ? 8
                                                                : 6),
            blocks = ir_divide_up(tiles, block);
    bool shares_columns = blocks * size_high(shape->batch) * shape->groups < 4 * threads;
    return (blocking){kind->outputs,
                      VECTORS,
                      height,
                      ir_round_up(block, height),
                      shares_columns ? threads : 1,
                      ir_round_up(2 * channels * VECTORS * target->lanes, KERNEL_ALIGNMENT) | KERNEL_ALIGNMENT,
                      ir_round_up(2 * channels * height, KERNEL_ALIGNMENT) | KERNEL_ALIGNMENT};
}

static estimate estimate_of(const kernel_plan *plan, const window_shape *shape, const form *kind,
                            const kernel_target *target) {
    blocking blocks = blocking_of(plan, shape, kind, target);
    int64_t points = (kind->outputs + 2) * (kind->outputs + 2), tiles = tiles_of(shape, kind);
    int64_t bytes = points * (blocks.weights_step + blocks.block / blocks.height * blocks.tiles_step);
    double pairs = (double)shape->channels.constant / 2,
           vectors = (double)ir_divide_up(shape->filters.constant, target->lanes);
    double products = (double)(points * ir_round_up(tiles, blocks.height)) * (pairs + 2) * vectors / 2;
    double transforms = (double)tiles * (pairs / target->lanes * kind->input_cycles + vectors * kind->output_cycles) +
                        (double)ir_divide_up(tiles, blocks.block) * pairs * vectors * kind->weight_cycles;
    double waits = 1 + 4 * kernel_byte_cycles(kernel_core_of(plan->options, target), (double)bytes);
    return (estimate){blocks, bytes + shape->channels.constant,
                      (products * fmax(1, 4 / (double)blocks.height) + transforms) * waits};
}

static double direct_cycles(const window_shape *shape, const kernel_target *target) {
    const double overhead = 1.15; /* of gathering the patches, and widening the weights */
    int64_t pixels = size_high(shape->axes[0].output) * size_high(shape->axes[1].output);
    return overhead * (double)(pixels * ir_divide_up(shape->filters.constant, target->lanes)) * 9 *
           (double)shape->channels.constant / 4;
}

static void fit_target(kernel_plan *plan, const window_shape *shape, const kernel_target *target, int64_t largest_sum) {
    kernel_choice choice = {KERNEL_ALGORITHM, .target = target};
    estimate estimates[1 + IR_COUNT(forms)] = {{.cycles = fmax(direct_cycles(shape, target), 1)}};
    kernel_offer(plan->context, &choice, estimates[0].cycles, "direct");
    for (int i = 0; i < IR_COUNT(forms) && largest_sum < (int64_t)1 << (31 - forms[i].spare_bits); i++) {
        estimates[i + 1] = estimate_of(plan, shape, &forms[i], target);
        kernel_offer(plan->context, &choice,
                     estimates[i + 1].cycles + (plan->options->optimize_size ? estimates[0].cycles : 0), "%s",
                     forms[i].name);
    }
    const estimate *taken = &estimates[kernel_choose(plan, &choice)];
    const blocking *b = &taken->blocks;
    const int64_t fields[] = {b->outputs, b->vectors, b->height, b->block, b->shares, b->weights_step, b->tiles_step};
    kernel_set_for(plan, target,
                   ir_ints_attribute(plan->context, "winograd", b->outputs ? IR_COUNT(fields) : 0, fields));
    plan->scratch_bytes = ir_max(plan->scratch_bytes, taken->scratch_bytes);
    if (target == plan->options->lead) plan->cycles *= taken->cycles / estimates[0].cycles;
}

void integer_winograd_fit(kernel_plan *plan, int64_t largest_sum) {
    window_shape shape = window_one_group(window_shape_of(plan));
    for (int i = 0; suits(&shape) && i < plan->targets.count; i++) {
        const kernel_target *target = plan->targets.items[i];
        if (target->dot.widens && shape.channels.constant >= 2 * (int64_t)target->lanes)
            fit_target(plan, &shape, target, largest_sum);
    }
}
