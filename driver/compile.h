/* One compilation, from options to files. Nothing here prints or exits. */
#pragma once

#include "emit/files.h"
#include "frontend/frontend.h"
#include "passes/pass.h"
#include "passes/rules.h"

#define DRIVER_VERSION "0.2.0"

/* "NAME=VALUE", split. */
typedef struct {
    const char *name, *value;
} driver_setting;

typedef IR_LIST(driver_setting) driver_settings;

/* Its value, or NULL. The name may be NULL. */
static inline const char *driver_setting_named(driver_settings settings, const char *name) {
    for (int i = 0; name && i < settings.count; i++)
        if (strcmp(settings.items[i].name, name) == 0) return settings.items[i].value;
    return NULL;
}

/* A flag as it was given. The value of a switch is NULL. */
typedef struct {
    const struct driver_flag *flag;
    const char *value;
} driver_given;

/* All zeros is the default for everything but the model. docs/cli.md gives the meaning of each. */
typedef struct {
    const char *model_path;
    frontend_bytes model_bytes; /* if set, the model is read from here, and its path may be NULL */
    ir_model *model;            /* if set, stands for both, and nothing is read */

    const char *weights_path; /* for a format that keeps its weights in a second file */
    const char *output_path;  /* ends in ".c"; with NULL the code is generated, but no file is written */
    const char *name, *target, *dump, *depfile;
    driver_settings shapes, dims, constants, renames;
    IR_LIST(const char *) outputs;
    rule_options rules;
    emit_weights_mode weights;
    emit_runtime_mode runtime;
    int64_t threads, max_iterations, max_size;
    bool optimize_size, strict_math, time_passes, verify_ir;
    bool skip_nearest_sizes; /* a shape conflict is reported at once, with no search for sizes that work */
    bool wants_help, wants_version;
    IR_LIST(const char *) operands; /* the words of a command line that are not flags */
    IR_LIST(driver_given) given;    /* the others */
    void **feature_settings;        /* by feature, or NULL: see driver/options/feature.h */
    const char *stream;
    int64_t offline_length; /* unless 0, a stream's size is fixed at this, and the model is left as it is */
    bool plain_state;
    bool firmware;
    IR_LIST(const char *) signatures; /* as they were given */
    const char *entry_signature;      /* where those are several: the one that this entry point is */
} driver_options;

typedef struct {
    ir_buffer log;       /* the dumps, times and reports that the options asked for, even after a failure */
    const char *culprit; /* after a failure: the model's path, if the message is about the model */
    int source_nodes, kernels;
    int64_t weight_bytes, workspace_bytes, peak_live_bytes;
} driver_report;

/* A dimension that the options fix. */
typedef struct {
    const char *label; /* for messages */
    int64_t size;
} driver_choice;

typedef IR_LIST(driver_choice) driver_choices;

/* A compilation under way. */
typedef struct {
    ir_context *context;
    const driver_options *options;
    driver_report *report;
    kernel_options kernels;
    emit_settings settings;
    pass_state passes; /* holds the model */
    int passes_done;
    const char *entry_name;          /* in a module whose entry points have names */
    const emit_files *files;         /* once emitted */
    const emit_interface *interface; /* likewise */
    frontend_bytes bytes;
    driver_choices choices;
    int64_t plain_weight_bytes; /* before the kernels pack them */
    const int64_t *trial;       /* in a search for sizes that work: one in place of each choice */
} driver_run;

/* The model as its file has it. Maps the file into `bytes`, unless those are set. */
ir_model *driver_read_model(ir_context *context, const driver_options *options, frontend_bytes *bytes);

/* The stages, in order, for a caller that wants to look between them. They fail through ir_fail. */

/* Checks the options, loads the rules and the model, and types its inputs. `report` must have a log. */
driver_run *driver_start(ir_context *context, const driver_options *options, driver_report *report);
/* Runs the passes that have not run yet, up to the one named `last`; NULL means all. */
void driver_plan(driver_run *run, const char *last);
/* Sets run->files, and fills in the report. */
void driver_emit(driver_run *run);
/* The same for the entry points of one module, whose contexts are children of this one. */
const emit_files *driver_emit_all(ir_context *context, driver_run *const *runs, int count);
/* Writes the files that options->output_path names. */
void driver_write(const driver_options *options, const emit_files *files);
