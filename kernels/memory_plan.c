#include "kernels/memory_plan.h"

#include <assert.h>

const kernel_view *memory_view(memory_plan *plan, const ir_value *value) {
    assert(value->id < plan->value_count);
    kernel_view *view = &plan->views[value->id];
    if (!view->buffer) {
        assert(ir_is_known(value));
        view->buffer = IR_NEW(plan->context, kernel_buffer);
        ir_dense_strides(&value->type, view->strides);
        *view->buffer = (kernel_buffer){KERNEL_IN_KNOWN, .known = value};
    }
    return view;
}
