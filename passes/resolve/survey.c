/* A look at the source graph before anything is typed, so that one error can name every unknown operator. */
#include "passes/survey.h"
#include "ir/base/strings.h"
#include "passes/resolve/resolver.h"

typedef struct {
    const ir_node *first;
    int count;
} unknown_operator;

typedef struct {
    const pass_state *state;
    ir_map functions;
    ir_map seen; /* by operator: its unknown_operator, or its function */
    IR_LIST(unknown_operator *) unknown;
    IR_LIST(const ir_function *) called;
} survey;

/* The compiler trusts these operators' operands, so a file may not hold them. */
static bool is_lowered(const char *name) {
    return ir_starts_with(name, "aotc.");
}

/* Why an operator is left out on purpose, or NULL. */
static const char *reason_to_refuse(const ir_node *node) {
    const char *name = node->op->name;
    if (ir_is_among(node, " RegexFullMatch StringConcat StringNormalizer StringSplit com.microsoft.Tokenizer "))
        return "it makes new strings";
    if (ir_is(node, "ai.onnx.ml.CastMap")) return "only DictVectorizer can read a map";
    if (ir_is_among(node, " ImageDecoder ")) return "decode the image before the call";
    if (is_lowered(name)) return "it is aotc's own";
    if (strstr(name, ".training.")) return "training is not supported";
    return NULL;
}

static void remove_unneeded_nodes(const ir_graph *graph) {
    for (ir_node *node = graph->sink->previous, *previous; node; node = previous) {
        previous = node->previous;
        bool is_needed = false;
        for (int i = 0; i < node->output_count; i++) is_needed |= node->outputs[i]->uses != NULL;
        if (!is_needed) ir_node_remove(node);
        for (int i = 0; is_needed && i < node->attribute_count; i++)
            if (node->attributes[i].kind == IR_GRAPH) remove_unneeded_nodes(node->attributes[i].graph);
    }
}

static void survey_node(ir_node *node, void *user) {
    survey *self = user;
    ir_context *context = self->state->context;
    const char *name = node->op->name;
    if (ir_is_among(node, " Compress NonMaxSuppression NonZero Unique "))
        self->state->model->has_data_dependent_sizes = true;
    bool is_known = resolve_find_operator(node->op) || rules_know_operator(self->state->rules, node->op);
    if (is_known && !is_lowered(name)) return;
    ir_function *function = is_known ? NULL : ir_map_get(&self->functions, name);
    void **slot = ir_map_slot(&self->seen, name, strlen(name));
    if (function) {
        if (!*slot) IR_PUSH(context, self->called, function);
        *slot = function;
        return;
    }
    if (!*slot) {
        *slot = ir_copy(context, &(unknown_operator){.first = node}, sizeof(unknown_operator));
        IR_PUSH(context, self->unknown, *slot);
    }
    ((unknown_operator *)*slot)->count++;
}

static _Noreturn void fail_with_list(const survey *self) {
    ir_buffer text = {.context = self->state->context};
    bool can_add = false;
    for (int i = 0; i < self->unknown.count; i++) {
        const unknown_operator *unknown = self->unknown.items[i];
        const ir_node *first = unknown->first;
        const char *reason = reason_to_refuse(first);
        ir_buffer_printf(&text, "\n  %s: %d %s \"%s\"", ir_op_title(text.context, first->op), unknown->count,
                         unknown->count == 1 ? "node," : "nodes, the first",
                         first->origin.name ? first->origin.name : "");
        if (reason) ir_buffer_printf(&text, "; %s", reason);
        can_add |= !reason;
    }
    const char *help = can_add ? rules_unknown_operator_help() : "";
    ir_fail(text.context, "%d unsupported operator%s%s%s%s", self->unknown.count, self->unknown.count == 1 ? "" : "s",
            ir_buffer_text(&text), *help && *help != '\n' ? "\n" : "", help);
}

ir_map resolve_functions(const ir_model *model) {
    ir_map functions = {.context = model->context};
    for (int i = 0; i < model->functions.count; i++)
        ir_map_set(&functions, model->functions.items[i].name, &model->functions.items[i]);
    return functions;
}

void pass_survey(pass_state *state) {
    survey found = {state, resolve_functions(state->model), .seen = {.context = state->context}};
    remove_unneeded_nodes(state->model->graph);
    ir_graph_walk(state->model->graph, survey_node, &found);
    for (int i = 0; i < found.called.count; i++) ir_graph_walk(found.called.items[i]->body, survey_node, &found);
    if (found.unknown.count) fail_with_list(&found);
}
