#include "kernels/band.h"

int kernel_operand_axis(const kernel_plan *plan, const kernel_operand *operand, int axis) {
    axis += operand->type.rank - kernel_result_type(plan)->rank;
    return operand->reach.to && axis >= 0 && (operand->reach.wraps || !size_is(operand->type.dims[axis], 1)) ? axis
                                                                                                             : -1;
}

bool kernel_takes_first_row(const kernel_plan *plan) {
    for (int i = 0; plan->band && i < plan->operands.count; i++)
        if (plan->operands.items[i].reach.wraps) return true;
    return false;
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
    double share = (double)ir_type_most_elements(kernel_result_type(plan)) /
                   (double)ir_type_most_elements(kernel_result_type(whole));
    plan->flops = (int64_t)((double)whole->flops * share);
    return plan;
}
