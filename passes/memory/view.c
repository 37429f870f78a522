#include "passes/memory/view.h"

#include "ir/broadcast.h"

kernel_view view_dense(kernel_buffer *buffer, const ir_type *type) {
    kernel_view view = {.buffer = buffer};
    ir_dense_strides(type, view.strides);
    return view;
}

bool view_is_dense(const kernel_view *view, const ir_type *type, int axes) {
    ir_size stride = size_of(1);
    for (int axis = type->rank - 1; axis >= 0 && axis >= type->rank - axes; axis--) {
        if (!size_is(type->dims[axis], 1) && !size_equal(view->strides[axis], stride)) return false;
        stride = size_multiply(stride, type->dims[axis]);
    }
    return true;
}

bool view_equal(const kernel_view *a, const kernel_view *b, const ir_type *type) {
    for (int axis = 0; axis < type->rank; axis++)
        if (!size_is(type->dims[axis], 1) && !size_equal(a->strides[axis], b->strides[axis])) return false;
    return a->buffer == b->buffer && size_equal(a->offset, b->offset);
}

/* A run of axes that one stride walks. */
typedef struct {
    ir_size extent, stride;
} run;

/* Fills in the runs, the innermost first, and returns their count, which is at least 1. */
static int find_runs(const kernel_view *view, const ir_type *type, run *runs) {
    int count = 0;
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        if (size_is(type->dims[axis], 1)) continue;
        run *inner = count ? &runs[count - 1] : NULL;
        if (inner && size_equal(view->strides[axis], size_multiply(inner->stride, inner->extent)))
            inner->extent = size_multiply(inner->extent, type->dims[axis]);
        else
            runs[count++] = (run){type->dims[axis], view->strides[axis]};
    }
    if (!count) runs[count++] = (run){size_of(1), size_of(1)};
    return count;
}

/* Possible when no new axis straddles two runs. */
static bool reshape(const kernel_view *from, const ir_type *from_type, const ir_type *type, kernel_view *to) {
    run runs[IR_MAX_RANK];
    int count = find_runs(from, from_type, runs), current = 0;
    ir_size covered = size_of(1);
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        to->strides[axis] = size_multiply(runs[current].stride, covered);
        covered = size_multiply(covered, type->dims[axis]);
        if (current + 1 < count && size_equal(covered, runs[current].extent)) {
            current++;
            covered = size_of(1);
        }
    }
    return current + 1 == count;
}

static void slice(const ir_node *node, kernel_view *view) {
    ir_size starts[IR_MAX_RANK];
    int64_t steps[IR_MAX_RANK];
    ir_slice_ranges(node, starts, steps);
    const ir_type *type = &node->outputs[0]->type;
    for (int axis = 0; axis < type->rank; axis++) {
        view->offset = size_add(view->offset, size_multiply(starts[axis], view->strides[axis]));
        if (size_high(type->dims[axis]) > 1)
            view->strides[axis] = size_multiply(view->strides[axis], size_of(steps[axis]));
    }
}

/* A dimension that turns out to be 1 as the model runs is repeated too. */
static ir_size expanded_stride(ir_context *context, ir_size stride, ir_size from, ir_size to) {
    if (size_is(from, 1)) return size_of(0);
    if (!ir_may_stretch(context, from, to)) return stride;
    return size_multiply(stride, size_max(size_min(size_subtract(from, size_of(1)), size_of(1)), size_of(0)));
}

bool view_forward(const ir_node *node, const kernel_view *input, kernel_view *result) {
    const ir_type *from = &ir_input(node, 0)->type, *type = &node->outputs[0]->type;
    *result = *input;
    if (ir_is(node, "Reshape")) return reshape(input, from, type, result);
    if (ir_is(node, "Slice")) slice(node, result);
    for (int axis = 0; axis < type->rank; axis++) {
        int source = axis - (type->rank - from->rank);
        if (ir_is(node, "Transpose")) result->strides[axis] = input->strides[ir_int_at(node, "perm", axis)];
        if (ir_is(node, "Expand"))
            result->strides[axis] = source < 0 ? size_of(0)
                                               : expanded_stride(node->graph->context, input->strides[source],
                                                                 from->dims[source], type->dims[axis]);
    }
    return true;
}

bool view_backward(const ir_node *node, const kernel_view *result, kernel_view *input) {
    const ir_type *type = &node->outputs[0]->type;
    *input = *result;
    if (ir_is(node, "Reshape")) return reshape(result, type, &ir_input(node, 0)->type, input);
    if (!ir_is(node, "Transpose")) return false;
    for (int axis = 0; axis < type->rank; axis++) input->strides[ir_int_at(node, "perm", axis)] = result->strides[axis];
    return true;
}
