/* --max-workspace: fails a compilation that needs more, and shows what is live at the peak. */
#include <inttypes.h>

#include "driver/options/feature.h"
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
    bool can_quantise = report->float_bytes > 0 && !is_quantised;
    if (run->kernels.optimize_size) return can_quantise ? "smaller inputs, or a quantised model" : "smaller inputs";
    return can_quantise ? "--optimize size, smaller inputs, or a quantised model"
                        : "--optimize size, or smaller inputs";
}

static void check(const driver_run *run, void *settings) {
    int64_t most = *(const int64_t *)settings;
    memory_plan *plan = run->passes.memory;
    if (plan->workspace_bytes + KERNEL_ALIGNMENT <= most) return;
    peak_report report = {plan, {.context = plan->context}, {0}, 0};
    ir_graph_walk(run->passes.model->graph, list_node, &report);
    ir_fail(plan->context,
            "the workspace needs %" PRId64 " bytes, and --max-workspace allows %" PRId64
            "\n  live at the peak, in bytes:%s\n  try %s",
            plan->workspace_bytes + KERNEL_ALIGNMENT, most, ir_buffer_text(&report.text), advice(run, &report));
}

static const driver_flag flags[] = {
    {"--max-workspace", "BYTES", driver_read_count, 0, "fail if the workspace would be larger, and show what fills it",
     "Code"},
    {0},
};

const driver_feature max_workspace_feature = {
    .flags = flags, .settings_size = sizeof(int64_t), .after_planning = check};
