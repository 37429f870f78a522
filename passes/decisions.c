#include "passes/decisions.h"

#include <inttypes.h>

#include "kernels/band.h"
#include "kernels/memory_plan.h"

typedef void kernel_printer(ir_buffer *log, const kernel_plan *plan);

static void print_kernels(ir_buffer *log, const ir_graph *graph, kernel_printer *print) {
    for (const ir_node *node = graph->first; node; node = node->next) {
        for (const kernel_plan *plan = node->kernel; plan; plan = plan->next) print(log, plan);
        for (int i = 0; i < node->attribute_count; i++)
            if (node->attributes[i].kind == IR_GRAPH) print_kernels(log, node->attributes[i].graph, print);
    }
}

static void print_heading(ir_buffer *log, const kernel_plan *plan, int indent) {
    const char *name = plan->node->origin.name;
    ir_buffer_printf(log, "# %*s%s \"%s\"", indent, "", plan->template_name, name ? name : "");
}

/* The candidate that was taken is starred. */
static void print_choice(ir_buffer *log, const kernel_choice *choice, int indent) {
    ir_buffer_printf(log, "# %*s%s%s%s:", indent, "", kernel_subject_name(choice->subject),
                     choice->target ? " on " : "", choice->target ? choice->target->name : "");
    for (int i = 0; i < choice->candidates.count; i++)
        ir_buffer_printf(log, " %s%s (%.3g)", i == choice->taken ? "*" : "", choice->candidates.items[i].name,
                         choice->candidates.items[i].cost);
    ir_buffer_append(log, "\n");
}

static void print_choices(ir_buffer *log, const kernel_plan *plan) {
    print_heading(log, plan, 0);
    ir_buffer_printf(log, ": %.3g cycles on %s\n", plan->cycles, plan->options->lead->name);
    for (int i = 0; i < plan->choices.count; i++) print_choice(log, &plan->choices.items[i], 2);
}

void pass_show_choices(pass_state *state) {
    print_kernels(state->log, state->model->graph, print_choices);
}

static void print_run(ir_buffer *log, const kernel_plan *run) {
    if (!run->stages.count) return;
    ir_buffer_printf(log, "# a run of %d stages and %d rings: %.3g cycles\n", run->stages.count, run->rings.count,
                     run->cycles);
    for (int i = 0; i < run->stages.count; i++) {
        const kernel_plan *stage = run->stages.items[i];
        const kernel_band *band = stage->band;
        print_heading(log, stage, 2);
        ir_buffer_printf(log, ": %s%" PRId64 " of %s rows every %" PRId64 " ticks, from tick %" PRId64 "\n",
                         band->is_ragged ? "up to " : "", band->rows, size_text(log->context, band->extent),
                         band->period, band->delay);
        for (int j = 0; j < stage->choices.count; j++) print_choice(log, &stage->choices.items[j], 4);
    }
}

void pass_show_runs(pass_state *state) {
    print_choice(state->log, &state->memory->runs, 0);
    print_kernels(state->log, state->model->graph, print_run);
}

static void print_place(ir_buffer *log, const kernel_operand *operand, int indent) {
    kernel_buffer *buffer = operand->view.buffer;
    if (buffer->storage == KERNEL_IN_KNOWN) return;
    ir_buffer_printf(log, "# %*s%s %s: ", indent, "", operand->name, ir_type_text(log->context, &operand->type));
    if (buffer->storage == KERNEL_IN_WORKSPACE)
        ir_buffer_printf(log, "%" PRId64 " bytes at %" PRId64, buffer->bytes, memory_owner(buffer)->offset);
    else
        ir_buffer_printf(log, "%s %d", buffer->storage == KERNEL_IN_INPUT ? "input" : "output", buffer->port);
    if (operand->ring_rows) ir_buffer_printf(log, ", a ring of %" PRId64 " rows", operand->ring_rows);
    ir_buffer_printf(log, ", from element %s, strides [", size_text(log->context, operand->view.offset));
    for (int axis = 0; axis < operand->type.rank; axis++)
        ir_buffer_printf(log, "%s%s", axis ? "," : "", size_text(log->context, operand->view.strides[axis]));
    ir_buffer_append(log, "]\n");
}

static void print_places(ir_buffer *log, const kernel_plan *plan) {
    int indent = plan->band ? 2 : 0;
    print_heading(log, plan, indent);
    if (plan->scratch)
        ir_buffer_printf(log, ": scratch of %" PRId64 " bytes at %" PRId64, plan->scratch->bytes,
                         plan->scratch->offset);
    ir_buffer_append(log, "\n");
    for (int i = 0; i < plan->stages.count; i++) print_places(log, plan->stages.items[i]);
    for (int i = 0; !plan->stages.count && i < plan->operands.count; i++)
        print_place(log, &plan->operands.items[i], indent + 2);
}

void pass_show_places(pass_state *state) {
    print_kernels(state->log, state->model->graph, print_places);
}
