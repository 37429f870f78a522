/* Shorthands for the commonest nodes, and for known values. */
#include "ir/build.h"

#include "ir/tensor.h"

ir_value *ir_scalar(ir_context *context, ir_dtype dtype, double number) {
    ir_tensor tensor = ir_tensor_create(context, &(ir_type){.dtype = dtype});
    ir_tensor_set(&tensor, 0, number);
    return ir_constant(context, &tensor.type, tensor.data);
}

ir_value *ir_size_vector(ir_context *context, int count, const ir_size *sizes) {
    return ir_size_tensor(context, &(ir_type){IR_INT64, 1, {size_of(count)}}, sizes);
}

ir_value *ir_int_vector(ir_context *context, int count, const int64_t *numbers) {
    ir_type type = {IR_INT64, 1, {size_of(count)}};
    return ir_constant(context, &type, ir_copy(context, numbers, (size_t)count * sizeof *numbers));
}

ir_size ir_known_size(const ir_value *value, int64_t index) {
    if (value->sizes) return value->sizes[index];
    ir_tensor tensor = ir_tensor_of(value);
    return size_of(ir_tensor_get_integer(&tensor, index));
}

double ir_constant_number(const ir_value *value, int64_t index) {
    ir_tensor tensor = ir_tensor_of(value);
    return ir_tensor_get(&tensor, index);
}

bool ir_is_index_cast(const ir_node *node) {
    if (!ir_is(node, "Cast")) return false;
    ir_dtype from = ir_input(node, 0)->type.dtype, to = node->outputs[0]->type.dtype;
    return (from == IR_INT32 || from == IR_INT64) && (to == IR_INT32 || to == IR_INT64);
}

ir_value *ir_build_element(ir_builder *builder, ir_value *list, int64_t index) {
    const ir_node *node = list->producer;
    if (ir_is(node, "Reshape")) return ir_build_element(builder, ir_input(node, 0), index);
    if (ir_is_index_cast(node))
        return ir_build_cast(builder, ir_build_element(builder, ir_input(node, 0), index), list->type.dtype);
    if (ir_is(node, "Concat") && list->type.rank == 1 && ir_type_is_static(&list->type)) {
        const ir_use *part = node->inputs;
        for (; index >= part->value->type.dims[0].constant; part++) index -= part->value->type.dims[0].constant;
        return ir_build_element(builder, part->value, index);
    }
    ir_size count = ir_type_count(&list->type);
    if (!size_is(count, 1))
        list =
            ir_build_slice(builder, ir_build_reshape(builder, list, 1, &count), 0, size_of(index), size_of(index + 1));
    return ir_build_reshape(builder, list, 0, NULL);
}

ir_value *ir_build_binary(ir_builder *builder, const char *op, ir_value *a, ir_value *b) {
    return ir_build(builder, op, 2, (ir_value *[]){a, b}, 0, NULL);
}

static bool has_shape(const ir_value *value, int rank, const ir_size *dims) {
    for (int axis = 0; axis < rank && axis < value->type.rank; axis++)
        if (!size_equal(value->type.dims[axis], dims[axis])) return false;
    return rank == value->type.rank;
}

ir_value *ir_build_reshape(ir_builder *builder, ir_value *value, int rank, const ir_size *dims) {
    if (has_shape(value, rank, dims)) return value;
    ir_attribute literal = ir_int_attribute(builder->context, "allowzero", 1);
    return ir_build(builder, "Reshape", 2, (ir_value *[]){value, ir_size_vector(builder->context, rank, dims)}, 1,
                    &literal);
}

ir_value *ir_build_expand(ir_builder *builder, ir_value *value, int rank, const ir_size *dims) {
    if (has_shape(value, rank, dims)) return value;
    return ir_build_binary(builder, "Expand", value, ir_size_vector(builder->context, rank, dims));
}

ir_value *ir_build_transpose(ir_builder *builder, ir_value *value, const int64_t *permutation) {
    int in_place = 0;
    while (in_place < value->type.rank && permutation[in_place] == in_place) in_place++;
    if (in_place == value->type.rank) return value;
    ir_attribute perm = ir_ints_attribute(builder->context, "perm", value->type.rank, permutation);
    return ir_build(builder, "Transpose", 1, &value, 1, &perm);
}

ir_value *ir_build_slice(ir_builder *builder, ir_value *value, int axis, ir_size start, ir_size end) {
    if (size_is(start, 0) && size_equal(end, value->type.dims[axis])) return value;
    ir_context *context = builder->context;
    ir_value *inputs[] = {value, ir_size_vector(context, 1, &start), ir_size_vector(context, 1, &end),
                          ir_int_vector(context, 1, &(int64_t){axis})};
    return ir_build(builder, "Slice", IR_COUNT(inputs), inputs, 0, NULL);
}

ir_value *ir_build_cast(ir_builder *builder, ir_value *value, ir_dtype dtype) {
    if (value->type.dtype == dtype) return value;
    ir_attribute to = ir_int_attribute(builder->context, "to", dtype);
    return ir_build(builder, "Cast", 1, &value, 1, &to);
}
