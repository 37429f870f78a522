/* Kernels that look elements up in tables, and the call of a plain C function. */
#include "ir/attribute.h"
#include "ir/text/c_literal.h"
#include "kernels/kinds/kinds.h"

/* Whether the indices are constants from 0 to less than the dimension, so that they need no check as the model runs. */
static bool are_inside(const ir_value *indices, ir_size dim) {
    for (int64_t i = 0, count = indices->data ? kernel_largest(indices) : 0; i < count; i++)
        if ((uint64_t)ir_known_size(indices, i).constant >= (uint64_t)ir_max(size_low(dim), 0)) return false;
    return indices->data != NULL;
}

/* Returns whether the indices are known to be inside. */
static bool select_lookup(kernel_plan *plan, const char *template_name, int x_strides) {
    const ir_node *node = plan->anchor;
    bool is_safe = are_inside(ir_input(node, 1), ir_input(node, 0)->type.dims[ir_int(node, "axis")]);
    kernel_read(plan, "x", ir_input(node, 0), x_strides);
    kernel_read(plan, "indices", ir_input(node, 1), KERNEL_DENSE);
    kernel_write(plan, "y", 0, KERNEL_ANY_STRIDES);
    kernel_set_int(plan, "checks_indices", !is_safe);
    plan->template_name = template_name;
    plan->has_tasks = true;
    plan->flops = 8 * kernel_largest(node->outputs[0]);
    if (is_safe || (!ir_is(node, "Gather") && !ir_input(node, 1)->data))
        kernel_allow_bands_by_table(plan, ir_input(node, 1));
    return is_safe;
}

static void select_gather(kernel_plan *plan) {
    plan->can_fail = !select_lookup(plan, "gather", KERNEL_ANY_STRIDES);
    if (plan->element != IR_FLOAT32) plan->element = IR_UNTYPED;
}

/* Rows that are each read many times are worth a copy that makes them dense. */
static void select_interpolate(kernel_plan *plan) {
    bool grows = kernel_largest(plan->anchor->outputs[0]) >= 2 * kernel_largest(ir_input(plan->anchor, 0));
    select_lookup(plan, "interpolate", grows ? KERNEL_DENSE_ROWS : KERNEL_ANY_STRIDES);
    kernel_read(plan, "weights", ir_input(plan->anchor, 2), KERNEL_DENSE);
}

/* Gives the template attribute1, attribute2, ...: each a list of numbers, or a quoted string. */
static void describe_attributes(kernel_plan *plan) {
    ir_context *context = plan->context;
    int count;
    const rt_attribute *values = ir_call_attributes(context, plan->anchor, &count);
    const char **fields = IR_NEW_ARRAY(context, const char *, count);
    for (int i = 0; i < count; i++) {
        const char *name = ir_format(context, "attribute%d", i + 1);
        const ir_attribute *stated = ir_find_attribute(plan->anchor, plan->anchor->op->attributes[i].name);
        fields[i] = values[i].text ? "text" : values[i].floats ? "floats" : "ints";
        if (values[i].text)
            kernel_set(plan, ir_string_attribute(context, name, ir_c_string_literal(context, values[i].text)));
        else if (values[i].floats)
            kernel_set(plan, (ir_attribute){name, IR_FLOATS, values[i].count, .floats = values[i].floats});
        else if (stated && stated->kind == IR_SIZES)
            kernel_set_sizes(plan, name, stated->count, stated->sizes);
        else
            kernel_set(plan, (ir_attribute){name, IR_INTS, values[i].count, .ints = values[i].ints});
    }
    kernel_set(plan, (ir_attribute){"attribute_fields", IR_STRINGS, count, .strings = fields});
}

/* Tells the template, for each result, the axes whose dimensions the function sets, as bits. */
static void describe_tensors(kernel_plan *plan) {
    ir_context *context = plan->context;
    const ir_node *node = plan->anchor;
    int64_t *set_axes = IR_NEW_ARRAY(context, int64_t, node->output_count);
    for (int i = 0; i < node->input_count; i++)
        kernel_read(plan, ir_format(context, "input%d", i + 1), ir_input(node, i), KERNEL_DENSE);
    for (int i = 0; i < node->output_count; i++) {
        kernel_write(plan, ir_format(context, "output%d", i + 1), i, KERNEL_DENSE);
        for (int axis = 0; axis < node->outputs[i]->type.rank; axis++)
            if (ir_node_sets_dimension(node, i, axis)) set_axes[i] |= 1 << axis;
    }
    kernel_set_int(plan, "input_count", node->input_count);
    kernel_set(plan, ir_ints_attribute(context, "set_axes", node->output_count, set_axes));
}

static void select_call(kernel_plan *plan) {
    const ir_library_function *function = plan->anchor->op->library;
    plan->template_name = "call";
    plan->element = IR_UNTYPED;
    plan->can_fail = true;
    plan->scratch_bytes = function->scratch_bytes ? function->scratch_bytes(plan->anchor) : 0;
    describe_tensors(plan);
    describe_attributes(plan);
    kernel_set(plan, ir_string_attribute(plan->context, "callee", function->name));
    kernel_set_int(plan, "has_scratch", plan->scratch_bytes > 0);
}

static bool is_call(const ir_node *node) {
    return node->op->library != NULL;
}

const kernel_kind kernel_lookup_kinds[] = {
    {.ops = " Gather ", .takes = kernel_gives_floats, .select = select_gather, .takes_epilogue = true},
    {.ops = " Gather ", .select = select_gather},
    {.ops = " aotc.Interpolate ", .select = select_interpolate, .takes_epilogue = true},
    {.ops = " aotc.Forest ", .select = forest_select},
    {.takes = is_call, .select = select_call},
    {0},
};
