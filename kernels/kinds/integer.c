#include "kernels/kinds/integer.h"

#include "kernels/kinds/kinds.h"

void integer_plan(kernel_plan *plan) {
    kernel_set_int(plan, "is_compact", plan->options->optimize_size);
    plan->element = IR_FLOAT32;
    plan->has_tasks = true;
    for (int i = 0; i < plan->options->targets.count; i++) {
        const kernel_target *target = plan->options->targets.items[i];
        const int64_t patch[] = {target->dot.patch_bytes, target->dot.patch_bias, target->dot.patch_groups,
                                 target->dot.pairs_rows};
        kernel_set_for(plan, target, ir_ints_attribute(plan->context, "patch_form", IR_COUNT(patch), patch));
        kernel_set_for(plan, target, ir_int_attribute(plan->context, "has_shorts", target->has_shorts));
    }
}

bool integer_gathers(const window_shape *shape) {
    bool gathers = !shape->is_pointwise || shape->channels.constant % INTEGER_GROUP;
    for (const window_axis *axis = shape->axes; axis < shape->axes + shape->count; axis++)
        gathers |= axis->stride != 1 || !size_equal(axis->input, axis->output);
    return gathers;
}

static bool pools_bytes(const ir_node *node) {
    const ir_type *y = &node->outputs[0]->type;
    return (y->dtype == IR_INT8 || y->dtype == IR_UINT8) && size_is_constant(y->dims[y->rank - 1]);
}

const kernel_kind kernel_integer_kinds[] = {
    {.ops = " aotc.IntegerConv ",
     .takes = kernel_gives_floats,
     .select = integer_select_convolution,
     .takes_epilogue = true},
    {.ops = " aotc.IntegerConv ", .select = integer_select_convolution},
    {.ops = " aotc.IntegerMatMul ",
     .takes = kernel_gives_floats,
     .select = integer_select_tensors,
     .takes_epilogue = true},
    {.ops = " aotc.IntegerMatMul ", .select = integer_select_tensors},
    {.ops = " aotc.BinaryConv ", .select = integer_select_binary, .takes_epilogue = true},
    {.ops = " aotc.MaxPool ", .takes = pools_bytes, .select = integer_select_max_pool},
    {.ops = " aotc.Dequantize ", .select = integer_select_map, .takes_epilogue = true},
    {.ops = " aotc.Quantize aotc.IntegerArithmetic aotc.Lookup ", .select = integer_select_map},
    {0},
};
