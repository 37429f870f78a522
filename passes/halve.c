/* For --arithmetic f16: gives runs of layers a second form, in float16, for the targets that compute in it. Each run
 * becomes an If, of which every other target takes the branch that holds the layers as they were. */
#include <math.h>

#include "ir/base/map.h"
#include "ir/ops/control.h"
#include "ir/singular.h"
#include "ir/tensor.h"
#include "kernels/kernel.h"
#include "passes/pass.h"

enum {
    MOST_DEPTH = 1536, /* a longer sum stays wide: in float16 it would lose over a part in 200 */
    LEAST_GAIN = 8,    /* multiplications for each element that is converted */
};

/* A run of nodes, which `end` follows. */
typedef struct {
    ir_node *first, *end;
} stretch;

typedef struct {
    ir_context *context;
    ir_graph *branch;
    ir_map halves; /* by a value's identifier */
} halver;

static const ir_node *anchor_of(const ir_node *node) {
    return ir_is(node, "aotc.Fused") ? ir_subgraph(node, "body")->first : node;
}

static bool only_moves(const ir_node *node) {
    return ir_has_class(node, IR_CLASS_VIEW) || ir_is(node, "Concat");
}

/* The products in each result; 0 unless the node multiplies by constant weights. */
static int64_t depth_of(const ir_node *node) {
    const ir_value *w = ir_is_among(node, " aotc.Conv MatMul ") ? ir_input(node, 1) : NULL;
    if (!w || !w->data || (ir_is(node, "MatMul") && w->type.rank != 2)) return 0;
    return ir_type_span(&w->type, 0, w->type.rank - 1).constant;
}

/* Nothing overflows, and the largest element is far enough from the subnormals for the others to keep their share. */
static bool fits_float16(const ir_value *constant) {
    const double largest_float16 = 65504, least_worth = 1.0 / 1024;
    double largest = 0;
    for (int64_t i = 0, count = kernel_largest(constant); i < count; i++) {
        double magnitude = fabsf(((const float *)constant->data)[i]);
        if (isfinite(magnitude)) largest = fmax(largest, magnitude);
    }
    return largest == 0 || (largest >= least_worth && largest <= largest_float16);
}

static bool can_halve(const ir_node *node) {
    static const char elementwise[] =
        " Identity Add Sub Mul Neg Abs Max Min Relu Clip LeakyRelu PRelu HardSigmoid HardSwish Sigmoid Swish ";
    if (node->output_count != 1 || node->outputs[0]->type.dtype != IR_FLOAT32) return false;
    bool can = true;
    if (ir_is(node, "aotc.Fused")) {
        IR_EACH_NODE (inner, ir_subgraph(node, "body")) can &= can_halve(inner);
        return can;
    }
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (input && input->data && input->type.dtype == IR_FLOAT32) can &= fits_float16(input);
    }
    return can && (only_moves(node) || ir_is_among(node, elementwise) || ir_is(node, "aotc.MaxPool") ||
                   (depth_of(node) > 0 && depth_of(node) <= MOST_DEPTH));
}

/* The longest that starts here, less the views at its end, which cost nothing where they are. */
static stretch stretch_from(ir_node *first) {
    stretch found = {first, first};
    for (ir_node *node = first; node != first->graph->sink; node = node->next) {
        if (!can_halve(node) || ir_reaches_singularity(node->outputs[0])) break;
        if (!ir_has_class(node, IR_CLASS_VIEW)) found.end = node->next;
    }
    return found;
}

static bool pays(stretch run) {
    double gain = 0;
    for (const ir_node *node = run.first; node != run.end; node = node->next)
        gain += (double)kernel_largest(node->outputs[0]) * (double)depth_of(anchor_of(node));
    const ir_value *input = ir_input(anchor_of(run.first), 0), *result = run.end->previous->outputs[0];
    return gain > LEAST_GAIN * (double)(kernel_largest(input) + kernel_largest(result));
}

/* A kernel at the branch's end that only converts. */
static ir_value *converted(const halver *self, ir_value *value, ir_dtype dtype, ir_origin origin) {
    ir_graph *body = ir_graph_create(self->context);
    ir_builder builder = {self->context, self->branch->sink, origin};
    ir_value *result = ir_build_cast(&(ir_builder){self->context, body->sink, origin}, value, dtype);
    ir_graph_set_outputs(body, 1, &result);
    ir_attribute attribute = ir_graph_attribute("body", body);
    return ir_build(&builder, "aotc.Fused", 0, NULL, 1, &attribute);
}

static ir_value *half_constant(ir_context *context, const ir_value *value) {
    ir_tensor wide = ir_tensor_of(value), half = ir_tensor_cast(context, &wide, IR_FLOAT16);
    return ir_constant(context, &half.type, half.data);
}

static ir_value *half_of(halver *self, ir_value *value, ir_origin origin) {
    if (!value || value->type.dtype != IR_FLOAT32) return value;
    void **half = ir_map_slot(&self->halves, &value->id, sizeof value->id);
    if (!*half) *half = value->data ? half_constant(self->context, value) : converted(self, value, IR_FLOAT16, origin);
    return *half;
}

static void copy_in_halves(halver *self, const ir_node *node, ir_graph *graph) {
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) inputs[i] = half_of(self, ir_input(node, i), node->origin);
    ir_node *copy = ir_node_create(self->context, node->op, node->input_count, inputs, 1);
    for (int i = 0; i < node->attribute_count; i++) {
        ir_attribute attribute = node->attributes[i];
        if (attribute.kind == IR_GRAPH) {
            const ir_graph *body = attribute.graph;
            attribute.graph = ir_graph_create(self->context);
            IR_EACH_NODE (inner, body) copy_in_halves(self, inner, attribute.graph);
            ir_graph_set_outputs(attribute.graph, 1, attribute.graph->sink->previous->outputs);
        }
        ir_set_attribute(self->context, copy, attribute);
    }
    copy->origin = node->origin;
    copy->outputs[0]->type = node->outputs[0]->type;
    copy->outputs[0]->type.dtype = IR_FLOAT16;
    ir_node_insert(copy, graph->sink);
    *ir_map_slot(&self->halves, &node->outputs[0]->id, sizeof node->outputs[0]->id) = copy->outputs[0];
}

static void add_branches(ir_context *context, stretch run) {
    halver self = {context, ir_graph_create(context), {.context = context}};
    ir_graph *original = ir_graph_create(context);
    self.branch->is_for_halves = true;
    for (ir_node *node = run.first, *next; node != run.end; node = next) {
        next = node->next;
        copy_in_halves(&self, node, self.branch);
        ir_node_detach(node);
        ir_node_insert(node, original->sink);
    }
    IR_LIST(ir_value *) results = {0}, widened = {0};
    IR_EACH_NODE (node, original) {
        if (!ir_is_read_outside(node->outputs[0])) continue;
        IR_PUSH(context, results, node->outputs[0]);
        IR_PUSH(context, widened,
                converted(&self, half_of(&self, node->outputs[0], node->origin), IR_FLOAT32, node->origin));
    }
    ir_value *always = ir_scalar(context, IR_BOOL, 1);
    ir_node *choice = ir_node_create(context, ir_op_named(context, "If"), 1, &always, results.count);
    for (int i = 0; i < results.count; i++) {
        choice->outputs[i]->type = results.items[i]->type;
        choice->outputs[i]->name = results.items[i]->name;
        ir_replace_outer_uses(results.items[i], choice->outputs[i]);
    }
    ir_graph_set_outputs(original, results.count, results.items);
    ir_graph_set_outputs(self.branch, widened.count, widened.items);
    ir_set_attribute(context, choice, ir_graph_attribute(ir_branch_name(true), self.branch));
    ir_set_attribute(context, choice, ir_graph_attribute(ir_branch_name(false), original));
    choice->origin = run.first->origin;
    ir_node_insert(choice, run.end);
}

/* Returns whether it found a run. */
static bool halve_graph(ir_graph *graph) {
    bool found = false;
    for (ir_node *node = graph->first; node != graph->sink;) {
        stretch run = stretch_from(node);
        for (int i = 0; !ir_is_among(node, " aotc.Fused aotc.Layer ") && i < node->attribute_count; i++)
            if (node->attributes[i].kind == IR_GRAPH) found |= halve_graph(node->attributes[i].graph);
        node = run.end == node ? node->next : run.end;
        if (run.end == run.first || !pays(run)) continue;
        add_branches(graph->context, run);
        found = true;
    }
    return found;
}

void pass_halve(pass_state *state) {
    const kernel_options *options = state->kernel_options;
    if (options->arithmetic != ARITHMETIC_FLOAT16) return;
    if (options->strict_math || !kernel_half_target(options))
        ir_note(state->context, "--arithmetic f16 changes nothing: %s",
                options->strict_math ? "--strict-math forbids it" : "no target of this file computes in float16");
    else if (!halve_graph(state->model->graph))
        ir_note(state->context, "--arithmetic f16 changes nothing: no run of layers both fits float16 and gains by it");
}
