/* FlexAttention: attention in its plain spelling, which the rules fuse where they can, with the node's two subgraphs
 * inlined before and after the Softmax. */
#include <math.h>

#include "passes/resolve/resolver.h"

enum { BATCH, HEAD, POSITION, FEATURE, RANK };

static ir_value *operand(resolver *self, const resolve_item *item, ir_dtype dtype) {
    ir_value *value = resolve_tensor(self, item);
    if (value->type.rank != RANK)
        RESOLVE_FAIL(self, "takes tensors of rank 4, not %s", ir_type_text(self->context, &value->type));
    return ir_build_cast(&self->builder, value, dtype);
}

/* Repeats each head of keys or values for the heads of queries that share it. */
static ir_value *repeat_heads(resolver *self, ir_value *value, ir_size heads) {
    const ir_size *dims = value->type.dims;
    if (size_equal(dims[HEAD], heads)) return value;
    ir_size copies = size_divide(heads, dims[HEAD]);
    if (!ir_require_equal(&self->builder, size_multiply(copies, dims[HEAD]), heads))
        RESOLVE_FAIL(self, "the query heads must be a multiple of the key heads");
    const ir_size repeated[] = {dims[BATCH], dims[HEAD], copies, dims[POSITION], dims[FEATURE]};
    value = ir_build_expand(&self->builder, resolve_unsqueeze(self, value, POSITION), RANK + 1, repeated);
    return resolve_merge_axes(self, value, HEAD);
}

static double scale_of(resolver *self, ir_size depth) {
    const ir_attribute *stated = resolve_attribute(self, "scale", IR_FLOAT);
    if (stated) return stated->floats[0];
    if (!size_is_constant(depth))
        RESOLVE_FAIL(self, "needs a fixed head size, not %s", size_text(self->context, depth));
    return 1 / sqrt((double)depth.constant);
}

/* Applies the subgraph of this name, if the node has one. It sees its input in the type `dtype`. */
static ir_value *modified(resolver *self, const char *name, ir_value *value, ir_dtype dtype) {
    if (!ir_find_attribute(self->node, name)) return value;
    const resolve_item *input = resolve_item_of(self, ir_build_cast(&self->builder, value, dtype));
    ir_value *result = resolve_tensor(self, resolve_graph(self, resolve_subgraph(self, name, 1, 1), &input)[0]);
    if (!ir_same_shape(&result->type, &value->type))
        RESOLVE_FAIL(self, "%s must keep the shape of %s, but gives %s", name,
                     ir_type_text(self->context, &value->type), ir_type_text(self->context, &result->type));
    return ir_build_cast(&self->builder, result, value->type.dtype);
}

static void resolve_flex_attention(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    ir_builder *builder = &self->builder;
    ir_dtype given = resolve_tensor(self, inputs[0])->type.dtype;
    int64_t precision = resolve_int(self, "softmax_precision", 0, given == IR_FLOAT64 ? IR_FLOAT64 : IR_FLOAT32);
    if (!ir_dtype_is_supported(precision) || !ir_dtype_is_float((ir_dtype)precision))
        RESOLVE_FAIL(self, "softmax_precision must name a floating-point type");
    ir_dtype wide = given == IR_FLOAT64 || precision == IR_FLOAT64 ? IR_FLOAT64 : IR_FLOAT32;
    ir_value *q = operand(self, inputs[0], wide);
    ir_value *k = repeat_heads(self, operand(self, inputs[1], wide), q->type.dims[HEAD]);
    ir_value *v = repeat_heads(self, operand(self, inputs[2], wide), q->type.dims[HEAD]);

    ir_value *scores = ir_build_binary(builder, "MatMul", q, resolve_move_axis(self, k, FEATURE, POSITION));
    ir_value *scale = ir_scalar(self->context, wide, scale_of(self, q->type.dims[FEATURE]));
    scores = modified(self, "score_mod", ir_build_binary(builder, "Mul", scores, scale), (ir_dtype)precision);
    ir_value *weights = ir_build(builder, "Softmax", 1, &scores, 0, NULL);
    ir_value *y = ir_build_binary(builder, "MatMul", modified(self, "prob_mod", weights, (ir_dtype)precision), v);
    if (self->node->output_count) outputs[0] = resolve_item_of(self, ir_build_cast(builder, y, given));
}

const resolve_operator resolve_flex_operators[] = {{"ai.onnx.preview.FlexAttention", 3, resolve_flex_attention}, {0}};
