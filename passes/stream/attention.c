/* Attention whose mask lets each query see only a window of keys.
 *
 * The values between its two products have two axes of time. They are built again for a block of queries and the
 * window's keys. Masks and biases, however they are spelled, must depend only on how far a key is from its query. */
#include <math.h>

#include "passes/stream/signal.h"

enum { FIRST_PROBE = 512, LAST_PROBE = 4096 };

/* A score that is lowered by this much counts for nothing. */
#define MASKED (-1e4)

typedef struct {
    streamer *self;
    const ir_node *scores, *softmax;
    int64_t probe;                              /* the length at which the masks are evaluated */
    int64_t back, ahead;                        /* the keys that a query sees, before and after its own */
    ir_value *queries, *keys, *is_before_start; /* of the block, or of the past, that is being built */
} attention;

static bool is_pairwise(const streamer *self, const ir_value *value) {
    int rank = value->type.rank;
    return stream_axis_count(self, &value->type) == 2 && stream_axis_of(self, &value->type) == rank - 2;
}

static _Noreturn void refuse(const attention *found) {
    stream_refuse(found->self, "it attends to all of time, and no mask limits that to a window that slides");
}

/* The element of one matrix for a key that is so far before its query. */
static int64_t place_of(const ir_tensor *table, int64_t matrix, int64_t distance) {
    int64_t length = ir_tensor_dim(table, table->type.rank - 1);
    return matrix * length * length + (distance > 0 ? distance * length : -distance);
}

static ir_tensor by_distance(const attention *found, const ir_value *value) {
    stream_fact *fact = &found->self->facts[value->id];
    int rank = value->type.rank;
    if (fact->probed.data && ir_tensor_dim(&fact->probed, rank - 1) >= found->probe) return fact->probed;
    ir_tensor table = stream_probe(found->self, value, found->probe);
    int64_t length = ir_tensor_dim(&table, rank - 1), bytes = ir_dtype_bytes(table.type.dtype);
    if (ir_tensor_dim(&table, rank - 2) != length || !size_is_constant(ir_type_span(&value->type, 0, rank - 2)))
        refuse(found);
    for (int64_t row = 0; row < ir_tensor_span(&table, 0, rank - 1); row++) {
        const char *elements = (const char *)table.data + row * length * bytes;
        if (row % length && memcmp(elements + bytes, elements - length * bytes, (size_t)((length - 1) * bytes)) != 0)
            refuse(found);
    }
    return fact->probed = table;
}

/* Clears the distances, counted from -probe, at which a table is masked in every matrix. */
static void apply_mask(const attention *found, const ir_value *value, bool (*is_masked)(double element),
                       bool *is_seen) {
    if (!is_pairwise(found->self, value) || !stream_is_fixed(found->self, value)) return;
    ir_tensor table = by_distance(found, value);
    for (int64_t distance = 1 - found->probe; distance < found->probe; distance++) {
        bool is_open = false;
        for (int64_t matrix = 0; matrix < ir_tensor_span(&table, 0, table.type.rank - 2); matrix++)
            is_open |= !is_masked(ir_tensor_get(&table, place_of(&table, matrix, distance)));
        is_seen[found->probe + distance] &= is_open;
    }
}

static bool is_low(double element) {
    return element <= MASKED;
}

static bool is_true(double element) {
    return element != 0;
}

static bool is_false(double element) {
    return element == 0;
}

static bool is_low_constant(const ir_value *value) {
    while (ir_has_class(value->producer, IR_CLASS_VIEW)) value = ir_input(value->producer, 0);
    return value->data && size_is(ir_type_count(&value->type), 1) && is_low(ir_constant_number(value, 0));
}

/* Goes from the softmax towards the scores, through the nodes that leave what is masked so. */
static void find_masks(const attention *found, const ir_value *value, bool *is_seen) {
    const ir_node *node = value->producer;
    if (stream_is_fixed(found->self, value)) {
        apply_mask(found, value, is_low, is_seen);
    } else if (ir_is_among(node, " Add Cast Reshape ")) {
        for (int i = 0; i < 1 + ir_is(node, "Add"); i++) find_masks(found, ir_input(node, i), is_seen);
    } else if (ir_is(node, "Where") && (is_low_constant(ir_input(node, 1)) || is_low_constant(ir_input(node, 2)))) {
        bool masks_if_true = is_low_constant(ir_input(node, 1));
        apply_mask(found, ir_input(node, 0), masks_if_true ? is_true : is_false, is_seen);
        find_masks(found, ir_input(node, masks_if_true ? 2 : 1), is_seen);
    }
}

static void find_window(attention *found) {
    for (found->probe = FIRST_PROBE; found->probe <= LAST_PROBE; found->probe *= 2) {
        bool *is_seen =
            memset(IR_NEW_ARRAY(found->self->context, bool, 2 * found->probe), true, (size_t)(2 * found->probe));
        find_masks(found, ir_input(found->softmax, 0), is_seen);
        found->back = found->ahead = 0;
        for (int64_t distance = 1; distance < found->probe; distance++) {
            if (is_seen[found->probe + distance]) found->back = distance;
            if (is_seen[found->probe - distance]) found->ahead = distance;
        }
        if (!is_seen[found->probe]) break;
        if (2 * ir_max(found->back, found->ahead) <= found->probe) return;
    }
    refuse(found);
}

/* Finds the softmax and the first product. */
static void find_parts(attention *found, const ir_value *value) {
    const ir_node *node = value->producer;
    if (stream_axis_of(found->self, &value->type) < 0 ||
        (is_pairwise(found->self, value) && stream_is_fixed(found->self, value)))
        return;
    if (!node || !is_pairwise(found->self, value)) refuse(found);
    bool is_softmax = ir_is(node, "Softmax") && ir_int(node, "axis") == value->type.rank - 1;
    const ir_node **part = is_softmax ? &found->softmax : ir_is(node, "MatMul") ? &found->scores : NULL;
    if (part ? *part && *part != node : !ir_has_class(node, IR_CLASS_ELEMENTWISE) && !ir_is(node, "Reshape"))
        refuse(found);
    if (part) *part = node;
    for (int i = 0; node != found->scores && i < (ir_is(node, "Reshape") ? 1 : node->input_count); i++)
        if (ir_input(node, i)) find_parts(found, ir_input(node, i));
}

/* Whether the value is zero wherever the softmax is, so that no key outside the window has a weight. */
static bool keeps_zeros(const attention *found, const ir_value *value) {
    const ir_node *node = value->producer;
    if (node == found->softmax || stream_is_all(value, 0)) return true;
    if (!is_pairwise(found->self, value)) return false;
    if (ir_is_among(node, " Cast Div Expand Identity Relu Reshape ")) return keeps_zeros(found, ir_input(node, 0));
    if (ir_is(node, "Mul")) return keeps_zeros(found, ir_input(node, 0)) || keeps_zeros(found, ir_input(node, 1));
    if (!ir_is_among(node, " Add Sub Where ")) return false;
    int first = ir_is(node, "Where");
    return keeps_zeros(found, ir_input(node, first)) && keeps_zeros(found, ir_input(node, first + 1));
}

static ir_size query_count(const attention *found) {
    return found->queries->type.dims[found->queries->type.rank - 2];
}

static ir_size key_count(const attention *found) {
    return found->keys->type.dims[found->keys->type.rank - 1];
}

/* Query i has the keys from i on in its window. Beyond the window, the nearest element outside it stands for all. */
static ir_value *band_of(const attention *found, const ir_value *value) {
    streamer *self = found->self;
    ir_tensor source = by_distance(found, value);
    ir_type type = source.type;
    int64_t rows = size_high(query_count(found)), columns = size_high(key_count(found));
    type.dims[type.rank - 2] = size_of(rows), type.dims[type.rank - 1] = size_of(columns);
    ir_tensor band = ir_tensor_create(self->context, &type);
    for (int64_t i = 0, count = ir_tensor_count(&band); i < count; i++) {
        int64_t distance =
            ir_min(ir_max(i / columns % rows + found->back - i % columns, -found->ahead - 1), found->back + 1);
        ir_tensor_copy(&band, i, &source, place_of(&source, i / columns / rows, distance), 1);
    }
    ir_value *table = ir_constant(self->context, &type, band.data);
    table = ir_build_slice(&self->builder, table, type.rank - 2, size_of(0), query_count(found));
    return ir_build_slice(&self->builder, table, type.rank - 1, size_of(0), key_count(found));
}

static ir_value *build(const attention *found, const ir_value *value, ir_value **built) {
    streamer *self = found->self;
    if (!value || stream_axis_of(self, &value->type) < 0) return stream_signal_of(self, value).now;
    if (built[value->id]) return built[value->id];
    if (stream_is_fixed(self, value)) return built[value->id] = band_of(found, value);
    const ir_node *node = value->producer;
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, node->input_count);
    if (node == found->scores) {
        inputs[0] = found->queries, inputs[1] = found->keys;
    } else if (ir_is(node, "Reshape")) {
        ir_type type = value->type;
        type.dims[type.rank - 2] = query_count(found), type.dims[type.rank - 1] = key_count(found);
        inputs[0] = build(found, ir_input(node, 0), built),
        inputs[1] = ir_size_vector(self->context, type.rank, type.dims);
    } else {
        for (int i = 0; i < node->input_count; i++) inputs[i] = build(found, ir_input(node, i), built);
    }
    if (node == found->softmax) {
        ir_value *lowest = ir_scalar(self->context, value->type.dtype, -1e30);
        inputs[0] =
            ir_build(&self->builder, "Where", 3, (ir_value *[]){found->is_before_start, lowest, inputs[0]}, 0, NULL);
    }
    return built[value->id] = stream_repeat(self, node, inputs, 0, NULL)[0];
}

static ir_value *attend(const attention *found, const ir_node *product, ir_value *values) {
    ir_value **built = IR_NEW_ARRAY(found->self->context, ir_value *, found->self->value_count);
    return stream_repeat(found->self, product, (ir_value *[]){build(found, ir_input(product, 0), built), values}, 0,
                         NULL)[0];
}

static ir_value *attend_to_past(attention *found, const ir_node *product, const stream_signal *parts) {
    streamer *self = found->self;
    int64_t count = -parts[0].lag, keys = count + found->back + found->ahead;
    ir_tensor is_before_start = ir_tensor_create(self->context, &(ir_type){IR_BOOL, 1, {size_of(keys)}});
    memset(is_before_start.data, 1, (size_t)found->back);
    found->is_before_start = ir_constant(self->context, &is_before_start.type, is_before_start.data);
    found->queries = stream_past(self, &parts[0], 0, count);
    found->keys = stream_past(self, &parts[1], 0, keys);
    return attend(found, product, stream_past(self, &parts[2], 0, keys));
}

void stream_attention(streamer *self, const ir_node *node) {
    attention found = {self, .scores = NULL};
    find_parts(&found, ir_input(node, 0));
    if (!found.softmax || !found.scores || !keeps_zeros(&found, ir_input(node, 0))) refuse(&found);
    const ir_value *sources[] = {ir_input(found.scores, 0), ir_input(found.scores, 1), ir_input(node, 1)};
    stream_signal parts[3],
        y = {.axis = node->outputs[0]->type.rank - 2, .lag = INT64_MIN, .oldest = -INFINITY, .newest = INFINITY};
    for (int i = 0; i < 3; i++) {
        parts[i] = stream_signal_of(self, sources[i]);
        if (parts[i].axis != sources[i]->type.rank - (i == 1 ? 1 : 2)) refuse(&found);
        y.lag = ir_max(y.lag, parts[i].lag);
    }
    find_window(&found);
    int64_t span = found.back + found.ahead, masked = span + y.lag;
    for (int i = 0; i < 3; i++) {
        parts[i] = stream_delay(self, parts[i], y.lag + (i ? 0 : found.ahead));
        y.oldest = fmax(y.oldest, parts[i].oldest + (i ? (double)span * stream_period(self, &parts[i]) : 0));
        y.newest = fmin(y.newest, parts[i].newest);
        if (i) parts[i] = stream_pad(self, parts[i], found.back, ir_scalar(self->context, sources[i]->type.dtype, 0));
    }
    parts[2] = stream_tame(self, parts[2]);
    found.queries = parts[0].now;
    found.keys = stream_recall(self, &parts[1], span);
    found.is_before_start = masked > 0 ? stream_is_early(self, stream_length(parts), masked, key_count(&found), 1, 0)
                                       : ir_scalar(self->context, IR_BOOL, 0);
    y.now = attend(&found, node, stream_recall(self, &parts[2], span));
    y.lag = parts[0].lag;
    if (y.lag < 0) y.past = attend_to_past(&found, node, parts);
    stream_set(self, node->outputs[0], y);
}
