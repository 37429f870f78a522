/* aotc verify: the generated code, as the user's compiler builds it, against the reference. */
#include "driver/cli/verify.h"

#include <inttypes.h>
#include <math.h>

#include "driver/cli/guards.h"
#include "emit/names.h"
#include "kernels/kernel.h"

/* With ranges, one call is at the largest sizes, and one from here up: odd, so that no tile fits it. */
enum { SMALL_SIZE = 7 };

typedef struct {
    ir_context *context;
    cli_harness *harness;
    const ir_model *model;
    const double *slacks; /* by output, unless --tolerance is given */
    ir_buffer *log;
    driver_call *call;            /* the one at hand */
    const ir_tensor **references; /* by call: the evaluator's outputs, or NULL */
} verifier;

void cli_add_seeded_calls(cli_harness *harness) {
    const ir_model *model = harness->run->passes.model;
    driver_call largest = cli_harness_blank_call(harness, "seeded input"),
                small = cli_harness_blank_call(harness, "seeded input");
    driver_call_complete(&largest, model, INT64_MAX, (uint64_t)harness->settings->seed);
    driver_call_complete(&small, model, SMALL_SIZE, (uint64_t)harness->settings->seed);
    IR_PUSH(harness->context, harness->calls, largest);
    for (int i = 0; i < model->inputs.count; i++) {
        if (ir_same_type(&largest.inputs[i].type, &small.inputs[i].type)) continue;
        IR_PUSH(harness->context, harness->calls, small);
        return;
    }
}

static void evaluate(void *argument) {
    const verifier *self = argument;
    self->references[self->call - self->harness->calls.items] = driver_evaluate(self->model, self->call);
}

/* Expected outputs that the user gave stand, and the evaluator is then only a second opinion. It supplies the others.
 */
static void find_answers(verifier *self) {
    driver_call *call = self->call;
    int given = 0;
    for (int i = 0; i < self->model->outputs.count; i++) given += call->outputs[i].data != NULL;
    const ir_node *opaque = driver_opaque_node(self->model);
    if (opaque && given) return;
    if (opaque)
        ir_node_fail(
            self->context, opaque,
            "the reference cannot run this operator\n  give it an `expand`, or give data with the expected outputs");
    ir_status status = ir_protect(self->context, evaluate, self);
    if (status == IR_ERROR_MODEL && given) return;
    if (status == IR_ERROR_MODEL)
        ir_fail(self->context, "%s: %s\n  if the inputs are at fault, give other data", call->label,
                self->context->message);
    if (status != IR_OK) ir_rethrow(self->context);
    const ir_tensor *outputs = self->references[call - self->harness->calls.items];
    for (int i = 0; i < self->model->outputs.count; i++)
        if (!call->outputs[i].data) call->outputs[i] = outputs[i];
}

static bool is_uniform(const ir_tensor *tensor) {
    for (int64_t i = 1, count = ir_tensor_count(tensor); i < count; i++)
        if (fabs(ir_tensor_get(tensor, i) - ir_tensor_get(tensor, 0)) > 1e-6) return false;
    return ir_tensor_count(tensor) != 1;
}

bool cli_compare_outputs(const cli_harness *harness, const double *slacks, const ir_tensor *wanted,
                         const ir_tensor *actual, ir_buffer *log) {
    bool agree = true;
    double tolerance = harness->settings->tolerance;
    emit_tensors outputs = harness->run->interface->outputs;
    for (int i = 0; i < outputs.count; i++) {
        int index = outputs.items[i].index;
        const ir_tensor *expected = &wanted[index];
        if (!expected->data) continue;
        ir_comparison how = {.slack = tolerance > 0 ? tolerance : slacks[index]};
        const char *difference = ir_compare_tensors(harness->context, &how, expected, &actual[index]);
        agree = agree && !difference;
        if (!log) continue;
        ir_buffer_printf(log, "  \"%s\" %s: ", emit_comment_text(harness->context, outputs.items[i].port->name),
                         ir_type_text(harness->context, &expected->type));
        if (difference)
            ir_buffer_printf(log, "WRONG: %s\n", difference);
        else
            ir_buffer_printf(log, "right, using %.2g%% of the tolerance%s\n", 100 * how.worst_share,
                             is_uniform(expected) ? "; but its elements are all alike, so this shows little" : "");
    }
    return agree;
}

static void name_step(const verifier *self, const char *heading, const emit_step *step) {
    const emit_steps *steps = &self->harness->run->files->module->program->steps;
    const ir_node *anchor = step->plan->anchor;
    ir_buffer_printf(self->log, "%s: step %d, net_%s", heading, (int)(step - steps->items), step->kernel);
    if (anchor) ir_buffer_printf(self->log, " (%s)", emit_comment_text(self->context, anchor->op->name));
    ir_buffer_printf(self->log, "\n  for %s\n", emit_comment_text(self->context, step->source));
}

static void blame_rules_or_rounding(void *argument) {
    const verifier *self = argument;
    if (cli_compare_outputs(self->harness, self->slacks, self->call->outputs, driver_evaluate(self->model, self->call),
                            NULL))
        ir_buffer_append(self->log,
                         "Each kernel is right for its own inputs, and so is the graph that the rules made.\n"
                         "  Small errors may add up in this model: see whether --strict-math or --tolerance helps.\n");
    else
        ir_buffer_append(self->log,
                         "Each kernel is right for its own inputs, but the graph that the rules made is not.\n"
                         "  --check-rules names a rule that changes the answer.\n");
}

static void diagnose(verifier *self, const cli_answer *answer) {
    const ir_tensor *outputs = answer->outputs;
    const ir_tensor *reference = self->references[self->call - self->harness->calls.items];
    if (outputs && reference && cli_compare_outputs(self->harness, self->slacks, reference, outputs, NULL)) {
        ir_buffer_append(self->log,
                         "The generated code agrees with aotc's own evaluator, and the data's outputs with neither.\n"
                         "  Either they are not this model's, or aotc reads an operator otherwise than their maker.\n");
        return;
    }
    cli_trace_verdict verdict = cli_trace(self->harness, self->call);
    if (verdict.culprit) {
        name_step(self, "The first kernel that departs", verdict.culprit);
        ir_buffer_printf(self->log, "  %s\n", verdict.reason);
    } else if (answer->crash) {
        ir_buffer_append(self->log, "No kernel crashes or leaves its operands when each is watched.\n"
                                    "  The fault may lie with the C compiler, its flags or the runner: try others.\n");
    } else if (verdict.unchecked) {
        ir_buffer_printf(self->log,
                         "Each kernel is right for its own inputs, but for %d that the reference cannot follow.\n",
                         verdict.unchecked_count);
        name_step(self, "The first of those", verdict.unchecked);
    } else if (ir_protect(self->context, blame_rules_or_rounding, self) == IR_ERROR_MEMORY) {
        ir_rethrow(self->context);
    }
}

/* `target` may be NULL. */
static void name_call(const verifier *self, const char *target) {
    const emit_interface *interface = self->harness->run->interface;
    ir_buffer_append(self->log, self->call->label);
    for (int i = 0; i < interface->sizes.count; i++)
        ir_buffer_printf(self->log, ", %s = %" PRId64, interface->sizes.items[i]->name,
                         self->call->sizes[interface->sizes.items[i]->index]);
    ir_buffer_printf(self->log, "%s%s:\n", target ? ", on " : "", target ? target : "");
}

static bool stays_in_bounds(const verifier *self) {
    cli_trace_verdict verdict = cli_guard(self->harness, self->call);
    if (!verdict.culprit) return true;
    name_call(self, NULL);
    ir_buffer_append(self->log, "  WRONG: a kernel crashes, or touches memory that is not its own\n");
    name_step(self, "The first kernel that departs", verdict.culprit);
    ir_buffer_printf(self->log, "  %s\n", verdict.reason);
    return false;
}

static bool verify_call(verifier *self) {
    if (!stays_in_bounds(self)) return false;
    cli_answer answer = cli_harness_run(self->harness, self->call, (cli_words){&(int64_t){0}, 1, 1});
    const char *problem = cli_harness_read_result(self->harness, &answer);
    name_call(self, answer.target);
    if (problem) ir_buffer_printf(self->log, "  WRONG: %s\n", problem);
    if (answer.self_test_status)
        ir_buffer_printf(self->log, "  WRONG: net_self_test returned %d\n", answer.self_test_status);
    if (!problem && cli_compare_outputs(self->harness, self->slacks, self->call->outputs, answer.outputs, self->log))
        return !answer.self_test_status;
    if (answer.target && strcmp(answer.target, "none") == 0) return false;
    diagnose(self, &answer);
    return false;
}

bool cli_verify_calls(cli_harness *harness, ir_buffer *log) {
    const ir_model *model = harness->run->passes.model;
    verifier self = {harness->context, harness, model, driver_slacks(harness->run), .log = log};
    self.references = IR_NEW_ARRAY(self.context, const ir_tensor *, harness->calls.count);
    for (int i = 0; i < harness->calls.count; i++) {
        self.call = &harness->calls.items[i];
        driver_call_complete(self.call, model, INT64_MAX, (uint64_t)harness->settings->seed);
        find_answers(&self);
    }
    cli_harness_build(harness, CLI_HARNESS_TRACES);
    for (int i = 0; i < harness->calls.count; i++) {
        self.call = &harness->calls.items[i];
        if (!verify_call(&self)) return false;
    }
    return true;
}

static void verify(cli_invocation *invocation) {
    cli_harness *harness = cli_harness_start(invocation);
    bool is_stream = harness->run->passes.model->stream.name != NULL;
    if (!harness->calls.count && !is_stream) cli_add_seeded_calls(harness);
    invocation->has_failed = !(is_stream ? cli_verify_stream : cli_verify_calls)(harness, &invocation->report.log);
    if (!invocation->has_failed)
        ir_buffer_append(&invocation->report.log, "The generated code agrees with the reference.\n");
}

static const driver_flag flags[] = {
    CLI_HARNESS_FLAGS,
    CLI_RANDOM_INPUT_FLAGS,
    {"--tolerance", "SHARE", driver_read_number, offsetof(cli_harness_settings, tolerance),
     "of an output's largest magnitude; 1e-4, or 5e-2 in 8 or 16 bits", NULL},
    {0},
};

const cli_command cli_verify_command = {
    "verify", "MODEL [DATA...] [flags]",    "Build the model with $CC, and check its answers against the reference.",
    flags,    sizeof(cli_harness_settings), .run = verify};
