/* If: a constant condition picks its branch before the other is typed. Otherwise both are built, and their items are
 * brought to one form and flattened into the tensors that the If node returns. */
#include "ir/eval/symbolic.h"
#include "ir/ops/control.h"
#include "passes/resolve/resolver.h"

typedef struct {
    ir_graph *graph;
    const resolve_item **items; /* NULL if it could not be typed */
    IR_LIST(ir_value *) results;
} branch;

typedef struct {
    resolver *resolver;
    resolve_arm arm;
    void *user;
    ir_value *condition;
    resolve_choice_kind kind;
    int first_symbol;   /* this one and later ones are set inside the branches */
    branch branches[2]; /* then, else */
    int current;
    IR_LIST(ir_value **) places; /* for each result: the field of a merged item that takes it */
} choice;

static void build_arm(void *user) {
    choice *self = user;
    resolver *sweep = self->resolver;
    resolve_assumption known = {self->condition, self->current == 0, sweep->assumed};
    sweep->assumed = ir_copy(sweep->context, &known, sizeof known);
    self->branches[self->current].items = self->arm(self->user, known.holds);
}

static resolver *inside(choice *self, int side) {
    self->resolver->builder.before = self->branches[side].graph->sink;
    return self->resolver;
}

static void note_newest(const size_symbol *symbol, void *user) {
    int *newest = user;
    if (symbol->index > *newest) *newest = symbol->index;
}

static bool is_inner_size(const choice *self, ir_size size) {
    int newest = -1;
    size_visit_symbols(size, note_newest, &newest);
    return newest >= self->first_symbol;
}

/* Whether the value can be read after the choice without being a result of it. */
static bool is_outer_value(const choice *self, int side, const ir_value *value) {
    for (int64_t i = 0; value->sizes && i < ir_type_count(&value->type).constant; i++)
        if (is_inner_size(self, value->sizes[i])) return false;
    return !value->producer || value->producer->graph != self->branches[side].graph;
}

/* A value to return in place of one that the other branch has. Nothing reads its elements. */
static ir_value *stand_in(choice *self, int side, const ir_value *other, bool has_no_rows) {
    ir_type type = other->type;
    for (int axis = 0; axis < type.rank; axis++)
        if (is_inner_size(self, type.dims[axis]) || size_low(type.dims[axis]) < 0)
            type.dims[axis] = size_max(size_of(size_low(type.dims[axis])), size_of(0));
    if (has_no_rows) type.dims[0] = size_of(0);
    return resolve_zeros(inside(self, side), &type);
}

/* Gives one branch's value the other's dimensions where the condition makes them equal, as n == 1 does for 1 and n. */
static void align_dimensions(choice *self, ir_value *values[2]) {
    ir_context *context = self->resolver->context;
    ir_size truth;
    if (values[0]->type.rank != values[1]->type.rank || !ir_as_size(context, self->condition, &truth)) return;
    for (int side = 0; side < 2; side++) {
        ir_type type = values[side]->type;
        for (int axis = 0; axis < type.rank; axis++) {
            ir_size other = values[!side]->type.dims[axis];
            if (!is_inner_size(self, other) && size_implies(context, truth, !side, type.dims[axis], other))
                type.dims[axis] = other;
        }
        values[side] = ir_build_reshape(&inside(self, side)->builder, values[side], type.rank, type.dims);
    }
}

/* Arranges for `place` to become the value of whichever branch runs. At most one of the two may be NULL. */
static void merge_values(choice *self, ir_value **place, ir_value *values[2], bool are_rows) {
    *place = values[!values[0]];
    if (values[0] == values[1]) return;
    if (values[0] && values[1])
        align_dimensions(self, values);
    else if (!are_rows && is_outer_value(self, !values[0], *place))
        return;
    for (int side = 0; side < 2; side++) {
        ir_value *result = values[side] ? values[side] : stand_in(self, side, values[!side], are_rows);
        IR_PUSH(self->resolver->context, self->branches[side].results, result);
    }
    IR_PUSH(self->resolver->context, self->places, place);
}

static void merge_rows(choice *self, resolve_item *merged, const resolve_item *items[2]) {
    resolve_form form = {.rank = -1};
    ir_value *rows[2] = {0}, *extents[2] = {0};
    for (int side = 0; side < 2; side++)
        if (items[side]) resolve_widen_form(self->resolver, &form, items[side]);
    for (int side = 0; side < 2; side++) {
        if (!items[side]) continue;
        const resolve_item *packed = resolve_pack(inside(self, side), 1, &items[side], &form);
        rows[side] = packed->tensor;
        extents[side] = packed->extents;
    }
    merged->element_count = 0;
    merged->ragged_axes = form.ragged_axes;
    merge_values(self, &merged->tensor, rows, true);
    merge_values(self, &merged->extents, extents, true);
}

static void merge_sequences(choice *self, resolve_item *merged, const resolve_item *items[2]) {
    bool are_alike = true;
    for (int side = 0; side < 2; side++)
        are_alike &= !items[side] || (!items[side]->tensor && items[side]->element_count == merged->element_count &&
                                      items[side]->hidden == merged->hidden);
    if (!are_alike) {
        merge_rows(self, merged, items);
        return;
    }
    merged->elements = IR_NEW_ARRAY(self->resolver->context, ir_value *, merged->element_count);
    for (int i = 0; i < merged->element_count; i++) {
        ir_value *elements[2] = {items[0] ? items[0]->elements[i] : NULL, items[1] ? items[1]->elements[i] : NULL};
        merge_values(self, &merged->elements[i], elements, false);
    }
}

static bool are_equal(const ir_value *a, const ir_value *b) {
    if (!ir_same_type(&a->type, &b->type) || ir_dtype_is_float(a->type.dtype)) return a == b;
    for (int64_t i = 0; i < ir_type_count(&a->type).constant; i++)
        if (!size_equal(ir_known_size(a, i), ir_known_size(b, i))) return false;
    return true;
}

static bool are_known(const choice *self, const resolve_item *const given[2]) {
    for (int side = 0; side < 2; side++) {
        const resolve_item *item = given[side];
        if (!item || item->kind != RESOLVE_TENSOR || item->is_present || !ir_is_known(item->tensor)) return false;
        if (!is_outer_value(self, side, item->tensor)) return false;
    }
    return self->kind == RESOLVE_OF_OPTIONS;
}

static bool stay_apart(const choice *self, const resolve_item *const given[2]) {
    if (self->kind == RESOLVE_OF_ONE_FORM) return false;
    if (given[0]->kind == RESOLVE_EITHER || given[1]->kind == RESOLVE_EITHER || are_known(self, given)) return true;
    return given[0]->kind == RESOLVE_TENSOR && given[1]->kind == RESOLVE_TENSOR &&
           given[0]->tensor->type.rank != given[1]->tensor->type.rank;
}

static const resolve_item *merge_items(choice *self, const resolve_item *const given[2]);

/* One branch's item, as it is seen from outside. */
static const resolve_item *brought_out(choice *self, int side, const resolve_item *item) {
    const resolve_item *given[2] = {0};
    given[side] = item;
    if (item->kind != RESOLVE_EITHER) return merge_items(self, given);
    resolve_item *either = ir_copy(self->resolver->context, item, sizeof *item);
    ir_value *conditions[2] = {0};
    conditions[side] = item->condition;
    merge_values(self, &either->condition, conditions, false);
    for (int i = 0; i < 2; i++) either->options[i] = brought_out(self, side, item->options[i]);
    return either;
}

static const resolve_item *merge_results(choice *self, int index) {
    const resolve_item *given[2];
    for (int side = 0; side < 2; side++) {
        given[side] = self->branches[side].items ? self->branches[side].items[index] : NULL;
        if (self->kind == RESOLVE_OF_ONE_FORM) given[side] = resolve_settle(inside(self, side), given[side]);
    }
    if (given[0] == given[1] || (are_known(self, given) && are_equal(given[0]->tensor, given[1]->tensor)))
        return given[0];
    if (!given[0] || !given[1]) return brought_out(self, !given[0], given[!given[0]]);
    if (!stay_apart(self, given)) return merge_items(self, given);
    resolve_item either = {
        .kind = RESOLVE_EITHER, .condition = self->condition, .origin = self->resolver->builder.origin};
    for (int side = 0; side < 2; side++) either.options[side] = brought_out(self, side, given[side]);
    return ir_copy(self->resolver->context, &either, sizeof either);
}

/* At most one of the two may be NULL, and neither is an either. */
static const resolve_item *merge_items(choice *self, const resolve_item *const given[2]) {
    ir_context *context = self->resolver->context;
    const resolve_item *items[2]; /* NULL where there is nothing to return */
    ir_value *is_present[2];
    bool is_optional = false;
    for (int side = 0; side < 2; side++) {
        const resolve_item *item = given[side];
        items[side] = item && item->kind != RESOLVE_NOTHING ? item : NULL;
        is_present[side] =
            item && item->is_present ? item->is_present : ir_scalar(context, IR_BOOL, items[side] != NULL);
        is_optional |= item && (item->is_present || item->kind == RESOLVE_NOTHING);
    }
    if (items[0] == items[1]) return given[!given[0]];
    if (items[0] && items[1] && items[0]->kind != items[1]->kind)
        RESOLVE_FAIL(self->resolver, "an output is a tensor in one branch and a sequence in the other");

    resolve_item *merged = ir_copy(context, items[!items[0]], sizeof *merged);
    if (is_optional) merge_values(self, &merged->is_present, is_present, false);
    if (merged->kind == RESOLVE_SEQUENCE) {
        merge_sequences(self, merged, items);
    } else {
        ir_value *tensors[2] = {items[0] ? items[0]->tensor : NULL, items[1] ? items[1]->tensor : NULL};
        merge_values(self, &merged->tensor, tensors, false);
    }
    return merged;
}

static void build_failure(resolver *self, int status) {
    ir_node *node = ir_node_create(self->context, ir_op_named(self->context, "aotc.Fail"), 0, NULL, 0);
    ir_set_attribute(self->context, node, ir_int_attribute(self->context, "status", status));
    ir_build_node(&self->builder, node);
}

static void build_branches(choice *self) {
    ir_context *context = self->resolver->context;
    const char *failure = NULL;
    for (self->current = 0; self->current < 2; self->current++) {
        ir_graph *graph = self->branches[self->current].graph = ir_graph_create(context);
        if (resolve_try(self->resolver, graph, build_arm, self)) continue;
        if (failure || self->kind == RESOLVE_OF_ONE_FORM) ir_rethrow(context);
        failure = context->message;
        self->branches[self->current].graph = ir_graph_create(context);
    }
    if (!failure) return;
    int side = self->branches[0].items ? 1 : 0;
    const char *name = self->resolver->node->origin.name;
    int length = (int)strcspn(failure, "\n");
    if (self->kind == RESOLVE_OF_OPTIONS)
        ir_note(context, "\"%s\" cannot take one of the ranks that its input may have, which gives a status: %.*s",
                name, length, failure);
    else
        ir_note(context,
                "the %s branch of \"%s\" cannot run with these shapes, and gives a status if it is taken: %.*s",
                side ? "else" : "then", name, length, failure);
    build_failure(inside(self, side), RT_ERROR_SIZE);
}

const resolve_item **resolve_choice(resolver *self, ir_value *condition, int count, resolve_arm arm, void *user,
                                    resolve_choice_kind kind) {
    bool holds = condition->data && ir_constant_number(condition, 0) != 0;
    if (condition->data || resolve_is_assumed(self, condition, &holds)) return arm(user, holds);
    ir_node *place = self->builder.before;
    choice state = {.resolver = self,
                    .arm = arm,
                    .user = user,
                    .condition = condition,
                    .kind = kind,
                    .first_symbol = size_symbol_count(self->context)};
    build_branches(&state);
    const resolve_item **merged = RESOLVE_ITEMS(self, count);
    for (int i = 0; i < count; i++) merged[i] = merge_results(&state, i);
    self->builder.before = place;

    ir_node *node = ir_node_create(self->context, ir_op_named(self->context, "If"), 1, &condition, state.places.count);
    for (int side = 0; side < 2; side++) {
        const branch *built = &state.branches[side];
        ir_graph_set_outputs(built->graph, built->results.count, built->results.items);
        ir_set_attribute(self->context, node, ir_graph_attribute(ir_branch_name(side == 0), built->graph));
    }
    ir_value **results = ir_build_node(&self->builder, node);
    for (int i = 0; i < state.places.count; i++) *state.places.items[i] = results[i];
    return merged;
}

typedef struct {
    resolver *resolver;
    int status;
} guard;

static const resolve_item **fail_unless(void *user, bool holds) {
    const guard *self = user;
    if (!holds) build_failure(self->resolver, self->status);
    return RESOLVE_ITEMS(self->resolver, 0);
}

void resolve_require(resolver *self, ir_value *condition, int status) {
    resolve_choice(self, condition, 0, fail_unless, &(guard){self, status}, RESOLVE_OF_ONE_FORM);
}

static const resolve_item **source_branch(void *user, bool is_then) {
    resolver *self = user;
    return resolve_graph(self, resolve_subgraph(self, ir_branch_name(is_then), 0, self->node->output_count), NULL);
}

static void resolve_if(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    int count = self->node->output_count;
    ir_value *condition = resolve_scalar(self, inputs[0], IR_BOOL, "the condition");
    resolve_subgraph(self, "then_branch", 0, count);
    resolve_subgraph(self, "else_branch", 0, count);
    const resolve_item **results = resolve_choice(self, condition, count, source_branch, self, RESOLVE_OF_BRANCHES);
    for (int i = 0; i < count; i++) outputs[i] = results[i];
}

const resolve_operator resolve_branch_operators[] = {{"If", 1, resolve_if}, {0}};
