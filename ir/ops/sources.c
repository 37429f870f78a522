/* The operators that make a tensor from attributes or sizes alone. Each always folds, so none is ever in a graph. */
#include <inttypes.h>
#include <math.h>

#include "ir/eval/symbolic.h"
#include "ir/infer.h"

/* The result is typed by what it folds to. */
static void infer_nothing(ir_builder *builder, ir_node *node) {
    (void)builder, (void)node;
}

static ir_value *fold_constant(ir_builder *builder, ir_node *node) {
    if (node->attribute_count != 1) ir_node_fail(builder->context, node, "it must have exactly one value");
    const ir_attribute *value = node->attributes;
    if (value->kind == IR_TENSOR) return value->tensor;
    bool is_float = value->kind == IR_FLOAT || value->kind == IR_FLOATS;
    bool is_list = value->kind == IR_INTS || value->kind == IR_FLOATS;
    ir_type type = ir_type_of(is_float ? IR_FLOAT32 : IR_INT64, is_list, &(int64_t){value->count});
    if (!is_float) return ir_constant(builder->context, &type, value->count ? (const void *)value->ints : "");
    ir_tensor tensor = ir_tensor_create(builder->context, &type);
    for (int i = 0; i < value->count; i++) ir_tensor_set(&tensor, i, value->floats[i]);
    return ir_constant(builder->context, &type, tensor.data);
}

static int clamp_axis(int64_t axis, int rank) {
    return (int)(axis < -rank ? 0 : axis < 0 ? axis + rank : axis > rank ? rank : axis);
}

static ir_value *fold_shape(ir_builder *builder, ir_node *node) {
    const ir_type *type = ir_input_type(node, 0);
    int start = clamp_axis(ir_int(node, "start"), type->rank), end = clamp_axis(ir_int(node, "end"), type->rank);
    return ir_size_vector(builder->context, end > start ? end - start : 0, type->dims + start);
}

static ir_value *fold_size(ir_builder *builder, ir_node *node) {
    ir_size count = ir_type_count(ir_input_type(node, 0));
    return ir_size_tensor(builder->context, &(ir_type){.dtype = IR_INT64}, &count);
}

static ir_value *fold_constant_of_shape(ir_builder *builder, ir_node *node) {
    const ir_attribute *stated = ir_find_attribute(node, "value");
    ir_value *value = stated ? stated->tensor : ir_scalar(builder->context, IR_FLOAT32, 0);
    if (!size_is(ir_type_count(&value->type), 1)) ir_node_fail(builder->context, node, "value must have one element");
    ir_size dims[IR_MAX_RANK];
    ir_check_result_rank(builder, node, ir_type_count(&ir_known_input(builder, node, 0)->type).constant);
    int rank = ir_input_sizes(builder, node, 0, IR_MAX_RANK, dims);
    return ir_build_expand(builder, ir_build_reshape(builder, value, 0, NULL), rank, dims);
}

enum { START, LIMIT, DELTA };

/* The constant start + i * step * delta, for i below `count`. Without a start it begins at 0. */
static ir_value *progression(ir_context *context, const ir_value *start, const ir_value *delta, int64_t step,
                             int64_t count) {
    ir_type type = ir_type_of(delta->type.dtype, 1, &count);
    ir_tensor tensor = ir_tensor_create(context, &type);
    for (int64_t i = 0; i < count; i++) {
        if (ir_dtype_is_float(type.dtype)) {
            double first = start ? ir_constant_number(start, 0) : 0;
            ir_tensor_set(&tensor, i, first + (double)(i * step) * ir_constant_number(delta, 0));
        } else {
            uint64_t first = start ? (uint64_t)ir_known_size(start, 0).constant : 0;
            uint64_t distance = (uint64_t)(i * step) * (uint64_t)ir_known_size(delta, 0).constant;
            ir_tensor_set_integer(&tensor, i, (int64_t)(first + distance));
        }
    }
    return ir_constant(context, &type, tensor.data);
}

/* At least `count` terms. A long progression is the sum of two short ones, so that it takes no room in the weights. */
static ir_value *build_progression(ir_builder *builder, const ir_value *start, const ir_value *delta, int64_t count) {
    enum { LONGEST_TABLE = 1 << 18 };
    if (count <= LONGEST_TABLE) return progression(builder->context, start, delta, 1, count);
    int64_t width = (int64_t)sqrt((double)count), height = (count + width - 1) / width;
    ir_value *rows = progression(builder->context, start, delta, width, height);
    rows = ir_build_reshape(builder, rows, 2, (ir_size[]){size_of(height), size_of(1)});
    ir_value *grid = ir_build_binary(builder, "Add", rows, progression(builder->context, NULL, delta, 1, width));
    return ir_build_reshape(builder, grid, 1, (ir_size[]){size_of(height * width)});
}

static ir_size range_length(ir_builder *builder, const ir_node *node) {
    const ir_value *start = ir_input(node, START), *limit = ir_input(node, LIMIT);
    double delta = ir_constant_number(ir_input(node, DELTA), 0);
    if (delta == 0) ir_node_fail(builder->context, node, "delta is 0");
    if (ir_dtype_is_float(start->type.dtype) && start->data && limit->data) {
        double length = ceil((ir_constant_number(limit, 0) - ir_constant_number(start, 0)) / delta);
        return size_of(length > 0 ? (int64_t)fmin(length, 0x1p62) : 0);
    }
    ir_size sizes[DELTA + 1];
    for (int i = START; i <= DELTA; i++) {
        if (ir_as_size(builder->context, ir_input(node, i), &sizes[i])) continue;
        ir_known_input(builder, node, i);
        ir_node_fail(builder->context, node, "with a length that is chosen at run time, it needs whole numbers");
    }
    return size_max(size_divide_up(size_subtract(sizes[LIMIT], sizes[START]), sizes[DELTA]), size_of(0));
}

static ir_value *fold_range(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, START, IR_NUMBER_TYPES);
    for (int i = START; i <= DELTA; i++) {
        ir_check_same_dtype(builder, node, START, i);
        ir_infer_scalar(builder, node, i);
    }
    const ir_value *delta = ir_constant_input(builder, node, DELTA);
    ir_value *start = ir_input(node, START);
    ir_size length = range_length(builder, node);
    if (size_high(length) > IR_MAX_TENSOR_BYTES)
        ir_node_fail(builder->context, node, "a length of %" PRId64 " is too large", size_high(length));
    ir_value *longest = build_progression(builder, start->data ? start : NULL, delta, size_high(length));
    ir_value *terms = ir_build_slice(builder, longest, 0, size_of(0), length);
    return start->data ? terms : ir_build_binary(builder, "Add", terms, start);
}

#define VALUE(name, kind)                                                                                              \
    { (name), (kind), .keeps_default = true }

const ir_op ir_source_ops[] = {
    {"Constant", "",
     IR_ATTRIBUTES(VALUE("value", IR_TENSOR), VALUE("value_int", IR_INT), VALUE("value_ints", IR_INTS),
                   VALUE("value_float", IR_FLOAT), VALUE("value_floats", IR_FLOATS)),
     .infer = infer_nothing, .fold = fold_constant},
    {"Shape", "x", IR_ATTRIBUTES({"start", IR_INT, .number = 0}, {"end", IR_INT, .number = IR_MAX_RANK}),
     .infer = infer_nothing, .fold = fold_shape},
    {"Size", "x", .infer = infer_nothing, .fold = fold_size},
    {"ConstantOfShape", "shape", IR_ATTRIBUTES(VALUE("value", IR_TENSOR)), .infer = infer_nothing,
     .fold = fold_constant_of_shape},
    {"Range", "start limit delta", .infer = infer_nothing, .fold = fold_range},
    {0},
};
