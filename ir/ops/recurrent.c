#include "ir/ops/recurrent.h"

#include "ir/infer.h"
#include "runtime_min/ops/recurrent.h"

int ir_recurrent_gates(const ir_node *node) {
    const char *cell = ir_string(node, "cell");
    return strcmp(cell, "lstm") == 0 ? 4 : strcmp(cell, "gru") == 0 ? 3 : 1;
}

bool ir_recurrent_is_plain(const ir_node *node) {
    return node->outputs[0]->type.dtype == IR_FLOAT32 && !ir_input(node, RT_CELL_PEEPHOLES) &&
           !ir_input(node, RT_CELL_LENGTHS) && !ir_find_attribute(node, "activations") &&
           !ir_find_attribute(node, "clip") && !ir_find_attribute(node, "input_forget") &&
           !ir_find_attribute(node, "cell_clip") && !ir_input(node, RT_CELL_PROJECTION);
}

/* Lets an omitted input pass. */
static void check_shape(ir_builder *builder, const ir_node *node, int input, int rank, const ir_size *dims) {
    if (!ir_input(node, input)) return;
    if (input != RT_CELL_LENGTHS) ir_check_same_dtype(builder, node, RT_CELL_X, input);
    ir_check_rank(builder, node, input, rank, rank);
    const char *what = ir_format(builder->context, "the given and the needed size of %s",
                                 ir_input_name(builder->context, node->op, input));
    for (int axis = 0; axis < rank; axis++)
        ir_unify(builder, node, ir_input_type(node, input)->dims[axis], dims[axis], what);
}

static ir_size size_of_cell(const ir_node *node) {
    return ir_input_type(node, ir_input(node, RT_CELL_PROJECTION) ? RT_CELL_PROJECTION : RT_CELL_R)->dims[0];
}

static void infer_recurrent(ir_builder *builder, ir_node *node) {
    ir_check_choice(builder->context, node, "cell", (const char *const[]){"rnn", "gru", "lstm", NULL});
    ir_check_dtype(builder, node, RT_CELL_X, IR_FLOAT_TYPES);
    ir_check_dtype(builder, node, RT_CELL_LENGTHS, IR_INDEX_TYPES);
    ir_check_rank(builder, node, RT_CELL_X, 3, 3);
    ir_check_rank(builder, node, RT_CELL_R, 2, 2);
    ir_check_rank(builder, node, RT_CELL_PROJECTION, 2, 2);
    const ir_type *x = ir_input_type(node, RT_CELL_X);
    int gates = ir_recurrent_gates(node);
    ir_size size = size_of_cell(node), shown = ir_input_type(node, RT_CELL_R)->dims[0];
    ir_size width = size_multiply(size, size_of(gates));
    if (!size_is_constant(size) || size.constant < 1 || !size_is_constant(shown) || shown.constant < 1)
        ir_node_fail(builder->context, node, "the hidden size must be fixed and positive");
    if (node->output_count != 2 + (gates == 4) || (gates == 4) != (ir_input(node, RT_CELL_C) != NULL))
        ir_node_fail(builder->context, node, "an LSTM takes and gives c, and no other cell does");
    if (gates != 4 && ir_input(node, RT_CELL_PROJECTION))
        ir_node_fail(builder->context, node, "only an LSTM has a projection");

    const ir_size batch = x->dims[1], peepholes = size_multiply(size, size_of(3));
    check_shape(builder, node, RT_CELL_X, 3, (ir_size[]){x->dims[0], batch, width});
    check_shape(builder, node, RT_CELL_R, 2, (ir_size[]){shown, width});
    check_shape(builder, node, RT_CELL_H, 2, (ir_size[]){batch, shown});
    check_shape(builder, node, RT_CELL_C, 2, (ir_size[]){batch, size});
    check_shape(builder, node, RT_CELL_RESET_BIAS, 1, &size);
    check_shape(builder, node, RT_CELL_PEEPHOLES, 1, &peepholes);
    check_shape(builder, node, RT_CELL_LENGTHS, 1, &batch);
    check_shape(builder, node, RT_CELL_PROJECTION, 2, (ir_size[]){size, shown});
    check_shape(builder, node, RT_CELL_PROJECTION_BIAS, 1, &shown);
    node->outputs[0]->type = (ir_type){x->dtype, 3, {x->dims[0], batch, shown}};
    for (int i = 1; i < node->output_count; i++)
        node->outputs[i]->type = (ir_type){x->dtype, 2, {batch, i == 1 ? shown : size}};
}

static int64_t recurrent_scratch(const ir_node *node) {
    int64_t doubles = (2 + ir_recurrent_gates(node)) * size_of_cell(node).constant;
    return (doubles + ir_input_type(node, RT_CELL_R)->dims[0].constant) * (int64_t)sizeof(double);
}

static const ir_attribute_spec recurrent_attributes[] = {
    [RT_CELL_KIND] = {"cell", IR_STRING, .required = true},
    [RT_CELL_REVERSE] = {"reverse", IR_INT, .number = 0},
    [RT_CELL_LINEAR_BEFORE_RESET] = {"linear_before_reset", IR_INT, .number = 0},
    [RT_CELL_INPUT_FORGET] = {"input_forget", IR_INT, .number = 0},
    [RT_CELL_CLIP] = {"clip", IR_FLOAT, .number = 0},
    [RT_CELL_ACTIVATIONS] = {"activations", IR_INTS, .number = -1},
    [RT_CELL_ALPHAS] = {"alphas", IR_FLOATS, .number = 0},
    [RT_CELL_BETAS] = {"betas", IR_FLOATS, .number = 0},
    [RT_CELL_MEMORY_CLIP] = {"cell_clip", IR_FLOAT, .number = 0},
    [RT_CELL_PROJECTION_CLIP] = {"projection_clip", IR_FLOAT, .number = 0},
    {0},
};

const ir_op ir_recurrent_ops[] = {
    {.name = "aotc.Recurrent",
     .inputs = "x r h c? reset_bias? peepholes? lengths? projection? projection_bias?",
     .outputs = "y h c?",
     .attributes = recurrent_attributes,
     .classes = IR_CLASS_LIBRARY,
     .infer = infer_recurrent,
     .library = &(const ir_library_function){"rt_recurrent", rt_recurrent, recurrent_scratch}},
    {0},
};
