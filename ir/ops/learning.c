/* What the definitions of ai.onnx.ml need beyond tensor arithmetic. */
#include "runtime_min/ops/learning.h"

#include "ir/ops/library.h"
#include "ir/ops/trees.h"
#include "runtime_min/ops/forest.h"

/* Types a result of [samples, count], for an input of [samples, fixed]. */
static void infer_scores(ir_builder *builder, ir_node *node, const char *count_name) {
    ir_check_dtype(builder, node, 0, 1 << IR_FLOAT32 | 1 << IR_FLOAT64);
    ir_check_rank(builder, node, 0, 2, 2);
    const ir_type *x = ir_input_type(node, 0);
    int64_t count = ir_int(node, count_name);
    if (!size_is_constant(x->dims[1]) || x->dims[1].constant < 1 || x->dims[1].constant > INT32_MAX / 2)
        ir_node_fail(builder->context, node, "needs a fixed, positive number of features");
    if (count < 1 || count > INT32_MAX)
        ir_node_fail(builder->context, node, "needs a positive number of %s", count_name);
    node->outputs[0]->type = (ir_type){x->dtype, 2, {x->dims[0], size_of(count)}};
}

static void infer_trees(ir_builder *builder, ir_node *node) {
    infer_scores(builder, node, "targets");
}

/* The tables are taken on trust: only ir_build_forest makes them. */
static void infer_forest(ir_builder *builder, ir_node *node) {
    infer_trees(builder, node);
    for (int input = 1; input < node->input_count; input++) {
        ir_constant_input(builder, node, input);
        ir_check_dtype(builder, node, input, input == 3 ? 1 << IR_FLOAT64 : 1 << IR_INT64);
        ir_check_rank(builder, node, input, 2, 2);
    }
}

static int64_t forest_scratch(const ir_node *node) {
    return (2 * ir_input_type(node, 0)->dims[1].constant + ir_int(node, "targets")) * (int64_t)sizeof(double);
}

static void infer_couple_pairs(ir_builder *builder, ir_node *node) {
    infer_scores(builder, node, "classes");
    int64_t count = ir_int(node, "classes");
    if (!size_is(ir_input_type(node, 0)->dims[1], count * (count - 1) / 2))
        ir_node_fail(builder->context, node, "needs one chance for each pair of classes");
}

static int64_t coupling_scratch(const ir_node *node) {
    return (ir_int(node, "classes") + 2) * ir_int(node, "classes") * (int64_t)sizeof(double);
}

/* A node is named by its entries in `trees` and `nodes`. `roots` names nodes of tree 0. */
static const ir_attribute_spec trees_attributes[] = {
    {"targets", IR_INT, .required = true},
    {.name = "takes_max", .kind = IR_INT},
    {"roots", IR_INTS, .number = -1},
    {"trees", IR_INTS, .required = true},
    {"nodes", IR_INTS, .required = true},
    {"modes", IR_STRINGS, .required = true},
    {"features", IR_INTS, .required = true},
    {"thresholds", IR_FLOATS, .required = true},
    {"if_true", IR_INTS, .required = true},
    {"if_false", IR_INTS, .required = true},
    {.name = "true_for_nan", .kind = IR_INTS},
    {"weight_trees", IR_INTS, .required = true},
    {"weight_nodes", IR_INTS, .required = true},
    {"weight_targets", IR_INTS, .required = true},
    {"weights", IR_FLOATS, .required = true},
    {0},
};

const ir_op ir_learning_ops[] = {
    {.name = "aotc.Trees",
     .inputs = "x",
     .attributes = trees_attributes,
     .infer = infer_trees,
     .fold = ir_build_forest},
    {.name = "aotc.Forest",
     .inputs = "x nodes groups weights",
     .attributes = IR_ATTRIBUTES({"targets", IR_INT, .required = true}, {.name = "takes_max", .kind = IR_INT}),
     .infer = infer_forest,
     IR_LIBRARY(rt_forest, forest_scratch)},
    {.name = "aotc.CouplePairs",
     .inputs = "x",
     .attributes = IR_ATTRIBUTES({"classes", IR_INT, .required = true}),
     .infer = infer_couple_pairs,
     IR_LIBRARY(rt_couple_pairs, coupling_scratch)},
    {0},
};
