/* --check-rules: runs the nodes that a rewrite replaces and those that it built on the same random inputs. */
#include "ir/eval/eval.h"
#include "ir/eval/sample.h"
#include "passes/rules/set.h"

enum {
    FURTHEST_ANCESTOR = 6,    /* how far above its match a rule is expected to look */
    CHEAP_ELEMENTS = 1 << 16, /* a rewrite that touches more is run once for each form */
    SMALL_SIZE = 32,          /* what a size chosen at run time is near, if it can be */
};

const char *rule_compare_tensors(ir_context *context, const ir_tensor *before, const ir_tensor *after,
                                 int64_t *compared) {
    bool is_narrow = ir_dtype_is_float(before->type.dtype) && ir_dtype_bytes(before->type.dtype) == 2;
    ir_comparison how = {is_narrow ? IR_COARSE_SLACK : IR_FINE_SLACK, .skips_non_finite = true};
    const char *difference = ir_compare_tensors(context, &how, before, after);
    *compared += how.compared;
    return difference;
}

typedef struct {
    ir_context *context;
    const rule_rewrite *rewrite;
    ir_map inside; /* the matched and the built nodes */
    ir_map above;  /* values that the built nodes read and the matched ones do not */
    ir_evaluator *evaluator;
    IR_LIST(ir_tensor) made; /* to give back */
    double low;              /* of the random floats */
    uint64_t seed;
} trial;

static bool contains(const ir_map *set, const int *identifier) {
    return ir_map_find(set, identifier, sizeof *identifier) != NULL;
}

static void set_membership(ir_map *set, const int *identifier, bool is_member) {
    *ir_map_slot(set, identifier, sizeof *identifier) = is_member ? set : NULL;
}

static void set_inputs_above(trial *self, const ir_node *node, bool is_above) {
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (input && !ir_is_known(input)) set_membership(&self->above, &input->id, is_above);
    }
}

static void find_bounds(trial *self) {
    const rule_rewrite *rewrite = self->rewrite;
    for (int i = 0; i < rewrite->built.count; i++) {
        set_membership(&self->inside, &rewrite->built.items[i]->id, true);
        set_inputs_above(self, rewrite->built.items[i], true);
    }
    for (int i = 0; i < rewrite->new_values.count; i++)
        set_membership(&self->above, &rewrite->new_values.items[i]->id, !ir_is_known(rewrite->new_values.items[i]));
    for (int i = 0; i < rewrite->match->nodes.count; i++) {
        set_membership(&self->inside, &rewrite->match->nodes.items[i]->id, true);
        set_inputs_above(self, rewrite->match->nodes.items[i], false);
    }
}

/* A rule that looks through `producer` reads a value from which an input of the match is computed. */
static bool comes_from_above(const trial *self, const ir_value *value, int reach) {
    const ir_node *node = value->producer;
    for (int i = 0; node && reach > 0 && !node->op->execute && i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (input && (contains(&self->above, &input->id) || comes_from_above(self, input, reach - 1))) return true;
    }
    return false;
}

/* Such a value is a constant to a rule, though it has been left unfolded: quantised weights are. */
static bool comes_from_constants(const ir_value *value, int reach) {
    const ir_node *node = value->producer;
    if (!node || reach == 0 || node->op->execute || ir_has_class(node, IR_CLASS_EFFECT)) return ir_is_known(value);
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i) && !comes_from_constants(ir_input(node, i), reach - 1)) return false;
    return true;
}

static void make_up(trial *self, const ir_value *value) {
    ir_type type = ir_evaluator_type(self->evaluator, &value->type);
    bool is_float = ir_dtype_is_float(type.dtype);
    ir_tensor tensor = ir_random_tensor(self->context, &self->seed, &type, is_float ? self->low : 0, is_float ? 4 : 1);
    ir_evaluator_set(self->evaluator, value, &tensor);
    IR_PUSH(self->context, self->made, tensor);
}

static void run_node(trial *self, const ir_node *node);

static void provide(trial *self, const ir_value *value) {
    if (!value || ir_evaluator_has(self->evaluator, value)) return;
    const ir_node *node = value->producer;
    if (node && (contains(&self->inside, &node->id) || comes_from_above(self, value, FURTHEST_ANCESTOR) ||
                 comes_from_constants(value, FURTHEST_ANCESTOR)))
        run_node(self, node);
    else
        make_up(self, value);
}

static void run_node(trial *self, const ir_node *node) {
    if (node->op->execute || ir_has_class(node, IR_CLASS_EFFECT) || !ir_op_can_evaluate(node->op))
        ir_fail(self->context, "%s cannot be run alone", node->op->name);
    for (int i = 0; i < node->input_count; i++) provide(self, ir_input(node, i));
    ir_evaluate_node(self->evaluator, node);
    for (int i = 0; i < node->output_count; i++)
        IR_PUSH(self->context, self->made, ir_evaluator_get(self->evaluator, node->outputs[i]));
}

static void run_old_nodes(void *argument) {
    trial *self = argument;
    for (int i = 0; i < self->rewrite->old_values.count; i++) provide(self, self->rewrite->old_values.items[i]);
}

static void run_new_nodes(void *argument) {
    trial *self = argument;
    for (int i = 0; i < self->rewrite->new_values.count; i++) provide(self, self->rewrite->new_values.items[i]);
}

static bool succeeds(trial *self, void (*body)(void *argument)) {
    ir_status status = ir_protect(self->context, body, self);
    if (status == IR_ERROR_MEMORY) ir_rethrow(self->context);
    return status == IR_OK;
}

static _Noreturn void report_change(const trial *self, const char *difference) {
    const rule_match *match = self->rewrite->match;
    ir_fail(self->context, "%s: rule \"%s\" changes the answer at node %s: %s", match->rule->location,
            match->rule->name, rule_node_text(self->context, match->roots.items[0]), difference);
}

/* Finds a number for each symbol that the model can take, small if possible. */
static bool choose_sizes(rule_set *rules, const ir_graph *graph) {
    int count = size_symbol_count(rules->context);
    if (rules->check_sizes && rules->check_size_count == count) return true;
    while (graph->owner) graph = graph->owner->graph;
    int64_t *numbers = IR_NEW_ARRAY(rules->context, int64_t, count);
    for (int i = 0; i < count; i++) numbers[i] = -1;
    rules->check_sizes = ir_choose_sizes(graph, SMALL_SIZE, true, numbers) ? numbers : NULL;
    rules->check_size_count = count;
    return rules->check_sizes != NULL;
}

/* Returns whether there was anything to compare: the old nodes may refuse random inputs, or make only NaN of them. */
static bool run_trial(trial *self, const int64_t *sizes, double low) {
    self->evaluator = ir_evaluator_create(self->context);
    self->low = low;
    self->made.count = 0;
    for (int i = 0; i < size_symbol_count(self->context); i++)
        ir_evaluator_bind(self->evaluator, size_symbol_at(self->context, i), sizes[i]);
    if (!succeeds(self, run_old_nodes)) return false;
    if (!succeeds(self, run_new_nodes)) report_change(self, self->context->message);
    int64_t compared = 0, total = 0;
    for (int i = 0; i < self->rewrite->old_values.count; i++) {
        ir_tensor before = ir_evaluator_get(self->evaluator, self->rewrite->old_values.items[i]);
        ir_tensor after = ir_evaluator_get(self->evaluator, self->rewrite->new_values.items[i]);
        const char *difference = rule_compare_tensors(self->context, &before, &after, &compared);
        if (difference) report_change(self, difference);
        total += ir_tensor_count(&before);
    }
    for (int i = 0; i < self->made.count; i++)
        ir_release(self->context, self->made.items[i].data, ir_tensor_bytes(&self->made.items[i]));
    return compared > 0 || total == 0;
}

/* Spells the rule and the matched nodes without their weights, and counts their elements. */
static const char *describe_form(ir_context *context, const rule_match *match, int64_t *elements) {
    ir_buffer form = {.context = context};
    ir_buffer_append(&form, match->rule->name);
    for (int i = 0; i < match->nodes.count; i++) {
        const ir_node *node = match->nodes.items[i];
        ir_buffer_printf(&form, " %s", node->op->name);
        for (int j = 0; j < node->input_count + node->output_count; j++) {
            const ir_value *value = j < node->input_count ? ir_input(node, j) : node->outputs[j - node->input_count];
            if (!value) continue;
            *elements += size_high(ir_type_count(&value->type));
            ir_buffer_append(&form, ir_type_text(context, &value->type));
        }
    }
    return ir_buffer_text(&form);
}

static bool can_run_built_nodes(const rule_rewrite *rewrite) {
    for (int i = 0; i < rewrite->built.count; i++) {
        const ir_node *node = rewrite->built.items[i];
        if (node->output_count &&
            (node->op->execute || ir_has_class(node, IR_CLASS_EFFECT) || !ir_op_can_evaluate(node->op)))
            return false;
    }
    return true;
}

void rules_check_rewrite(rule_set *rules, const rule_rewrite *rewrite) {
    ir_context *context = rules->context;
    int64_t elements = 0;
    const char *form = describe_form(context, rewrite->match, &elements);
    if (elements > CHEAP_ELEMENTS && ir_map_get(&rules->checked_forms, form)) {
        rules->repeated_count++;
        return;
    }
    trial self = {context, rewrite, {.context = context}, {.context = context}, .seed = (uint64_t)rules->checked_count};
    find_bounds(&self);
    if (can_run_built_nodes(rewrite) && choose_sizes(rules, rewrite->match->roots.items[0]->graph) &&
        (run_trial(&self, rules->check_sizes, -4) || run_trial(&self, rules->check_sizes, 0.125))) {
        ir_map_set(&rules->checked_forms, form, rules);
        rules->checked_count++;
    } else {
        rules->unchecked_count++;
        ir_note(context, "--check-rules could not run some rewrites of rule \"%s\"", rewrite->match->rule->name);
    }
}
