/* If: a constant condition picks its branch before the other is typed. Otherwise both are built, and their items are
 * brought to one form and flattened into the tensors that the If node returns. */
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
    branch branches[2]; /* then, else */
    int current;
    IR_LIST(ir_value **) places; /* for each result: the field of a merged item that takes it */
} choice;

static void build_arm(void *user) {
    choice *self = user;
    self->branches[self->current].items = self->arm(self->user, self->current == 0);
}

static resolver *inside(choice *self, int side) {
    self->resolver->builder.before = self->branches[side].graph->sink;
    return self->resolver;
}

/* A value to return in place of one that the other branch has. Nothing reads its elements. */
static ir_value *stand_in(choice *self, int side, const ir_value *other, bool has_no_rows) {
    ir_type type = other->type;
    for (int axis = 0; axis < type.rank; axis++)
        if (size_depends_on_data(type.dims[axis])) type.dims[axis] = size_of(size_low(type.dims[axis]));
    if (has_no_rows) type.dims[0] = size_of(0);
    return resolve_zeros(inside(self, side), &type);
}

/* Arranges for `place` to become the value of whichever branch runs. At most one of the two may be NULL. */
static void merge_values(choice *self, ir_value **place, ir_value *values[2], bool are_rows) {
    if (values[0] == values[1]) {
        *place = values[0];
        return;
    }
    for (int side = 0; side < 2; side++) {
        ir_value *result = values[side] ? values[side] : stand_in(self, side, values[!side], are_rows);
        IR_PUSH(self->resolver->context, self->branches[side].results, result);
    }
    IR_PUSH(self->resolver->context, self->places, place);
}

static void merge_sequences(choice *self, resolve_item *merged, const resolve_item *items[2]) {
    bool are_alike = true;
    for (int side = 0; side < 2; side++)
        are_alike &= !items[side] || (!items[side]->tensor && items[side]->element_count == merged->element_count &&
                                      items[side]->hidden == merged->hidden);
    if (!are_alike) {
        ir_value *rows[2];
        for (int side = 0; side < 2; side++)
            rows[side] = items[side] ? resolve_stack(inside(self, side), items[side]) : NULL;
        merged->element_count = 0;
        merge_values(self, &merged->tensor, rows, true);
        return;
    }
    merged->elements = IR_NEW_ARRAY(self->resolver->context, ir_value *, merged->element_count);
    for (int i = 0; i < merged->element_count; i++) {
        ir_value *elements[2] = {items[0] ? items[0]->elements[i] : NULL, items[1] ? items[1]->elements[i] : NULL};
        merge_values(self, &merged->elements[i], elements, false);
    }
}

static const resolve_item *merge_items(choice *self, int index) {
    ir_context *context = self->resolver->context;
    const resolve_item *items[2]; /* NULL where there is nothing to return */
    ir_value *is_present[2];
    bool is_optional = false;
    for (int side = 0; side < 2; side++) {
        const resolve_item *item = self->branches[side].items ? self->branches[side].items[index] : NULL;
        items[side] = item && item->kind != RESOLVE_NOTHING ? item : NULL;
        is_present[side] =
            item && item->is_present ? item->is_present : ir_scalar(context, IR_BOOL, items[side] != NULL);
        is_optional |= item && (item->is_present || item->kind == RESOLVE_NOTHING);
    }
    if (items[0] == items[1]) return items[0] ? items[0] : self->branches[!self->branches[0].items].items[index];
    if (items[0] && items[1] && items[0]->kind != items[1]->kind)
        RESOLVE_FAIL(self->resolver, "output %d is a tensor in one branch and a sequence in the other", index + 1);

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

static void build_branches(choice *self, bool may_fail) {
    ir_context *context = self->resolver->context;
    const char *failure = NULL;
    for (self->current = 0; self->current < 2; self->current++) {
        ir_graph *graph = self->branches[self->current].graph = ir_graph_create(context);
        if (resolve_try(self->resolver, graph, build_arm, self)) continue;
        if (failure || !may_fail) ir_rethrow(context);
        failure = context->message;
        self->branches[self->current].graph = ir_graph_create(context);
    }
    if (!failure) return;
    int side = self->branches[0].items ? 1 : 0;
    ir_note(context, "the %s branch of \"%s\" cannot run with these shapes, and gives a status if it is taken: %.*s",
            side ? "else" : "then", self->resolver->node->origin.name, (int)strcspn(failure, "\n"), failure);
    build_failure(inside(self, side), RT_ERROR_SIZE);
}

const resolve_item **resolve_choice(resolver *self, ir_value *condition, int count, resolve_arm arm, void *user,
                                    bool may_fail) {
    if (condition->data) return arm(user, ir_constant_number(condition, 0) != 0);
    ir_node *place = self->builder.before;
    choice state = {.resolver = self, .arm = arm, .user = user};
    build_branches(&state, may_fail);
    const resolve_item **merged = RESOLVE_ITEMS(self, count);
    for (int i = 0; i < count; i++) merged[i] = merge_items(&state, i);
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

static const resolve_item **fail_unless(void *user, bool holds) {
    resolver *self = user;
    if (!holds) build_failure(self, RT_ERROR_VALUE);
    return RESOLVE_ITEMS(self, 0);
}

void resolve_require(resolver *self, ir_value *condition) {
    resolve_choice(self, condition, 0, fail_unless, self, false);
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
    const resolve_item **results = resolve_choice(self, condition, count, source_branch, self, true);
    for (int i = 0; i < count; i++) outputs[i] = results[i];
}

const resolve_operator resolve_branch_operators[] = {{"If", 1, resolve_if}, {0}};
