/* The sweep itself: nodes in order, and function calls. */
#include "passes/resolve/resolver.h"
#include "passes/survey.h"

const resolve_item *resolve_item_of(resolver *self, ir_value *tensor) {
    return ir_copy(self->context, &(resolve_item){.kind = RESOLVE_TENSOR, .tensor = tensor}, sizeof(resolve_item));
}

ir_value *resolve_tensor(resolver *self, const resolve_item *item) {
    if (!item) RESOLVE_FAIL(self, "an input is missing");
    item = resolve_settle(self, item);
    if (item->kind != RESOLVE_TENSOR)
        RESOLVE_FAIL(self, "needs a tensor, but is given %s",
                     item->kind == RESOLVE_SEQUENCE ? "a sequence" : "an empty optional");
    return item->tensor;
}

ir_value *resolve_scalar(resolver *self, const resolve_item *item, ir_dtype dtype, const char *role) {
    ir_value *value = resolve_tensor(self, item);
    if (value->type.dtype != dtype || !ir_require_equal(&self->builder, ir_type_count(&value->type), size_of(1)))
        RESOLVE_FAIL(self, "%s must be a single %s, not %s", role, ir_dtype_name(dtype),
                     ir_type_text(self->context, &value->type));
    return ir_build_reshape(&self->builder, value, 0, value->type.dims);
}

ir_value *resolve_size_scalar(resolver *self, ir_size size) {
    return ir_size_tensor(self->context, &(ir_type){.dtype = IR_INT64}, &size);
}

ir_value *resolve_zeros(resolver *self, const ir_type *type) {
    return ir_build_expand(&self->builder, ir_scalar(self->context, type->dtype, 0), type->rank, type->dims);
}

const ir_attribute *resolve_attribute(resolver *self, const char *name, ir_attribute_kind kind) {
    const ir_attribute *attribute = ir_find_attribute(self->node, name);
    if (attribute && attribute->kind != kind) RESOLVE_FAIL(self, "attribute %s is of the wrong kind", name);
    return attribute;
}

int64_t resolve_int(resolver *self, const char *name, int index, int64_t fallback) {
    const ir_attribute *attribute = ir_find_attribute(self->node, name);
    if (!attribute) return fallback;
    if (attribute->kind != IR_INT) resolve_attribute(self, name, IR_INTS);
    if (index >= attribute->count) RESOLVE_FAIL(self, "attribute %s has too few numbers", name);
    return attribute->ints[index];
}

const ir_graph *resolve_subgraph(resolver *self, const char *name, int input_count, int output_count) {
    const ir_attribute *attribute = resolve_attribute(self, name, IR_GRAPH);
    if (!attribute) RESOLVE_FAIL(self, "needs the attribute %s", name);
    const ir_graph *graph = attribute->graph;
    if (graph->inputs.count != input_count)
        RESOLVE_FAIL(self, "%s has %d inputs, but is given %d", name, graph->inputs.count, input_count);
    if (graph->sink->input_count < output_count)
        RESOLVE_FAIL(self, "%s has %d outputs, but needs %d", name, graph->sink->input_count, output_count);
    return graph;
}

const resolve_operator *resolve_find_operator(const ir_op *foreign) {
    const resolve_operator *const families[] = {resolve_branch_operators, resolve_loop_operators,
                                                resolve_sequence_operators, resolve_flex_operators};
    for (int i = 0; i < IR_COUNT(families); i++)
        for (const resolve_operator *row = families[i]; row->name; row++)
            if (strcmp(row->name, foreign->name) == 0) return row;
    return NULL;
}

static const resolve_item **input_items(resolver *self, const ir_node *node) {
    const resolve_item **items = RESOLVE_ITEMS(self, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        ir_value *source = ir_input(node, i);
        if (source) items[i] = ir_is_known(source) ? resolve_item_of(self, source) : self->items[source->id];
    }
    return items;
}

/* Gives the attributes in a function's body that refer to the caller's their values for this call. */
static void pass_attributes(resolver *self, const ir_function *function) {
    for (int i = 0; i < function->references.count; i++) {
        const struct ir_attribute_reference *reference = &function->references.items[i];
        const ir_attribute *given = ir_find_attribute(self->node, reference->callers_name);
        for (int j = 0; !given && j < function->defaults.count; j++)
            if (strcmp(function->defaults.items[j].name, reference->callers_name) == 0)
                given = &function->defaults.items[j];
        if (given) {
            ir_attribute attribute = *given;
            attribute.name = reference->name;
            ir_set_attribute(self->context, reference->node, attribute);
        } else {
            ir_remove_attribute(reference->node, reference->name);
        }
    }
}

static const resolve_item **call_function(resolver *self, const ir_function *function,
                                          const resolve_item *const *inputs) {
    const ir_node *node = self->node;
    const ir_graph *body = function->body;
    if (node->input_count > body->inputs.count || node->output_count > body->sink->input_count)
        RESOLVE_FAIL(self, "has %d inputs and %d outputs, but its function has %d and %d", node->input_count,
                     node->output_count, body->inputs.count, body->sink->input_count);
    const resolve_item **arguments = RESOLVE_ITEMS(self, body->inputs.count);
    for (int i = 0; i < node->input_count; i++) arguments[i] = inputs[i];
    pass_attributes(self, function);
    return resolve_graph(self, body, arguments);
}

static const resolve_item **call_own_operator(resolver *self, const resolve_operator *own,
                                              const resolve_item *const *inputs) {
    for (int i = 0; i < own->least_inputs; i++)
        if (i >= self->node->input_count || !inputs[i]) RESOLVE_FAIL(self, "input %d is missing", i + 1);
    const resolve_item **outputs = RESOLVE_ITEMS(self, self->node->output_count);
    own->resolve(self, inputs, outputs);
    return outputs;
}

/* The node at hand, or a twin of it if it has gained inputs. */
static const ir_node *node_with(resolver *self, int room, ir_value *const *tensors) {
    const ir_node *node = self->node;
    while (room > node->input_count && !tensors[room - 1]) room--;
    if (room == node->input_count) return node;
    ir_node *twin = ir_node_create(self->context, node->op, room, tensors, node->output_count);
    for (int i = 0; i < node->attribute_count; i++) ir_set_attribute(self->context, twin, node->attributes[i]);
    twin->origin = node->origin;
    twin->outputs = node->outputs;
    return twin;
}

typedef struct {
    resolver *resolver;
    const ir_node *node;
    ir_value **tensors, **results;
} rule_call;

static void run_rule_set(void *user) {
    rule_call *call = user;
    call->results = rules_resolve(call->resolver->rules, &call->resolver->builder, call->node, call->tensors);
}

static ir_value **results_of(resolver *self, const ir_node *node, ir_value **tensors) {
    rule_call call = {self, node, tensors, NULL};
    ir_status status = ir_protect(self->context, run_rule_set, &call);
    if (status == IR_ERROR_MODEL && self->lacks_bound)
        ir_fail(self->context, "%s\n  or bound the sizes that it leads to: --max-size N", self->context->message);
    if (status != IR_OK) ir_rethrow(self->context);
    return call.results;
}

static const resolve_item **call_rule_set(resolver *self, const resolve_item *const *inputs) {
    const ir_node *node = self->node;
    int room = node->input_count + RESOLVE_SHAPE_INPUTS;
    ir_value **tensors = IR_NEW_ARRAY(self->context, ir_value *, room);
    for (int i = 0; i < node->input_count; i++)
        if (inputs[i]) tensors[i] = resolve_tensor(self, inputs[i]);
    self->lacks_bound = false;
    const resolve_item *built = resolve_computed_shapes(self, tensors);
    if (built && node->output_count == 1) return ir_copy(self->context, &built, sizeof built);
    ir_value **results = results_of(self, node_with(self, room, tensors), tensors);
    const resolve_item **outputs = RESOLVE_ITEMS(self, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        if (results[i]) outputs[i] = resolve_item_of(self, results[i]);
    return outputs;
}

const resolve_item **resolve_call(resolver *self, const resolve_item *const *inputs) {
    for (int i = 0; i < self->node->input_count; i++)
        if (inputs[i] && inputs[i]->kind == RESOLVE_EITHER) return resolve_each_option(self, inputs, i);
    const ir_op *op = self->node->op;
    const resolve_operator *own = resolve_find_operator(op);
    if (own) return call_own_operator(self, own, inputs);
    const ir_function *function = ir_map_get(&self->functions, op->name);
    if (function && !rules_know_operator(self->rules, op)) return call_function(self, function, inputs);
    return call_rule_set(self, inputs);
}

static void resolve_node(resolver *self, const ir_node *node) {
    self->node = node;
    self->builder.origin = node->origin;
    const resolve_item **outputs = resolve_call(self, input_items(self, node));
    for (int i = 0; i < node->output_count; i++) {
        const ir_value *source = node->outputs[i];
        if (!outputs[i] && source->uses) RESOLVE_FAIL(self, "has no output %d", i + 1);
        self->items[source->id] = outputs[i];
        if (outputs[i] && outputs[i]->tensor && !outputs[i]->tensor->name) outputs[i]->tensor->name = source->name;
    }
}

/* Counts one more step of the sweep against the limits. */
static void charge(resolver *self) {
    self->is_over_limit = --self->nodes_left < 0 || self->depth > RESOLVE_MAX_DEPTH;
    if (self->nodes_left < 0)
        RESOLVE_FAIL(self, "inlining functions and unrolling loops adds more than %d nodes", RESOLVE_MAX_EXPANSION);
    if (self->is_over_limit)
        RESOLVE_FAIL(self, "subgraphs and function calls nest more than %d deep; does a function call itself?",
                     RESOLVE_MAX_DEPTH);
}

const resolve_item **resolve_graph(resolver *self, const ir_graph *source, const resolve_item *const *inputs) {
    const ir_node *owner = self->node;
    ir_origin origin = self->builder.origin;
    self->depth++;
    charge(self);
    for (int i = 0; i < source->inputs.count; i++) self->items[source->inputs.items[i]->id] = inputs[i];
    IR_EACH_NODE (node, source) {
        resolve_node(self, node);
        charge(self);
    }
    self->depth--;
    self->node = owner;
    self->builder.origin = origin;
    const resolve_item **outputs = input_items(self, source->sink);
    for (int i = 0; i < source->sink->input_count; i++)
        if (!outputs[i]) RESOLVE_FAIL(self, "output %d of its graph has no value", i + 1);
    return outputs;
}

bool resolve_try(resolver *self, ir_graph *graph, void (*build)(void *user), void *user) {
    ir_builder builder = self->builder;
    const ir_node *node = self->node;
    const resolve_assumption *assumed = self->assumed;
    int depth = self->depth;
    self->builder.before = graph->sink;
    ir_status status = ir_protect(self->context, build, user);
    self->builder = builder;
    self->node = node;
    self->assumed = assumed;
    self->depth = depth;
    if (status != IR_OK && (status != IR_ERROR_MODEL || self->is_over_limit)) ir_rethrow(self->context);
    return status == IR_OK;
}

/* Source nodes and abandoned attempts still count as readers of the values that they named. */
static void drop_stray_uses(const ir_graph *root, ir_value *value, bool *is_done) {
    if (!value || is_done[value->id]) return;
    is_done[value->id] = true;
    for (ir_use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (!ir_node_within(use->node, root)) ir_node_set_input(use->node, ir_use_index(use), NULL);
    }
}

static void drop_strays(const ir_graph *root, const ir_graph *graph, bool *is_done) {
    for (int i = 0; i < graph->inputs.count; i++) drop_stray_uses(root, graph->inputs.items[i], is_done);
    for (const ir_node *node = graph->first; node; node = node->next) {
        for (int i = 0; i < node->input_count; i++) drop_stray_uses(root, ir_input(node, i), is_done);
        for (int i = 0; i < node->output_count; i++) drop_stray_uses(root, node->outputs[i], is_done);
        for (int i = 0; i < node->attribute_count; i++)
            if (node->attributes[i].kind == IR_GRAPH) drop_strays(root, node->attributes[i].graph, is_done);
    }
}

static void build_model(void *user) {
    resolver *self = user;
    resolve_outputs(self, resolve_graph(self, self->model->graph, resolve_inputs(self)));
}

/* Builds the typed graph. If Squeezes have made ranks that the model cannot follow, it starts again without them. */
static ir_graph *sweep(resolver *fresh) {
    ir_context *context = fresh->context;
    ir_graph *graph = ir_graph_create(context);
    int note_count = context->notes.count;
    resolver self = *fresh;
    self.builder = (ir_builder){.context = context, .before = graph->sink};
    ir_status status = ir_protect(context, build_model, &self);
    if (status == IR_OK) return graph;
    if (status != IR_ERROR_MODEL || !self.has_split_ranks) ir_rethrow(context);
    context->notes.count = note_count;
    fresh->keeps_ranks = true;
    return sweep(fresh);
}

void pass_resolve(pass_state *state) {
    enum { MOST_SWEEPS = 4 };
    ir_context *context = state->context;
    ir_model *model = state->model;
    resolver fresh = {
        .context = context,
        .model = model,
        .rules = state->rules,
        .items = IR_NEW_ARRAY(context, const resolve_item *, context->value_count),
        .functions = resolve_functions(model),
        .node = model->graph->sink,
        .nodes_left = (int64_t)context->node_count + RESOLVE_MAX_EXPANSION,
    };
    pass_survey(state);
    ir_graph *graph = sweep(&fresh);
    for (int count = 1; count < MOST_SWEEPS && ir_settle_broadcasts(graph); count++) graph = sweep(&fresh);
    ir_note_broadcasts(graph);
    resolve_labels(model, graph);
    drop_strays(graph, graph, IR_NEW_ARRAY(context, bool, context->value_count));
    model->graph = graph;
    resolve_random(model);
    resolve_states(model);
}
