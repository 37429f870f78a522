#include "driver/cli/examples.h"

#include "driver/cli/verify.h"
#include "ir/base/system.h"

typedef struct {
    cli_invocation invocation; /* with a context of its own, since a context holds one compilation */
    const rule_example *example;
    const cli_harness *harness;
    bool is_right;
} example_run;

static void name_ports(ir_model *model) {
    for (int i = 0; i < model->graph->inputs.count; i++)
        IR_PUSH(model->context, model->inputs, (ir_port){.name = ir_format(model->context, "x%d", i + 1)});
    for (int i = 0; i < model->graph->sink->input_count; i++)
        IR_PUSH(model->context, model->outputs, (ir_port){.name = ir_format(model->context, "y%d", i + 1)});
}

static void evaluate_last_call(void *argument) {
    const cli_harness *harness = argument;
    driver_call *call = &harness->calls.items[harness->calls.count - 1];
    call->outputs = driver_evaluate(harness->run->passes.model, call);
}

/* An example need not take the small sizes. */
static void add_calls(cli_harness *harness, const rule_range *ranges) {
    cli_add_seeded_calls(harness);
    uint64_t seed = 0;
    for (const driver_call *call = harness->calls.items; call < IR_END(harness->calls); call++)
        for (int i = 0; i < harness->run->passes.model->inputs.count; i++)
            call->inputs[i] =
                ir_random_tensor(harness->context, &seed, &call->inputs[i].type, ranges[i].low, ranges[i].high);
    if (harness->calls.count > 1 && ir_protect(harness->context, evaluate_last_call, harness) != IR_OK)
        harness->calls.count--;
}

/* The graph is typed as it is built, so its compilation starts after the pass that types. */
static void build_and_verify(void *argument) {
    example_run *self = argument;
    ir_context *context = self->invocation.context;
    ir_model *model = self->invocation.options.model = IR_NEW(context, ir_model);
    *model = (ir_model){context, .graph = ir_graph_create(context)};
    cli_harness *harness = cli_harness_create(&self->invocation);
    self->harness = harness;
    const rule_range *ranges = rules_build_example(&harness->run->passes, self->example);
    name_ports(model);
    while (strcmp(pass_name(harness->run->passes_done++), "resolve") != 0) continue;
    driver_plan(harness->run, driver_reference_pass(harness->run));
    add_calls(harness, ranges);
    self->is_right = cli_verify_calls(harness, &self->invocation.report.log);
}

static const char *indented(ir_context *context, const char *heading, const char *text) {
    ir_buffer lines = {.context = context};
    ir_buffer_append(&lines, heading);
    for (int length; *text; text += length + (text[length] == '\n')) {
        length = (int)strcspn(text, "\n");
        ir_buffer_printf(&lines, "\n  %.*s", length, text);
    }
    return ir_buffer_text(&lines);
}

static const char *fault_of(const example_run *self, ir_context *context, ir_status status) {
    if (status == IR_OK && self->is_right) return NULL;
    if (status == IR_OK)
        return indented(context, "its generated code is wrong:", ir_buffer_text(&self->invocation.report.log));
    if (!self->harness || !self->harness->lacks_compiler)
        return indented(context, "its generated code cannot be run:", self->invocation.context->message);
    ir_note(context, "there is no C compiler, so no template was run; CC can name one");
    return NULL;
}

static const char *run_example(void *user, const rule_example *example) {
    cli_example_runner *runner = user;
    ir_context *context = runner->invocation->context;
    if (!example->has_template && !runner->takes_all) return NULL;
    if (example->has_call && !system_variable(context, "LDLIBS")) {
        ir_note(context, "examples that call a C function were not built; LDLIBS can name its source");
        return NULL;
    }
    ir_context *own = ir_context_create(&context->allocator);
    if (!own) ir_fail_memory(context);
    example_run self = {{own, runner->invocation->options, &runner->harness, .report.log.context = own},
                        .example = example};
    if (!self.invocation.options.target) self.invocation.options.target = "native";
    const char *fault = fault_of(&self, context, ir_protect(own, build_and_verify, &self));
    ir_context_destroy(own);
    return fault;
}

rule_example_test cli_example_test(cli_example_runner *runner) {
    return (rule_example_test){run_example, runner};
}
