#include "driver/compile.h"

#include "driver/inputs.h"
#include "driver/nearest.h"
#include "driver/output.h"
#include "emit/files.h"
#include "emit/names.h"
#include "frontend/frontend.h"
#include "ir/limits.h"
#include "script/script.h"

typedef struct {
    ir_context *context;
    const driver_options *options;
    driver_report *report;
    frontend_bytes bytes;
    const int64_t *trial; /* sizes in place of those that the options fix, or NULL */
    driver_choices choices;
    kernel_options kernels;
    emit_settings settings;
    pass_state passes;
} compilation;

static const char *with_extension(ir_context *context, const char *source_path, const char *extension) {
    return ir_format(context, "%.*s%s", (int)(strlen(source_path) - strlen(".c")), source_path, extension);
}

static void check_output_path(ir_context *context, const char *path) {
    const char *name = driver_file_name(path), *extension = strrchr(name, '.');
    if (!extension || extension == name || strcmp(extension, ".c") != 0)
        ir_fail_usage(context, "the output \"%s\" must be a name that ends in .c, such as net.c", path);
    if (strpbrk(name, "\"\\\n\r?"))
        ir_fail_usage(context, "the output \"%s\" has a name that an #include line cannot hold", path);
}

static void choose_settings(compilation *run) {
    ir_context *context = run->context;
    const driver_options *options = run->options;
    const char *path = options->output_path ? options->output_path : "net.c";
    check_output_path(context, path);
    if (options->name && !emit_is_identifier(options->name))
        ir_fail_usage(context, "--name: \"%s\" is not a C identifier", options->name);
    const char *name = driver_file_name(path), *absolute = driver_absolute_path(context, path);
    run->settings = (emit_settings){
        .prefix = options->name ? options->name : emit_identifier(context, with_extension(context, name, "")),
        .header_name = with_extension(context, name, ".h"),
        .weights_name = with_extension(context, name, ".bin"),
        .weights_path = with_extension(context, absolute, ".bin"),
        .generator = "aotc " DRIVER_VERSION,
        .weights = options->weights,
    };
    for (int i = 0; i < options->renames.count; i++)
        IR_PUSH(context, run->settings.renames,
                (emit_rename){options->renames.items[i].name, options->renames.items[i].value});
}

static void choose_kernels(compilation *run) {
    const driver_options *options = run->options;
    if (options->threads < 0 || options->threads > IR_MAX_THREADS)
        ir_fail_usage(run->context, "--threads: the limit is %d", IR_MAX_THREADS);
    run->kernels = (kernel_options){
        .threads = options->threads ? (int)options->threads : 1,
        .optimize_size = options->optimize_size,
        .strict_math = options->strict_math,
    };
    emit_choose_targets(run->context, &run->kernels, options->target ? options->target : "any");
}

static void check_dump(ir_context *context, const char *stage) {
    if (!stage || strcmp(stage, "all") == 0) return;
    ir_buffer stages = {.context = context};
    for (int i = 0; pass_name(i); i++) {
        if (strcmp(stage, pass_name(i)) == 0) return;
        ir_buffer_printf(&stages, "%s, ", pass_name(i));
    }
    ir_fail_usage(context, "--dump: there is no stage \"%s\"\n  the stages: %sor all", stage, ir_buffer_text(&stages));
}

/* Loads the rules and the model, and types the model's inputs. */
static void load(compilation *run) {
    ir_context *context = run->context;
    const driver_options *options = run->options;
    run->passes = (pass_state){
        .context = context,
        .script = script_create(context),
        .kernel_options = &run->kernels,
        .log = &run->report->log,
    };
    run->passes.rules = rules_load(run->passes.script, &options->rules);
    run->report->culprit = options->model_path;
    if (!run->bytes.data) run->bytes = frontend_map_file(context, options->model_path, "the file");
    frontend_source source = {run->bytes, options->model_path, options->outputs.items, options->outputs.count};
    ir_model *model = run->passes.model = frontend_read(context, &source);
    model->max_iterations = options->max_iterations;
    run->choices = driver_type_inputs(model, options, run->trial);
}

static void load_and_type(void *argument) {
    compilation *run = argument;
    load(run);
    pass_run(&run->passes, NULL, pass_name(0));
}

/* A trial starts again from the file, in a context of its own, because typing a graph consumes it. */
static bool works_at(void *user, const int64_t *sizes) {
    const compilation *failed = user;
    ir_context *context = ir_context_create(&failed->context->allocator);
    if (!context) return false;
    driver_report report = {.log = {.context = context}};
    compilation run = {context, failed->options, &report, failed->bytes, sizes, .kernels = failed->kernels};
    bool works = ir_protect(context, load_and_type, &run) == IR_OK;
    ir_context_destroy(context);
    return works;
}

static void run_passes(void *argument) {
    compilation *run = argument;
    run->passes.dump = run->options->dump;
    run->passes.verify = run->options->verify_ir;
    run->passes.time = run->options->time_passes;
    pass_run(&run->passes, NULL, NULL);
    rules_report(run->passes.rules, &run->report->log);
}

static void plan(compilation *run) {
    ir_context *context = run->context;
    if (ir_protect(context, run_passes, run) == IR_OK) return;
    if (context->status != IR_ERROR_MODEL || !ir_is_shape_conflict(context) || run->options->skip_nearest_sizes)
        ir_rethrow(context);
    ir_fail(context, "%s%s", context->message, driver_nearest_sizes(context, run->choices, works_at, run));
}

static void write_files(const compilation *run, const emit_files *files) {
    ir_context *context = run->context;
    const char *path = run->options->output_path;
    driver_output *outputs[3];
    int count = 0;
    if (run->options->weights != EMIT_WEIGHTS_EMBED) {
        outputs[count] = driver_output_open(context, with_extension(context, path, ".bin"));
        emit_weights_write_binary(files->interface->weights, driver_output_sink(outputs[count++]));
    }
    outputs[count] = driver_output_open(context, with_extension(context, path, ".h"));
    emit_sink header = driver_output_sink(outputs[count++]);
    header.write(header.user, files->header.data, files->header.length);
    outputs[count] = driver_output_open(context, path);
    emit_write_source(files, driver_output_sink(outputs[count++]));
    driver_output_commit(outputs, count);
}

static void fill_report(const compilation *run, const emit_interface *interface) {
    enum { MOST_TO_EMBED = 32000000 };
    driver_report *report = run->report;
    report->source_nodes = interface->model->source_node_count;
    report->kernels = interface->program->kernel_count;
    report->weight_bytes = emit_weights_bytes(interface->weights);
    report->workspace_bytes = emit_workspace_bytes(interface);
    report->peak_live_bytes = interface->program->peak_live_bytes;
    if (run->options->weights == EMIT_WEIGHTS_EMBED && report->weight_bytes > MOST_TO_EMBED)
        ir_note(run->context, "weights this large build much faster with --weights incbin");
}

static void compile(void *argument) {
    compilation *run = argument;
    choose_settings(run);
    choose_kernels(run);
    check_dump(run->context, run->options->dump);
    load(run);
    plan(run);
    const emit_files *files = emit_files_create(&run->passes, &run->settings);
    run->report->culprit = NULL;
    fill_report(run, files->interface);
    if (run->options->output_path) write_files(run, files);
}

ir_status driver_compile(ir_context *context, const driver_options *options, driver_report *report) {
    *report = (driver_report){.log = {.context = context}};
    compilation run = {context, options, report, .bytes = options->model_bytes};
    return ir_protect(context, compile, &run);
}
