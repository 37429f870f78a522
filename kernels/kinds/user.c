/* Users' operators that come with a kernel template. What the template calls tells what it is able to do. */
#include <limits.h>

#include "kernels/kinds/kinds.h"
#include "script/binding.h"

static bool has_template(const ir_node *node) {
    return script_operator_of(node->op) && script_operator_of(node->op)->kernel;
}

static bool runs_epilogues(const ir_node *node) {
    const char *text = has_template(node) ? script_operator_of(node->op)->kernel : "";
    return node->output_count == 1 && (strstr(text, "y:store(") || strstr(text, "store_tile("));
}

/* The inputs of a list are numbered from 1. */
static const char *operand_name(ir_context *context, const ir_op *op, int input) {
    const char *name = ir_input_name(context, op, input);
    if (ir_input_arity(op).most != INT_MAX) return name;
    int first = input;
    while (first > 0 && strcmp(ir_input_name(context, op, first - 1), name) == 0) first--;
    bool is_listed = strcmp(ir_input_name(context, op, input + 1), name) == 0;
    return is_listed ? ir_format(context, "%s%d", name, input - first + 1) : name;
}

static void select_template(kernel_plan *plan) {
    ir_context *context = plan->context;
    const ir_node *node = plan->anchor;
    const script_operator *defined = script_operator_of(node->op);
    int dense_axes = defined->takes_strides ? KERNEL_ANY_STRIDES : KERNEL_DENSE;
    if (dense_axes == KERNEL_DENSE && ir_op_attribute(node->op, SCRIPT_ROW_RANK))
        dense_axes = (int)ir_int(node, SCRIPT_ROW_RANK);
    for (int i = 0; i < node->input_count; i++) {
        kernel_read(plan, operand_name(context, node->op, i), ir_input(node, i), dense_axes);
        if (ir_input(node, i)) plan->flops += kernel_largest(ir_input(node, i)) * 8;
    }
    for (int i = 0; i < node->output_count; i++)
        kernel_write(plan, i ? ir_format(context, "y%d", i + 1) : "y", i, dense_axes);
    plan->template_name = "custom";
    plan->template_text = defined->kernel;
    kernel_set(plan, ir_string_attribute(context, "template_file", defined->kernel_file));
    plan->has_tasks = strstr(defined->kernel, "each_task") != NULL;
    plan->can_fail = strstr(defined->kernel, "RT_ERROR_") != NULL;
    plan->scratch_bytes = defined->library.scratch_bytes(node);
}

const kernel_kind kernel_user_kinds[] = {
    {.takes = runs_epilogues, .select = select_template, .takes_epilogue = true},
    {.takes = has_template, .select = select_template},
    {0},
};
