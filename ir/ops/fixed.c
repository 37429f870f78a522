/* Operators in TensorFlow Lite's fixed point. A scale is a multiplier and a shift: multiplier * 2^(shift - 31). */
#include "runtime_min/ops/fixed.h"

#include "ir/ops/library.h"

enum { SIGNED_TYPES = 1 << IR_INT8 | 1 << IR_INT16 | 1 << IR_INT32 };

static void check_within(ir_builder *builder, const ir_node *node, int64_t number, int64_t low, int64_t high) {
    if (number < low || number > high) ir_node_fail(builder->context, node, "an attribute is out of range");
}

static void check_scale(ir_builder *builder, const ir_node *node, int64_t multiplier, int64_t shift) {
    check_within(builder, node, multiplier, 0, INT32_MAX);
    check_within(builder, node, shift, -31, 30);
}

static void infer_rescale(ir_builder *builder, ir_node *node) {
    static const char *const numbers[] = {"x_zero", "low", "high"};
    ir_check_dtype(builder, node, 0, SIGNED_TYPES);
    check_scale(builder, node, ir_int(node, "multiplier"), ir_int(node, "shift"));
    for (int i = 0; i < IR_COUNT(numbers); i++)
        check_within(builder, node, ir_int(node, numbers[i]), INT32_MIN, INT32_MAX);
    check_within(builder, node, ir_int(node, "zero"), ir_int(node, "low"), ir_int(node, "high"));
    check_within(builder, node, ir_int(node, "to"), IR_INT8, IR_INT32);
    check_within(builder, node, SIGNED_TYPES >> ir_int(node, "to") & 1, 1, 1);
    node->outputs[0]->type = *ir_input_type(node, 0);
    node->outputs[0]->type.dtype = (ir_dtype)ir_int(node, "to");
}

static void infer_lstm(ir_builder *builder, ir_node *node) {
    const ir_attribute *scales = ir_find_attribute(node, "scales");
    const ir_type *cell = ir_input_type(node, 2);
    if (scales->count != 14 && scales->count != 18) ir_node_fail(builder->context, node, "it needs 3 or 4 gates");
    for (int i = 0; i < scales->count; i += 2) check_scale(builder, node, scales->ints[i], scales->ints[i + 1]);
    check_within(builder, node, ir_int(node, "cell_bits"), 9, 15);
    check_within(builder, node, ir_int(node, "clip"), 0, INT16_MAX);
    check_within(builder, node, ir_int(node, "zero"), INT8_MIN, INT8_MAX);
    for (int input = 2; input >= 0; input--) {
        ir_check_dtype(builder, node, input, 1 << (input < 2 ? IR_INT32 : IR_INT16));
        ir_check_rank(builder, node, input, 2, 2);
        const ir_size *dims = ir_input_type(node, input)->dims, gates = size_of(input < 2 ? scales->count / 4 : 1);
        ir_unify(builder, node, dims[0], cell->dims[0], "the batches");
        ir_unify(builder, node, dims[1], size_multiply(cell->dims[1], gates), "the sums and the cell's gates");
    }
    node->outputs[0]->type = node->outputs[1]->type = *cell;
    node->outputs[0]->type.dtype = IR_INT8;
}

const ir_op ir_fixed_ops[] = {
    /* zero + (x - x_zero) * scale, limited to low..high. */
    {"aotc.Rescale", "x",
     IR_ATTRIBUTES({"multiplier", IR_INT, .required = true}, {"shift", IR_INT, .required = true},
                   {"x_zero", IR_INT, .number = 0}, {"zero", IR_INT, .number = 0}, {"low", IR_INT, .required = true},
                   {"high", IR_INT, .required = true}, {"to", IR_INT, .required = true}),
     .infer = infer_rescale, IR_LIBRARY(rt_rescale_integers, NULL)},
    /* The sums have the gates side by side: forget, cell, output, and unless it is coupled, input. `scales` has the one
     * from 30 bits of fraction to h; then for each gate, those from its two sums to 12 bits. The cell has `cell_bits`
     * of fraction, and is limited to `clip` unless that is 0. */
    {"aotc.IntegerLstmCell", "x_sums h_sums c",
     IR_ATTRIBUTES({"scales", IR_INTS, .required = true, .keeps_default = true},
                   {"cell_bits", IR_INT, .required = true}, {"clip", IR_INT, .number = 0},
                   {"zero", IR_INT, .number = 0}),
     .infer = infer_lstm, .outputs = "h c", IR_LIBRARY(rt_integer_lstm, NULL)},
    {0},
};
