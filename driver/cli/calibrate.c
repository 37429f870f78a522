/* The `aotc calibrate` command. */
#include "driver/cli/cli.h"
#include "driver/files/output.h"
#include "driver/reference/samples.h"
#include "ir/tensor.h"
#include "passes/quantize/measure.h"
#include "passes/quantize/table.h"

/* Errors settle after a few samples, and each costs two runs of the model. */
enum { MOST_ERROR_SAMPLES = 4 };

#define DEFAULT_PERCENTILE 99.999

typedef struct {
    const char *data_path, *table_path;
    quantize_method method;
    double percentile;
} calibrate_settings;

typedef struct {
    driver_samples *samples;
    int stride; /* between the samples that are taken */
    int done, total;
    const char *current;
} progress;

static const driver_flag flags[] = {
    {"--data", "PATH", driver_read_text, offsetof(calibrate_settings, data_path),
     "a folder of samples: .npy, .npz or .pb files, or a folder for each", "Calibration"},
    {"-o", "TABLE", driver_read_text, offsetof(calibrate_settings, table_path), "the table to write", NULL},
    {"--method", "mse|minmax|percentile|kl", driver_read_choice, offsetof(calibrate_settings, method),
     "how ranges are chosen (default: mse, the least squared error)", NULL},
    {"--percentile", "P", driver_read_number, offsetof(calibrate_settings, percentile),
     "the share of values that it keeps within each end (default: 99.999)", NULL},
    {0},
};

static void draw_bar(const progress *self) {
    cli_draw_progress("calibrating", self->done, self->total);
}

static ir_tensor *load_sample(void *user, int index) {
    progress *self = user;
    draw_bar(self);
    self->done++;
    self->current = driver_sample_path(self->samples, index * self->stride);
    return driver_read_sample(self->samples, index * self->stride);
}

typedef struct {
    driver_run *run;
    const calibrate_settings *settings;
    quantize_plan *plan;
    progress progress;
} calibration;

static void measure(void *argument) {
    calibration *self = argument;
    progress *bar = &self->progress;
    int count = driver_sample_count(bar->samples), few = count < MOST_ERROR_SAMPLES ? count : MOST_ERROR_SAMPLES;
    double percentile = self->settings->percentile > 0 ? self->settings->percentile : DEFAULT_PERCENTILE;
    bar->total = count + few;
    quantize_find_ranges(self->plan, (quantize_samples){count, load_sample, bar}, self->settings->method, percentile);
    bar->stride = count / few;
    quantize_measure_errors(&self->run->passes, self->plan, (quantize_samples){few, load_sample, bar});
    draw_bar(bar);
}

static void write_table(const calibration *self) {
    static const char *const methods[] = {"mse", "minmax", "percentile", "kl"};
    ir_context *context = self->run->context;
    ir_buffer text = {.context = context};
    const char *remark = ir_format(context, "Samples: %d. Method: %s.", driver_sample_count(self->progress.samples),
                                   methods[self->settings->method]);
    quantize_write_table(&text, self->plan, self->run->passes.model->hash, remark);
    driver_write_file(context, self->settings->table_path, text.data, text.length);
}

static void check_settings(ir_context *context, const calibrate_settings *settings) {
    if (!settings->data_path || !settings->table_path)
        ir_fail_usage(
            context,
            "calibration needs samples and a table to write\n  usage: aotc calibrate MODEL --data PATH -o TABLE");
    if (settings->percentile > 0 && settings->method != QUANTIZE_PERCENTILE)
        ir_fail_usage(context, "--percentile goes with --method percentile");
    if (settings->percentile > 100 || (settings->percentile > 0 && settings->percentile <= 50))
        ir_fail_usage(context, "--percentile must be above 50 and at most 100");
}

static void note_unreached_layers(const quantize_plan *plan) {
    int count = 0;
    for (int i = 0; i < plan->layers.count; i++) count += !plan->layers.items[i]->is_int8;
    if (count) ir_note(plan->context, "no sample reaches %d of the layers, which the table keeps in float", count);
}

static void calibrate(cli_invocation *invocation) {
    ir_context *context = invocation->context;
    calibration self = {.settings = invocation->settings};
    check_settings(context, self.settings);
    invocation->options.plain_state = true;
    self.run = driver_start(context, &invocation->options, &invocation->report);
    driver_plan(self.run, QUANTIZE_STAGE);
    self.plan = quantize_plan_create(self.run->passes.model->graph);
    if (self.plan->layers.count == 0)
        ir_fail(context, "the model has no convolution, product or table with float32 weights to quantise");
    invocation->report.culprit = NULL;
    self.progress = (progress){driver_open_samples(self.run->passes.model, self.settings->data_path), .stride = 1};
    driver_check_output(context, self.settings->table_path);
    ir_status status = ir_protect(context, measure, &self);
    cli_end_progress();
    if (status != IR_OK) invocation->report.culprit = self.progress.current;
    if (status != IR_OK) ir_rethrow(context);
    write_table(&self);
    note_unreached_layers(self.plan);
    ir_buffer_printf(&invocation->report.log, "%s: %d layers and %d tensors, from %d samples\n",
                     self.settings->table_path, self.plan->layers.count, self.plan->tensors.count,
                     driver_sample_count(self.progress.samples));
}

const cli_command cli_calibrate_command = {
    "calibrate", "MODEL --data PATH -o TABLE [flags]", "Measure a float model on samples, for --quantize.",
    flags,       sizeof(calibrate_settings),           .run = calibrate};
