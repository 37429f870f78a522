#include "driver/module/module.h"

#include <strings.h>

#include "driver/files/output.h"
#include "driver/module/entry.h"
#include "emit/names.h"
#include "ir/base/strings.h"
#include "ir/base/system.h"

/* The NAME of NAME=FILE, or NULL. A file's own path may have a `=` too. */
static const char *given_name(ir_context *context, const char *operand) {
    const char *name = ir_format(context, "%.*s", (int)strcspn(operand, "=/"), operand);
    return operand[strlen(name)] == '=' && emit_is_identifier(name) && system_look_up(operand).kind == SYSTEM_NOTHING
               ? name
               : NULL;
}

static const char *name_of_file(ir_context *context, const char *path) {
    const char *name = system_file_name(path), *dot = strrchr(name, '.');
    return emit_identifier(context, dot && dot != name ? ir_format(context, "%.*s", (int)(dot - name), name) : name);
}

/* These have types that end in _info, as an entry point's function does. */
static bool is_taken(const driver_options *options, const char *name) {
    for (int i = 0; i < options->given.count; i++)
        if (strcmp(options->given.items[i].flag->name, "--profile") == 0 && strcmp(name, "step") == 0) return true;
    return strcmp(name, "model") == 0 || strcmp(name, "tensor") == 0 || strcmp(name, "size") == 0;
}

/* Macros have the name in capitals. */
static void check_name(const driver_module *module, const char *name, const char *path) {
    if (is_taken(module->options, name))
        ir_fail_usage(module->context,
                      "an entry point cannot be named \"%s\", which the API uses\n  give it another name: NAME=%s",
                      name, path);
    for (int i = 0; i < module->entries.count; i++)
        if (strcasecmp(module->entries.items[i].name, name) == 0)
            ir_fail_usage(module->context, "%s and %s would both be the entry point \"%s\"\n  %s%s",
                          module->entries.items[i].path, path, name,
                          ir_ends_with(path, ".caffemodel") ? "a model's weights are named by --model-weights "
                                                            : "give one another name: NAME=",
                          path);
}

static driver_entry *add_entry(driver_module *module, const char *name, const char *path) {
    check_name(module, name, path);
    ir_context *context = ir_context_create_child(module->context, name);
    IR_PUSH(module->context, module->entries, (driver_entry){name, path, .context = context});
    return &module->entries.items[module->entries.count - 1];
}

/* One for each file, or for each signature of the one file. */
static void add_entries(driver_module *module) {
    const driver_options *options = module->options;
    for (int i = 0; i < options->operands.count; i++) {
        const char *operand = options->operands.items[i], *name = given_name(module->context, operand);
        if (options->signatures.count && (name || i))
            ir_fail_usage(module->context, "--signature takes one model, and names each entry point after its key");
        if (!options->signatures.count)
            add_entry(module, name ? name : name_of_file(module->context, operand),
                      name ? operand + strlen(name) + 1 : operand);
    }
    for (int i = 0; i < options->signatures.count; i++) {
        const char *key = options->signatures.items[i];
        add_entry(module, emit_identifier(module->context, key), options->model_path)->options.entry_signature = key;
    }
}

static void plan_entry(const driver_module *module, const driver_entry *entry, const char *last) {
    if (entry->options.dump || entry->options.time_passes || (!last && entry->options.rules.report))
        ir_buffer_printf(&module->report->log, "# entry point %s\n", entry->name);
    module->report->culprit = entry->path;
    driver_plan(entry->run, last);
}

static const emit_files *compile_entries(ir_context *context, const driver_options *options, driver_report *report) {
    driver_module module = {context, options, .report = report};
    add_entries(&module);
    driver_route_flags(&module);
    driver_run **runs = IR_NEW_ARRAY(context, driver_run *, module.entries.count);
    for (int i = 0; i < module.entries.count; i++) {
        driver_entry *entry = &module.entries.items[i];
        driver_imply_shapes(&module, entry);
        runs[i] = entry->run = driver_start(entry->context, &entry->options, report);
        entry->run->entry_name = entry->name;
        entry->run->kernels.shares_weights = module.entries.count > 1;
        plan_entry(&module, entry, "port-layout");
    }
    report->culprit = NULL;
    driver_supply_handovers(&module);
    for (int i = 0; i < module.entries.count; i++) plan_entry(&module, &module.entries.items[i], NULL);
    report->culprit = NULL;
    return driver_emit_all(context, runs, module.entries.count);
}

static const emit_files *compile_one(ir_context *context, const driver_options *options, driver_report *report) {
    driver_run *run = driver_start(context, options, report);
    driver_plan(run, NULL);
    return driver_emit_all(context, &run, 1);
}

const emit_files *driver_compile_all(ir_context *context, const driver_options *options, driver_report *report) {
    int count = options->operands.count;
    bool has_names =
        count > 1 || (count == 1 && (options->signatures.count > 1 || given_name(context, options->operands.items[0])));
    const emit_files *files = (has_names ? compile_entries : compile_one)(context, options, report);
    if (options->output_path) driver_write(options, files);
    return files;
}

typedef struct {
    const driver_options *options;
    driver_report *report;
} request;

static void compile(void *argument) {
    const request *wanted = argument;
    driver_compile_all(wanted->report->log.context, wanted->options, wanted->report);
}

ir_status driver_compile(ir_context *context, const driver_options *options, driver_report *report) {
    *report = (driver_report){.log = {.context = context}};
    return ir_protect(context, compile, &(request){options, report});
}
