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

/* Whether a kernel makes it by bands, with its last axis dense. */
static bool comes_in_rows(const ir_value *x) {
    while (ir_is(x->producer, "Reshape") || ir_is(x->producer, "Slice")) x = ir_input(x->producer, 0);
    const kernel_plan *maker = x->producer ? x->producer->kernel : NULL;
    return maker && maker->band_step && !maker->is_elementwise;
}

/* Whether it pools each channel of such an image. A sum of the rows' sums must stay short. */
static bool pools_image(const kernel_plan *plan, int count, const int64_t *axes) {
    enum { LEAST_CHANNELS = 8, MOST_SUMMED_ROWS = 512 };
    const ir_value *x = ir_input(plan->anchor, 0);
    int rank = x->type.rank;
    if (plan->element != IR_FLOAT32 || !comes_in_rows(x)) return false;
    if (rank < 3 || count != rank - 2 || plan->anchor->outputs[0]->type.rank != rank) return false;
    for (int i = 0; i < count; i++)
        if (axes[i] != i + 1 || size_low(x->type.dims[i + 1]) < 1) return false;
    return size_low(x->type.dims[rank - 1]) >= LEAST_CHANNELS &&
           (size_high(x->type.dims[1]) <= MOST_SUMMED_ROWS || ir_is_among(plan->anchor, " ReduceMax ReduceMin "));
}

static void fit_image(kernel_plan *plan) {
    plan->scratch_bytes = plan->band ? size_high(ir_type_count(kernel_result_type(plan))) * (int64_t)sizeof(float) : 0;
}

/* It can then follow its maker in a run, and take each band while that is in the cache. */
static void take_image_by_rows(kernel_plan *plan) {
    plan->fit = fit_image;
    plan->is_sequential = plan->counts_input_rows = true;
    kernel_allow_bands(plan, "x", KERNEL_SAME_ROWS);
    kernel_set_size(plan, "whole_rows", ir_input(plan->anchor, 0)->type.dims[1]);
}

static void select_reduce(kernel_plan *plan) {
    const ir_value *listed = ir_input(plan->anchor, 1);
    int count = listed ? (int)kernel_largest(listed) : 0;
    int64_t axes[IR_MAX_RANK];
    for (int i = 0; i < count; i++) axes[i] = ir_known_size(listed, i).constant;
    if (plan->element == IR_BOOL) plan->element = IR_UINT8;
    plan_rows(plan, "reduce", count, axes, 2);
    if (pools_image(plan, count, axes)) take_image_by_rows(plan);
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

static void select_instance_norm(kernel_plan *plan) {
    int count = ir_input(plan->anchor, 0)->type.rank - 2;
    int64_t axes[IR_MAX_RANK];
    for (int i = 0; i < count; i++) axes[i] = i + 1;
    plan_rows(plan, "norm", count, axes, 12);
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
    {" aotc.InstanceNormalization ", select_instance_norm, .takes_epilogue = true},
    {" aotc.Attention ", attention_select, .takes_epilogue = true},
    {" aotc.ByteRange ", .select = select_byte_range},
    {" aotc.Recurrent ", recurrent_select, .takes = recurrent_takes},
    {" aotc.Fourier ", fourier_select, .takes = fourier_takes},
    {0},
};
