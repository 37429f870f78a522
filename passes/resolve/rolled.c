/* Finds the form in which a loop can be one Loop node, whose carried values keep their types.
 *
 * It starts from the boldest guess about each carried item, builds the body on those guesses, and weakens the ones that
 * the body's outputs do not bear out. Guesses that one iteration upholds are true of all, by induction. So weights that
 * an exporter passes round stay constants, and counters become sizes, with which a slice is a view. */
#include "ir/ops/control.h"
#include "passes/resolve/loop.h"

/* A loop that nothing else bounds gives a status after this many iterations. */
enum { MOST_ITERATIONS = INT32_MAX };

typedef enum {
    GUESS_INVARIANT, /* always the first item */
    GUESS_COUNTER,   /* a known integer that gains `step` in each iteration */
    GUESS_TENSOR,    /* any tensor of the first one's type */
    GUESS_GROWING,   /* a tensor whose `axis` gains `step`; it is carried padded to its largest */
    GUESS_APPENDED,  /* a sequence that the body only appends to; what it appends is scanned */
} guess_kind;

typedef struct {
    guess_kind kind;
    ir_size step;
    int axis;
    unsigned ragged_axes; /* of what is appended */
    const resolve_item *first;
} carried_guess;

typedef struct {
    const resolve_loop *loop;
    resolver *sweep;
    carried_guess *guesses;
    bool has_limit, is_exact; /* there are at most `limit` iterations; just that many */
    ir_size limit;
    int64_t most; /* the largest number of iterations, and MOST_ITERATIONS if none is known */

    /* Of the latest body. */
    ir_graph *body;
    ir_size symbol, counter; /* the counter is the symbol, unless it can only be 0 */
    const resolve_item **arguments, **results;
} roller;

static bool is_invariant_size(const roller *self, ir_size size) {
    return ir_size_is_invariant(size, size_as_symbol(self->symbol));
}

static bool is_known_integer(const resolve_item *item) {
    const ir_value *value = item->tensor;
    return item->kind == RESOLVE_TENSOR && !item->is_present && ir_is_known(value) &&
           (IR_INDEX_TYPES >> value->type.dtype & 1) && size_is(ir_type_count(&value->type), 1);
}

/* A counter's value, or a growing tensor's length, after so many iterations. */
static ir_size size_after(const carried_guess *guess, ir_size iterations) {
    const ir_value *first = guess->first->tensor;
    ir_size start = guess->kind == GUESS_COUNTER ? ir_known_size(first, 0) : first->type.dims[guess->axis];
    return size_add(start, size_multiply(guess->step, iterations));
}

static bool is_carried(const carried_guess *guess) {
    return guess->kind == GUESS_TENSOR || guess->kind == GUESS_GROWING;
}

/* The form in which a tensor is carried. */
static ir_value *padded(const roller *self, const carried_guess *guess, ir_value *value) {
    if (guess->kind != GUESS_GROWING) return value;
    return resolve_pad(self->sweep, value, guess->axis, size_after(guess, size_of(self->most)));
}

/* A tensor item after so many iterations. `carried` is what the Loop holds for it then, if anything. */
static const resolve_item *tensor_after(const roller *self, const carried_guess *guess, ir_size iterations,
                                        ir_value *carried) {
    resolver *sweep = self->sweep;
    if (guess->kind == GUESS_INVARIANT) return guess->first;
    if (guess->kind == GUESS_TENSOR) return resolve_item_of(sweep, carried);
    ir_size size = size_after(guess, iterations);
    if (guess->kind == GUESS_COUNTER)
        return resolve_item_of(sweep, ir_size_tensor(sweep->context, &guess->first->tensor->type, &size));
    return resolve_item_of(sweep, ir_build_slice(&sweep->builder, carried, guess->axis, size_of(0), size));
}

static const resolve_item *argument_for(const roller *self, const carried_guess *guess) {
    if (guess->kind == GUESS_APPENDED) {
        resolve_item *sequence = IR_NEW(self->sweep->context, resolve_item);
        *sequence = (resolve_item){.kind = RESOLVE_SEQUENCE, .hidden = sequence};
        return sequence;
    }
    if (!is_carried(guess)) return tensor_after(self, guess, self->counter, NULL);
    ir_type type = guess->first->tensor->type;
    if (guess->kind == GUESS_GROWING) type.dims[guess->axis] = size_after(guess, size_of(self->most));
    return tensor_after(self, guess, self->counter, ir_graph_add_input(self->body, NULL, &type));
}

/* Leaves the builder at the end of the new body. */
static void build_body(roller *self) {
    ir_context *context = self->sweep->context;
    self->body = ir_graph_create(context);
    self->sweep->builder.before = self->body->sink;
    ir_graph_add_input(self->body, NULL, &(ir_type){.dtype = IR_INT64});
    ir_graph_add_input(self->body, NULL, &(ir_type){.dtype = IR_BOOL});
    self->symbol = size_new_symbol(context, "iteration", 0, self->most > 1 ? self->most - 1 : 1, 1, SIZE_FROM_DATA);
    self->counter = self->most > 1 ? self->symbol : size_of(0);
    for (int i = 0; i < self->loop->carried_count; i++) self->arguments[i] = argument_for(self, &self->guesses[i]);
    self->results = resolve_iteration(self->loop, self->counter, self->arguments);
}

static bool holds(const roller *self, const carried_guess *guess, const resolve_item *before,
                  const resolve_item *after) {
    if (guess->kind == GUESS_INVARIANT)
        return before == after || (before->kind == RESOLVE_TENSOR && after->kind == RESOLVE_TENSOR &&
                                   before->tensor == after->tensor && before->is_present == after->is_present);
    if (after->kind != before->kind || after->is_present) return false;
    if (guess->kind == GUESS_APPENDED) return after->hidden == before;
    ir_type expected = before->tensor->type;
    ir_size next = size_add(self->counter, size_of(1));
    if (guess->kind == GUESS_GROWING) expected.dims[guess->axis] = size_after(guess, next);
    if (!ir_same_type(&expected, &after->tensor->type)) return false;
    return guess->kind != GUESS_COUNTER ||
           (is_known_integer(after) && size_equal(ir_known_size(after->tensor, 0), size_after(guess, next)));
}

static bool guess_growth(const roller *self, carried_guess *guess, const ir_type *after) {
    const ir_type *before = &guess->first->tensor->type;
    for (int axis = 0; axis < before->rank && before->rank == after->rank; axis++) {
        guess->axis = axis;
        guess->step = size_subtract(after->dims[axis], before->dims[axis]);
        if (size_is(guess->step, 0)) continue;
        guess->kind = GUESS_GROWING;
        return size_low(guess->step) >= 0 && is_invariant_size(self, guess->step) && self->most < MOST_ITERATIONS;
    }
    return false;
}

/* Returns false if there is no weaker guess. */
static bool weaken(const roller *self, carried_guess *guess, const resolve_item *after) {
    const resolve_item *first = guess->first;
    if (guess->kind >= GUESS_GROWING || first->kind != after->kind || first->is_present) return false;
    if (first->kind == RESOLVE_SEQUENCE) {
        guess->kind = GUESS_APPENDED;
        return true;
    }
    if (first->kind != RESOLVE_TENSOR) return false;
    if (guess->kind == GUESS_TENSOR) return guess_growth(self, guess, &after->tensor->type);
    bool may_count = guess->kind == GUESS_INVARIANT && is_known_integer(first) && is_known_integer(after);
    if (may_count) guess->step = size_subtract(ir_known_size(after->tensor, 0), ir_known_size(first->tensor, 0));
    guess->kind = may_count && is_invariant_size(self, guess->step) ? GUESS_COUNTER : GUESS_TENSOR;
    return true;
}

static const char *item_text(const roller *self, const resolve_item *item) {
    if (item->kind == RESOLVE_TENSOR) return ir_type_text(self->sweep->context, &item->tensor->type);
    return item->kind == RESOLVE_SEQUENCE ? "a sequence" : "an empty optional";
}

/* Returns whether all guesses held. */
static bool check_guesses(roller *self) {
    bool all_hold = true;
    for (int i = 0; i < self->loop->carried_count; i++) {
        const resolve_item *before = self->arguments[i], *after = self->results[i + 1];
        if (holds(self, &self->guesses[i], before, after)) continue;
        all_hold = false;
        if (!weaken(self, &self->guesses[i], after))
            RESOLVE_FAIL(self->sweep, "carried value %d goes in as %s and comes out as %s", i + 1,
                         item_text(self, before), item_text(self, after));
    }
    return all_hold;
}

/* The integer that a scalar stands for, seen through the casts to float that some exporters compare with. */
static bool integer_of(const ir_value *value, ir_size *integer) {
    enum { EXACT_IN_FLOAT32 = 1 << 24 };
    bool is_float = value->type.dtype == IR_FLOAT32 || value->type.dtype == IR_FLOAT64;
    if (is_float && value->data) {
        double number = ir_constant_number(value, 0);
        if (!(number > -EXACT_IN_FLOAT32 && number < EXACT_IN_FLOAT32)) return false;
        *integer = size_of((int64_t)number);
        return (double)integer->constant == number;
    }
    if (is_float && ir_is(value->producer, "Cast")) value = ir_input(value->producer, 0);
    if (!ir_is_known(value) || !(IR_INDEX_TYPES >> value->type.dtype & 1)) return false;
    *integer = ir_known_size(value, 0);
    return true;
}

/* Writes a comparison as margin > 0. */
static bool margin_of(const ir_node *comparison, bool is_negated, ir_size *margin) {
    bool is_strict = ir_is(comparison, "Less") || ir_is(comparison, "Greater");
    bool is_less = ir_is(comparison, "Less") || ir_is(comparison, "LessOrEqual");
    ir_size low, high;
    if (!is_strict && !is_less && !ir_is(comparison, "GreaterOrEqual")) return false;
    if (!integer_of(ir_input(comparison, !is_less), &low) || !integer_of(ir_input(comparison, is_less), &high))
        return false;
    *margin = size_add(size_subtract(high, low), size_of(!is_strict));
    if (is_negated) *margin = size_subtract(size_of(1), *margin);
    return true;
}

/* What the size loses when the counter gains 1, supposing that it is linear. */
static int64_t loss_per_iteration(const roller *self, ir_size size) {
    ir_context *context = self->sweep->context;
    int64_t *values = IR_NEW_ARRAY(context, int64_t, size_symbol_count(context));
    for (int i = 0; i < size_symbol_count(context); i++) values[i] = size_symbol_at(context, i)->low;
    ir_size at_first = size_of(size_evaluate(size, values));
    values[size_as_symbol(self->symbol)->index] = 1;
    return size_subtract(at_first, size_of(size_evaluate(size, values))).constant;
}

/* Lowers the limit to where the body's condition must be false. Returns whether it is true until then. */
static bool limit_by_condition(roller *self, const ir_value *condition, int depth) {
    enum { MOST_CONJUNCTIONS = 4 };
    if (condition->data && ir_constant_number(condition, 0) != 0) return true;
    const ir_node *node = condition->producer;
    while (ir_is(node, "Reshape")) node = ir_input(node, 0)->producer;
    if (ir_is(node, "And") && depth < MOST_CONJUNCTIONS) {
        bool is_exact = limit_by_condition(self, ir_input(node, 0), depth + 1);
        return limit_by_condition(self, ir_input(node, 1), depth + 1) && is_exact;
    }
    ir_size limit = size_of(1), margin;
    if (!condition->data) {
        bool is_negated = ir_is(node, "Not");
        if (size_is_constant(self->counter) ||
            !margin_of(is_negated ? ir_input(node, 0)->producer : node, is_negated, &margin))
            return false;
        ir_size loss = size_of(loss_per_iteration(self, margin));
        ir_size first_margin = size_add(margin, size_multiply(loss, self->counter));
        if (loss.constant <= 0 || !is_invariant_size(self, first_margin)) return false;
        limit = size_add(limit, size_max(size_divide_up(first_margin, loss), size_of(0)));
    }
    self->limit = self->has_limit ? size_min(self->limit, limit) : limit;
    self->has_limit = true;
    return true;
}

/* Works out the number of iterations from a body whose guesses hold. */
static void count_iterations(roller *self) {
    const resolve_loop *loop = self->loop;
    bool is_trip_known = loop->trip_count && ir_is_known(loop->trip_count);
    self->has_limit = is_trip_known;
    if (is_trip_known) self->limit = size_max(ir_known_size(loop->trip_count, 0), size_of(0));
    self->is_exact = limit_by_condition(self, self->results[0]->tensor, 0) && self->has_limit &&
                     (is_trip_known || !loop->trip_count) && loop->condition->data &&
                     ir_constant_number(loop->condition, 0) != 0 && size_high(self->limit) <= self->most;
    if (self->has_limit && size_high(self->limit) < self->most) self->most = size_high(self->limit);
    if (self->most > 0) return;
    self->is_exact = true;
    self->limit = size_of(0);
}

static ir_value *scanned_value(const roller *self, ir_value *value) {
    if (self->most == MOST_ITERATIONS) RESOLVE_FAIL(self->sweep, "collects results, but nothing bounds their number");
    for (int axis = 0; axis < value->type.rank; axis++)
        if (!is_invariant_size(self, value->type.dims[axis]))
            RESOLVE_FAIL(self->sweep, "collects results whose shape changes from one iteration to the next");
    return value;
}

/* What one iteration appends, as rows whose shape is the same in all iterations. */
static const resolve_item *appended_rows(const roller *self, const resolve_item *sequence) {
    resolver *sweep = self->sweep;
    const resolve_item *appended = resolve_sequence(sweep, NULL, sequence->element_count, sequence->elements);
    resolve_form form = {.rank = -1};
    resolve_widen_form(sweep, &form, appended);
    for (int axis = 0; axis < form.rank; axis++) {
        if (is_invariant_size(self, form.dims[axis])) continue;
        form.dims[axis] = size_of(size_high(form.dims[axis]));
        form.ragged_axes |= 1U << axis;
    }
    if (form.ragged_axes && sweep->refuses_ragged) RESOLVE_FAIL(sweep, "collects results of different shapes");
    return resolve_pack(sweep, 1, &appended, &form);
}

static void set_body_outputs(const roller *self) {
    const resolve_loop *loop = self->loop;
    resolver *sweep = self->sweep;
    const resolve_item **results = self->results + 1;
    IR_LIST(ir_value *) outputs = {0};
    IR_PUSH(sweep->context, outputs, self->is_exact ? ir_scalar(sweep->context, IR_BOOL, 1) : self->results[0]->tensor);
    for (int i = 0; i < loop->carried_count; i++)
        if (is_carried(&self->guesses[i]))
            IR_PUSH(sweep->context, outputs, padded(self, &self->guesses[i], results[i]->tensor));
    for (int i = 0; i < loop->carried_count; i++) {
        if (self->guesses[i].kind != GUESS_APPENDED || !results[i]->element_count) continue;
        const resolve_item *rows = appended_rows(self, results[i]);
        self->guesses[i].ragged_axes = rows->ragged_axes;
        IR_PUSH(sweep->context, outputs, scanned_value(self, rows->tensor));
        if (rows->extents) IR_PUSH(sweep->context, outputs, rows->extents);
    }
    for (int i = 0; i < loop->scanned_count; i++)
        IR_PUSH(sweep->context, outputs, scanned_value(self, resolve_tensor(sweep, results[loop->carried_count + i])));
    ir_graph_set_outputs(self->body, outputs.count, outputs.items);
}

static ir_value **build_node(const roller *self, ir_size iterations) {
    ir_context *context = self->sweep->context;
    ir_value **inputs = IR_NEW_ARRAY(context, ir_value *, self->body->inputs.count);
    inputs[0] = self->is_exact ? resolve_size_scalar(self->sweep, iterations) : self->loop->trip_count;
    inputs[1] = self->is_exact ? NULL : self->loop->condition;
    int count = IR_LOOP_FIRST_CARRIED;
    for (int i = 0; i < self->loop->carried_count; i++)
        if (is_carried(&self->guesses[i]))
            inputs[count++] = padded(self, &self->guesses[i], self->guesses[i].first->tensor);
    ir_node *node =
        ir_node_create(context, ir_op_named(context, "Loop"), count, inputs, self->body->sink->input_count - 1);
    ir_set_attribute(context, node, ir_graph_attribute("body", self->body));
    ir_set_attribute(context, node, ir_sizes_attribute(context, "counter", 1, &self->symbol));
    if (!self->is_exact) ir_set_attribute(context, node, ir_sizes_attribute(context, "iterations", 1, &iterations));
    return ir_build_node(&self->sweep->builder, node);
}

/* A sequence followed by what the iterations appended, which comes as [iterations, elements, ...]. So do the extents
 * after it, if it is ragged. */
static const resolve_item *extended(resolver *sweep, const carried_guess *guess, ir_value *const *appended) {
    resolve_item rows = {RESOLVE_SEQUENCE, resolve_merge_axes(sweep, appended[0], 0),
                         .ragged_axes = guess->ragged_axes};
    if (rows.ragged_axes) rows.extents = resolve_merge_axes(sweep, appended[1], 0);
    const resolve_item *parts[] = {guess->first, &rows};
    resolve_form form = {.rank = -1};
    for (int i = 0; i < IR_COUNT(parts); i++) resolve_widen_form(sweep, &form, parts[i]);
    return resolve_pack(sweep, IR_COUNT(parts), parts, &form);
}

static const resolve_item **final_items(const roller *self, ir_size iterations, ir_value **results) {
    const resolve_loop *loop = self->loop;
    const resolve_item **items = RESOLVE_ITEMS(self->sweep, loop->carried_count + loop->scanned_count);
    for (int i = 0; i < loop->carried_count; i++) {
        const carried_guess *guess = &self->guesses[i];
        if (guess->kind != GUESS_APPENDED)
            items[i] = tensor_after(self, guess, iterations, is_carried(guess) ? *results++ : NULL);
    }
    for (int i = 0; i < loop->carried_count; i++) {
        if (self->guesses[i].kind != GUESS_APPENDED) continue;
        items[i] = loop->carried[i];
        if (!self->results[i + 1]->element_count) continue;
        items[i] = extended(self->sweep, &self->guesses[i], results);
        results += self->guesses[i].ragged_axes ? 2 : 1;
    }
    for (int i = 0; i < loop->scanned_count; i++)
        items[loop->carried_count + i] = resolve_sequence(self->sweep, *results++, 0, NULL);
    return items;
}

static void settle_guesses(roller *self) {
    do build_body(self);
    while (!check_guesses(self));
}

const resolve_item **resolve_rolled_loop(const resolve_loop *loop, int64_t *most) {
    resolver *sweep = loop->resolver;
    ir_context *context = sweep->context;
    ir_node *place = sweep->builder.before;
    int64_t allowed = sweep->model->max_iterations;
    if (allowed <= 0 || allowed > MOST_ITERATIONS) allowed = MOST_ITERATIONS;
    roller self = {
        .loop = loop,
        .sweep = sweep,
        .guesses = IR_NEW_ARRAY(context, carried_guess, loop->carried_count),
        .arguments = RESOLVE_ITEMS(sweep, loop->carried_count),
        .most = *most < MOST_ITERATIONS ? *most : allowed,
    };
    for (int i = 0; i < loop->carried_count; i++) self.guesses[i].first = loop->carried[i];
    settle_guesses(&self);

    int64_t former_most = self.most;
    count_iterations(&self);
    if (!self.is_exact && allowed < self.most) self.most = allowed;
    if (self.most < former_most) { /* a narrower counter makes for smaller sizes */
        *most = self.most;
        settle_guesses(&self);
    }
    set_body_outputs(&self);

    sweep->builder.before = place;
    ir_size iterations = self.limit;
    if (!self.is_exact) iterations = size_new_symbol(context, "iterations", 0, self.most, 1, SIZE_FROM_DATA);
    return final_items(&self, iterations, build_node(&self, iterations));
}
