/* --quantize: compiling a float model to int8, by a calibration table. */
#include "driver/options/feature.h"
#include "driver/reference/samples.h"
#include "passes/quantize/insert.h"
#include "passes/quantize/measure.h"
#include "passes/quantize/table.h"

typedef struct {
    const char *table_path, *data_path;
} quantize_settings;

static const driver_flag flags[] = {
    {"--quantize", "TABLE", driver_read_text, offsetof(quantize_settings, table_path),
     "compile to int8, by a table from aotc calibrate", "Code"},
    {"--quantize-data", "PATH", driver_read_text, offsetof(quantize_settings, data_path),
     "measure each layer's error on these samples", NULL},
    {0},
};

static void check_flags(driver_run *run, void *user) {
    const quantize_settings *settings = user;
    if (!settings->table_path) ir_fail_usage(run->context, "--quantize-data needs --quantize");
    ir_depend_on(run->context, settings->table_path); /* even if the compilation stops before it is read */
}

static ir_tensor *load_sample(void *samples, int index) {
    return driver_read_sample(samples, index);
}

static void quantize(driver_run *run, void *user) {
    const quantize_settings *settings = user;
    const char *culprit = run->report->culprit;
    const ir_model *model = run->passes.model;
    quantize_plan *plan = quantize_plan_create(model->graph);
    run->report->culprit = NULL;
    frontend_bytes table = frontend_map_file(run->context, settings->table_path, settings->table_path);
    quantize_read_table(plan, model->hash, settings->table_path, (const char *)table.data, table.length);
    if (settings->data_path) {
        driver_samples *samples = driver_open_samples(model, settings->data_path);
        quantize_measure_errors(&run->passes, plan,
                                (quantize_samples){driver_sample_count(samples), load_sample, samples});
    }
    run->report->culprit = culprit;
    quantize_insert(&run->passes, plan);
    quantize_write_errors(&run->report->log, plan);
}

const driver_feature quantize_feature = {flags, sizeof(quantize_settings), .configure = check_flags, .pass = "quantize",
                                         .edit = quantize};
