#include "driver/compile.h"

#include <stdio.h>

#include "driver/files/depfile.h"
#include "driver/files/firmware.h"
#include "driver/growth.h"
#include "driver/options/feature.h"
#include "driver/reference/reference.h"
#include "driver/shapes/inputs.h"
#include "driver/shapes/nearest.h"
#include "emit/names.h"
#include "ir/base/limits.h"
#include "ir/base/strings.h"
#include "ir/base/system.h"
#include "script/script.h"

static const char *with_extension(ir_context *context, const char *source_path, const char *extension) {
    return ir_format(context, "%.*s%s", (int)(strlen(source_path) - strlen(".c")), source_path, extension);
}

static void check_output_path(ir_context *context, const char *path) {
    const char *name = system_file_name(path), *extension = strrchr(name, '.');
    if (!extension || extension == name || strcmp(extension, ".c") != 0)
        ir_fail_usage(context, "the output \"%s\" must be a name that ends in .c, such as net.c", path);
    if (strpbrk(name, "\"\\\n\r?"))
        ir_fail_usage(context, "the output \"%s\" has a name that an #include line cannot hold", path);
}

static void choose_settings(driver_run *run) {
    ir_context *context = run->context;
    const driver_options *options = run->options;
    const char *path = options->output_path ? options->output_path : "net.c";
    check_output_path(context, path);
    if (options->name && !emit_is_identifier(options->name))
        ir_fail_usage(context, "--name: \"%s\" is not a C identifier", options->name);
    const char *name = system_file_name(path), *absolute = driver_absolute_path(context, path);
    run->settings = (emit_settings){
        .prefix = options->name ? options->name : emit_identifier(context, with_extension(context, name, "")),
        .header_name = with_extension(context, name, ".h"),
        .weights_name = with_extension(context, name, ".bin"),
        .weights_path = with_extension(context, absolute, ".bin"),
        .generator = "aotc " DRIVER_VERSION,
        .weights = options->weights,
        .runtime = options->runtime,
    };
    for (int i = 0; i < options->renames.count; i++)
        IR_PUSH(context, run->settings.renames,
                (emit_rename){options->renames.items[i].name, options->renames.items[i].value});
}

static void choose_kernels(driver_run *run) {
    const driver_options *options = run->options;
    if (options->threads < 0 || options->threads > IR_MAX_THREADS)
        ir_fail_usage(run->context, "--threads: the limit is %d", IR_MAX_THREADS);
    run->kernels = (kernel_options){
        .threads = options->threads ? (int)options->threads : 1,
        .optimize_size = options->optimize_size,
        .strict_math = options->strict_math,
    };
    kernel_choose_targets(run->context, &run->kernels, options->target ? options->target : "any");
}

static void check_dump(ir_context *context, const char *stage) {
    if (!stage || strcmp(stage, "all") == 0) return;
    ir_buffer stages = {.context = context};
    for (int i = 0; pass_name(i); i++) {
        if (pass_is_named(i, stage)) return;
        ir_buffer_printf(&stages, "%s, ", pass_name(i));
    }
    ir_fail_usage(context, "--dump: there is no stage \"%s\"\n  the stages: %sor all", stage, ir_buffer_text(&stages));
}

/* NULL unless the feature is in use. */
static void *settings_of(const driver_run *run, int feature) {
    return driver_given_settings(run->options, driver_feature_at(feature));
}

static void configure_features(driver_run *run) {
    for (int i = 0; driver_feature_at(i); i++)
        if (driver_feature_at(i)->configure && settings_of(run, i))
            driver_feature_at(i)->configure(run, settings_of(run, i));
}

/* `step` is the offset of a driver_look in driver_feature. */
static void show_to_features(const driver_run *run, size_t step) {
    for (int i = 0; driver_feature_at(i); i++) {
        driver_look *look = *(driver_look *const *)((const char *)driver_feature_at(i) + step);
        if (look && settings_of(run, i)) look(run, settings_of(run, i));
    }
}

typedef struct {
    driver_run *run;
    int feature;
} feature_edit;

static void run_edit(void *user) {
    const feature_edit *edit = user;
    driver_feature_at(edit->feature)->edit(edit->run, settings_of(edit->run, edit->feature));
}

static void supply_edits(driver_run *run) {
    for (int i = 0; driver_feature_at(i); i++) {
        if (!driver_feature_at(i)->edit || !settings_of(run, i)) continue;
        feature_edit *edit = ir_copy(run->context, &(feature_edit){run, i}, sizeof *edit);
        IR_PUSH(run->context, run->passes.edits, (pass_edit){driver_feature_at(i)->pass, run_edit, edit});
    }
}

ir_model *driver_read_model(ir_context *context, const driver_options *options, frontend_bytes *bytes) {
    if (!bytes->data) *bytes = frontend_map_file(context, options->model_path, "the file");
    frontend_source source = {*bytes,
                              options->model_path,
                              options->outputs.items,
                              options->outputs.count,
                              options->weights_path,
                              options->entry_signature,
                              .has_siblings = options->entry_signature != NULL};
    if (!source.signature && options->signatures.count > 1)
        ir_fail_usage(context, "several signatures are several graphs, and only one can be read here\n"
                               "  give one --signature");
    if (!source.signature && options->signatures.count) source.signature = options->signatures.items[0];
    return frontend_read(context, &source);
}

/* A calibration table has the ranges of the states as the model has them. */
static bool needs_plain_state(const driver_run *run) {
    return run->options->plain_state || strcmp(driver_reference_pass(run), "quantize") == 0;
}

/* Loads the rules and the model, and types the model's inputs. */
static void load(driver_run *run) {
    run->passes = (pass_state){
        .context = run->context,
        .script = script_create(run->context),
        .kernel_options = &run->kernels,
        .log = &run->report->log,
    };
    supply_edits(run);
    run->passes.rules = rules_load(run->passes.script, &run->options->rules);
    run->report->culprit = run->options->model_path;
    ir_model *model = run->passes.model = run->options->model && !run->trial
                                              ? run->options->model
                                              : driver_read_model(run->context, run->options, &run->bytes);
    model->max_iterations = run->options->max_iterations;
    model->max_size = run->options->max_size;
    model->has_plain_state = needs_plain_state(run);
    if (run->options->stream) model->stream.name = run->options->stream;
    run->kernels.keeps_time = model->stream.name != NULL;
    run->choices = driver_type_inputs(model, run->options, run->trial);
}

driver_run *driver_start(ir_context *context, const driver_options *options, driver_report *report) {
    driver_run *run = IR_NEW(context, driver_run);
    *run = (driver_run){context, options, report, .bytes = options->model_bytes};
    choose_settings(run);
    choose_kernels(run);
    check_dump(context, options->dump);
    configure_features(run);
    load(run);
    run->passes.dump = options->dump;
    run->passes.verify = options->verify_ir;
    run->passes.time = options->time_passes;
    return run;
}

static void run_next_pass(void *argument) {
    driver_run *run = argument;
    pass_run(&run->passes, run->passes_done++);
}

static bool has_just_run(const driver_run *run, const char *pass) {
    return pass && run->passes_done && strcmp(pass_name(run->passes_done - 1), pass) == 0;
}

static void load_and_type(void *run) {
    load(run);
    while (!has_just_run(run, "resolve")) run_next_pass(run);
}

/* A trial starts again from the file, in a context of its own, because typing a graph consumes it. */
static bool works_at(void *user, const int64_t *sizes) {
    const driver_run *failed = user;
    ir_context *context = ir_context_create(&failed->context->allocator);
    if (!context) return false;
    driver_report report = {.log = {.context = context}};
    driver_run run = {context, failed->options, &report, failed->kernels, .bytes = failed->bytes, .trial = sizes};
    bool works = ir_protect(context, load_and_type, &run) == IR_OK;
    ir_context_destroy(context);
    return works;
}

/* Leaves in the log the outputs whose shapes depend on the data. */
static void describe_computed_outputs(void *argument) {
    driver_run *run = argument;
    load_and_type(run);
    const ir_model *model = run->passes.model;
    for (int i = 0; i < model->outputs.count; i++) {
        const ir_type *type = &ir_input(model->graph->sink, i)->type;
        if (size_depends_on_data(ir_type_count(type)))
            ir_buffer_printf(&run->report->log, "\n    \"%s\" is %s", model->outputs.items[i].name,
                             ir_type_text(run->context, type));
    }
}

/* What a missing --max-size would count shows best in the outputs' shapes, so the model is typed with one. */
static const char *meaning_of_bound(const driver_run *failed) {
    enum { TRIED_BOUND = 100 };
    ir_context *context = ir_context_create(&failed->context->allocator);
    if (!context) return "";
    driver_options options = *failed->options;
    options.max_size = TRIED_BOUND, options.model = NULL;
    driver_report report = {.log = {.context = context}};
    driver_run run = {context, &options, &report, failed->kernels, .bytes = failed->bytes};
    char text[400] = "";
    if (ir_protect(context, describe_computed_outputs, &run) == IR_OK && report.log.length)
        snprintf(text, sizeof text, "\n  N is the most that `computed` can be, where%.*s", (int)report.log.length,
                 report.log.data);
    ir_context_destroy(context);
    return ir_format(failed->context, "%s", text);
}

static _Noreturn void rethrow_with_advice(driver_run *run) {
    ir_context *context = run->context;
    if (!has_just_run(run, "resolve") || run->options->skip_nearest_sizes) ir_rethrow(context);
    if (ir_ends_with(context->message, "--max-size N") && !run->options->model)
        ir_fail(context, "%s%s", context->message, meaning_of_bound(run));
    if (!ir_is_shape_conflict(context)) ir_rethrow(context);
    const char *message = context->message;
    const char *nearest = driver_nearest_sizes(context, run->choices, works_at, run);
    if (!*nearest && run->passes.model->stream.symbol)
        nearest = "\n  --stream needs a model that takes any length of time, and so has no table of positions";
    ir_fail(context, "%s%s", message, nearest);
}

void driver_plan(driver_run *run, const char *last) {
    while (pass_name(run->passes_done) && !has_just_run(run, last)) {
        if (ir_protect(run->context, run_next_pass, run) != IR_OK) rethrow_with_advice(run);
        if (has_just_run(run, driver_reference_pass(run)))
            show_to_features(run, offsetof(driver_feature, at_reference));
        if (has_just_run(run, "narrow")) run->plain_weight_bytes = driver_weight_bytes(run->passes.model);
        if (pass_name(run->passes_done)) continue;
        show_to_features(run, offsetof(driver_feature, after_planning));
        rules_report(run->passes.rules, &run->report->log);
    }
}

static void write_binary(const void *weights, emit_sink sink) {
    emit_weights_write_binary(weights, sink);
}

static void write_source(const void *files, emit_sink sink) {
    emit_write_source(files, sink);
}

void driver_write(const driver_options *options, const emit_files *files) {
    ir_context *context = files->module->context;
    const char *path = options->output_path;
    driver_file outputs[4 + DRIVER_FIRMWARE_FILES];
    int count = 0;
    if (options->firmware) {
        driver_firmware_files(options, files, outputs);
        count += DRIVER_FIRMWARE_FILES;
    }
    if (options->depfile) {
        ir_buffer text = driver_depfile_text(context, options);
        outputs[count++] = (driver_file){options->depfile, text.data, text.length, NULL};
    }
    if (options->weights != EMIT_WEIGHTS_EMBED)
        outputs[count++] =
            (driver_file){with_extension(context, path, ".bin"), files->module->weights, 0, write_binary};
    outputs[count++] =
        (driver_file){with_extension(context, path, ".h"), files->header.data, files->header.length, NULL};
    outputs[count++] = (driver_file){path, files, 0, write_source};
    driver_write_files(context, outputs, count);
}

static void fill_report(driver_report *report, const emit_module *module) {
    enum { MOST_TO_EMBED = 32000000 };
    for (int i = 0; i < module->entries.count; i++)
        report->source_nodes += module->entries.items[i]->model->source_node_count;
    report->kernels = module->program->steps.count;
    report->weight_bytes = emit_weights_bytes(module->weights);
    report->workspace_bytes = emit_workspace_bytes(module);
    report->peak_live_bytes = module->program->peak_live_bytes;
    if (module->settings->weights != EMIT_WEIGHTS_EXTERNAL && report->weight_bytes > INT32_MAX)
        ir_note(module->context, "most linkers cannot take weights over 2 GiB: use --weights external");
    else if (module->settings->weights == EMIT_WEIGHTS_EMBED && report->weight_bytes > MOST_TO_EMBED)
        ir_note(module->context, "weights this large build much faster with --weights incbin");
}

const emit_files *driver_emit_all(ir_context *context, driver_run *const *runs, int count) {
    emit_entry *entries = IR_NEW_ARRAY(context, emit_entry, count);
    for (int i = 0; i < count; i++)
        entries[i] =
            (emit_entry){runs[i]->entry_name, runs[i]->passes.memory, runs[i]->passes.script, &runs[i]->settings};
    const emit_module *module = emit_module_create(context, entries, count);
    const emit_files *files = emit_files_create(module);
    for (int i = 0; i < count; i++) {
        runs[i]->interface = module->entries.items[i];
        runs[i]->files = files;
    }
    fill_report(runs[0]->report, module);
    driver_note_growth(context, runs, count);
    runs[0]->report->culprit = NULL;
    return files;
}

void driver_emit(driver_run *run) {
    driver_emit_all(run->context, &run, 1);
}
