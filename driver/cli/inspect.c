/* aotc inspect: what is in a model, and what aotc makes of it. */
#include "driver/cli/inspect.h"

#include <inttypes.h>
#include <stdlib.h>

#include "driver/cli/data.h"
#include "driver/files/output.h"
#include "emit/names.h"
#include "ir/base/embedded_find.h"
#include "passes/survey.h"
#include "script/script.h"

typedef struct {
    bool wants_json;
    const char *html_path;
} inspect_settings;

typedef struct {
    inspection facts;
    cli_invocation *invocation;
    ir_map places; /* by operator: its index in facts.operators */
} inspector;

static void count_operator(ir_node *node, void *user) {
    inspector *self = user;
    inspection *facts = &self->facts;
    const int *place = ir_map_get(&self->places, node->op->name);
    if (!place) {
        int *added = ir_copy(facts->context, &facts->operators.count, sizeof *added);
        ir_map_set(&self->places, node->op->name, added);
        IR_PUSH(facts->context, facts->operators, (inspect_operator){node->op, 0});
        place = added;
    }
    facts->operators.items[*place].count++;
}

static int most_used_first(const void *a, const void *b) {
    const inspect_operator *first = a, *second = b;
    return first->count != second->count ? second->count - first->count : strcmp(first->op->name, second->op->name);
}

static void count_operators(inspector *self) {
    ir_graph_walk(self->facts.source->graph, count_operator, self);
    for (int i = 0; i < self->facts.source->functions.count; i++)
        ir_graph_walk(self->facts.source->functions.items[i].body, count_operator, self);
    if (self->facts.operators.count)
        qsort(self->facts.operators.items, (size_t)self->facts.operators.count, sizeof(inspect_operator),
              most_used_first);
}

void inspect_add_origins(ir_context *context, inspect_origins *origins, const ir_node *node) {
    if (ir_is(node, "aotc.Fused")) {
        IR_EACH_NODE (inner, ir_subgraph(node, "body")) {
            inspect_add_origins(context, origins, inner);
        }
        return;
    }
    if (!node->origin.name || !node->origin.op) return;
    for (int i = 0; i < origins->count; i++)
        if (strcmp(origins->items[i].name, node->origin.name) == 0) return;
    IR_PUSH(context, *origins, node->origin);
}

/* Whether an earlier operand lies in the same place. */
static bool is_in_place(const kernel_plan *plan, int operand) {
    const kernel_view *view = &plan->operands.items[operand].view;
    for (int i = 0; i < operand; i++) {
        const kernel_view *other = &plan->operands.items[i].view;
        if (memory_owner(other->buffer) == memory_owner(view->buffer) && size_equal(other->offset, view->offset))
            return true;
    }
    return false;
}

static inspect_kernel describe_kernel(ir_context *context, const emit_step *step) {
    const kernel_plan *plan = step->plan;
    inspect_kernel kernel = {step, .workspace_bytes = plan->scratch ? plan->scratch->bytes : 0};
    for (int i = 0; i < plan->stages.count; i++)
        inspect_add_origins(context, &kernel.origins, plan->stages.items[i]->node);
    inspect_add_origins(context, &kernel.origins, plan->node);
    for (int i = 0; i < plan->operands.count; i++) {
        const kernel_operand *operand = &plan->operands.items[i];
        kernel_storage storage = operand->view.buffer->storage;
        if (storage == KERNEL_IN_KNOWN && operand->view.buffer->known->data)
            kernel.weight_bytes += ir_type_bytes(&operand->view.buffer->known->type);
        if (storage == KERNEL_IN_WORKSPACE && !is_in_place(plan, i))
            kernel.workspace_bytes += ir_type_bytes(&operand->type);
        if (operand->is_result && !kernel.result) kernel.result = ir_type_text(context, &operand->type);
    }
    if (!kernel.result) kernel.result = "";
    return kernel;
}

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

static void compile(void *argument) {
    inspector *self = argument;
    inspection *facts = &self->facts;
    driver_run *run = driver_start(facts->context, &self->invocation->options, &self->invocation->report);
    driver_plan(run, NULL);
    driver_emit(run);
    const emit_steps *steps = &run->files->interface->program->steps;
    for (int i = 0; i < steps->count; i++) {
        inspect_kernel kernel = describe_kernel(facts->context, &steps->items[i]);
        IR_PUSH(facts->context, facts->kernels, kernel);
        facts->flops += steps->items[i].plan->flops;
    }
    facts->run = run;
}

static const char *declared_type(ir_context *context, const ir_port *port) {
    ir_buffer text = {.context = context};
    ir_buffer_append(&text, port->dtype ? ir_dtype_name(port->dtype) : "?");
    if (port->rank < 0) return ir_buffer_text(&text);
    ir_buffer_append(&text, "[");
    for (int axis = 0; axis < port->rank; axis++) {
        const ir_declared_dim *dim = &port->dims[axis];
        ir_buffer_printf(&text, "%s%s", axis ? "," : "",
                         dim->size >= 0 ? ir_format(context, "%" PRId64, dim->size)
                         : dim->name    ? dim->name
                                        : "?");
    }
    ir_buffer_append(&text, "]");
    return ir_buffer_text(&text);
}

const char *inspect_port_type(const inspection *facts, bool is_output, int index) {
    const ir_port *port = is_output ? &facts->source->outputs.items[index] : &facts->source->inputs.items[index];
    const ir_model *model = facts->run ? facts->run->passes.model : NULL;
    for (int i = 0; model && i < (is_output ? model->outputs.count : model->inputs.count); i++) {
        if (strcmp((is_output ? model->outputs.items : model->inputs.items)[i].name, port->name) != 0) continue;
        return ir_type_text(facts->context,
                            &(is_output ? ir_input(model->graph->sink, i) : model->graph->inputs.items[i])->type);
    }
    return declared_type(facts->context, port);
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

static void write_page(const char *path, const inspection *facts) {
    static const char mark[] = "FACTS_GO_HERE";
    const embedded_file *page = embedded_find(embedded_scripts, "driver/cli/inspect.html.in");
    const char *place = strstr(page->text, mark);
    ir_buffer text = {.context = facts->context};
    ir_buffer_write(&text, page->text, (size_t)(place - page->text));
    inspect_write_json(&text, facts);
    ir_buffer_append(&text, place + strlen(mark));
    driver_write_file(facts->context, path, text.data, text.length);
}

static void inspect(cli_invocation *invocation) {
    ir_context *context = invocation->context;
    const inspect_settings *settings = invocation->settings;
    if (invocation->options.operands.count > 1) ir_fail_usage(context, "there are two models");
    if (invocation->options.output_path) ir_fail_usage(context, "inspect writes no code; for a page, use --html FILE");
    inspector self = {{.context = context, .source = cli_read_model(invocation)}, invocation, {.context = context}};
    count_operators(&self);
    ir_status status = ir_protect(context, compile, &self);
    if (status != IR_OK && status != IR_ERROR_MODEL) ir_rethrow(context);
    if (status != IR_OK) self.facts.problem = first_problem(invocation);

    invocation->report.culprit = NULL;
    if (settings->html_path) write_page(settings->html_path, &self.facts);
    if (settings->wants_json) inspect_write_json(&invocation->report.log, &self.facts);
    if (!settings->wants_json && !settings->html_path) write_text(&invocation->report.log, &self.facts);
    if (self.facts.problem) ir_fail(context, "%s", self.facts.problem);
}

static const driver_flag flags[] = {
    {"--json", NULL, driver_read_switch, offsetof(inspect_settings, wants_json), "print it as JSON", "Flags"},
    {"--html", "FILE", driver_read_text, offsetof(inspect_settings, html_path),
     "write a page with the graphs, the memory plan and the kernels", NULL},
    {0},
};

const cli_command cli_inspect_command = {
    "inspect",
    "MODEL [--json] [--html FILE] [flags]",
    "Show a model's inputs, outputs and operators, and the kernels that it becomes.",
    flags,
    sizeof(inspect_settings),
    .run = inspect};
