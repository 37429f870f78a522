/* The library operators for Fourier transforms, determinants and random numbers. */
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
    ir_note(builder->context, "random operators give the same numbers each time they run; for fresh ones, make the "
                              "noise an input of the model");
    node->outputs[0]->type = type;
}

const ir_op ir_library_numeric_ops[] = {
    {.name = "aotc.Fourier",
     .inputs = "x roots",
     .attributes = IR_ATTRIBUTES({"inverse", IR_INT, .number = 0}, {"onesided", IR_INT, .number = 0}),
     .infer = infer_fourier,
     IR_LIBRARY(rt_fourier, fourier_scratch)},
    {.name = "Det", .inputs = "x", .infer = infer_determinant, IR_LIBRARY(rt_determinant, determinant_scratch)},
    {.name = "aotc.Random",
     .inputs = "shape",
     .attributes = IR_ATTRIBUTES({"seed", IR_FLOAT, .number = -1}, {"stream", IR_INT, .number = 0}),
     .infer = infer_random,
     IR_LIBRARY(rt_random, NULL)},
    {0},
};
