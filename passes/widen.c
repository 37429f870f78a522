/* Makes float16 and bfloat16 arithmetic float32, by retyping results in place. A value stays narrow where its type can
 * be observed: at the model's edges, as the result of a Cast, and around operators that are given their types. */
#include "ir/build.h"
#include "ir/eval/eval.h"
#include "passes/pass.h"

typedef struct {
    ir_dtype former_dtype; /* of a value that has been retyped */
    ir_value *wide;        /* of one that stays narrow: its float32 form, once made */
} widths;

typedef struct {
    ir_context *context;
    ir_graph *root;
    widths *values; /* by identifier, for the values older than this pass */
} widener;

static bool is_narrow(const ir_value *value) {
    return value && ir_dtype_is_half(value->type.dtype);
}

/* The conversion stands right after the value, where every reader can see it. */
static ir_value *wide_form(widener *self, const ir_node *reader, ir_value *value) {
    widths *entry = &self->values[value->id];
    if (entry->wide) return entry->wide;
    ir_builder builder = {self->context, value->producer ? value->producer->next : self->root->first,
                          value->producer ? value->producer->origin : reader->origin};
    entry->wide = ir_build_cast(&builder, value, IR_FLOAT32);
    return entry->wide;
}

static void widen_inputs(widener *self, ir_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (is_narrow(ir_input(node, i))) ir_node_set_input(node, i, wide_form(self, node, ir_input(node, i)));
}

static void restore_inputs(widener *self, ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        ir_value *input = ir_input(node, i);
        ir_dtype dtype = input ? self->values[input->id].former_dtype : IR_UNTYPED;
        if (dtype == IR_UNTYPED) continue;
        ir_builder builder = ir_builder_before(node);
        ir_node_set_input(node, i, ir_build_cast(&builder, input, dtype));
    }
}

static void retype(widener *self, ir_value *value) {
    if (!is_narrow(value)) return;
    self->values[value->id].former_dtype = value->type.dtype;
    value->type.dtype = IR_FLOAT32;
}

static bool reads_retyped_value(const widener *self, const ir_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i) && self->values[ir_input(node, i)->id].former_dtype != IR_UNTYPED) return true;
    return false;
}

/* Such a node may stay narrow, which keeps a table of embeddings at half the size. */
static bool only_moves_elements(const ir_node *node) {
    return ir_has_class(node, IR_CLASS_VIEW) || ir_is(node, "Concat") || ir_is(node, "Gather");
}

/* A user's own kernel or function was written for the types in the model. */
static bool is_given_its_types(const ir_node *node) {
    return !ir_op_can_evaluate(node->op) || ir_is(node, "BitCast") || ir_find_attribute(node, "dtype") ||
           ir_find_attribute(node, "output_dtype");
}

static void widen_graph(widener *self, ir_graph *graph);

static void widen_node(widener *self, ir_node *node) {
    if (ir_is(node, "Cast") || (only_moves_elements(node) && !reads_retyped_value(self, node))) return;
    if (is_given_its_types(node)) {
        restore_inputs(self, node);
        return;
    }
    widen_inputs(self, node);
    for (int i = 0; i < node->output_count; i++) retype(self, node->outputs[i]);
    for (int i = 0; i < node->attribute_count; i++) {
        if (node->attributes[i].kind != IR_GRAPH) continue;
        ir_graph *subgraph = node->attributes[i].graph;
        for (int j = 0; j < subgraph->inputs.count; j++) retype(self, subgraph->inputs.items[j]);
        widen_graph(self, subgraph);
        widen_inputs(self, subgraph->sink);
    }
}

/* The nodes that this pass adds are Casts, which it passes over. */
static void widen_graph(widener *self, ir_graph *graph) {
    IR_EACH_NODE (node, graph) {
        widen_node(self, node);
    }
}

void pass_widen(pass_state *state) {
    ir_context *context = state->context;
    widener self = {context, state->model->graph, IR_NEW_ARRAY(context, widths, context->value_count)};
    widen_graph(&self, self.root);
    restore_inputs(&self, self.root->sink);
}
