/* Scaled dot-product attention, which the rules make from its spelled-out form.
 *
 * q is [batch, queries, heads, depth], k is [batch, keys, key heads, depth], v is [batch, keys, key heads, width], and
 * the result is [batch, queries, heads, width]. Each key head serves an equal run of heads. The mask is added to the
 * scaled scores, and broadcasts to [batch, heads, queries, keys]. With nan_to_zero, a row whose softmax is NaN, as when
 * every key is masked out, gives zeros. With mask_selects, a mask of -1e30 or less takes the score's place, so that
 * nothing in that key, not even NaN, reaches the result. With a softcap, a scaled score s is first softcap * tanh(s /
 * softcap).
 *
 * starts and ends broadcast to [batch, queries]. A query sees the keys from its start up to its end, and the others
 * score `fill`, which is -1e30 or less. Keys and values may be float16 or int8. */
#include <math.h>

#include "ir/infer.h"

enum { QUERY, KEY, VALUE, MASK, STARTS, ENDS, INPUTS };
enum { BATCH, POSITION, HEAD, FEATURE, RANK };

static void check_mask(ir_builder *builder, const ir_node *node) {
    const ir_size *query = ir_input_type(node, QUERY)->dims, *key = ir_input_type(node, KEY)->dims;
    const ir_size *mask = ir_input_type(node, MASK)->dims;
    const ir_size scores[RANK] = {query[BATCH], query[HEAD], query[POSITION], key[POSITION]};
    for (int axis = 0; axis < RANK; axis++)
        if (!size_is(mask[axis], 1)) ir_unify(builder, node, scores[axis], mask[axis], "the sizes of scores and mask");
}

static void check_limit(ir_builder *builder, const ir_node *node, int input) {
    ir_check_dtype(builder, node, input, 1 << IR_INT64);
    ir_check_rank(builder, node, input, 2, 2);
    for (int axis = BATCH; ir_input(node, input) && axis <= POSITION; axis++) {
        ir_size size = ir_input_type(node, input)->dims[axis];
        if (!size_is(size, 1))
            ir_unify(builder, node, ir_input_type(node, QUERY)->dims[axis], size, "the sizes of queries and limits");
    }
}

static void infer_attention(ir_builder *builder, ir_node *node) {
    for (int input = QUERY; input <= MASK; input++) {
        ir_check_dtype(builder, node, input,
                       1U << IR_FLOAT32 | (input == KEY || input == VALUE ? 1U << IR_FLOAT16 | 1U << IR_INT8 : 0));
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
    for (int input = STARTS; input <= ENDS; input++) check_limit(builder, node, input);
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

static double broadcast_element(const ir_tensor *tensor, int rank, const int64_t *index) {
    int64_t strides[IR_MAX_RANK];
    ir_tensor_broadcast_strides(tensor, rank, strides);
    return ir_tensor_get(tensor, ir_index_offset(rank, index, strides));
}

static bool is_in_sight(const ir_tensor *inputs, const int64_t *query, int64_t key) {
    return (!inputs[STARTS].data || (double)key >= broadcast_element(&inputs[STARTS], 2, query)) &&
           (!inputs[ENDS].data || (double)key < broadcast_element(&inputs[ENDS], 2, query));
}

static double score_of(const ir_node *node, const ir_tensor *inputs, const int64_t *query, int64_t key) {
    if (!is_in_sight(inputs, query, key)) return (float)ir_float(node, "fill");
    const float *queries = inputs[QUERY].data;
    queries += row_of(&inputs[QUERY], query[BATCH], query[POSITION], query[HEAD]);
    int64_t first = key_row_of(inputs, KEY, query, key), depth = ir_tensor_dim(&inputs[QUERY], FEATURE);
    double score = 0, cap = ir_float(node, "softcap");
    for (int64_t i = 0; i < depth; i++) score += queries[i] * ir_tensor_get(&inputs[KEY], first + i);
    score *= ir_float(node, "scale");
    if (cap > 0) score = cap * tanh(score / cap);
    if (!inputs[MASK].data) return score;
    double mask = broadcast_element(&inputs[MASK], RANK, (int64_t[]){query[BATCH], query[HEAD], query[POSITION], key});
    /* Rounded, as a huge mask value must swallow the score here as it does in a model. */
    return mask <= -1e30 && ir_int(node, "mask_selects") ? mask : (float)(score + mask);
}

/* `weights` is scratch, with an element for each key. */
static void attend(const ir_node *node, const ir_tensor *inputs, const int64_t *query, double *weights,
                   ir_tensor *result) {
    int64_t keys = ir_tensor_dim(&inputs[KEY], POSITION);
    double highest = -INFINITY, total = 0;
    for (int64_t key = 0; key < keys; key++) {
        weights[key] = score_of(node, inputs, query, key);
        highest = fmax(highest, weights[key]);
    }
    for (int64_t key = 0; key < keys; key++) {
        weights[key] = exp(weights[key] - highest);
        total += weights[key];
    }
    bool is_zero = keys == 0 || (isnan(total) && ir_int(node, "nan_to_zero"));
    int64_t first = row_of(result, query[BATCH], query[POSITION], query[HEAD]);
    for (int64_t i = 0; i < ir_tensor_dim(result, FEATURE); i++) {
        double sum = 0;
        for (int64_t key = 0; key < keys; key++)
            sum += weights[key] * ir_tensor_get(&inputs[VALUE], key_row_of(inputs, VALUE, query, key) + i);
        ir_tensor_set(result, first + i, is_zero ? 0 : sum / total);
    }
}

static void evaluate_attention(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    if (ir_tensor_count(outputs) == 0) return;
    ir_tensor operands[INPUTS];
    for (int i = 0; i < INPUTS; i++) operands[i] = ir_input(node, i) ? inputs[i] : (ir_tensor){.data = NULL};
    ir_type row = {.dtype = IR_FLOAT64, .rank = 1, .dims = {inputs[KEY].type.dims[POSITION]}};
    ir_tensor weights = ir_tensor_create(context, &row);
    int64_t query[IR_MAX_RANK] = {0};
    do {
        attend(node, operands, query, weights.data, outputs);
    } while (ir_index_next(&outputs->type, FEATURE, query));
    ir_tensor_release(context, &weights);
}

const ir_op ir_attention_ops[] = {
    {"aotc.Attention", "q k v mask? starts? ends?",
     IR_ATTRIBUTES({"scale", IR_FLOAT, .number = 1}, {"nan_to_zero", IR_INT, .number = 0},
                   {"mask_selects", IR_INT, .number = 0}, {"fill", IR_FLOAT, .number = -INFINITY},
                   {"softcap", IR_FLOAT, .number = 0}),
     .infer = infer_attention, .evaluate = evaluate_attention},
    {0},
};
