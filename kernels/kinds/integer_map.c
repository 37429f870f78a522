/* The operators on bytes that go element by element. */
#include "kernels/kinds/integer.h"

void integer_select_map(kernel_plan *plan) {
    static const char *const names[] = {"a", "b", "c"};
    for (int i = 0; i < plan->anchor->input_count; i++) {
        bool is_table = i == 1 && ir_is(plan->anchor, "aotc.Lookup");
        kernel_read(plan, is_table ? "entries" : names[i], ir_input(plan->anchor, i), is_table);
        if (!is_table) kernel_allow_bands(plan, names[i], KERNEL_SAME_ROWS);
    }
    kernel_write(plan, "y", 0, KERNEL_ANY_STRIDES);
    plan->template_name = "integer_map";
    plan->element = IR_FLOAT32;
    plan->has_tasks = plan->is_elementwise = true;
    plan->flops = 8 * kernel_largest(plan->anchor->outputs[0]);
}
