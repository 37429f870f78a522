/* --stream: goes through the offline graph, builds each node that touches time again for a block, and drops the old. */
#include <inttypes.h>
#include <math.h>

#include "ir/eval/eval.h"
#include "passes/pass.h"
#include "passes/stream/signal.h"

void stream_refuse_with_cure(const streamer *self, const char *reason, const char *cure) {
    ir_node_fail(self->context, self->node, "cannot be streamed along \"%s\": %s\n  %s", self->whole->name, reason,
                 cure);
}

void stream_refuse(const streamer *self, const char *reason) {
    stream_refuse_with_cure(self, reason, "--output TENSOR ends the model before this node");
}

static stream_fact *fact_of(const streamer *self, const ir_value *value) {
    return value->id < self->value_count ? &self->facts[value->id] : NULL;
}

static bool mentions_time(const streamer *self, int64_t count, const ir_size *sizes) {
    for (int64_t i = 0; sizes && i < count; i++)
        if (size_mentions(sizes[i], self->whole)) return true;
    return false;
}

static bool holds_length(const streamer *self, const ir_value *value) {
    return value->sizes && mentions_time(self, ir_type_most_elements(&value->type), value->sizes);
}

bool stream_is_fixed(const streamer *self, const ir_value *value) {
    return !value || ir_is_known(value) || fact_of(self, value)->is_fixed;
}

static void handle(void *argument) {
    streamer *self = argument;
    stream_operator(self, self->node);
}

/* A refusal is kept for later, since attention and overlap-add look past such nodes. */
static void convert_node(streamer *self, const ir_node *node) {
    const ir_node *outer = self->node;
    self->node = node;
    self->builder.origin = node->origin;
    ir_status status = ir_protect(self->context, handle, self);
    if (status == IR_ERROR_MEMORY) ir_rethrow(self->context);
    if (status != IR_OK && !node->output_count) ir_rethrow(self->context);
    for (int i = 0; status != IR_OK && i < node->output_count; i++)
        fact_of(self, node->outputs[i])->refusal = ir_format(self->context, "%s", self->context->message);
    self->node = outer;
    if (outer) self->builder.origin = outer->origin;
}

static bool touches_time(const streamer *self, const ir_node *node);

/* What depends on no input is converted only once it is needed. */
static stream_fact settled_fact(streamer *self, const ir_value *value) {
    const stream_fact *fact = fact_of(self, value);
    if (holds_length(self, value)) stream_refuse(self, "it depends on the length of time");
    if (fact && fact->is_fixed && !fact->signal.now && !fact->refusal && touches_time(self, value->producer))
        convert_node(self, value->producer);
    if (fact && fact->refusal) ir_fail(self->context, "%s", fact->refusal);
    stream_fact settled = fact ? *fact : (stream_fact){0};
    if (!settled.signal.now) settled.signal = (stream_signal){(ir_value *)value, .axis = -1};
    return settled;
}

stream_signal stream_signal_of(streamer *self, const ir_value *value) {
    if (!value) return (stream_signal){.axis = -1};
    stream_fact fact = settled_fact(self, value);
    if (fact.is_final) stream_refuse(self, "it needs a recurrent layer's last state, and so all of time");
    return fact.signal;
}

void stream_set(streamer *self, const ir_value *value, stream_signal signal) {
    ir_type wanted = value->type;
    if (signal.axis >= 0) wanted.dims[signal.axis] = stream_block_length(self, wanted.dims[signal.axis]);
    if (!ir_same_type(&signal.now->type, &wanted))
        stream_refuse(self, "its length does not keep pace with the input's");
    fact_of(self, value)->signal = signal;
}

static bool is_constant_node(const ir_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i) && !ir_input(node, i)->data) return false;
    return ir_op_can_evaluate(node->op) && !node->op->execute && !ir_has_class(node, IR_CLASS_EFFECT);
}

ir_value **stream_repeat(streamer *self, const ir_node *node, ir_value *const *inputs, int count,
                         const ir_attribute *attributes) {
    ir_context *context = self->context;
    ir_node *copy = ir_node_create(context, node->op, node->input_count, inputs, node->output_count);
    for (int i = 0; i < node->attribute_count; i++) ir_set_attribute(context, copy, node->attributes[i]);
    for (int i = 0; i < count; i++) ir_set_attribute(context, copy, attributes[i]);
    for (int i = 0; i < copy->attribute_count; i++) {
        if (copy->attributes[i].kind != IR_SIZES ||
            !mentions_time(self, copy->attributes[i].count, copy->attributes[i].sizes))
            continue;
        ir_node_remove(copy);
        stream_refuse(self, "it depends on the length of time");
    }
    ir_value **results = ir_build_node(&self->builder, copy);
    if (!copy->graph || !is_constant_node(copy) || !ir_type_is_static(&results[0]->type)) return results;
    ir_tensor *tensors = IR_NEW_ARRAY(context, ir_tensor, copy->output_count);
    ir_value **constants = IR_NEW_ARRAY(context, ir_value *, copy->output_count);
    ir_evaluate_constants(context, copy, tensors);
    for (int i = 0; i < copy->output_count; i++) constants[i] = ir_constant(context, &tensors[i].type, tensors[i].data);
    return constants;
}

static bool value_touches_time(const streamer *self, const ir_value *value) {
    const stream_fact *fact = value ? fact_of(self, value) : NULL;
    return value && (stream_axis_of(self, &value->type) >= 0 || holds_length(self, value) ||
                     (fact && (fact->refusal || fact->signal.now || fact->is_final)));
}

static bool touches_time(const streamer *self, const ir_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (value_touches_time(self, ir_input(node, i))) return true;
    for (int i = 0; i < node->output_count; i++)
        if (stream_axis_of(self, &node->outputs[i]->type) >= 0) return true;
    for (int i = 0; i < node->attribute_count; i++) {
        const ir_attribute *attribute = &node->attributes[i];
        if (attribute->kind == IR_SIZES && mentions_time(self, attribute->count, attribute->sizes)) return true;
        for (const ir_node *inner = attribute->kind == IR_GRAPH ? attribute->graph->first : NULL; inner;
             inner = inner->next)
            if (touches_time(self, inner)) return true;
    }
    return false;
}

static bool has_subgraph(const ir_node *node) {
    return ir_is_among(node, " If Loop ");
}

/* What follows from last states alone follows from the latest ones, at each call. Returns false for any other node. */
static bool convert_final(streamer *self, const ir_node *node) {
    ir_value **inputs = IR_NEW_ARRAY(self->context, ir_value *, node->input_count);
    bool is_final = false;
    for (int i = 0; i < node->input_count; i++) {
        const stream_fact *fact = ir_input(node, i) ? fact_of(self, ir_input(node, i)) : NULL;
        bool is_own = fact && fact->is_final && !fact->refusal;
        if (!is_own && value_touches_time(self, ir_input(node, i))) return false;
        inputs[i] = is_own ? fact->signal.now : ir_input(node, i);
        is_final |= is_own;
    }
    if (!is_final || has_subgraph(node)) return false;
    self->node = node;
    self->builder.origin = node->origin;
    ir_value **results = stream_repeat(self, node, inputs, 0, NULL);
    for (int i = 0; i < node->output_count; i++)
        *fact_of(self, node->outputs[i]) = (stream_fact){{results[i], .axis = -1}, .is_final = true};
    return true;
}

static void check_requirement(streamer *self, const ir_node *node) {
    ir_size slack = size_subtract(ir_size_at(node, "high", 0), ir_size_at(node, "low", 0));
    self->node = node;
    if (stream_size_at(self, slack, self->far + self->lead) < 0 && stream_size_at(self, slack, self->far) < 0)
        stream_refuse(self, "it does not take inputs of any length");
}

/* Returns whether the node has no place in the new graph. */
static bool visit(streamer *self, const ir_node *node) {
    bool is_fixed = !has_subgraph(node) && !ir_has_class(node, IR_CLASS_EFFECT) && ir_op_can_evaluate(node->op);
    for (int i = 0; i < node->input_count; i++) is_fixed &= stream_is_fixed(self, ir_input(node, i));
    for (int i = 0; i < node->output_count; i++) fact_of(self, node->outputs[i])->is_fixed = is_fixed;
    if (!touches_time(self, node)) return false;
    if (ir_is(node, "Require"))
        check_requirement(self, node);
    else if (!is_fixed && !convert_final(self, node))
        convert_node(self, node);
    return true;
}

/* The block takes the offline length's name, and the least step that the strides allow. */
static void bound_length(streamer *self) {
    ir_stream *stream = &self->model->stream;
    int64_t step = stream->low == stream->high ? self->step : ir_common_multiple(self->step, stream->step);
    int64_t low = ir_round_up(ir_max(stream->low, 1), step), high = stream->high / step * step;
    if (self->step == 1 && stream->low > 0) low = stream->low, high = stream->high, step = stream->step;
    if (low > high)
        ir_fail_usage(self->context,
                      "--stream %s: a block must be a multiple of the model's total stride, %" PRId64 "\n"
                      "  give the size a range that holds one: --dim %s=%" PRId64 "..%" PRId64 "/%" PRId64,
                      stream->name, self->step, stream->name, step, 8 * step, step);
    if (low != stream->low || high != stream->high || (low < high && step != stream->step))
        ir_note(self->context,
                "--stream: a block is a multiple of the total stride, so %s is %" PRId64 "..%" PRId64 "/%" PRId64,
                stream->name, low, high, step);
    bool is_chosen = stream->low < stream->high;
    ir_size size =
        size_replace_symbol(self->context, self->whole, low, high, step, is_chosen ? SIZE_FROM_CALLER : SIZE_FROM_DATA);
    self->block = stream->block = low < high ? size : size_of(low);
    stream->symbol = is_chosen ? size_as_symbol(size) : NULL;
    stream->low = low, stream->high = high, stream->step = step, stream->lead = self->lead;
}

static void convert_input(streamer *self, int index) {
    ir_graph *graph = self->model->graph;
    ir_value *whole = graph->inputs.items[index];
    ir_type type = whole->type;
    int axis = self->model->inputs.items[index].time_axis = stream_axis_of(self, &type);
    self->model->inputs.items[index].has_time = axis >= 0;
    if (axis < 0) return;
    int64_t growth = stream_growth(self, type.dims[axis]);
    if (stream_axis_count(self, &type) > 1 ||
        stream_size_at(self, type.dims[axis], self->far) != growth * (self->far / self->step))
        ir_fail(self->context, "--stream %s: input \"%s\" is %s, but just one dimension can be a multiple of time",
                self->whole->name, whole->name, ir_type_text(self->context, &type));
    type.dims[axis] = stream_block_length(self, type.dims[axis]);
    stream_signal signal = {ir_value_create(self->context, &type), axis, .lag = -self->lead * growth / self->step};
    signal.now->name = whole->name;
    signal.now->input_of = graph;
    graph->inputs.items[index] = signal.now;
    if (self->lead) signal.past = stream_spread(self, &signal, ir_scalar(self->context, type.dtype, 0), size_of(1));
    fact_of(self, whole)->signal = signal;
}

/* The least delay, in elements of the input, that is a whole number of each output's and covers its lag. */
static int64_t common_delay(const streamer *self, const stream_signal *outputs, int count) {
    int64_t delay = 0, unit = 1, most = size_high(self->block);
    for (const stream_signal *output = outputs; output < outputs + count; output++) {
        if (output->axis < 0) continue;
        int64_t length = size_high(stream_length(output));
        unit = ir_common_multiple(unit, most / ir_common_factor(most, length));
        delay = ir_max(delay, (output->lag * most + length - 1) / length);
    }
    return ir_round_up(delay, unit);
}

static void convert_outputs(streamer *self, int count) {
    ir_model *model = self->model;
    ir_node *sink = self->builder.before = model->graph->sink;
    stream_signal *outputs = IR_NEW_ARRAY(self->context, stream_signal, count);
    self->node = sink;
    for (int i = 0; i < count; i++) {
        self->builder.origin = sink->origin = (ir_origin){model->outputs.items[i].name, "output"};
        outputs[i] = settled_fact(self, ir_input(sink, i)).signal;
    }
    model->stream.delay = common_delay(self, outputs, count);
    double field = 1;
    for (int i = 0; i < count; i++) {
        stream_signal y = outputs[i];
        ir_port *port = &model->outputs.items[i];
        port->has_time = y.axis >= 0, port->time_axis = y.axis;
        self->builder.origin = (ir_origin){port->name, "output"};
        if (y.axis >= 0) {
            field = fmax(field, floor(y.oldest - y.newest + 1e-6) + 1);
            y = stream_delay(self, y, model->stream.delay * size_high(stream_length(&y)) / size_high(self->block));
            y = stream_clear(self, y, ir_scalar(self->context, y.now->type.dtype, 0));
        }
        ir_node_set_input(sink, i, y.now);
    }
    sink->origin = (ir_origin){0};
    model->stream.receptive_field = isfinite(field) ? (int64_t)field : 0;
}

/* Such a state would be the offline model's own, which one call leaves and no other takes up. */
static void check_states(const streamer *self) {
    if (self->model->states.count)
        ir_fail_usage(self->context,
                      "--stream takes a model that runs on a whole recording, but \"%s\" is a state\n"
                      "  a model with its own state needs only --state",
                      self->model->inputs.items[self->model->states.items[0].input].name);
}

void pass_stream(pass_state *state) {
    ir_context *context = state->context;
    ir_model *model = state->model;
    ir_graph *graph = model->graph;
    if (!model->stream.name) return;
    streamer self = {context,
                     model,
                     {context, .before = graph->first},
                     model->stream.symbol,
                     .facts = IR_NEW_ARRAY(context, stream_fact, context->value_count),
                     .value_count = context->value_count,
                     .node = graph->sink};
    check_states(&self);
    stream_measure(&self);
    bound_length(&self);
    IR_LIST(ir_node *) offline = {0};
    IR_EACH_NODE (node, graph) IR_PUSH(context, offline, node);
    int output_count = model->outputs.count;
    for (int i = 0; i < graph->inputs.count; i++) convert_input(&self, i);
    for (int i = 0; i < offline.count; i++) {
        self.builder.before = offline.items[i];
        if (!visit(&self, offline.items[i])) offline.items[i] = NULL;
    }
    convert_outputs(&self, output_count);
    for (int i = offline.count - 1; i >= 0; i--)
        if (offline.items[i]) ir_node_remove(offline.items[i]);
}
