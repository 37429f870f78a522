/* Selection for the kernels that work a row at a time: reductions, softmax, norms, attention, recurrent cells
 * and Fourier transforms. */
#include "kernels/kinds/attention.h"
#include "kernels/kinds/kinds.h"

/* Reads x, writes y, and tells the template which axes make up a row. */
static void plan_rows(kernel_plan *plan, const char *template_name, int axis_count, const int64_t *axes,
                      int flops_per_element) {
    ir_value *x = ir_input(plan->anchor, 0);
    plan->template_name = template_name;
    plan->has_tasks = true;
    plan->flops = kernel_largest(x) * flops_per_element;
    kernel_read(plan, "x", x, KERNEL_ANY_STRIDES);
    kernel_write(plan, "y", 0, KERNEL_ANY_STRIDES);
    kernel_set(plan, ir_ints_attribute(plan->context, "axes", axis_count, axes));
}

static void select_reduce(kernel_plan *plan) {
    const ir_value *listed = ir_input(plan->anchor, 1);
    int count = listed ? (int)kernel_largest(listed) : 0;
    int64_t axes[IR_MAX_RANK];
    for (int i = 0; i < count; i++) axes[i] = ir_known_size(listed, i).constant;
    if (plan->element == IR_BOOL) plan->element = IR_UINT8;
    plan_rows(plan, "reduce", count, axes, 2);
}

static void select_softmax(kernel_plan *plan) {
    plan_rows(plan, "softmax", 1, (int64_t[]){ir_int(plan->anchor, "axis")}, 24);
    if (ir_int(plan->anchor, "axis") > 1) kernel_allow_bands(plan, "x", KERNEL_SAME_ROWS);
}

static void select_norm(kernel_plan *plan) {
    int count = 0;
    int64_t axes[IR_MAX_RANK];
    for (int64_t axis = ir_int(plan->anchor, "axis"); axis < ir_input(plan->anchor, 0)->type.rank; axis++)
        axes[count++] = axis;
    plan_rows(plan, "norm", count, axes, 12);
    kernel_read(plan, "scale", ir_input(plan->anchor, 1), KERNEL_ANY_STRIDES);
    kernel_read(plan, "bias", ir_input(plan->anchor, 2), KERNEL_ANY_STRIDES);
    for (int i = 0; ir_int(plan->anchor, "axis") > 1 && i < plan->operands.count; i++)
        kernel_allow_bands(plan, plan->operands.items[i].name, KERNEL_SAME_ROWS);
}

static void select_byte_range(kernel_plan *plan) {
    plan->template_name = "byte_range";
    plan->flops = 2 * kernel_largest(ir_input(plan->anchor, 0));
    kernel_read(plan, "x", ir_input(plan->anchor, 0), KERNEL_ANY_STRIDES);
    kernel_write(plan, "y", 0, KERNEL_ANY_STRIDES);
    kernel_write(plan, "zero", 1, KERNEL_ANY_STRIDES);
}

const kernel_kind kernel_row_kinds[] = {
    {" ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ", select_reduce, .takes_epilogue = true},
    {" Softmax LogSoftmax ", select_softmax, .takes_epilogue = true},
    {" LayerNormalization RMSNormalization aotc.L2Normalization ", select_norm, .takes_epilogue = true},
    {" aotc.Attention ", attention_select, .takes_epilogue = true},
    {" aotc.ByteRange ", .select = select_byte_range},
    {" aotc.Recurrent ", recurrent_select, .takes = recurrent_takes},
    {" aotc.Fourier ", fourier_select, .takes = fourier_takes},
    {0},
};
