/* Reductions. In canonical form the second input lists the axes in order, and there is at least one. */
#include <math.h>

#include "ir/eval/symbolic.h"
#include "ir/infer.h"

typedef enum { SUM, MEAN, PRODUCT, MAXIMUM, MINIMUM } reduction;

static reduction reduction_of(const ir_node *node) {
    return *(const reduction *)node->op->detail;
}

static void infer_reduction(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, reduction_of(node) >= MAXIMUM ? IR_ALL_TYPES : IR_NUMBER_TYPES);
    const ir_type *input = ir_input_type(node, 0);
    const ir_value *axes = ir_input(node, 1);
    int64_t stated[IR_MAX_RANK];
    bool is_empty = !axes || size_is(ir_type_count(&axes->type), 0);
    int count = is_empty ? 0 : ir_input_ints(builder, node, 1, IR_MAX_RANK, stated);
    unsigned reduced = count || ir_int(node, "noop_with_empty_axes") ? 0 : ~0U;
    for (int i = 0; i < count; i++) reduced |= 1U << ir_check_axis(builder, node, stated[i], input->rank);

    bool keeps = ir_infer_flag(builder, node, "keepdims");
    ir_type *result = &node->outputs[0]->type;
    *result = (ir_type){.dtype = input->dtype};
    ir_size sorted[IR_MAX_RANK];
    count = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        bool goes = reduced >> axis & 1;
        if (goes) sorted[count++] = size_of(axis);
        if (!goes || keeps) result->dims[result->rank++] = goes ? size_of(1) : input->dims[axis];
    }
    ir_infer_set_sizes(builder, node, 1, count, sorted);
    ir_remove_attribute(node, "noop_with_empty_axes");
}

static ir_value *fold_reduction(ir_builder *builder, ir_node *node) {
    return size_is(ir_input_type(node, 1)->dims[0], 0) ? ir_input(node, 0) : ir_fold_sizes(builder, node);
}

static double reduce_floats(reduction kind, const ir_tensor *rows, int64_t first, int64_t count) {
    double result = kind == MAXIMUM ? -INFINITY : kind == MINIMUM ? INFINITY : (double)(kind == PRODUCT);
    for (int64_t i = first; i < first + count; i++) {
        double x = ir_tensor_get(rows, i);
        if (kind < MAXIMUM)
            result = kind == PRODUCT ? result * x : result + x;
        else if (isnan(x) || (kind == MAXIMUM ? x > result : x < result))
            result = x;
    }
    return kind == MEAN ? result / (double)count : result;
}

static int64_t reduce_integers(reduction kind, const ir_tensor *rows, int64_t first, int64_t count) {
    ir_dtype dtype = rows->type.dtype;
    bool is_signed = ir_dtype_is_signed(dtype);
    uint64_t highest = UINT64_MAX >> (64 - 8 * ir_dtype_bytes(dtype) + is_signed), lowest = is_signed ? ~highest : 0;
    uint64_t result = kind == MAXIMUM ? lowest : kind == MINIMUM ? highest : kind == PRODUCT;
    for (int64_t i = first; i < first + count; i++) {
        uint64_t x = (uint64_t)ir_tensor_get_integer(rows, i);
        if (kind < MAXIMUM)
            result = kind == PRODUCT ? result * x : result + x;
        else if ((x - lowest > result - lowest) == (kind == MAXIMUM))
            result = x;
    }
    if (kind != MEAN || count == 0) return (int64_t)result;
    return is_signed ? (int64_t)result / count : (int64_t)(result / (uint64_t)count);
}

static void evaluate_reduction(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    const int64_t *axes = inputs[1].data;
    int rank = inputs->type.rank, kept = rank - (int)ir_tensor_count(&inputs[1]);
    int64_t order[IR_MAX_RANK] = {0};
    for (int axis = 0, seen = 0; axis < rank; axis++) {
        bool goes = kept + seen < rank && axes[seen] == axis;
        order[goes ? kept + seen : axis - seen] = axis;
        seen += goes;
    }
    ir_tensor rows = ir_tensor_transpose(context, inputs, order);
    int64_t length = ir_tensor_span(&rows, kept, rank);
    for (int64_t row = 0, count = ir_tensor_count(outputs); row < count; row++) {
        if (ir_dtype_is_float(rows.type.dtype))
            ir_tensor_set(outputs, row, reduce_floats(reduction_of(node), &rows, row * length, length));
        else
            ir_tensor_set_integer(outputs, row, reduce_integers(reduction_of(node), &rows, row * length, length));
    }
    ir_tensor_release(context, &rows);
}

static const ir_attribute_spec attributes[] = {
    {"keepdims", IR_INT, .number = 1}, {"noop_with_empty_axes", IR_INT, .number = 0}, {0}};

#define REDUCTION(name, kind)                                                                                          \
    {                                                                                                                  \
        (name), "x axes?", attributes, IR_CLASS_REDUCTION, infer_reduction, evaluate_reduction,                        \
            &(const reduction){kind}, .fold = fold_reduction                                                           \
    }

const ir_op ir_reduce_ops[] = {
    REDUCTION("ReduceSum", SUM),     REDUCTION("ReduceMean", MEAN),   REDUCTION("ReduceProd", PRODUCT),
    REDUCTION("ReduceMax", MAXIMUM), REDUCTION("ReduceMin", MINIMUM), {0},
};
