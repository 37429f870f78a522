/* Selection for one direction of a recurrent layer. A small one may be part of a layer instead: see layer.c. */
#include "ir/ops/recurrent.h"

#include "kernels/kinds/kinds.h"
#include "kernels/kinds/tile.h"
#include "runtime_min/ops/recurrent.h"

/* From [depth][gate][unit] to [unit / panel][gate][depth][unit % panel]. */
static ir_value *pack(const kernel_plan *plan, const ir_value *matrix, int gates) {
    ir_context *context = plan->context;
    int64_t depth = matrix->type.dims[0].constant, units = matrix->type.dims[1].constant / gates, panel = KERNEL_PANEL;
    int64_t count = ir_round_up(units, panel) * gates * depth;
    float *packed = IR_NEW_ARRAY(context, float, count);
    const float *from = matrix->data;
    for (int64_t k = 0; k < depth; k++)
        for (int gate = 0; gate < gates; gate++)
            for (int64_t unit = 0; unit < units; unit++)
                packed[((unit / panel * gates + gate) * depth + k) * panel + unit % panel] = *from++;
    ir_type type = ir_type_of(IR_FLOAT32, 1, &count);
    return narrow_to_half(context, plan->options, ir_constant(context, &type, packed));
}

/* Other activations, and weights that arrive at run time, go to the library. */
bool recurrent_takes(const ir_node *node) {
    const ir_value *projection = ir_input(node, RT_CELL_PROJECTION);
    return kernel_gives_floats(node) && !ir_find_attribute(node, "activations") && ir_input(node, RT_CELL_R)->data &&
           (!projection || projection->data);
}

static bool is_all_zeros(const ir_value *value) {
    while (ir_has_class(value->producer, IR_CLASS_VIEW)) value = ir_input(value->producer, 0);
    for (int64_t i = 0; value->data && i < kernel_largest(value); i++)
        if (ir_constant_number(value, i) != 0) return false;
    return value->data != NULL;
}

/* Scratch has two states, if lengths keep them out of y; then what waits for a step's second product. */
static int64_t scratch_bytes(const ir_node *node) {
    int64_t state = ir_type_bytes(&node->outputs[1]->type), bytes = ir_input(node, RT_CELL_LENGTHS) ? 2 * state : 0;
    if (ir_input(node, RT_CELL_PROJECTION)) return bytes + ir_type_bytes(&node->outputs[2]->type);
    return bytes + (ir_recurrent_gates(node) == 3 && !ir_int(node, "linear_before_reset") ? 2 * state : 0);
}

void recurrent_select(kernel_plan *plan) {
    const ir_node *node = plan->anchor;
    ir_value *x = ir_input(node, RT_CELL_X), *r = ir_input(node, RT_CELL_R), *h = ir_input(node, RT_CELL_H);
    ir_value *projection = ir_input(node, RT_CELL_PROJECTION);
    int gates = ir_recurrent_gates(node);
    kernel_read(plan, "x", x, KERNEL_DENSE_ROWS);
    kernel_read(plan, "r", pack(plan, r, gates), KERNEL_DENSE);
    kernel_read(plan, "h", h, KERNEL_DENSE_ROWS);
    kernel_read(plan, "c", ir_input(node, RT_CELL_C), KERNEL_DENSE_ROWS);
    kernel_read(plan, "reset_bias", ir_input(node, RT_CELL_RESET_BIAS), KERNEL_ANY_STRIDES);
    kernel_read(plan, "peepholes", ir_input(node, RT_CELL_PEEPHOLES), KERNEL_ANY_STRIDES);
    kernel_read(plan, "lengths", ir_input(node, RT_CELL_LENGTHS), KERNEL_ANY_STRIDES);
    kernel_read(plan, "projection", projection ? pack(plan, projection, 1) : NULL, KERNEL_DENSE);
    kernel_read(plan, "projection_bias", ir_input(node, RT_CELL_PROJECTION_BIAS), KERNEL_ANY_STRIDES);
    kernel_write(plan, "y", 0, KERNEL_DENSE_ROWS);
    kernel_write(plan, "last_h", 1, KERNEL_ANY_STRIDES);
    kernel_write(plan, "last_c", 2, KERNEL_ANY_STRIDES);
    kernel_set_int(plan, "gate_count", gates);
    kernel_set_int(plan, "starts_at_zero", is_all_zeros(h));
    kernel_set_int(plan, "panel", KERNEL_PANEL);
    int64_t weights = kernel_largest(r) + (projection ? kernel_largest(projection) : 0);
    plan->flops = size_high(size_multiply(ir_type_span(&x->type, 0, 2), size_of(2 * weights)));
    plan->scratch_bytes = scratch_bytes(node);
    plan->can_fail = ir_input(node, RT_CELL_LENGTHS) != NULL;
    plan->template_name = "recurrent";
    plan->has_tasks = true;
    plan->fit = tile_offer_heights;
}
