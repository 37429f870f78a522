/* The kernels that keep a stream's history. */
#include "kernels/kinds/kinds.h"
#include "kernels/kinds/layer.h"

/* The memory plan puts y where the ring is. */
static void select_append(kernel_plan *plan) {
    kernel_read(plan, "x", ir_input(plan->anchor, 1), KERNEL_ANY_STRIDES);
    kernel_write(plan, "y", 0, KERNEL_ANY_STRIDES);
    kernel_set_size(plan, "position", ir_size_at(plan->anchor, "position", 0));
    plan->template_name = "append";
}

const kernel_kind kernel_stream_kinds[] = {
    {.ops = " aotc.Append ", .select = select_append},
    {.ops = " aotc.Layer ", .select = layer_select},
    {0},
};
