/* Stores the tables that Gather reads rows from, such as embeddings, in the narrow type that was asked for. Kernels
 * that multiply see to their own weights. */
#include "kernels/kinds/narrow.h"
#include "ir/base/map.h"
#include "passes/pass.h"

typedef struct {
    ir_value *rows, *scales; /* only integer rows have scales */
} narrow_table;

typedef struct {
    const kernel_options *options;
    ir_map tables; /* by the float table, so that one that is shared stays shared */
} narrower;

static narrow_table table_in_int8(ir_context *context, const ir_value *table) {
    int64_t count = table->type.dims[0].constant, length = kernel_largest(table) / count;
    float *scales = IR_NEW_ARRAY(context, float, count);
    ir_type rows = table->type, column = table->type;
    rows.dtype = IR_INT8;
    for (int axis = 1; axis < column.rank; axis++) column.dims[axis] = size_of(1);
    const int8_t *codes = narrow_to_int8(context, table->data, count, length, length, 1, scales);
    return (narrow_table){ir_constant(context, &rows, codes), ir_constant(context, &column, scales)};
}

static const narrow_table *narrowed(narrower *state, ir_context *context, ir_value *table) {
    void **slot = ir_map_slot(&state->tables, &table->id, sizeof table->id);
    if (!*slot) {
        narrow_table made = state->options->weight_type >= WEIGHTS_INT8
                                ? table_in_int8(context, table)
                                : (narrow_table){narrow_to_half(context, state->options, table), NULL};
        *slot = ir_copy(context, &made, sizeof made);
    }
    return *slot;
}

static void narrow_gather(ir_node *node, void *user) {
    enum { SHORTEST_ROW = 16 };
    narrower *state = user;
    ir_value *table = ir_input(node, 0), *indices = ir_input(node, 1);
    if (!ir_is(node, "Gather") || ir_int(node, "axis") != 0 || !table->data || table->type.dtype != IR_FLOAT32) return;
    if (size_high(ir_type_span(&table->type, 1, table->type.rank)) < SHORTEST_ROW ||
        !narrow_applies(state->options, table->data, kernel_largest(table)))
        return;
    ir_builder builder = ir_builder_before(node);
    const narrow_table *narrow = narrowed(state, builder.context, table);
    ir_attribute to_float = ir_int_attribute(builder.context, "to", IR_FLOAT32);
    ir_value *rows = ir_build(&builder, "Gather", 2, (ir_value *[]){narrow->rows, indices}, 0, NULL);
    rows = ir_build(&builder, "Cast", 1, &rows, 1, &to_float);
    if (narrow->scales) {
        ir_value *scales = ir_build(&builder, "Gather", 2, (ir_value *[]){narrow->scales, indices}, 0, NULL);
        rows = ir_build(&builder, "Mul", 2, (ir_value *[]){rows, scales}, 0, NULL);
    }
    ir_replace_uses(node->outputs[0], rows);
    ir_node_remove(node);
}

void pass_narrow(pass_state *state) {
    narrower narrowing = {state->kernel_options, {.context = state->context}};
    if (state->kernel_options->weight_type != WEIGHTS_FLOAT32)
        ir_graph_walk(state->model->graph, narrow_gather, &narrowing);
}
