/* Settles how weights that several nodes may share are stored: which products round their inputs to bytes, which tables
 * of embeddings are read from a product's weights, and the type of the other tables. Kernels that multiply in floats
 * see to their own weights. */
#include "kernels/kinds/narrow.h"
#include "ir/base/map.h"
#include "passes/pass.h"

/* Shorter rows and columns are not worth any of this. */
enum { SHORTEST = 16 };

typedef struct {
    ir_value *parts[3]; /* a table's rows and any scales; or a matrix's codes, scales and offsets */
    int bits;
} narrowed;

typedef struct {
    ir_context *context;
    const kernel_options *options;
    ir_map tables, matrices; /* by the float constant, so that one that is shared stays shared */
    IR_LIST(ir_node *) products;
} narrower;

static int64_t dim_of(const ir_value *value, int axis) {
    return value->type.dims[axis].constant;
}

static bool is_float_matrix(const ir_value *value) {
    return value->data && value->type.dtype == IR_FLOAT32 && value->type.rank == 2 && dim_of(value, 0) >= SHORTEST &&
           dim_of(value, 1) >= SHORTEST;
}

static void replace(ir_node *node, ir_value *value) {
    ir_replace_uses(node->outputs[0], value);
    ir_node_remove(node);
}

static void note_product(ir_node *node, void *user) {
    narrower *state = user;
    if (ir_is(node, "aotc.BlockMatMul") || (ir_is(node, "MatMul") && is_float_matrix(ir_input(node, 1))))
        IR_PUSH(state->context, state->products, node);
}

static bool is_transpose_of(const ir_value *matrix, const ir_value *table) {
    int64_t count = dim_of(table, 0), length = dim_of(table, 1);
    if (matrix->type.dtype != IR_FLOAT32 || dim_of(matrix, 0) != length || dim_of(matrix, 1) != count) return false;
    const float *columns = matrix->data, *rows = table->data;
    for (int64_t first = 0; first < count; first += SHORTEST)
        for (int64_t k = 0; k < length; k++)
            for (int64_t i = first; i < ir_min(first + SHORTEST, count); i++)
                if (columns[k * count + i] != rows[i * length + k]) return false;
    return true;
}

static void tie_table(ir_node *node, void *user) {
    const narrower *state = user;
    if (!ir_is(node, "Gather") || ir_int(node, "axis") != 0 || !is_float_matrix(ir_input(node, 0))) return;
    for (int i = 0; i < state->products.count; i++) {
        ir_value *matrix = ir_input(state->products.items[i], 1);
        if (!is_transpose_of(matrix, ir_input(node, 0))) continue;
        ir_builder builder = ir_builder_before(node);
        replace(node, ir_build(&builder, "aotc.Columns", 2, (ir_value *[]){ir_input(node, 1), matrix}, 0, NULL));
        return;
    }
}

static narrowed matrix_in_blocks(const narrower *state, ir_value *matrix) {
    ir_context *context = state->context;
    int64_t depth = dim_of(matrix, 0), columns = dim_of(matrix, 1);
    narrow_blocks blocks;
    bool has_nibbles = state->options->weight_type == WEIGHTS_INT4 &&
                       narrow_to_int4(context, matrix->data, depth, columns, &blocks) &&
                       narrow_suits_integers(&blocks, depth, columns);
    if (!has_nibbles) blocks = narrow_to_bytes(context, matrix->data, depth, columns);
    ir_type codes = ir_type_of(IR_UINT8, 2, (int64_t[]){depth, columns});
    ir_type factors = ir_type_of(IR_FLOAT32, 2, (int64_t[]){depth / blocks.block_rows, columns});
    return (narrowed){{ir_constant(context, &codes, blocks.codes), ir_constant(context, &factors, blocks.scales),
                       ir_constant(context, &factors, blocks.offsets)},
                      blocks.bits};
}

static narrowed table_in_fewer_bits(const narrower *state, ir_value *table) {
    ir_context *context = state->context;
    if (state->options->weight_type < WEIGHTS_INT8)
        return (narrowed){.parts = {narrow_to_half(context, state->options, table)}};
    int64_t count = dim_of(table, 0), length = kernel_largest(table) / count;
    float *scales = IR_NEW_ARRAY(context, float, count);
    ir_type rows = table->type, column = table->type;
    rows.dtype = IR_INT8;
    for (int axis = 1; axis < column.rank; axis++) column.dims[axis] = size_of(1);
    const int8_t *codes = narrow_to_int8(context, table->data, count, length, length, 1, scales);
    return (narrowed){.parts = {ir_constant(context, &rows, codes), ir_constant(context, &column, scales)}};
}

static const narrowed *made_once(const narrower *state, ir_map *made, ir_value *weights,
                                 narrowed (*make)(const narrower *state, ir_value *weights)) {
    void **slot = ir_map_slot(made, &weights->id, sizeof weights->id);
    if (!*slot) {
        narrowed result = make(state, weights);
        *slot = ir_copy(state->context, &result, sizeof result);
    }
    return *slot;
}

/* Under --arithmetic int8, float weights become blocks. */
static void quantise_matrix(ir_node *node, void *user) {
    narrower *state = user;
    ir_value *matrix = ir_input(node, 1);
    if (!ir_is_among(node, " MatMul aotc.Columns ") || !is_float_matrix(matrix) ||
        !narrow_can_hold(matrix->data, kernel_largest(matrix)))
        return;
    const narrowed *blocks = made_once(state, &state->matrices, matrix, matrix_in_blocks);
    ir_builder builder = ir_builder_before(node);
    ir_value *inputs[] = {ir_input(node, 0), blocks->parts[0], blocks->parts[1], blocks->parts[2]};
    ir_attribute bits = ir_int_attribute(state->context, "bits", blocks->bits);
    replace(node, ir_build(&builder, ir_is(node, "MatMul") ? "aotc.BlockMatMul" : "aotc.Columns", 4, inputs, 1, &bits));
}

static void set_in_integers(const narrower *state, ir_node *node, bool is_wanted) {
    narrow_blocks blocks = narrow_blocks_of(node);
    const ir_value *codes = ir_input(node, 1);
    if (is_wanted && narrow_suits_integers(&blocks, dim_of(codes, 0), dim_of(codes, 1)))
        ir_set_attribute(state->context, node, ir_int_attribute(state->context, "in_integers", 1));
    else
        ir_remove_attribute(node, "in_integers");
}

static void settle_product(ir_node *node, void *user) {
    const narrower *state = user;
    const kernel_options *options = state->options;
    if (!ir_is(node, "aotc.BlockMatMul")) return;
    bool is_asked_for = ir_int(node, "in_integers") && !options->keeps_floats;
    set_in_integers(state, node, is_asked_for || options->arithmetic == ARITHMETIC_INT8);
}

/* A table in blocks is laid out as a product with the same codes has them, and else for integers, which is smaller. */
static void settle_columns(ir_node *node, void *user) {
    const narrower *state = user;
    if (!ir_is(node, "aotc.Columns") || !ir_input(node, 2)) return;
    const ir_value *codes = ir_input(node, 1);
    bool in_integers = true;
    for (int i = 0; i < state->products.count; i++) {
        const ir_value *other = ir_input(state->products.items[i], 1);
        if (ir_same_type(&other->type, &codes->type) &&
            !memcmp(other->data, codes->data, (size_t)kernel_largest(codes)))
            in_integers = ir_int(state->products.items[i], "in_integers");
    }
    set_in_integers(state, node, in_integers);
}

static void narrow_gather(ir_node *node, void *user) {
    narrower *state = user;
    ir_value *table = ir_input(node, 0), *indices = ir_input(node, 1);
    if (!ir_is(node, "Gather") || ir_int(node, "axis") != 0 || !table->data || table->type.dtype != IR_FLOAT32) return;
    if (size_high(ir_type_span(&table->type, 1, table->type.rank)) < SHORTEST ||
        !narrow_applies(state->options, table->data, kernel_largest(table)))
        return;
    ir_builder builder = ir_builder_before(node);
    const narrowed *narrow = made_once(state, &state->tables, table, table_in_fewer_bits);
    ir_attribute to_float = ir_int_attribute(builder.context, "to", IR_FLOAT32);
    ir_value *rows = ir_build(&builder, "Gather", 2, (ir_value *[]){narrow->parts[0], indices}, 0, NULL);
    rows = ir_build(&builder, "Cast", 1, &rows, 1, &to_float);
    if (narrow->parts[1]) {
        ir_value *scales = ir_build(&builder, "Gather", 2, (ir_value *[]){narrow->parts[1], indices}, 0, NULL);
        rows = ir_build(&builder, "Mul", 2, (ir_value *[]){rows, scales}, 0, NULL);
    }
    replace(node, rows);
}

void pass_narrow(pass_state *state) {
    ir_context *context = state->context;
    ir_graph *graph = state->model->graph;
    narrower self = {context, state->kernel_options, .tables.context = context, .matrices.context = context};
    ir_graph_walk(graph, note_product, &self);
    ir_graph_walk(graph, tie_table, &self);
    if (self.options->arithmetic == ARITHMETIC_INT8) ir_graph_walk(graph, quantise_matrix, &self);
    ir_graph_walk(graph, settle_product, &self);
    self.products.count = 0;
    ir_graph_walk(graph, note_product, &self);
    ir_graph_walk(graph, settle_columns, &self);
    ir_graph_walk(graph, narrow_gather, &self);
}
