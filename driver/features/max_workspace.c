/* --max-workspace: fails a compilation that needs more, and shows what is live at the peak. */
#include <inttypes.h>

#include "driver/options/feature.h"
#include "kernels/memory_plan.h"

typedef struct {
    memory_plan *plan;
    ir_buffer text;
    IR_LIST(const kernel_buffer *) listed;
} peak_report;

static void list_buffer(peak_report *report, kernel_buffer *buffer, const char *what, const ir_node *node) {
    buffer = memory_owner(buffer);
    int step = report->plan->peak_step;
    if (buffer->storage != KERNEL_IN_WORKSPACE || buffer->first_step > step || buffer->last_step < step) return;
    for (int i = 0; i < report->listed.count; i++)
        if (report->listed.items[i] == buffer) return;
    enum { MOST_LISTED = 32 };
    if (report->listed.count == MOST_LISTED) return;
    IR_PUSH(report->plan->context, report->listed, buffer);
    ir_buffer_printf(&report->text, "\n  %12" PRId64 "  %s of node \"%s\" (%s)", buffer->bytes, what, node->origin.name,
                     node->origin.op);
}

static void list_node(ir_node *node, void *user) {
    peak_report *report = user;
    for (const kernel_plan *kernel = node->kernel; kernel; kernel = kernel->next) {
        for (int i = 0; i < kernel->operands.count; i++) {
            const kernel_operand *operand = &kernel->operands.items[i];
            if (operand->is_result)
                list_buffer(report, operand->view.buffer,
                            ir_format(kernel->context, "result %s", ir_type_text(kernel->context, &operand->type)),
                            node);
        }
        if (kernel->scratch) list_buffer(report, kernel->scratch, "scratch", node);
    }
}

static void check(driver_run *run, void *settings, const char *pass) {
    int64_t most = *(const int64_t *)settings;
    memory_plan *plan = run->passes.memory;
    if (strcmp(pass, "plan") != 0 || plan->workspace_bytes + KERNEL_ALIGNMENT <= most) return;
    peak_report report = {plan, {.context = plan->context}, {0}};
    ir_graph_walk(run->passes.model->graph, list_node, &report);
    ir_fail(plan->context,
            "the workspace needs %" PRId64 " bytes, and --max-workspace allows %" PRId64
            "\n  live at the peak, in bytes:%s\n  %s",
            plan->workspace_bytes + KERNEL_ALIGNMENT, most, ir_buffer_text(&report.text),
            run->kernels.optimize_size ? "try smaller inputs, or a quantised model"
                                       : "try --optimize size, smaller inputs, or a quantised model");
}

static const driver_flag flags[] = {
    {"--max-workspace", "BYTES", driver_read_count, 0, "fail if the workspace would be larger, and show what fills it",
     "Code"},
    {0},
};

const driver_feature max_workspace_feature = {.flags = flags, .settings_size = sizeof(int64_t), .after_pass = check};
