/* aotc.Fused: nodes that run as one kernel. Its body holds an optional anchor, then elementwise nodes. */
#include "ir/eval/eval.h"
#include "ir/infer.h"

static void infer_fused(ir_builder *builder, ir_node *node) {
    const ir_graph *body = ir_subgraph(node, "body");
    if (body->inputs.count || body->sink->input_count != 1)
        ir_node_fail(builder->context, node, "its body must have no input and one output");
    node->outputs[0]->type = *ir_input_type(body->sink, 0);
}

static void execute_fused(ir_evaluator *evaluator, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    ir_evaluate_graph(evaluator, ir_subgraph(node, "body"), inputs, outputs);
}

const ir_op ir_fused_ops[] = {
    {.name = "aotc.Fused",
     .inputs = "",
     .attributes = IR_ATTRIBUTES({"body", IR_GRAPH, .required = true}),
     .infer = infer_fused,
     .execute = execute_fused},
    {0},
};
