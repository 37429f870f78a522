#include "passes/bands/join.h"

/* Stages of one height share their symbol, so that equal ones can share a function. */
static ir_size row_count(ir_context *context, int64_t most) {
    for (int i = 0; i < size_symbol_count(context); i++) {
        const size_symbol *symbol = size_symbol_at(context, i);
        if (symbol->source == SIZE_FROM_BAND && symbol->high == most) return symbol->size;
    }
    return size_new_symbol(context, "row_count", 1, most, 1, SIZE_FROM_BAND);
}

static kernel_plan *stage_plan(const band_stage *stage) {
    const kernel_band *band = &stage->band;
    kernel_plan *plan = kernel_stage(
        stage->whole, band, band->is_ragged ? row_count(stage->whole->context, band->rows) : size_of(band->rows));
    for (int i = 0; i < stage->accesses.count; i++) {
        const band_access *access = stage->accesses.items[i];
        if (!access->tensor->ring_rows) continue;
        kernel_operand *operand = &plan->operands.items[access->operand - stage->whole->operands.items];
        operand->ring_rows = access->tensor->ring_rows / access->scale;
        operand->ring_shift = access->shift % operand->ring_rows;
        operand->image_stride = size_of(0);
        operand->view.offset = size_subtract(
            operand->view.offset, size_multiply(access->tensor->pitch, size_of(access->shift * access->scale)));
    }
    kernel_fit(plan);
    return plan;
}

static kernel_plan **link_to(const kernel_plan *plan) {
    kernel_plan **link = &plan->node->kernel;
    while (*link != plan) link = &(*link)->next;
    return link;
}

/* A run's operands say what it takes and gives: a view's copy stands for the view, and what it reads of its own making
 * for nothing. */
static void add_operand(kernel_plan *run, const kernel_plan *stage, kernel_operand operand) {
    const ir_node *node = stage->node;
    if (!operand.value && ir_has_class(node, IR_CLASS_VIEW) && ir_same_type(&operand.type, &node->outputs[0]->type))
        operand.value = node->outputs[0];
    for (int i = 0; !operand.is_result && i < run->operands.count; i++)
        if (run->operands.items[i].is_result && run->operands.items[i].view.buffer == operand.view.buffer) return;
    IR_PUSH(run->context, run->operands, operand);
}

void band_join(memory_plan *plan, const band_run *run) {
    ir_context *context = plan->context;
    const kernel_plan *last = run->stages[run->end - 1].whole;
    kernel_plan *joined = IR_NEW(context, kernel_plan);
    *joined = (kernel_plan){context,
                            plan->options,
                            last->node,
                            .template_name = "bands",
                            .has_tasks = run->threads > 1,
                            .flops = run->flops,
                            .cycles = run->cycles};
    for (const band_stage *stage = run->stages + run->first; stage < run->stages + run->end; stage++) {
        kernel_plan *added = stage_plan(stage);
        IR_PUSH(context, joined->stages, added);
        if (added->scratch_bytes)
            joined->scratch_bytes = ir_max(joined->scratch_bytes, added->band->scratch_offset + added->scratch_bytes);
        for (int i = 0; i < added->operands.count; i++)
            if (!added->operands.items[i].ring_rows) add_operand(joined, stage->whole, stage->whole->operands.items[i]);
        joined->next = stage->whole->next;
        *link_to(stage->whole) = stage->whole == last ? joined : stage->whole->next;
    }
    for (int i = 0; i < run->rings.count; i++) {
        const band_tensor *tensor = run->rings.items[i];
        tensor->buffer->ring_rows = tensor->ring_rows;
        tensor->buffer->bytes = ir_round_up(tensor->ring_rows * tensor->row_bytes, KERNEL_ALIGNMENT) * run->threads;
        IR_PUSH(context, joined->rings, tensor->buffer);
    }
}
