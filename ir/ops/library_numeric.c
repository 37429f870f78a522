/* The library operators for Fourier transforms, determinants, linear attention and random numbers. */
#include "ir/ops/library.h"
#include "runtime_min/ops/fourier.h"
#include "runtime_min/ops/numeric.h"

static void infer_fourier(ir_builder *builder, ir_node *node) {
    ir_type type = *ir_input_type(node, 0);
    const ir_type *roots = ir_input_type(node, 1);
    ir_check_dtype(builder, node, 0, IR_FLOAT_TYPES);
    ir_check_dtype(builder, node, 1, 1 << IR_FLOAT64);
    ir_check_rank(builder, node, 0, 2, IR_MAX_RANK);
    ir_check_rank(builder, node, 1, 2, 2);
    ir_size length = roots->dims[0], *parts = &type.dims[type.rank - 1];
    bool inverse = ir_int(node, "inverse"), onesided = ir_int(node, "onesided");
    bool takes_real = !onesided || !inverse, takes_complex = !onesided || inverse;
    if (!(size_is(*parts, 1) ? takes_real : size_is(*parts, 2) && takes_complex) || !size_is(roots->dims[1], 2) ||
        !ir_require_at_least(builder, length, size_of(1)))
        ir_node_fail(builder->context, node, "cannot transform %s with the roots %s",
                     ir_type_text(builder->context, &type), ir_type_text(builder->context, roots));
    type.dims[type.rank - 2] = onesided && !inverse ? size_add(size_divide(length, size_of(2)), size_of(1)) : length;
    *parts = size_of(onesided && inverse ? 1 : 2);
    node->outputs[0]->type = type;
}

static int64_t fourier_scratch(const ir_node *node) {
    return ir_scratch_for(ir_input_type(node, 1)->dims[0], 2 * sizeof(rt_complex));
}

static void infer_determinant(ir_builder *builder, ir_node *node) {
    const ir_type *x = ir_input_type(node, 0);
    ir_check_dtype(builder, node, 0, IR_FLOAT_TYPES);
    ir_check_rank(builder, node, 0, 2, IR_MAX_RANK);
    ir_unify(builder, node, x->dims[x->rank - 2], x->dims[x->rank - 1], "the rows and the columns");
    node->outputs[0]->type = *x;
    node->outputs[0]->type.rank -= 2;
}

static int64_t determinant_scratch(const ir_node *node) {
    const ir_type *x = ir_input_type(node, 0);
    return ir_scratch_for(ir_type_span(x, x->rank - 2, x->rank), sizeof(double));
}

static void infer_delta_rule(ir_builder *builder, ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        ir_check_dtype(builder, node, i, 1 << IR_FLOAT32);
        ir_check_rank(builder, node, i, 4 + (i == 0), 4 + (i == 0));
    }
    const ir_size *q = ir_input_type(node, 0)->dims;
    ir_size steps = q[3], keys = q[4], values = ir_input_type(node, 2)->dims[3];
    const ir_size ends[][2] = {{steps, keys}, {steps, values}, {keys, values}, {steps, keys}, {steps, size_of(1)}};
    for (int i = 1; i < node->input_count; i++)
        for (int axis = 0; axis < 4 && ir_input(node, i); axis++)
            ir_unify(builder, node, axis < 2 ? q[axis] : ends[i - 1][axis - 2], ir_input_type(node, i)->dims[axis],
                     "the sizes of the operands");
    node->outputs[0]->type = (ir_type){IR_FLOAT32, 5, {q[0], q[1], q[2], steps, values}};
    node->outputs[1]->type = *ir_input_type(node, 3);
    if (node->output_count > 2) node->outputs[2]->type = (ir_type){IR_FLOAT32, 5, {q[0], q[1], steps, keys, values}};
}

static int64_t delta_rule_scratch(const ir_node *node) {
    return ir_scratch_for(ir_input_type(node, 2)->dims[3], sizeof(float));
}

/* A node without a seed gets one of its own, or all such nodes would draw the same numbers. */
static void infer_random(ir_builder *builder, ir_node *node) {
    ir_type type = {.dtype = IR_FLOAT32};
    type.rank = ir_input_sizes(builder, node, 0, IR_MAX_RANK, type.dims);
    for (int axis = 0; axis < type.rank; axis++)
        if (!ir_require_at_least(builder, type.dims[axis], size_of(0)))
            ir_node_fail(builder->context, node, "a dimension cannot be %s",
                         size_text(builder->context, type.dims[axis]));
    if (ir_float(node, "seed") == -1)
        ir_set_attribute(builder->context, node, ir_float_attribute(builder->context, "seed", node->id + 0.5));
    ir_check_dtype(builder, node, 1, 1 << IR_INT64);
    ir_note(builder->context, "the model draws random numbers: for fresh ones, give each call another `seed`");
    node->outputs[0]->type = type;
}

const ir_op ir_library_numeric_ops[] = {
    {.name = "aotc.Fourier",
     .inputs = "x roots",
     .attributes = IR_ATTRIBUTES({"inverse", IR_INT, .number = 0}, {"onesided", IR_INT, .number = 0}),
     .infer = infer_fourier,
     IR_LIBRARY(rt_fourier, fourier_scratch)},
    {.name = "Det", .inputs = "x", .infer = infer_determinant, IR_LIBRARY(rt_determinant, determinant_scratch)},
    {.name = "aotc.DeltaRule",
     .inputs = "q k v state decay? rate?",
     .outputs = "y state states?",
     .infer = infer_delta_rule,
     IR_LIBRARY(rt_delta_rule, delta_rule_scratch)},
    {.name = "aotc.Random",
     .inputs = "shape keys?",
     .attributes = IR_ATTRIBUTES({"seed", IR_FLOAT, .number = -1}, {"stream", IR_INT, .number = 0}),
     .classes = IR_CLASS_LIBRARY | IR_CLASS_LAZY, /* it has no keys until the end of the first pass */
     .infer = infer_random,
     .library = &(const ir_library_function){"rt_random", rt_random, NULL}},
    {0},
};
