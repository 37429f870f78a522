#include "kernels/kinds/layer.h"

#include "ir/infer.h"
#include "ir/ops/recurrent.h"
#include "kernels/kinds/tile.h"
#include "runtime_min/ops/recurrent.h"

/* A ring is a header that holds its position, its rows, and its first rows again, so that no tile wraps round. */
enum { HEADER = KERNEL_PANEL, MOST_HEIGHT = 8 };

/* A block is taken in chunks that stay in L1, so a ring has room for just one beside its history. */
static int64_t chunk_rows(const kernel_options *options, ir_size rows) {
    return ir_min(size_high(rows), options->optimize_size ? MOST_HEIGHT : 64);
}

static int64_t ring_rows(const kernel_options *options, const ir_node *history) {
    return ir_int(history, "length") + ir_max(chunk_rows(options, ir_input_type(history, 0)->dims[1]), MOST_HEIGHT);
}

ir_type layer_ring_type(const kernel_options *options, const ir_node *history) {
    int64_t floats = (ring_rows(options, history) + MOST_HEIGHT - 1) * layer_width(history->outputs[0]);
    return ir_type_of(IR_FLOAT32, 1, (int64_t[]){HEADER + ir_round_up(floats, KERNEL_PANEL)});
}

/* The kernel writes its ring where it lies. Its length and the dilations are data, so that layers that differ only in
 * those share a function. */
static void take_ring(kernel_plan *plan, const ir_node *history) {
    ir_value *ring = ir_input(plan->node, 0);
    kernel_operand operand = {"ring", ring, ring->type, KERNEL_DENSE, .is_result = true, .is_opaque = true};
    IR_PUSH(plan->context, plan->operands, operand);
    IR_LIST(int32_t) spans = {0};
    IR_PUSH(plan->context, spans, (int32_t)ring_rows(plan->options, history));
    for (const ir_node *node = history->next; node; node = node->next)
        if (ir_input(node, 0) == history->outputs[0])
            IR_PUSH(plan->context, spans, (int32_t)ir_int_at(node, "dilations", 0));
    kernel_read_array(plan, "spans", IR_INT32, spans.count, spans.items);
}

/* r goes from [size][gate][unit] to rows whose gates are padded to whole vectors of the widest target. */
static void take_cell(kernel_plan *plan, const ir_node *cell) {
    int64_t units = layer_width(cell->outputs[0]), lanes = 1;
    for (int i = 0; i < plan->options->targets.count; i++)
        lanes = ir_max(lanes, plan->options->targets.items[i]->lanes);
    int64_t padded = ir_round_up(units, lanes), rows = units * ir_recurrent_gates(cell);
    const float *from = ir_input(cell, RT_CELL_R)->data;
    float *packed = IR_NEW_ARRAY(plan->context, float, rows *padded);
    for (int64_t row = 0; row < rows; row++)
        memcpy(packed + row * padded, from + row * units, (size_t)units * sizeof *from);
    kernel_read_array(plan, "r", IR_FLOAT32, rows * padded, packed);
    kernel_set_int(plan, "padded_units", padded);
}

static void read_inputs(kernel_plan *plan, const ir_node *node) {
    int count = ir_has_class(node, IR_CLASS_VIEW) ? 1 : node->input_count;
    for (int i = 0; i < count; i++) {
        ir_value *value = ir_input(node, i);
        if (!value || (value->producer && value->producer->graph == node->graph) || kernel_side(plan, value)) continue;
        if (i == RT_CELL_R && ir_is(node, "aotc.Recurrent")) continue;
        kernel_read(plan, ir_format(plan->context, "in%d", plan->operands.count + 1), value, KERNEL_DENSE);
        plan->operands.items[plan->operands.count - 1].is_side = true;
    }
}

static void write_results(kernel_plan *plan, const ir_node *sink) {
    for (int i = 0; i < sink->input_count; i++) {
        const ir_value *value = ir_input(sink, i);
        ir_value *const *results = value->producer->outputs;
        const char *name = value == results[0]   ? ir_format(plan->context, "out%d", i + 1)
                           : value == results[1] ? "last_h"
                                                 : "last_c";
        kernel_write(plan, name, i, KERNEL_DENSE);
        plan->operands.items[plan->operands.count - 1].is_written_last = value != results[0];
    }
}

void layer_select(kernel_plan *plan) {
    const ir_graph *body = ir_subgraph(plan->node, "body");
    ir_size rows = ir_size_at(plan->node, "rows", 0);
    int64_t chunk = chunk_rows(plan->options, rows);
    IR_EACH_NODE (node, body) read_inputs(plan, node);
    write_results(plan, body->sink);
    IR_EACH_NODE (node, body) {
        int64_t width = layer_width(node->outputs[0]);
        bool multiplies = ir_is_among(node, " aotc.Conv MatMul aotc.Recurrent ");
        if (ir_is(node, "aotc.History")) take_ring(plan, node);
        if (ir_is(node, "aotc.Recurrent")) take_cell(plan, node);
        plan->flops += size_high(rows) * (multiplies ? 2 * kernel_largest(ir_input(node, 1)) : 4 * width);
        plan->scratch_bytes += (chunk + 1) * ir_round_up(width, KERNEL_PANEL) * (int64_t)sizeof(float);
    }
    kernel_set_size(plan, "rows", rows);
    kernel_set_int(plan, "chunk", chunk);
    kernel_set_int(plan, "header", HEADER);
    kernel_set_int(plan, "most_height", MOST_HEIGHT);
    plan->template_name = "layer";
    plan->element = IR_FLOAT32;
    plan->fit = tile_offer_heights;
}
