/* One compilation, from options to files. Nothing here prints or exits. */
#pragma once

#include "emit/interface.h"
#include "frontend/file.h"
#include "passes/rules.h"

#define DRIVER_VERSION "0.1.0"

/* "NAME=VALUE", split. */
typedef struct {
    const char *name, *value;
} driver_setting;

typedef IR_LIST(driver_setting) driver_settings;

/* All zeros is the default for everything but the model. docs/cli.md gives the meaning of each. */
typedef struct {
    const char *model_path;
    frontend_bytes model_bytes; /* if set, the model is read from here, and its path may be NULL */
    const char *output_path;    /* ends in ".c"; with NULL the code is generated, but no file is written */
    const char *name, *target, *dump;
    driver_settings shapes, dims, constants, renames;
    IR_LIST(const char *) outputs;
    rule_options rules;
    emit_weights_mode weights;
    int64_t threads, max_iterations;
    bool optimize_size, strict_math, time_passes, verify_ir;
    bool skip_nearest_sizes; /* a shape conflict is reported at once, with no search for sizes that work */
} driver_options;

typedef struct {
    ir_buffer log;       /* the dumps, times and reports that the options asked for, even after a failure */
    const char *culprit; /* after a failure: the model's path, if the message is about the model */
    int source_nodes, kernels;
    int64_t weight_bytes, workspace_bytes, peak_live_bytes;
} driver_report;

/* A context serves one compilation, and holds its notes and the message of its failure. After a failure, any files
 * of an earlier compilation are as they were. */
ir_status driver_compile(ir_context *context, const driver_options *options, driver_report *report);
