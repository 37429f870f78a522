#include "driver/cli/limits.h"

#include "kernels/kernel.h"

enum {
    SMALLEST_COPY = 1 << 13,
    MOST_COPIES = 16,
    BYTES_IN_A_LANE = 4, /* so a dot product of bytes does at most this many times the work of a multiply-add */
};

/* The index of the largest copy that is no larger than the step. */
static int copy_for(const emit_step *step) {
    int index = 0;
    while (index + 1 < MOST_COPIES && (int64_t)SMALLEST_COPY << (index + 1) <= step->bytes) index++;
    return index;
}

cli_limits cli_request_limits(ir_context *context, const emit_steps *steps, cli_words *request) {
    int count = 0;
    for (int i = 0; i < steps->count; i++)
        if (copy_for(&steps->items[i]) >= count) count = copy_for(&steps->items[i]) + 1;
    IR_PUSH(context, *request, count);
    for (int i = 0; i < count; i++) IR_PUSH(context, *request, (int64_t)SMALLEST_COPY << i);
    return (cli_limits){count, .copy_rates = IR_NEW_ARRAY(context, double, count)};
}

void cli_read_limits(ir_context *context, cli_answer *answer, const kernel_options *options, cli_limits *limits) {
    if (!limits->copy_count) return;
    limits->gigahertz = (double)cli_answer_word(context, answer) / 1e6;
    for (int i = 0; i < limits->copy_count; i++) limits->copy_rates[i] = (double)cli_answer_word(context, answer) / 1e3;
    for (int i = 0; i < options->targets.count; i++)
        if (strcmp(options->targets.items[i]->name, answer->target) == 0)
            limits->multiply_adds = options->targets.items[i]->rate;
}

static double time_at(double rate, int64_t amount, const emit_step *step) {
    return rate > 0 ? (double)amount / rate / kernel_threads(step->plan) : 0;
}

double cli_arithmetic_limit(const cli_limits *limits, const emit_step *step) {
    double width = step->plan->words & KERNEL_DOT_WORDS ? BYTES_IN_A_LANE : 1;
    return time_at(2 * width * limits->multiply_adds * limits->gigahertz, step->plan->flops, step);
}

double cli_memory_limit(const cli_limits *limits, const emit_step *step) {
    return time_at(limits->copy_rates[copy_for(step)], step->bytes, step);
}

const char *cli_limits_text(ir_context *context, const cli_limits *limits) {
    if (!limits->copy_count) return "";
    return ir_format(context,
                     "one core: %.2f GHz, so at most %.0f GFLOP/s; copies move %.0f GB/s at the smallest size, "
                     "and %.0f at the largest",
                     limits->gigahertz, 2 * limits->multiply_adds * limits->gigahertz, limits->copy_rates[0],
                     limits->copy_rates[limits->copy_count - 1]);
}
