/* The matrix product, with NumPy's rules for vectors and batches. */
#include "ir/ops/product.h"

static int batch_rank(const ir_type *type) {
    return type->rank > 2 ? type->rank - 2 : 0;
}

void ir_infer_product(ir_builder *builder, ir_node *node) {
    ir_check_rank(builder, node, 0, 1, IR_MAX_RANK);
    ir_check_rank(builder, node, 1, 1, IR_MAX_RANK);
    const ir_type *a = ir_input_type(node, 0), *b = ir_input_type(node, 1);
    ir_unify(builder, node, a->dims[a->rank - 1], b->dims[batch_rank(b)], "the inner dimensions");
    ir_type *result = &node->outputs[0]->type;
    *result = (ir_type){.dtype = a->dtype};
    ir_broadcast(builder, node, result, a, batch_rank(a));
    ir_broadcast(builder, node, result, b, batch_rank(b));
    ir_broadcast_input(builder, node, 0, batch_rank(a), result);
    ir_broadcast_input(builder, node, 1, batch_rank(b), result);
    if (a->rank > 1) result->dims[result->rank++] = a->dims[a->rank - 2];
    if (b->rank > 1) result->dims[result->rank++] = b->dims[b->rank - 1];
}

static void infer_matmul(ir_builder *builder, ir_node *node) {
    ir_check_dtype(builder, node, 0, IR_NUMBER_TYPES);
    ir_check_same_dtype(builder, node, 0, 1);
    ir_infer_product(builder, node);
}

typedef struct {
    int64_t rows, depth, columns;
} extents;

static void multiply_floats(extents size, const double *a, const double *b, double *sums) {
    for (int64_t row = 0; row < size.rows; row++, sums += size.columns)
        for (int64_t k = 0; k < size.depth; k++, a++)
            for (int64_t column = 0; column < size.columns; column++) sums[column] += *a * b[k * size.columns + column];
}

static void multiply_integers(extents size, const uint64_t *a, const uint64_t *b, uint64_t *sums) {
    for (int64_t row = 0; row < size.rows; row++, sums += size.columns)
        for (int64_t k = 0; k < size.depth; k++, a++)
            for (int64_t column = 0; column < size.columns; column++) sums[column] += *a * b[k * size.columns + column];
}

/* The operand's matrix at an index into the result's batch. Its elements take 8 bytes. */
static const void *matrix_at(const ir_tensor *operand, int rank, const int64_t *index) {
    int64_t strides[IR_MAX_RANK];
    ir_tensor_broadcast_strides(operand, rank + 2, strides);
    return (const uint64_t *)operand->data + ir_index_offset(rank, index, strides);
}

void ir_evaluate_product(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)node;
    if (ir_tensor_count(outputs) == 0) return;
    ir_dtype wide = ir_dtype_is_float(outputs->type.dtype) ? IR_FLOAT64 : IR_INT64;
    ir_tensor a = ir_tensor_cast(context, &inputs[0], wide), b = ir_tensor_cast(context, &inputs[1], wide);
    ir_tensor sums = ir_tensor_cast(context, outputs, wide);
    extents size = {ir_tensor_span(&a, batch_rank(&a.type), a.type.rank - 1), ir_tensor_dim(&a, a.type.rank - 1),
                    ir_tensor_span(&b, batch_rank(&b.type) + 1, b.type.rank)};
    int rank = sums.type.rank - (a.type.rank > 1) - (b.type.rank > 1);
    int64_t index[IR_MAX_RANK] = {0}, done = 0;
    do {
        const void *left = matrix_at(&a, rank, index), *right = matrix_at(&b, rank, index);
        if (wide == IR_FLOAT64)
            multiply_floats(size, left, right, (double *)sums.data + done);
        else
            multiply_integers(size, left, right, (uint64_t *)sums.data + done);
        done += size.rows * size.columns;
    } while (ir_index_next(&sums.type, rank, index));
    ir_tensor_cast_into(outputs, &sums);
    ir_tensor_release(context, &a);
    ir_tensor_release(context, &b);
    ir_tensor_release(context, &sums);
}

const ir_op ir_product_ops[] = {
    {"MatMul", "a b", .infer = infer_matmul, .evaluate = ir_evaluate_product},
    {0},
};
