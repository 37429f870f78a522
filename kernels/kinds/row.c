/* Selection for the kernels that work a row at a time: reductions, softmax, norms, recurrent cells and
 * camera frames. */
#include "ir/ops/recurrent.h"
#include "kernels/kinds/attention.h"
#include "kernels/kinds/kinds.h"
#include "kernels/kinds/tile.h"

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

/* From [size][gate][unit] to [unit / panel][gate][size][unit % panel]. */
static ir_value *pack_recurrence(const kernel_plan *plan, const ir_value *r, int gates) {
    ir_context *context = plan->context;
    int64_t size = r->type.dims[0].constant, panel = KERNEL_PANEL;
    int64_t count = ir_round_up(size, panel) * gates * size;
    float *packed = IR_NEW_ARRAY(context, float, count);
    const float *from = r->data;
    for (int64_t k = 0; k < size; k++)
        for (int gate = 0; gate < gates; gate++)
            for (int64_t unit = 0; unit < size; unit++)
                packed[((unit / panel * gates + gate) * size + k) * panel + unit % panel] = *from++;
    ir_type type = ir_type_of(IR_FLOAT32, 1, &count);
    return narrow_to_half(context, plan->options, ir_constant(context, &type, packed));
}

/* The other variants, and weights that arrive at run time, go to the library. */
static bool takes_recurrent(const ir_node *node) {
    return ir_recurrent_is_plain(node) && ir_input(node, 1)->data;
}

static bool is_all_zeros(const ir_value *value) {
    while (ir_has_class(value->producer, IR_CLASS_VIEW)) value = ir_input(value->producer, 0);
    for (int64_t i = 0; value->data && i < kernel_largest(value); i++)
        if (ir_constant_number(value, i) != 0) return false;
    return value->data != NULL;
}

static void select_recurrent(kernel_plan *plan) {
    const ir_node *node = plan->anchor;
    ir_value *x = ir_input(node, 0), *r = ir_input(node, 1), *h = ir_input(node, 2);
    int gates = ir_recurrent_gates(node);
    kernel_read(plan, "x", x, KERNEL_DENSE_ROWS);
    kernel_read(plan, "r", pack_recurrence(plan, r, gates), KERNEL_DENSE);
    kernel_read(plan, "h", h, KERNEL_DENSE_ROWS);
    kernel_read(plan, "c", ir_input(node, 3), KERNEL_DENSE_ROWS);
    kernel_read(plan, "reset_bias", ir_input(node, 4), KERNEL_ANY_STRIDES);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    kernel_write(plan, "last_h", 1, KERNEL_ANY_STRIDES);
    kernel_write(plan, "last_c", 2, KERNEL_ANY_STRIDES);
    kernel_set_int(plan, "gate_count", gates);
    kernel_set_int(plan, "starts_at_zero", is_all_zeros(h));
    kernel_set_int(plan, "panel", KERNEL_PANEL);
    if (gates == 3 && !ir_int(node, "linear_before_reset")) plan->scratch_bytes = 2 * ir_type_bytes(&h->type);
    plan->flops = size_high(size_multiply(ir_type_count(&x->type), size_of(2 * r->type.dims[0].constant)));
    plan->template_name = "recurrent";
    plan->has_tasks = true;
    plan->fit = tile_offer_heights;
}

const kernel_kind kernel_row_kinds[] = {
    {" ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ", select_reduce, .takes_epilogue = true},
    {" Softmax LogSoftmax ", select_softmax, .takes_epilogue = true},
    {" LayerNormalization RMSNormalization aotc.L2Normalization ", select_norm, .takes_epilogue = true},
    {" aotc.Attention ", attention_select, .takes_epilogue = true},
    {" aotc.ByteRange ", .select = select_byte_range},
    {" aotc.Recurrent ", select_recurrent, .takes = takes_recurrent},
    {0},
};
