/* Slice. In canonical form it has all its inputs, which are known, with the axes in order and the ends clamped. */
#include "runtime_min/ops/slice.h"

#include <inttypes.h>

#include "ir/eval/symbolic.h"
#include "ir/infer.h"

enum { STARTS = 1, ENDS, AXES, STEPS };

/* One axis of a Slice. Once clamped, an end of -1 lies before the first element. */
typedef struct {
    ir_size start, end;
    int64_t step;
} span;

static ir_size clamp_position(ir_size position, ir_size dim, ir_size low, ir_size high) {
    if (size_high(position) < -size_high(dim)) return size_min(low, high);
    if (size_low(position) > size_high(dim)) return high;
    ir_size is_negative = size_min(size_max(size_negate(position), size_of(0)), size_of(1));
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

/* Checks the lists' lengths, and returns that length. */
static int read_axes(ir_builder *builder, const ir_node *node, int64_t *axes) {
    int rank = ir_input_type(node, 0)->rank;
    ir_size count = ir_type_count(ir_input_type(node, STARTS));
    for (int input = STARTS; input < node->input_count; input++) {
        ir_check_dtype(builder, node, input, IR_INDEX_TYPES);
        if (ir_input(node, input) && !size_equal(ir_type_count(ir_input_type(node, input)), count))
            ir_node_fail(builder->context, node, "starts, ends, axes and steps differ in length");
    }
    if (!size_is_constant(count) || count.constant > rank)
        ir_node_fail(builder->context, node, "it has %s starts for %d axes", size_text(builder->context, count), rank);
    for (int i = 0; i < rank; i++) axes[i] = i;
    ir_input_ints(builder, node, AXES, rank, axes);
    ir_check_axes(builder, node, (int)count.constant, axes, rank);
    return (int)count.constant;
}

/* One element of a list, as a scalar. An omitted list holds ones. */
static ir_value *element(ir_builder *builder, ir_value *list, int index) {
    return list ? ir_build_element(builder, list, index) : ir_scalar(builder->context, IR_INT64, 1);
}

/* Takes the elements at the indices that a library call lists as the model runs. */
static ir_value *gather_span(ir_builder *builder, const ir_node *node, ir_value *x, int index, int axis) {
    ir_value *bounds[] = {element(builder, ir_input(node, STARTS), index),
                          element(builder, ir_input(node, ENDS), index),
                          element(builder, ir_input(node, STEPS), index)};
    ir_attribute length = ir_sizes_attribute(builder->context, "length", 1, &x->type.dims[axis]);
    ir_attribute along = ir_int_attribute(builder->context, "axis", axis);
    ir_value *indices = ir_build(builder, "aotc.SliceIndices", IR_COUNT(bounds), bounds, 1, &length);
    return ir_build(builder, "Gather", 2, (ir_value *[]){x, indices}, 1, &along);
}

/* One element of a list, if it is known even where the others are not. */
static bool known_element(ir_builder *builder, ir_value *list, int index, ir_size *size) {
    if (!ir_is_known(list)) return ir_as_size(builder->context, element(builder, list, index), size);
    *size = ir_known_size(list, index);
    return true;
}

/* Sets the spans of the axes that the node names; the steps of the others stay 0. An axis whose span is only known at
 * run time is cut by a Gather in front of the node. */
static void read_spans(ir_builder *builder, ir_node *node, span *spans) {
    const ir_size longest = size_of(IR_MAX_TENSOR_BYTES), shortest = size_of(-IR_MAX_TENSOR_BYTES);
    int64_t axes[IR_MAX_RANK];
    int count = read_axes(builder, node, axes);
    for (int i = 0; i < count; i++) {
        ir_size start, end, step = size_of(1);
        bool is_known = known_element(builder, ir_input(node, STARTS), i, &start) &&
                        known_element(builder, ir_input(node, ENDS), i, &end) &&
                        (!ir_input(node, STEPS) || known_element(builder, ir_input(node, STEPS), i, &step));
        if (size_is(step, 0)) ir_node_fail(builder->context, node, "the step on axis %" PRId64 " is 0", axes[i]);
        if (is_known && size_is_constant(end)) end.constant = rt_slice_end(end.constant, step.constant);
        if (is_known && size_is_constant(step))
            spans[axes[i]] = (span){start, end, size_max(size_min(step, longest), shortest).constant};
        else
            ir_node_set_input(node, 0, gather_span(builder, node, ir_input(node, 0), i, (int)axes[i]));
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

static ir_value *fold_slice(ir_builder *builder, ir_node *node) {
    return size_is(ir_input_type(node, AXES)->dims[0], 0) ? ir_input(node, 0) : ir_fold_sizes(builder, node);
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

static void infer_indices(ir_builder *builder, ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        ir_check_dtype(builder, node, i, IR_INDEX_TYPES);
        ir_infer_scalar(builder, node, i);
    }
    if (ir_find_attribute(node, "length")->count != 1 || size_high(ir_size_at(node, "length", 0)) < 0)
        ir_node_fail(builder->context, node, "length must be one size");
    ir_size count =
        size_new_symbol(builder->context, "slice", 0, size_high(ir_size_at(node, "length", 0)), 1, SIZE_FROM_DATA);
    node->outputs[0]->type = (ir_type){IR_INT64, 1, {count}};
}

const ir_op ir_slice_ops[] = {
    {"Slice", "x starts ends axes? steps?", NULL, IR_CLASS_VIEW, infer_slice, evaluate_slice, .fold = fold_slice},
    {"aotc.SliceIndices", "start end step", IR_ATTRIBUTES({"length", IR_SIZES, .required = true}), IR_CLASS_LIBRARY,
     infer_indices, .library = &(const ir_library_function){"rt_slice_indices", rt_slice_indices, NULL}},
    {0},
};
