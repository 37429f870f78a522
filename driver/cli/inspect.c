/* aotc inspect: what is in a model, and what aotc makes of it. */
#include "driver/cli/inspect.h"

#include <inttypes.h>

#include "driver/cli/data.h"
#include "emit/names.h"
#include "passes/rules/tools.h"
#include "passes/survey.h"
#include "script/script.h"

typedef struct {
    bool wants_json;
    const char *html_path, *phase;
} inspect_settings;

static void destroy_context(void *context) {
    ir_context_destroy(context);
}

static void survey(void *argument) {
    cli_invocation *invocation = argument;
    pass_state state = {.context = invocation->context, .script = script_create(invocation->context)};
    state.rules = rules_load(state.script, &invocation->options.rules);
    state.model = cli_read_model(invocation);
    pass_survey(&state);
}

/* A compilation may stop for want of sizes before it has looked at the operators, which matter more. A context holds
 * one rule set, so this look has its own. */
static const char *first_problem(const cli_invocation *failed) {
    cli_invocation apart = {.context = ir_context_create(&failed->context->allocator), .options = failed->options};
    if (!apart.context) ir_fail_memory(failed->context);
    ir_defer(failed->context, destroy_context, apart.context);
    return ir_protect(apart.context, survey, &apart) == IR_ERROR_MODEL ? apart.context->message
                                                                       : failed->context->message;
}

/* Three digits and a prefix: "4.72 M". */
static const char *rounded(ir_context *context, int64_t number) {
    static const char prefixes[] = "kMGTPE";
    if (number < 1000) return number ? ir_format(context, "%" PRId64 "  ", number) : "-  ";
    double scaled = (double)number / 1000;
    int prefix = 0;
    for (; scaled >= 999.5; prefix++) scaled /= 1000;
    return ir_format(context, "%.*f %c", scaled < 9.995 ? 2 : scaled < 99.95 ? 1 : 0, scaled, prefixes[prefix]);
}

static void write_ports(ir_buffer *out, const inspection *facts, bool is_output) {
    const ir_model *model = facts->source;
    ir_buffer_append(out, is_output ? "outputs\n" : "inputs\n");
    for (int i = 0; i < (is_output ? model->outputs.count : model->inputs.count); i++)
        ir_buffer_printf(
            out, "  \"%s\" %s\n",
            emit_comment_text(out->context, (is_output ? model->outputs.items : model->inputs.items)[i].name),
            emit_comment_text(out->context, inspect_port_type(facts, is_output, i)));
}

static void write_kernels(ir_buffer *out, const inspection *facts) {
    ir_context *context = out->context;
    const driver_report *report = facts->run->report;
    ir_buffer_printf(out, "kernels\n%6s  %-16s %7s %8s %9s  %-24s %s\n", "step", "kernel", "flops", "weights",
                     "workspace", "result", "source nodes");
    for (int i = 0; i < facts->kernels.count; i++) {
        const inspect_kernel *kernel = &facts->kernels.items[i];
        ir_buffer_printf(out, "%6d  %-16s %7s %8s %9s  %-24s", i, kernel->step->kernel,
                         rounded(context, kernel->step->plan->flops), rounded(context, kernel->weight_bytes),
                         rounded(context, kernel->workspace_bytes), emit_comment_text(context, kernel->result));
        for (int j = 0; j < kernel->origins.count; j++)
            ir_buffer_printf(out, "%s %s \"%s\"", j ? "," : "", emit_comment_text(context, kernel->origins.items[j].op),
                             emit_comment_text(context, kernel->origins.items[j].name));
        ir_buffer_append(out, kernel->origins.count ? "\n" : " an output\n");
    }
    ir_buffer_printf(out,
                     "%d nodes in, %d kernels out, %" PRId64 " flops\nweights:   %" PRId64 " bytes\n"
                     "workspace: %" PRId64 " bytes (peak of live bytes: %" PRId64 ")\n",
                     report->source_nodes, report->kernels, facts->flops, report->weight_bytes, report->workspace_bytes,
                     report->peak_live_bytes);
}

static void write_text(ir_buffer *out, const inspection *facts) {
    write_ports(out, facts, false);
    write_ports(out, facts, true);
    ir_buffer_append(out, "operators\n");
    for (int i = 0; i < facts->operators.count; i++) {
        const inspect_operator *used = &facts->operators.items[i];
        ir_buffer_printf(out, "%6d  %s\n", used->count,
                         emit_comment_text(out->context, ir_op_title(out->context, used->op)));
    }
    if (facts->run) write_kernels(out, facts);
}

typedef struct {
    inspection *facts;
    cli_invocation *invocation;
} inspector;

static void compile(void *argument) {
    const inspector *self = argument;
    driver_run *run = driver_start(self->facts->context, &self->invocation->options, &self->invocation->report);
    driver_plan(run, "resolve");
    inspect_add_types(self->facts, run);
    driver_plan(run, NULL);
    driver_emit(run);
    inspect_add_kernels(self->facts, run);
}

#define PHASES "simplify|layout|arrange|lower"

/* Each phase is a pass, and the graph is shown as the pass before it leaves it. */
static void write_patterns(cli_invocation *invocation, const char *phase) {
    ir_context *context = invocation->context;
    if (!strstr("|" PHASES "|", ir_format(context, "|%s|", phase)) || strchr(phase, '|'))
        ir_fail_usage(context, "--patterns: there is no phase \"%s\"\n  the phases: " PHASES, phase);
    driver_run *run = driver_start(context, &invocation->options, &invocation->report);
    while (strcmp(pass_name(run->passes_done), phase) != 0) driver_plan(run, pass_name(run->passes_done));
    ir_buffer_printf(&invocation->report.log,
                     "-- The graph at the start of \"%s\". Each statement is a pattern; to join two, take the quotes "
                     "off a name.\n",
                     phase);
    rules_write_patterns(run->passes.rules, run->passes.model, &invocation->report.log);
}

static void inspect(cli_invocation *invocation) {
    ir_context *context = invocation->context;
    const inspect_settings *settings = invocation->settings;
    if (invocation->options.operands.count > 1) ir_fail_usage(context, "there are two models");
    if (invocation->options.output_path) ir_fail_usage(context, "inspect writes no code; for a page, use --html FILE");
    if (settings->phase && (settings->wants_json || settings->html_path))
        ir_fail_usage(context, "--patterns does not go with --json or --html");
    if (settings->phase) {
        write_patterns(invocation, settings->phase);
        return;
    }
    inspection *facts = inspect_model(cli_read_model(invocation));
    ir_status status = ir_protect(context, compile, &(inspector){facts, invocation});
    if (status != IR_OK && status != IR_ERROR_MODEL) ir_rethrow(context);
    if (status != IR_OK) facts->problem = first_problem(invocation);

    invocation->report.culprit = NULL;
    if (settings->html_path) inspect_write_page(settings->html_path, facts);
    if (settings->wants_json) inspect_write_json(&invocation->report.log, facts);
    if (!settings->wants_json && !settings->html_path) write_text(&invocation->report.log, facts);
    if (facts->problem) ir_fail(context, "%s", facts->problem);
}

static const driver_flag flags[] = {
    {"--json", NULL, driver_read_switch, offsetof(inspect_settings, wants_json), "print it as JSON", "Flags"},
    {"--html", "FILE", driver_read_text, offsetof(inspect_settings, html_path),
     "write a page with the graphs, the memory plan and the kernels", NULL},
    {"--patterns", PHASES, driver_read_text, offsetof(inspect_settings, phase),
     "print the graph as rules of that phase first see it, as patterns", NULL},
    {0},
};

const cli_command cli_inspect_command = {
    "inspect",
    "MODEL [--json] [--html FILE] [flags]",
    "Show a model's inputs, outputs and operators, and the kernels that it becomes.",
    flags,
    sizeof(inspect_settings),
    .run = inspect};
