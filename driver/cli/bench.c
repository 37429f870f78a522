/* aotc bench: latency, and where the time goes. */
#include <inttypes.h>
#include <stdlib.h>

#include "driver/cli/inspect.h"
#include "driver/cli/limits.h"
#include "driver/cli/recording.h"
#include "driver/features/profile.h"
#include "emit/names.h"
#include "ir/base/numbers.h"
#include "kernels/kernel.h"

typedef struct {
    const emit_step *step;
    double nanoseconds, calls; /* in one run */
} step_time;

static int compare_words(const void *a, const void *b) {
    return ir_compare(*(const int64_t *)a, *(const int64_t *)b);
}

static int slowest_first(const void *a, const void *b) {
    const step_time *first = a, *second = b;
    if (first->nanoseconds != second->nanoseconds) return first->nanoseconds > second->nanoseconds ? -1 : 1;
    return first->step < second->step ? -1 : first->step > second->step;
}

static const char *duration(ir_context *context, double nanoseconds) {
    if (nanoseconds < 1e6) return ir_format(context, "%.2f us", nanoseconds / 1e3);
    return nanoseconds < 1e9 ? ir_format(context, "%.2f ms", nanoseconds / 1e6)
                             : ir_format(context, "%.2f s", nanoseconds / 1e9);
}

/* Returns the median. */
static double report_latency(cli_answer *answer, ir_buffer *log) {
    ir_context *context = log->context;
    int64_t count = cli_answer_word(context, answer);
    if (count < 1 || count > INT32_MAX) ir_fail(context, "the program's answer is damaged");
    size_t bytes = (size_t)count * sizeof(int64_t);
    int64_t *times = ir_copy(context, cli_answer_take(context, answer, (int64_t)bytes), bytes);
    qsort(times, (size_t)count, sizeof *times, compare_words);
    static const struct {
        const char *name;
        int percent;
    } points[] = {{"median", 50}, {"fastest", 0}, {"90%", 90}, {"99%", 99}, {"slowest", 100}};
    for (int i = 0; i < IR_COUNT(points); i++) {
        int64_t time = times[(count - 1) * points[i].percent / 100];
        ir_buffer_printf(log, "%s%s %s", i ? ", " : "", points[i].name, duration(context, (double)time));
    }
    ir_buffer_printf(log, " (%" PRId64 " runs)\n", count);
    int64_t median = times[(count - 1) / 2];
    return (double)median;
}

static double sample_rate_of(const cli_harness *harness) {
    enum { USUAL = 48000 };
    double stated = harness->run->passes.model->stream.sample_rate;
    if (harness->settings->sample_rate > 0) return harness->settings->sample_rate;
    return harness->sound.input ? (double)harness->sound.sample_rate : stated > 0 ? stated : USUAL;
}

static void report_real_time(const cli_harness *harness, const driver_call *call, double nanoseconds, ir_buffer *log) {
    const ir_stream *stream = &harness->run->passes.model->stream;
    if (!stream->name || nanoseconds <= 0) return;
    int64_t block = stream->symbol ? call->sizes[stream->symbol->index] : stream->high;
    double sample = nanoseconds / (double)cli_samples_in(harness, block);
    ir_buffer_printf(log, "%.1f ns a sample, %.1f times real time at %.9g Hz\n", sample,
                     1e9 / sample / sample_rate_of(harness), sample_rate_of(harness));
}

static const char *rate(ir_context *context, bool is_known, int64_t amount, const step_time *time) {
    return is_known && amount && time->nanoseconds > 0
               ? ir_format(context, "%.1f", (double)amount * time->calls / time->nanoseconds)
               : "-";
}

/* The rest of the answer is records of equal length, one for each run. */
static double median_of_column(ir_context *context, const cli_answer *answer, int column, int column_count) {
    size_t runs = answer->rest.length / sizeof(int64_t) / (size_t)column_count;
    if (runs == 0) ir_fail(context, "the program's answer is cut short");
    int64_t *words = IR_NEW_ARRAY(context, int64_t, runs);
    for (size_t run = 0; run < runs; run++)
        memcpy(&words[run], answer->rest.data + (run * (size_t)column_count + (size_t)column) * sizeof *words,
               sizeof *words);
    qsort(words, runs, sizeof *words, compare_words);
    int64_t median = words[runs / 2];
    return (double)median;
}

static step_time *read_step_times(ir_context *context, const emit_steps *steps, const cli_answer *answer) {
    step_time *times = IR_NEW_ARRAY(context, step_time, steps->count);
    for (int i = 0; i < steps->count; i++)
        times[i] = (step_time){&steps->items[i], median_of_column(context, answer, i, 2 * steps->count),
                               median_of_column(context, answer, steps->count + i, 2 * steps->count)};
    return times;
}

/* A step's arithmetic and bytes are known only at the largest sizes. Sorts the times. */
static void report_steps(const emit_steps *steps, step_time *times, bool is_largest, ir_buffer *log) {
    ir_context *context = log->context;
    double total = 0;
    for (int i = 0; i < steps->count; i++) total += times[i].nanoseconds;
    qsort(times, (size_t)steps->count, sizeof *times, slowest_first);
    ir_buffer_printf(log, "\n%5s %10s %6s %8s %7s  %-16s %s\n", "step", "time", "share", "GFLOP/s", "GB/s", "kernel",
                     "source");
    for (const step_time *time = times; time < times + steps->count; time++)
        ir_buffer_printf(log, "%5d %10s %5.1f%% %8s %7s  %-16s %s\n", (int)(time->step - steps->items),
                         duration(context, time->nanoseconds), total > 0 ? 100 * time->nanoseconds / total : 0,
                         rate(context, is_largest, time->step->plan->flops, time),
                         rate(context, is_largest, time->step->bytes, time), time->step->kernel,
                         emit_comment_text(context, time->step->source));
}

typedef struct {
    const char *name;
    int steps;
    double nanoseconds;
} kind_time;

static int slowest_kind_first(const void *a, const void *b) {
    const kind_time *first = a, *second = b;
    if (first->nanoseconds != second->nanoseconds) return first->nanoseconds > second->nanoseconds ? -1 : 1;
    return strcmp(first->name, second->name);
}

static void report_kinds(const step_time *times, int count, ir_buffer *log) {
    IR_LIST(kind_time) kinds = {0};
    double total = 0;
    for (const step_time *time = times; time < times + count; time++) {
        const char *name = time->step->plan->template_name;
        int place = 0;
        while (place < kinds.count && strcmp(kinds.items[place].name, name) != 0) place++;
        if (place == kinds.count) IR_PUSH(log->context, kinds, (kind_time){.name = name});
        kinds.items[place].steps++;
        kinds.items[place].nanoseconds += time->nanoseconds, total += time->nanoseconds;
    }
    if (kinds.count == count) return;
    qsort(kinds.items, (size_t)kinds.count, sizeof *kinds.items, slowest_kind_first);
    ir_buffer_printf(log, "\n%-20s %5s %10s %6s\n", "kind", "steps", "time", "share");
    for (const kind_time *kind = kinds.items; kind < IR_END(kinds); kind++)
        ir_buffer_printf(log, "%-20s %5d %10s %5.1f%%\n", kind->name, kind->steps,
                         duration(log->context, kind->nanoseconds), total > 0 ? 100 * kind->nanoseconds / total : 0);
}

/* Returns whether every size is at its largest. */
static bool report_setting(const emit_interface *interface, const driver_call *call, const char *target,
                           ir_buffer *log) {
    bool is_largest = interface->symbol_count == interface->sizes.count;
    ir_buffer_printf(log, "target %s, %d thread%s", target, interface->options->threads,
                     interface->options->threads == 1 ? "" : "s");
    for (int i = 0; i < interface->sizes.count; i++) {
        const size_symbol *symbol = interface->sizes.items[i];
        ir_buffer_printf(log, ", %s = %" PRId64, symbol->name, call->sizes[symbol->index]);
        is_largest = is_largest && call->sizes[symbol->index] == symbol->high;
    }
    for (int i = 0; i < interface->lengths.count; i++) {
        const size_symbol *symbol = interface->lengths.items[i].symbol;
        if (!interface->lengths.items[i].state) continue; /* a ring's position */
        ir_buffer_printf(log, ", from %s = %" PRId64, symbol->name, call->sizes[symbol->index]);
    }
    ir_buffer_append(log, "\n");
    return is_largest;
}

/* `limits` is NULL where the steps' arithmetic and bytes are not known. */
static void add_times(inspection *facts, const step_time *times, const cli_limits *limits) {
    for (int i = 0; i < facts->kernels.count; i++) {
        inspect_timing *timing = &facts->kernels.items[i].timing;
        timing->nanoseconds = times[i].nanoseconds;
        if (!limits) continue;
        timing->arithmetic_limit = times[i].calls * cli_arithmetic_limit(limits, times[i].step);
        timing->memory_limit = times[i].calls * cli_memory_limit(limits, times[i].step);
    }
}

/* `facts` is NULL unless a page is wanted. */
static void time_and_report(const cli_harness *harness, const driver_call *call, inspection *facts, ir_buffer *log) {
    ir_context *context = harness->context;
    const emit_interface *interface = harness->run->interface;
    const emit_steps *steps = &interface->module->program->steps;
    cli_words request = {0};
    IR_PUSH(context, request, (int64_t)((harness->settings->seconds > 0 ? harness->settings->seconds : 2) * 1e9));
    cli_limits limits = cli_request_limits(context, facts ? steps : &(emit_steps){0}, &request);
    cli_answer answer = cli_harness_run(harness, call, request);
    const char *problem = cli_harness_read_result(harness, &answer);
    if (problem) ir_fail(context, "%s\n  if random inputs are at fault, give data", problem);

    size_t start = log->length;
    bool is_largest = report_setting(interface, call, answer.target, log);
    report_real_time(harness, call, report_latency(&answer, log), log);
    cli_read_limits(context, &answer, interface->options, &limits);
    step_time *times = read_step_times(context, steps, &answer);
    if (facts) {
        inspect_add_kernels(facts, harness->run);
        facts->timing = ir_format(context, "%s%s", log->data + start, cli_limits_text(context, &limits));
        add_times(facts, times, is_largest ? &limits : NULL);
        inspect_write_page(harness->settings->html_path, facts);
    }
    report_steps(steps, times, is_largest, log);
    report_kinds(times, steps->count, log);
}

static void bench(cli_invocation *invocation) {
    ir_context *context = invocation->context;
    const cli_harness_settings *settings = invocation->settings;
    if (settings->seconds > 1e6) ir_fail_usage(context, "--seconds: the limit is a million");
    driver_feature_settings(context, &invocation->options, &driver_profile_feature);
    cli_harness *harness = cli_harness_start(invocation);
    inspection *facts = settings->html_path ? inspect_model(cli_read_model(invocation)) : NULL;
    if (facts) inspect_add_types(facts, harness->run);
    driver_call call = cli_harness_timed_call(harness);
    cli_harness_build(harness, CLI_HARNESS_TIMES);
    time_and_report(harness, &call, facts, &invocation->report.log);
}

static const driver_flag flags[] = {
    CLI_HARNESS_FLAGS,
    CLI_RANDOM_INPUT_FLAGS,
    {"--seconds", "S", driver_read_number, offsetof(cli_harness_settings, seconds), "how long to measure; 2 by default",
     NULL},
    {"--sample-rate", "HZ", driver_read_number, offsetof(cli_harness_settings, sample_rate),
     "of a stream; by default its data's or the model's, or 48000", NULL},
    {"--html", "FILE", driver_read_text, offsetof(cli_harness_settings, html_path),
     "write the page of inspect, with each kernel's time and limit", NULL},
    {0},
};

const cli_command cli_bench_command = {
    "bench", "MODEL [DATA] [flags]",       "Build the model with $CC, and time it and each kernel.",
    flags,   sizeof(cli_harness_settings), .run = bench};
