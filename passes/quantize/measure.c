#include "passes/quantize/measure.h"

#include <math.h>

#include "ir/eval/eval.h"
#include "passes/quantize/insert.h"

/* A probe is a node with no results, whose own operator adds what it reads to `detail`. */
typedef void probe_function(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs);

typedef struct {
    ir_graph *graph;
    IR_LIST(ir_node *) probes;
} probed_graph;

typedef struct {
    double signal, noise; /* sums of squares */
} energies;

static void add_probe(probed_graph *self, ir_node *before, probe_function *function, void *record, int count,
                      ir_value *const *values) {
    ir_context *context = self->graph->context;
    ir_op *op = IR_NEW(context, ir_op);
    *op = (ir_op){"aotc.Probe", .classes = IR_CLASS_EFFECT, .evaluate = function, .detail = record};
    ir_node *probe = ir_node_create(context, op, count, values, 0);
    ir_node_insert(probe, before);
    IR_PUSH(context, self->probes, probe);
}

static void probe_nothing(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context, (void)node, (void)inputs, (void)outputs;
}

static void probe_spread(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context, (void)outputs;
    quantize_histogram_add((quantize_histogram *)node->op->detail, inputs->data, ir_tensor_count(inputs));
}

static void probe_difference(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)context, (void)outputs;
    energies *sums = (energies *)node->op->detail;
    const float *exact = inputs[0].data, *rounded = inputs[1].data;
    for (int64_t i = 0, count = ir_tensor_count(inputs); i < count; i++) {
        sums->signal += (double)exact[i] * exact[i];
        sums->noise += ((double)exact[i] - rounded[i]) * ((double)exact[i] - rounded[i]);
    }
}

/* Runs the samples, and takes the probes away. Meanwhile a probe reads the outputs, so that their memory comes back. */
static void run_samples(probed_graph *self, quantize_samples samples) {
    ir_graph *graph = self->graph;
    int count = graph->sink->input_count;
    ir_value **outputs = IR_NEW_ARRAY(graph->context, ir_value *, count);
    for (int i = 0; i < count; i++) outputs[i] = ir_input(graph->sink, i);
    add_probe(self, graph->sink, probe_nothing, NULL, count, outputs);
    ir_graph_set_outputs(graph, 0, NULL);
    ir_evaluator *evaluator = ir_evaluator_create(graph->context);
    for (int sample = 0; sample < samples.count; sample++) {
        ir_tensor *inputs = samples.load(samples.user, sample);
        ir_evaluate_graph(evaluator, graph, inputs, NULL);
        for (int i = 0; i < graph->inputs.count; i++) ir_tensor_release(graph->context, &inputs[i]);
    }
    ir_graph_set_outputs(graph, count, outputs);
    for (int i = 0; i < self->probes.count; i++) ir_node_remove(self->probes.items[i]);
}

static bool has_input_range(const quantize_plan *plan, const quantize_layer *layer) {
    return quantize_is_lookup(layer) || plan->tensor_of[ir_input(layer->node, 0)->id]->has_range;
}

void quantize_find_ranges(quantize_plan *plan, quantize_samples samples, quantize_method method, double percentile) {
    probed_graph probed = {.graph = plan->graph};
    quantize_histogram *histograms = IR_NEW_ARRAY(plan->context, quantize_histogram, plan->tensors.count);
    for (int i = 0; i < plan->tensors.count; i++) {
        ir_value *value = plan->tensors.items[i]->value;
        ir_node *before =
            value->producer ? value->producer->next : (value->input_of ? value->input_of : plan->graph)->first;
        add_probe(&probed, before, probe_spread, &histograms[i], 1, &value);
    }
    run_samples(&probed, samples);
    for (int i = 0; i < plan->tensors.count; i++) {
        plan->tensors.items[i]->has_range = histograms[i].is_seen;
        plan->tensors.items[i]->range = quantize_choose_range(&histograms[i], method, percentile);
    }
    for (int i = 0; i < plan->layers.count; i++)
        plan->layers.items[i]->is_int8 = has_input_range(plan, plan->layers.items[i]);
}

void quantize_measure_errors(pass_state *state, quantize_plan *plan, quantize_samples samples) {
    probed_graph probed = {.graph = plan->graph};
    energies *sums = IR_NEW_ARRAY(plan->context, energies, plan->layers.count);
    int first_new_node = plan->context->node_count;
    for (int i = 0; i < plan->layers.count; i++) {
        const quantize_layer *layer = plan->layers.items[i];
        if (!has_input_range(plan, layer)) continue;
        ir_value *results[] = {layer->node->outputs[0], quantize_build_alone(state, plan, layer)};
        add_probe(&probed, layer->node->next, probe_difference, &sums[i], 2, results);
    }
    run_samples(&probed, samples);
    for (int i = 0; i < plan->layers.count; i++) {
        quantize_layer *layer = plan->layers.items[i];
        layer->error = sums[i].signal > 0 ? sqrt(sums[i].noise / sums[i].signal) : NAN;
        while (layer->node->previous && layer->node->previous->id >= first_new_node)
            ir_node_remove(layer->node->previous);
    }
}
