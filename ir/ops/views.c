/* The operators that only renumber elements. In canonical form Reshape's and Expand's second input is the result's
 * shape, Transpose states its permutation, and Slice has all its inputs, with the axes in order. */
#include <inttypes.h>

#include "ir/infer.h"
#include "ir/symbolic.h"

/* A type with the first input's elements and the dimensions that the second input holds. */
static ir_type stated_shape(ir_builder *builder, const ir_node *node) {
    ir_type type = {.dtype = ir_input_type(node, 0)->dtype};
    ir_check_result_rank(builder, node, ir_type_count(&ir_known_input(builder, node, 1)->type).constant);
    type.rank = ir_input_sizes(builder, node, 1, IR_MAX_RANK, type.dims);
    return type;
}

static _Noreturn void fail_reshape(ir_context *context, const ir_node *node, const ir_type *wanted) {
    ir_shape_conflict(context, node, "%s cannot become %s", ir_type_text(context, ir_input_type(node, 0)),
                      ir_type_text(context, wanted));
}

/* The dimension that makes up the count. Dimensions that the shapes share are left out, as they may be 0. */
static ir_size missing_dimension(const ir_type *input, ir_type rest) {
    ir_size count = size_of(1);
    for (int axis = 0; axis < input->rank; axis++) {
        int twin = 0;
        while (twin < rest.rank && !size_equal(rest.dims[twin], input->dims[axis])) twin++;
        if (twin < rest.rank)
            rest.dims[twin] = size_of(1);
        else
            count = size_multiply(count, input->dims[axis]);
    }
    return size_divide(count, ir_type_count(&rest));
}

static void infer_reshape(ir_builder *builder, ir_node *node) {
    ir_context *context = builder->context;
    const ir_type *input = ir_input_type(node, 0), stated = stated_shape(builder, node);
    ir_type result = stated;
    int open_axis = -1;
    for (int axis = 0; axis < result.rank; axis++) {
        if (size_is(stated.dims[axis], 0) && !ir_int(node, "allowzero")) {
            if (axis >= input->rank) fail_reshape(context, node, &stated);
            result.dims[axis] = input->dims[axis];
        } else if (size_is(stated.dims[axis], -1) && open_axis < 0) {
            open_axis = axis;
            result.dims[axis] = size_of(1);
        }
        if (size_high(result.dims[axis]) < 0) fail_reshape(context, node, &stated);
    }
    if (open_axis >= 0) result.dims[open_axis] = missing_dimension(input, result);
    if (!ir_require_equal(builder, ir_type_count(input), ir_type_count(&result))) fail_reshape(context, node, &stated);
    ir_set_attribute(context, node, ir_int_attribute(context, "allowzero", size_is(ir_type_count(&result), 0)));
    ir_infer_set_sizes(builder, node, 1, result.rank, result.dims);
    node->outputs[0]->type = result;
}

static ir_value *fold_reshape(ir_builder *builder, ir_node *node) {
    const ir_type *type = &node->outputs[0]->type;
    const void *data = ir_input(node, 0)->data;
    return data && ir_type_is_static(type) ? ir_constant(builder->context, type, data) : ir_fold_sizes(builder, node);
}

static void evaluate_reshape(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    if (ir_tensor_count(outputs) != ir_tensor_count(inputs)) fail_reshape(context, node, &outputs->type);
    ir_tensor_copy(outputs, 0, inputs, 0, ir_tensor_count(outputs));
}

static void infer_transpose(ir_builder *builder, ir_node *node) {
    const ir_type *input = ir_input_type(node, 0);
    const ir_attribute *stated = ir_find_attribute(node, "perm");
    if (stated && stated->count == 0) stated = NULL;
    if (stated && stated->count != input->rank)
        ir_node_fail(builder->context, node, "perm has %d axes, but the input is %s", stated->count,
                     ir_type_text(builder->context, input));
    int64_t permutation[IR_MAX_RANK] = {0};
    for (int axis = 0; axis < input->rank; axis++) permutation[axis] = stated ? stated->ints[axis] : -1 - axis;
    ir_check_axes(builder, node, input->rank, permutation, input->rank);
    ir_set_attribute(builder->context, node, ir_ints_attribute(builder->context, "perm", input->rank, permutation));
    ir_type *result = &node->outputs[0]->type;
    *result = *input;
    for (int axis = 0; axis < input->rank; axis++) result->dims[axis] = input->dims[permutation[axis]];
}

static void evaluate_transpose(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context;
    ir_tensor_transpose_into(outputs, inputs, ir_find_attribute(node, "perm")->ints);
}

static void infer_expand(ir_builder *builder, ir_node *node) {
    ir_type *result = &node->outputs[0]->type;
    *result = stated_shape(builder, node);
    ir_broadcast(builder, node, result, ir_input_type(node, 0), ir_input_type(node, 0)->rank);
    ir_infer_set_sizes(builder, node, 1, result->rank, result->dims);
}

static void evaluate_expand(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context, (void)node;
    ir_tensor_expand_into(outputs, inputs);
}

enum { STARTS = 1, ENDS, AXES, STEPS };

/* One axis of a Slice. Once clamped, an end of -1 lies before the first element. */
typedef struct {
    ir_size start, end;
    int64_t step;
} span;

static ir_size clamp_position(ir_size position, ir_size dim, ir_size low, ir_size high) {
    if (size_high(position) < -size_high(dim)) return size_min(low, high);
    if (size_low(position) > size_high(dim)) return high;
    ir_size is_negative = size_min(size_max(size_subtract(size_of(0), position), size_of(0)), size_of(1));
    return size_min(size_max(size_add(position, size_multiply(is_negative, dim)), low), high);
}

static span clamp_span(span stated, ir_size dim) {
    ir_size shift = size_of(stated.step < 0 ? -1 : 0), last = size_add(dim, shift);
    return (span){clamp_position(stated.start, dim, size_of(0), last), clamp_position(stated.end, dim, shift, last),
                  stated.step};
}

static ir_size span_length(span clamped) {
    ir_size length = size_divide_up(size_subtract(clamped.end, clamped.start), size_of(clamped.step));
    return size_max(length, size_of(0));
}

/* The clamped span in ONNX's terms, unless those would not provably clamp to the same. */
static span canonical_span(span stated, ir_size dim) {
    span clamped = clamp_span(stated, dim), written = clamped;
    if (size_low(written.end) < 0) written.end = size_subtract(written.end, dim);
    span again = clamp_span(written, dim);
    return size_equal(again.start, clamped.start) && size_equal(again.end, clamped.end) ? written : stated;
}

/* Sets the spans of the axes that the node names; the steps of the others stay 0. */
static void read_spans(ir_builder *builder, const ir_node *node, span *spans) {
    const int64_t longest = IR_MAX_TENSOR_BYTES;
    int rank = ir_input_type(node, 0)->rank;
    ir_size starts[IR_MAX_RANK], ends[IR_MAX_RANK];
    int64_t axes[IR_MAX_RANK], steps[IR_MAX_RANK];
    for (int i = 0; i < rank; i++) axes[i] = i, steps[i] = 1;
    int count = ir_input_sizes(builder, node, STARTS, rank, starts);
    if (ir_input_sizes(builder, node, ENDS, rank, ends) != count ||
        (ir_input(node, AXES) && ir_input_ints(builder, node, AXES, rank, axes) != count) ||
        (ir_input(node, STEPS) && ir_input_ints(builder, node, STEPS, rank, steps) != count))
        ir_node_fail(builder->context, node, "starts, ends, axes and steps differ in length");
    ir_check_axes(builder, node, count, axes, rank);
    for (int i = 0; i < count; i++) {
        if (steps[i] == 0) ir_node_fail(builder->context, node, "the step on axis %" PRId64 " is 0", axes[i]);
        spans[axes[i]] = (span){starts[i], ends[i],
                                steps[i] > longest    ? longest
                                : steps[i] < -longest ? -longest
                                                      : steps[i]};
    }
}

static void infer_slice(ir_builder *builder, ir_node *node) {
    span spans[IR_MAX_RANK] = {0};
    read_spans(builder, node, spans);
    ir_type *result = &node->outputs[0]->type;
    *result = *ir_input_type(node, 0);
    ir_size lists[STEPS + 1][IR_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < result->rank; axis++) {
        if (spans[axis].step == 0) continue;
        span canonical = canonical_span(spans[axis], result->dims[axis]);
        result->dims[axis] = span_length(clamp_span(canonical, result->dims[axis]));
        lists[STARTS][count] = canonical.start;
        lists[ENDS][count] = canonical.end;
        lists[AXES][count] = size_of(axis);
        lists[STEPS][count++] = size_of(canonical.step);
    }
    for (int input = STEPS; input >= STARTS; input--) ir_infer_set_sizes(builder, node, input, count, lists[input]);
}

void ir_slice_ranges(const ir_node *slice, ir_size *starts, int64_t *steps) {
    const ir_type *input = ir_input_type(slice, 0);
    for (int axis = 0; axis < input->rank; axis++) starts[axis] = size_of(0), steps[axis] = 1;
    for (int i = 0; i < ir_input_type(slice, AXES)->dims[0].constant; i++) {
        int64_t axis = ir_known_size(ir_input(slice, AXES), i).constant;
        span stated = {ir_known_size(ir_input(slice, STARTS), i), size_of(0),
                       ir_known_size(ir_input(slice, STEPS), i).constant};
        starts[axis] = clamp_span(stated, input->dims[axis]).start;
        steps[axis] = stated.step;
    }
}

static void evaluate_slice(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context, (void)node;
    int64_t strides[IR_MAX_RANK], offset = 0;
    ir_tensor_broadcast_strides(inputs, inputs->type.rank, strides);
    for (int i = 0; i < ir_tensor_count(&inputs[AXES]); i++) {
        int axis = (int)ir_tensor_get_integer(&inputs[AXES], i);
        span stated = {size_of(ir_tensor_get_integer(&inputs[STARTS], i)), size_of(0),
                       ir_tensor_get_integer(&inputs[STEPS], i)};
        offset += clamp_span(stated, inputs->type.dims[axis]).start.constant * strides[axis];
        strides[axis] *= ir_tensor_dim(outputs, axis) > 1 ? stated.step : 0;
    }
    ir_tensor_copy_strided(outputs, inputs, offset, strides);
}

const ir_op ir_view_ops[] = {
    {"Reshape", "x shape", IR_ATTRIBUTES({"allowzero", IR_INT, .number = 0}), IR_CLASS_VIEW, infer_reshape,
     evaluate_reshape, .fold = fold_reshape},
    {"Transpose", "x", IR_ATTRIBUTES({"perm", IR_INTS, .keeps_default = true}), IR_CLASS_VIEW, infer_transpose,
     evaluate_transpose, .fold = ir_fold_sizes},
    {"Expand", "x shape", NULL, IR_CLASS_VIEW, infer_expand, evaluate_expand, .fold = ir_fold_sizes},
    {"Slice", "x starts ends axes? steps?", NULL, IR_CLASS_VIEW, infer_slice, evaluate_slice, .fold = ir_fold_sizes},
    {0},
};
