/* The operators that compute nothing: the end of a graph, and a check on sizes. */
#include <inttypes.h>

#include "ir/infer.h"

static void infer_require(ir_builder *builder, ir_node *node) {
    if (ir_find_attribute(node, "low")->count != 1 || ir_find_attribute(node, "high")->count != 1)
        ir_node_fail(builder->context, node, "low and high must be one size each");
}

static void evaluate_require(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)inputs, (void)outputs;
    if (ir_int(node, "low") > ir_int(node, "high"))
        ir_shape_conflict(context, node, "a size is %" PRId64 ", where it can be at most %" PRId64, ir_int(node, "low"),
                          ir_int(node, "high"));
}

const ir_op ir_structure_ops[] = {
    {.name = "Return", .inputs = "values?...", .outputs = "", .classes = IR_CLASS_EFFECT},
    {.name = "Require",
     .inputs = "",
     .outputs = "",
     .attributes = IR_ATTRIBUTES({"low", IR_SIZES, .required = true}, {"high", IR_SIZES, .required = true}),
     .classes = IR_CLASS_EFFECT,
     .infer = infer_require,
     .evaluate = evaluate_require},
    {0},
};
