/* The operators that copy elements to new places: Concat, Gather and Pad. */
#include <inttypes.h>

#include "ir/base/numbers.h"
#include "ir/eval/symbolic.h"
#include "ir/infer.h"

static void infer_concat(ir_builder *builder, ir_node *node) {
    ir_type *result = &node->outputs[0]->type;
    *result = *ir_input_type(node, 0);
    int joined = ir_infer_axis(builder, node, "axis", result->rank);
    for (int i = 1; i < node->input_count; i++) {
        ir_check_same_dtype(builder, node, 0, i);
        ir_check_rank(builder, node, i, result->rank, result->rank);
        for (int axis = 0; axis < result->rank; axis++) {
            ir_size dim = ir_input_type(node, i)->dims[axis];
            result->dims[axis] = axis == joined
                                     ? size_add(result->dims[axis], dim)
                                     : ir_unify(builder, node, result->dims[axis], dim, "the other dimensions");
        }
    }
}

static void evaluate_concat(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context;
    int axis = (int)ir_int(node, "axis"), rank = outputs->type.rank;
    int64_t rows = ir_tensor_span(outputs, 0, axis), width = ir_tensor_span(outputs, axis, rank), column = 0;
    for (const ir_tensor *part = inputs; part < inputs + node->input_count; part++) {
        int64_t count = ir_tensor_span(part, axis, rank);
        for (int64_t row = 0; count && row < rows; row++)
            ir_tensor_copy(outputs, row * width + column, part, row * count, count);
        column += count;
    }
}

static _Noreturn void fail_index(ir_context *context, const ir_node *node, int64_t index, ir_size dim) {
    ir_shape_conflict(context, node, "index %" PRId64 " is outside a dimension of %s", index, size_text(context, dim));
}

/* Constant indices are checked here. Where the dimension is constant too, none stays negative. */
static void check_indices(ir_builder *builder, ir_node *node, ir_size dim) {
    ir_tensor indices = ir_tensor_of(ir_input(node, 1));
    int64_t count = ir_tensor_count(&indices), lowest = 0, highest = -1;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = ir_tensor_get_integer(&indices, i);
        lowest = ir_min(index, lowest);
        highest = ir_max(index, highest);
    }
    if (!ir_require_at_least(builder, dim, size_add(size_of(highest), size_of(1))))
        fail_index(builder->context, node, highest, dim);
    if (!ir_require_at_least(builder, dim, size_negate(size_of(lowest))))
        fail_index(builder->context, node, lowest, dim);
    if (lowest == 0 || !size_is_constant(dim)) return;
    ir_tensor forward = ir_tensor_cast(builder->context, &indices, IR_INT64);
    for (int64_t *index = forward.data, i = 0; i < count; i++) index[i] += index[i] < 0 ? dim.constant : 0;
    ir_node_set_input(node, 1, ir_constant(builder->context, &forward.type, forward.data));
}

static void infer_gather(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 1, IR_INDEX_TYPES);
    const ir_type *table = ir_input_type(node, 0), *indices = ir_input_type(node, 1);
    int picked = ir_infer_axis(builder, node, "axis", table->rank);
    ir_check_result_rank(builder, node, table->rank - 1 + indices->rank);
    ir_type *result = &node->outputs[0]->type;
    *result = (ir_type){.dtype = table->dtype};
    for (int axis = 0; axis < table->rank; axis++) {
        if (axis != picked) result->dims[result->rank++] = table->dims[axis];
        for (int i = 0; axis == picked && i < indices->rank; i++) result->dims[result->rank++] = indices->dims[i];
    }
    if (ir_input(node, 1)->data) check_indices(builder, node, table->dims[picked]);
}

static void evaluate_gather(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    int axis = (int)ir_int(node, "axis");
    int64_t outer = ir_tensor_span(inputs, 0, axis), dim = ir_tensor_dim(inputs, axis);
    int64_t inner = ir_tensor_span(inputs, axis + 1, inputs->type.rank), count = ir_tensor_count(&inputs[1]);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = ir_tensor_get_integer(&inputs[1], i);
        if (index < -dim || index >= dim) fail_index(context, node, index, size_of(dim));
        for (int64_t row = 0; inner && row < outer; row++)
            ir_tensor_copy(outputs, (row * count + i) * inner, inputs, (row * dim + (index + dim) % dim) * inner,
                           inner);
    }
}

enum { PADS = 1, VALUE, AXES };

typedef enum { CONSTANT, REFLECT, EDGE, WRAP } pad_mode;

static pad_mode mode_of(ir_context *context, const ir_node *node) {
    return ir_check_choice(context, node, "mode", (const char *const[]){"constant", "reflect", "edge", "wrap", NULL});
}

/* What is left of a dimension once the negative pads have cropped it. */
static ir_size cropped(ir_size dim, ir_size before, ir_size after) {
    return size_add(dim, size_add(size_min(before, size_of(0)), size_min(after, size_of(0))));
}

static void read_pads(ir_builder *builder, const ir_node *node, ir_size *pads) {
    int rank = ir_input_type(node, 0)->rank;
    int64_t axes[IR_MAX_RANK];
    ir_size stated[2 * IR_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) axes[axis] = axis;
    int count = ir_input(node, AXES) ? ir_input_ints(builder, node, AXES, rank, axes) : rank;
    ir_check_axes(builder, node, count, axes, rank);
    if (ir_input_sizes(builder, node, PADS, 2 * rank, stated) != 2 * count)
        ir_node_fail(builder->context, node, "pads must have %d elements, two for each axis", 2 * count);
    for (int i = 0; i < 2 * count; i++) {
        if (size_low(stated[i]) < -IR_MAX_TENSOR_BYTES || size_high(stated[i]) > IR_MAX_TENSOR_BYTES)
            ir_node_fail(builder->context, node, "a pad of %s is too large", size_text(builder->context, stated[i]));
        pads[i / count * rank + axes[i % count]] = stated[i];
    }
}

/* In canonical form the pads cover every axis, and only a constant border has a value. */
static void infer_pad(ir_builder *builder, ir_node *node) {
    ir_type *result = &node->outputs[0]->type;
    *result = *ir_input_type(node, 0);
    ir_size pads[2 * IR_MAX_RANK] = {0};
    read_pads(builder, node, pads);
    ir_infer_set_sizes(builder, node, PADS, 2 * result->rank, pads);
    ir_infer_set_input(builder, node, AXES, NULL);
    bool copies = mode_of(builder->context, node) != CONSTANT;
    const ir_value *value = ir_input(node, VALUE);
    if (copies || (value && size_is(ir_type_count(&value->type), 0))) ir_node_set_input(node, VALUE, NULL);
    ir_check_same_dtype(builder, node, 0, VALUE);
    ir_infer_scalar(builder, node, VALUE);
    for (int axis = 0; axis < result->rank; axis++) {
        ir_size before = pads[axis], after = pads[result->rank + axis];
        bool grows = size_high(before) > 0 || size_high(after) > 0;
        if (copies && !ir_require_at_least(builder, cropped(result->dims[axis], before, after), size_of(grows)))
            ir_shape_conflict(builder->context, node, "axis %d has no elements to make a border from", axis);
        result->dims[axis] = size_add(result->dims[axis], size_add(before, after));
    }
}

/* Where along an axis an element of the result comes from, or -1 for the constant. */
static int64_t pad_source(pad_mode mode, int64_t position, int64_t dim, int64_t before, int64_t after) {
    int64_t first = before < 0 ? -before : 0, count = cropped(size_of(dim), size_of(before), size_of(after)).constant;
    position -= before + first;
    if (position >= 0 && position < count) return first + position;
    if (mode == CONSTANT) return -1;
    if (mode == EDGE || count == 1) return first + (position < 0 ? 0 : count - 1);
    int64_t period = mode == WRAP ? count : 2 * (count - 1), phase = (position % period + period) % period;
    return first + (phase < count ? phase : period - phase);
}

static void evaluate_pad(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    pad_mode mode = mode_of(context, node);
    const int64_t *pads = inputs[PADS].data;
    int rank = outputs->type.rank;
    int64_t index[IR_MAX_RANK] = {0};
    for (int64_t i = 0, count = ir_tensor_count(outputs); i < count; i++, ir_index_next(&outputs->type, rank, index)) {
        int64_t from = 0;
        for (int axis = 0; axis < rank && from >= 0; axis++) {
            int64_t dim = ir_tensor_dim(inputs, axis);
            int64_t source = pad_source(mode, index[axis], dim, pads[axis], pads[rank + axis]);
            from = source < 0 ? -1 : from * dim + source;
        }
        if (from >= 0)
            ir_tensor_copy(outputs, i, inputs, from, 1);
        else if (ir_input(node, VALUE))
            ir_tensor_copy(outputs, i, &inputs[VALUE], 0, 1);
    }
}

const ir_op ir_movement_ops[] = {
    {"Concat", "parts...", IR_ATTRIBUTES({"axis", IR_INT, .required = true}), 0, infer_concat, evaluate_concat,
     .fold = ir_fold_sizes},
    {"Gather", "table indices", IR_ATTRIBUTES({"axis", IR_INT, .number = 0}), 0, infer_gather, evaluate_gather,
     .fold = ir_fold_sizes},
    {"Pad", "x pads value? axes?", IR_ATTRIBUTES({"mode", IR_STRING, .text = "constant"}), .infer = infer_pad,
     .evaluate = evaluate_pad},
    {0},
};
