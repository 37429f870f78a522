/* The inside of libaotc, whose interface is include/aotc.h. */
#pragma once

#include "driver/compile.h"
#include "frontend/builder.h"

/* What the user has said is kept in `context`. Each compilation has a context of its own, and parses the flags again,
 * so that it leaves no trace on the next. */
struct aotc {
    ir_context *context;
    aotc_status status; /* the one that sticks */
    const char *message;
    IR_LIST(const char *) words;
    driver_options parsed; /* from the words */
    IR_LIST(rule_text) rule_texts;

    const char *model_path;
    frontend_bytes model_bytes;
    frontend_builder *builder;
    int opset;

    ir_context *probe; /* holds the rules that aotc_supports asks, until the flags or the rules change */
    rule_set *probe_rules;

    ir_context *compilation;
    driver_report report;
    const emit_files *result; /* NULL unless the compilation succeeded */
    ir_buffer contents[AOTC_WEIGHTS + 1];
};

typedef void library_action(aotc *compiler, const void *argument);

/* Runs an action that may fail in compiler->context, unless an earlier one has. */
aotc_status library_do(aotc *compiler, library_action *action, const void *argument);
/* Fails if the compiler has a model already. */
void library_claim_model(aotc *compiler, const char *path);
/* The options for one compilation, in its context, without the model. */
driver_options *library_options(const aotc *compiler, ir_context *context);
