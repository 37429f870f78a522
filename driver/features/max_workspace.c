/* --max-workspace: plans again until the workspace fits. If none does, fails and shows what is live at the least peak.
 */
#include <inttypes.h>
#include <math.h>

#include "driver/options/feature.h"
#include "emit/module.h"
#include "kernels/memory_plan.h"

typedef struct {
    memory_plan *plan;
    ir_buffer text;
    IR_LIST(const kernel_buffer *) listed;
    int64_t float_bytes; /* of those */
} peak_report;

static void list_buffer(peak_report *report, kernel_buffer *buffer, const ir_type *result, const ir_node *node) {
    buffer = memory_owner(buffer);
    int step = report->plan->peak_step;
    if (buffer->storage != KERNEL_IN_WORKSPACE || buffer->first_step > step || buffer->last_step < step) return;
    for (int i = 0; i < report->listed.count; i++)
        if (report->listed.items[i] == buffer) return;
    enum { MOST_LISTED = 32 };
    if (report->listed.count == MOST_LISTED) return;
    IR_PUSH(report->plan->context, report->listed, buffer);
    if (result && ir_dtype_is_float(result->dtype)) report->float_bytes += buffer->bytes;
    ir_context *context = report->plan->context;
    const char *what =
        result ? ir_format(context, "%s %s", buffer->ring_rows ? "ring for" : "result", ir_type_text(context, result))
               : "scratch";
    ir_buffer_printf(&report->text, "\n  %12" PRId64 "  %s of node \"%s\" (%s)", buffer->bytes, what, node->origin.name,
                     node->origin.op);
}

static void list_results(peak_report *report, const kernel_plan *kernel) {
    for (int i = 0; i < kernel->operands.count; i++) {
        const kernel_operand *operand = &kernel->operands.items[i];
        if (operand->is_result) list_buffer(report, operand->view.buffer, &operand->type, kernel->node);
    }
}

static void list_node(ir_node *node, void *user) {
    peak_report *report = user;
    for (const kernel_plan *kernel = node->kernel; kernel; kernel = kernel->next) {
        list_results(report, kernel);
        for (int i = 0; i < kernel->stages.count; i++) list_results(report, kernel->stages.items[i]);
        if (kernel->scratch) list_buffer(report, kernel->scratch, NULL, node);
    }
}

static void find_integers(ir_node *node, void *found) {
    for (const kernel_plan *kernel = node->kernel; kernel; kernel = kernel->next)
        for (int i = 0; i < kernel->operands.count; i++) {
            const kernel_operand *operand = &kernel->operands.items[i];
            *(bool *)found |= operand->is_result && (operand->type.dtype == IR_INT8 || operand->type.dtype == IR_UINT8);
        }
}

/* Quantising helps only where floats fill the workspace, in a model that is not quantised already. */
static const char *advice(const driver_run *run, const peak_report *report) {
    bool is_quantised = false;
    ir_graph_walk(run->passes.model->graph, find_integers, &is_quantised);
    return report->float_bytes > 0 && !is_quantised ? "smaller inputs, or a quantised model" : "smaller inputs";
}

/* What NET_WORKSPACE_SIZE will be. */
static int64_t workspace_of(const driver_run *run) {
    const ir_model *model = run->passes.model;
    int64_t bytes = run->passes.memory->workspace_bytes + KERNEL_ALIGNMENT;
    for (int i = 0; i < model->inputs.count; i++)
        bytes += emit_block_room(&model->inputs.items[i], &model->graph->inputs.items[i]->type);
    return bytes;
}

static _Noreturn void refuse(const driver_run *run, int64_t most) {
    memory_plan *plan = run->passes.memory;
    peak_report report = {plan, {.context = plan->context}, {0}, 0};
    ir_graph_walk(run->passes.model->graph, list_node, &report);
    ir_fail(plan->context,
            "the workspace needs %" PRId64 " bytes at the least, and --max-workspace allows %" PRId64
            "\n  live at the peak, in bytes:%s\n  try %s",
            workspace_of(run), most, ir_buffer_text(&report.text), advice(run, &report));
}

static void drop_kernels(ir_node *node, void *user) {
    (void)user;
    node->kernel = NULL;
    for (int i = 0; i < node->attribute_count; i++)
        if (node->attributes[i].kind == IR_GRAPH) node->attributes[i].graph->sink->kernel = NULL;
}

/* Returns the workspace. */
static int64_t plan_again(driver_run *run, int64_t most_live_bytes) {
    pass_state *state = &run->passes;
    run->kernels.most_live_bytes = most_live_bytes;
    ir_graph_walk(state->model->graph, drop_kernels, NULL);
    state->model->graph->sink->kernel = NULL;
    pass_select(state), pass_place(state), pass_bands(state), pass_plan(state);
    return workspace_of(run);
}

/* Buffers may not pack as closely as their live bytes, so the limit on those is lowered by the excess. The last try
 * takes the least. */
static bool fit_runs(driver_run *run, int64_t most) {
    enum { MOST_TRIES = 4 };
    int64_t limit = most - KERNEL_ALIGNMENT;
    for (int tries = 0; tries < MOST_TRIES && limit > 0; tries++) {
        int64_t excess = plan_again(run, limit) - most, live = run->passes.memory->peak_live_bytes;
        if (excess <= 0) return true;
        limit = live > 2 * limit ? 0 : ir_min(limit, live) - excess;
    }
    return plan_again(run, 1) <= most;
}

/* First with fewer whole tensors, and then with the kernels and the order of --optimize size too. */
static void replan(driver_run *run, void *settings) {
    int64_t most = *(const int64_t *)settings, unlimited = workspace_of(run);
    double cycles = run->passes.memory->cycles;
    if (unlimited <= most) return;
    if (!fit_runs(run, most)) {
        if (run->kernels.optimize_size) refuse(run, most);
        run->kernels.optimize_size = true;
        pass_order(&run->passes);
        if (!fit_runs(run, most)) refuse(run, most);
    }
    double slower = cycles > 0 ? fmax(run->passes.memory->cycles / cycles - 1, 0) : 0;
    ir_note(run->context,
            "--max-workspace: the quickest schedule needs %" PRId64 " bytes; this one needs %" PRId64
            ", and is an estimated %.0f%% slower",
            unlimited, workspace_of(run), 100 * slower);
}

/* Given a limit, --optimize size too starts from its quickest schedule. */
static void configure(driver_run *run, void *settings) {
    (void)settings;
    if (run->kernels.optimize_size) run->kernels.most_live_bytes = INT64_MAX;
}

static const driver_flag flags[] = {
    {"--max-workspace", "BYTES", driver_read_count, 0,
     "take the quickest schedule that fits; if none does, show the least", "Code"},
    {0},
};

const driver_feature max_workspace_feature = {
    .flags = flags, .settings_size = sizeof(int64_t), .configure = configure, .pass = "replan", .edit = replan};
