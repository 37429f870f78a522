/* Nodes that run as one kernel.
 *
 * The body of aotc.Fused holds an optional anchor, then elementwise nodes. That of aotc.Layer works on so many `rows`
 * of a few channels, and holds one recurrent cell, or one aotc.History that is kept in the array `ring`. */
#include "ir/eval/eval.h"
#include "ir/infer.h"

static void infer_fused(ir_builder *builder, ir_node *node) {
    const ir_graph *body = ir_subgraph(node, "body");
    if (body->inputs.count || body->sink->input_count != node->output_count)
        ir_node_fail(builder->context, node, "its body must have no input, and an output for each result");
    for (int i = 0; i < node->output_count; i++) node->outputs[i]->type = *ir_input_type(body->sink, i);
}

static void execute_fused(ir_evaluator *evaluator, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    ir_evaluate_graph(evaluator, ir_subgraph(node, "body"), inputs, outputs);
}

const ir_op ir_fused_ops[] = {
    {.name = "aotc.Fused",
     .inputs = "",
     .attributes = IR_ATTRIBUTES({"body", IR_GRAPH, .required = true}),
     .classes = IR_CLASS_GROUP,
     .infer = infer_fused,
     .execute = execute_fused},
    {.name = "aotc.Layer",
     .inputs = "ring?",
     .outputs = "results...",
     .attributes = IR_ATTRIBUTES({"body", IR_GRAPH, .required = true}, {"rows", IR_SIZES, .required = true}),
     .classes = IR_CLASS_GROUP,
     .infer = infer_fused,
     .execute = execute_fused},
    {0},
};
