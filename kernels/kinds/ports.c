/* The kernels at the model's edge: camera input, and those that call the caller's functions for rows. */
#include "kernels/kinds/kinds.h"
#include "runtime_min/image.h"

/* Scratch has seven lists as long as a row: each pixel's four neighbours, and the three numbers of its tap. By rows,
 * each plane's count of lines and its last two lines follow. */
static void select_image(kernel_plan *plan) {
    const ir_node *node = plan->anchor;
    int64_t padded = ir_round_up(size_high(ir_size_at(node, "size", 0)), KERNEL_PANEL);
    kernel_read(plan, "pixels", ir_input(node, 0), KERNEL_DENSE);
    kernel_read(plan, "chroma", ir_input(node, 1), KERNEL_DENSE);
    kernel_write(plan, "y", 0, KERNEL_ANY_STRIDES);
    kernel_set_int(plan, "padded", padded);
    kernel_set_int(plan, "leaves_bars", ir_int(node, "fit") >= RT_FIT_LETTERBOX);
    plan->scratch_bytes = 7 * padded * (int64_t)sizeof(uint32_t);
    plan->flops = 32 * kernel_largest(node->outputs[0]);
    plan->template_name = "image";
    plan->calls_for_rows = ir_int(node, "by_rows");
    plan->has_tasks = !plan->calls_for_rows;
    for (int plane = 0; plan->calls_for_rows && ir_input(node, plane); plane++)
        plan->scratch_bytes += 2 * ((int64_t)sizeof(int64_t) + size_high(ir_size_at(node, "strides", plane)));
    plan->is_sequential = ir_int(node, "is_channels_last");
    if (plan->is_sequential) kernel_allow_bands(plan, "y", KERNEL_SAME_ROWS);
}

/* The caller's function is taken to do some work on each element, so that a band need not be high to repay a call. */
static void fit_rows(kernel_plan *plan) {
    plan->cycles = 4 * (double)ir_type_most_elements(kernel_banded_type(plan));
}

/* The port itself is no part of a band: its rows are found from `first_row`. */
static void select_rows(kernel_plan *plan) {
    bool writes = ir_is(plan->anchor, "aotc.WriteRows");
    kernel_read(plan, "x", ir_input(plan->anchor, 0), KERNEL_DENSE);
    kernel_write(plan, "y", 0, KERNEL_DENSE);
    kernel_allow_bands(plan, writes ? "x" : "y", KERNEL_SAME_ROWS);
    plan->operands.items[writes].reach = (kernel_reach){0};
    plan->template_name = "port_rows";
    plan->element = IR_UNTYPED;
    plan->fit = fit_rows;
    plan->is_sequential = plan->calls_for_rows = true;
    plan->counts_input_rows = writes;
}

const kernel_kind kernel_port_kinds[] = {
    {.ops = " aotc.Image ", .select = select_image, .takes_epilogue = true},
    {.ops = " aotc.ReadRows aotc.WriteRows ", .select = select_rows},
    {0},
};
