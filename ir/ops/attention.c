/* Scaled dot-product attention, which the rules make from its spelled-out form.
 *
 * q is [batch, queries, heads, depth], k is [batch, keys, key heads, depth], v is [batch, keys, key heads, width], and
 * the result is [batch, queries, heads, width]. Each key head serves an equal run of heads. The mask is added to the
 * scaled scores, and broadcasts to [batch, heads, queries, keys]. With nan_to_zero, a row whose softmax is NaN, as when
 * every key is masked out, gives zeros. With mask_selects, a mask of -1e30 or less takes the score's place, so that
 * nothing in that key, not even NaN, reaches the result. */
#include <math.h>

#include "ir/infer.h"

enum { QUERY, KEY, VALUE, MASK };
enum { BATCH, POSITION, HEAD, FEATURE, RANK };

static void check_mask(ir_builder *builder, const ir_node *node) {
    const ir_size *query = ir_input_type(node, QUERY)->dims, *key = ir_input_type(node, KEY)->dims;
    const ir_size *mask = ir_input_type(node, MASK)->dims;
    const ir_size scores[RANK] = {query[BATCH], query[HEAD], query[POSITION], key[POSITION]};
    for (int axis = 0; axis < RANK; axis++)
        if (!size_is(mask[axis], 1)) ir_unify(builder, node, scores[axis], mask[axis], "the sizes of scores and mask");
}

static void infer_attention(ir_builder *builder, ir_node *node) {
    for (int input = QUERY; input <= MASK; input++) {
        ir_check_dtype(builder, node, input, 1 << IR_FLOAT32);
        ir_check_rank(builder, node, input, RANK, RANK);
    }
    const ir_size *query = ir_input_type(node, QUERY)->dims, *key = ir_input_type(node, KEY)->dims;
    const ir_size *value = ir_input_type(node, VALUE)->dims;
    ir_unify(builder, node, query[BATCH], key[BATCH], "the batch sizes");
    ir_unify(builder, node, query[FEATURE], key[FEATURE], "the depths of queries and keys");
    for (int axis = BATCH; axis <= HEAD; axis++)
        ir_unify(builder, node, key[axis], value[axis], "the sizes of keys and values");
    if (!size_is_constant(query[HEAD]) || !size_is_constant(key[HEAD]) || key[HEAD].constant < 1 ||
        query[HEAD].constant % key[HEAD].constant != 0)
        ir_node_fail(builder->context, node, "the heads must be a fixed multiple of the key heads");
    if (ir_input(node, MASK)) check_mask(builder, node);
    node->outputs[0]->type = *ir_input_type(node, QUERY);
    node->outputs[0]->type.dims[FEATURE] = value[FEATURE];
}

/* The index of the first element of a row. */
static int64_t row_of(const ir_tensor *tensor, int64_t batch, int64_t position, int64_t head) {
    int64_t row = (batch * ir_tensor_dim(tensor, POSITION) + position) * ir_tensor_dim(tensor, HEAD) + head;
    return row * ir_tensor_dim(tensor, FEATURE);
}

/* The same in k or v, for the head that serves the query at this index. */
static int64_t key_row_of(const ir_tensor *inputs, int input, const int64_t *query, int64_t key) {
    int64_t group = ir_tensor_dim(&inputs[QUERY], HEAD) / ir_tensor_dim(&inputs[KEY], HEAD);
    return row_of(&inputs[input], query[BATCH], key, query[HEAD] / group);
}

static double score_of(const ir_tensor *inputs, const int64_t *query, int64_t key, double scale, bool mask_selects) {
    const float *queries = inputs[QUERY].data, *keys = inputs[KEY].data;
    queries += row_of(&inputs[QUERY], query[BATCH], query[POSITION], query[HEAD]);
    keys += key_row_of(inputs, KEY, query, key);
    double sum = 0;
    for (int64_t i = 0; i < ir_tensor_dim(&inputs[QUERY], FEATURE); i++) sum += (double)queries[i] * keys[i];
    if (!inputs[MASK].data) return sum * scale;
    int64_t strides[IR_MAX_RANK], index[RANK] = {query[BATCH], query[HEAD], query[POSITION], key};
    ir_tensor_broadcast_strides(&inputs[MASK], RANK, strides);
    double mask = ir_tensor_get(&inputs[MASK], ir_index_offset(RANK, index, strides));
    /* Rounded, as a huge mask value must swallow the score here as it does in a model. */
    return mask_selects && mask <= -1e30 ? mask : (float)(sum * scale + mask);
}

/* `weights` is scratch, with an element for each key. */
static void attend(const ir_node *node, const ir_tensor *inputs, const int64_t *query, double *weights,
                   ir_tensor *result) {
    int64_t keys = ir_tensor_dim(&inputs[KEY], POSITION);
    double scale = ir_float(node, "scale"), highest = -INFINITY, total = 0;
    bool mask_selects = ir_int(node, "mask_selects");
    for (int64_t key = 0; key < keys; key++) {
        weights[key] = score_of(inputs, query, key, scale, mask_selects);
        highest = fmax(highest, weights[key]);
    }
    for (int64_t key = 0; key < keys; key++) {
        weights[key] = exp(weights[key] - highest);
        total += weights[key];
    }
    bool is_zero = keys == 0 || (isnan(total) && ir_int(node, "nan_to_zero"));
    int64_t first = row_of(result, query[BATCH], query[POSITION], query[HEAD]);
    const float *values = inputs[VALUE].data;
    for (int64_t i = 0; i < ir_tensor_dim(result, FEATURE); i++) {
        double sum = 0;
        for (int64_t key = 0; key < keys; key++)
            sum += weights[key] * values[key_row_of(inputs, VALUE, query, key) + i];
        ir_tensor_set(result, first + i, is_zero ? 0 : sum / total);
    }
}

static void evaluate_attention(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    if (ir_tensor_count(outputs) == 0) return;
    ir_tensor operands[] = {inputs[QUERY], inputs[KEY], inputs[VALUE],
                            ir_input(node, MASK) ? inputs[MASK] : (ir_tensor){.data = NULL}};
    ir_type row = {.dtype = IR_FLOAT64, .rank = 1, .dims = {inputs[KEY].type.dims[POSITION]}};
    ir_tensor weights = ir_tensor_create(context, &row);
    int64_t query[IR_MAX_RANK] = {0};
    do {
        attend(node, operands, query, weights.data, outputs);
    } while (ir_index_next(&outputs->type, FEATURE, query));
    ir_tensor_release(context, &weights);
}

const ir_op ir_attention_ops[] = {
    {"aotc.Attention", "q k v mask?",
     IR_ATTRIBUTES({"scale", IR_FLOAT, .number = 1}, {"nan_to_zero", IR_INT, .number = 0},
                   {"mask_selects", IR_INT, .number = 0}),
     .infer = infer_attention, .evaluate = evaluate_attention},
    {0},
};
