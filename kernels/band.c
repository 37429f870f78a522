#include "kernels/band.h"

void kernel_allow_bands(kernel_plan *plan, const char *operand, kernel_reach reach) {
    for (int i = 0; i < plan->operands.count; i++)
        if (strcmp(plan->operands.items[i].name, operand) == 0) plan->operands.items[i].reach = reach;
    plan->band_step = reach.to;
}

/* Sets how far the indices stray from the reach's own pace. A resize for run-time sizes has no table yet, but its taps
 * lie round a place that is within one step of that pace. */
static bool find_reach(const ir_value *indices, kernel_reach *reach) {
    int64_t taps = size_high(ir_type_span(&indices->type, 1, indices->type.rank));
    if (!indices->data) {
        reach->after = taps + reach->from + 1, reach->before = -reach->after;
        return ir_is(indices->producer, "aotc.ResizeTaps") && !ir_input(indices->producer, 0);
    }
    for (int64_t i = 0; i < kernel_largest(indices); i++) {
        int64_t strays = ir_known_size(indices, i).constant - i / taps / reach->to * reach->from;
        reach->before = ir_min(reach->before, strays), reach->after = ir_max(reach->after, strays + 1 - reach->from);
    }
    return kernel_largest(indices) > 0;
}

void kernel_allow_bands_by_table(kernel_plan *plan, const ir_value *indices) {
    enum { LONGEST_STEP = 16 };
    const ir_type *x = &ir_input(plan->anchor, 0)->type, *y = &plan->anchor->outputs[0]->type;
    int64_t axis = ir_int(plan->anchor, "axis");
    if (x->rank != y->rank || axis == 0) return;
    if (axis > 1) kernel_allow_bands(plan, "x", KERNEL_SAME_ROWS);
    kernel_reach reach = {0, 1, INT64_MAX, INT64_MIN, .wraps = true};
    for (; axis == 1 && reach.to <= LONGEST_STEP; reach.to++) {
        ir_size scaled = size_multiply(x->dims[1], size_of(reach.to));
        reach.from = size_high(scaled) / ir_max(size_high(y->dims[1]), 1);
        if (size_equal(scaled, size_multiply(y->dims[1], size_of(reach.from)))) break;
    }
    if (axis > 1 || reach.to > LONGEST_STEP || !reach.from || !find_reach(indices, &reach)) return;
    kernel_allow_bands(plan, "x", reach);
}

const ir_type *kernel_banded_type(const kernel_plan *plan) {
    return plan->counts_input_rows ? &kernel_operand_named(plan, "x")->type : kernel_result_type(plan);
}

int kernel_operand_axis(const kernel_plan *plan, const kernel_operand *operand, int axis) {
    axis += operand->type.rank - kernel_banded_type(plan)->rank;
    return operand->reach.to && axis >= 0 && (operand->reach.wraps || !size_is(operand->type.dims[axis], 1)) ? axis
                                                                                                             : -1;
}

bool kernel_takes_first_row(const kernel_plan *plan) {
    for (int i = 0; plan->band && i < plan->operands.count; i++)
        if (plan->operands.items[i].reach.wraps) return true;
    return plan->band && plan->is_sequential;
}

#define UNSHARE(context, list)                                                                                         \
    ((list).capacity = (list).count,                                                                                   \
     (list).items = (list).count ? ir_copy(context, (list).items, (size_t)(list).count * sizeof *(list).items) : NULL)

kernel_plan *kernel_stage(const kernel_plan *whole, const kernel_band *band, ir_size rows) {
    ir_context *context = whole->context;
    kernel_plan *plan = ir_copy(context, whole, sizeof *whole);
    plan->band = ir_copy(context, band, sizeof *band);
    plan->next = NULL, plan->scratch = NULL;
    UNSHARE(context, plan->parameters), UNSHARE(context, plan->choices), UNSHARE(context, plan->operands);
    for (int i = 0; i < plan->operands.count; i++) {
        kernel_operand *operand = &plan->operands.items[i];
        int batch = kernel_operand_axis(whole, operand, 0), axis = kernel_operand_axis(whole, operand, band->axis);
        if (batch >= 0) operand->type.dims[batch] = size_of(1), operand->image_stride = operand->view.strides[batch];
        if (axis >= 0) operand->row_stride = operand->view.strides[axis];
        if (axis >= 0 && !operand->reach.wraps)
            operand->type.dims[axis] =
                size_add(size_multiply(rows, size_of(operand->reach.from)), size_of(operand->reach.after));
    }
    if (kernel_takes_first_row(plan)) kernel_set(plan, ir_string_attribute(context, "first_row", "first_row"));
    double share = (double)ir_type_most_elements(kernel_banded_type(plan)) /
                   (double)ir_type_most_elements(kernel_banded_type(whole));
    plan->flops = (int64_t)((double)whole->flops * share);
    return plan;
}
