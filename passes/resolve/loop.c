/* Loop, Scan and SequenceMap. Each becomes a Loop node if it can, and is unrolled if it cannot. */
#include "passes/resolve/loop.h"

const resolve_item **resolve_iteration(const resolve_loop *loop, ir_size iteration,
                                       const resolve_item *const *carried) {
    resolver *self = loop->resolver;
    const resolve_item *truth = resolve_item_of(self, ir_scalar(self->context, IR_BOOL, 1));
    const resolve_item **inputs = RESOLVE_ITEMS(self, loop->body->inputs.count), **next = inputs;
    if (loop->counts) {
        *next++ = resolve_item_of(self, resolve_size_scalar(self, iteration));
        *next++ = truth;
    }
    for (int i = 0; i < loop->carried_count; i++) *next++ = carried[i];
    for (int i = 0; i < loop->source_count; i++) {
        const resolve_item *source = loop->sources[i];
        *next++ =
            source->kind == RESOLVE_SEQUENCE ? resolve_item_of(self, resolve_element(self, source, iteration)) : source;
    }
    const resolve_item **outputs = resolve_graph(self, loop->body, inputs);
    int count = loop->carried_count + loop->scanned_count;
    const resolve_item **results = RESOLVE_ITEMS(self, count + 1);
    results[0] =
        loop->counts ? resolve_item_of(self, resolve_scalar(self, *outputs++, IR_BOOL, "the body's condition")) : truth;
    for (int i = 0; i < count; i++) results[i + 1] = resolve_settle(self, outputs[i]);
    return results;
}

typedef struct {
    const resolve_loop *loop;
    int64_t iteration, most;
    const resolve_item **state; /* the condition, the carried items, and a sequence for each scanned tensor */
} progress;

static const resolve_item **advance(void *user, bool runs) {
    const progress *self = user;
    const resolve_loop *loop = self->loop;
    if (!runs) return self->state;
    const resolve_item **next = resolve_iteration(loop, size_of(self->iteration), self->state + 1);
    for (int i = 1 + loop->carried_count; i <= loop->carried_count + loop->scanned_count; i++)
        next[i] = resolve_append(loop->resolver, self->state[i], resolve_tensor(loop->resolver, next[i]));
    return next;
}

static ir_value *goes_on(const progress *self) {
    resolver *sweep = self->loop->resolver;
    ir_value *condition = self->state[0]->tensor, *trip_count = self->loop->trip_count;
    if (!trip_count || (condition->data && ir_constant_number(condition, 0) == 0)) return condition;
    if (ir_is_known(trip_count) && self->iteration < size_low(ir_known_size(trip_count, 0))) return condition;
    if (ir_is_known(trip_count) && self->iteration >= size_high(ir_known_size(trip_count, 0)))
        return ir_scalar(sweep->context, IR_BOOL, 0);
    ir_value *iteration = resolve_size_scalar(sweep, size_of(self->iteration));
    return ir_build_binary(&sweep->builder, "And", condition,
                           ir_build_binary(&sweep->builder, "Less", iteration, trip_count));
}

/* An iteration that may not happen stands in an If of its own. Without a bound, every condition must be constant. */
static void unroll(void *user) {
    progress *self = user;
    const resolve_loop *loop = self->loop;
    resolver *sweep = loop->resolver;
    int count = 1 + loop->carried_count + loop->scanned_count;
    self->state = RESOLVE_ITEMS(sweep, count);
    self->state[0] = resolve_item_of(sweep, loop->condition);
    for (int i = 0; i < count - 1; i++)
        self->state[i + 1] = i < loop->carried_count ? loop->carried[i] : resolve_sequence(sweep, NULL, 0, NULL);

    for (;; self->iteration++) {
        ir_value *runs = goes_on(self);
        if (runs->data && ir_constant_number(runs, 0) == 0) break;
        if (self->iteration == self->most) {
            resolve_require(sweep, ir_build(&sweep->builder, "Not", 1, &runs, 0, NULL), RT_ERROR_VALUE);
            break;
        }
        if (self->iteration == RESOLVE_MAX_ELEMENTS || (!runs->data && self->most > RESOLVE_MAX_ELEMENTS))
            RESOLVE_FAIL(sweep, "cannot be unrolled");
        self->state = resolve_choice(sweep, runs, count, advance, self, RESOLVE_OF_ONE_FORM);
    }
    self->state++;
}

static void roll(void *user) {
    progress *self = user;
    self->state = resolve_rolled_loop(self->loop, &self->most);
}

/* Builds aside, so that a failure leaves nothing behind. */
static bool attempt(progress *self, void (*build)(void *user), bool refuses_ragged) {
    resolver *sweep = self->loop->resolver;
    ir_graph *aside = ir_graph_create(sweep->context);
    bool refused = sweep->refuses_ragged;
    sweep->refuses_ragged = refuses_ragged;
    bool is_built = resolve_try(sweep, aside, build, self);
    sweep->refuses_ragged = refused;
    if (!is_built) return false;
    while (aside->first != aside->sink) {
        ir_node *node = aside->first;
        ir_node_detach(node);
        ir_node_insert(node, sweep->builder.before);
    }
    return true;
}

/* Whether shapes that differ between iterations are better served by a copy of the body for each than by padding. */
static bool unrolls_well(const resolve_loop *loop) {
    enum { FEW_ITERATIONS = 64 };
    if (!loop->trip_count || !loop->trip_count->data) return false;
    return ir_constant_number(loop->trip_count, 0) <=
           (loop->resolver->model->max_size ? FEW_ITERATIONS : RESOLVE_MAX_ELEMENTS);
}

/* Returns the last carried items, then a sequence for each scanned tensor. */
static const resolve_item **build_loop(const resolve_loop *loop) {
    ir_context *context = loop->resolver->context;
    const ir_value *trip_count = loop->trip_count;
    progress self = {.loop = loop, .most = INT64_MAX};
    if (trip_count && ir_is_known(trip_count))
        self.most = size_high(size_max(ir_known_size(trip_count, 0), size_of(0)));
    if (attempt(&self, roll, unrolls_well(loop))) return self.state;
    const char *obstacle = context->message;
    int64_t given = loop->resolver->model->max_iterations;
    if (given && given < self.most) self.most = given;
    if (attempt(&self, unroll, false)) return self.state;
    if (self.most <= RESOLVE_MAX_ELEMENTS) ir_rethrow(context);
    ir_fail(context, "%s\n  give the most iterations that the loop may make: --max-iterations N", obstacle);
}

static ir_value *scanned_rows(resolver *self, const resolve_item *sequence) {
    ir_value *rows = resolve_stack(self, sequence);
    if (!rows) RESOLVE_FAIL(self, "makes no iteration, so the type of its scan outputs is not known");
    return rows;
}

static void loop_operator(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    const ir_node *node = self->node;
    resolve_loop loop = {.resolver = self, .counts = true, .condition = ir_scalar(self->context, IR_BOOL, 1)};
    if (node->input_count > 0 && inputs[0])
        loop.trip_count = resolve_scalar(self, inputs[0], IR_INT64, "the trip count");
    if (node->input_count > 1 && inputs[1]) loop.condition = resolve_scalar(self, inputs[1], IR_BOOL, "the condition");
    if (node->input_count > 2) {
        loop.carried = inputs + 2;
        loop.carried_count = node->input_count - 2;
    }
    for (int i = 0; i < loop.carried_count; i++)
        if (!loop.carried[i]) RESOLVE_FAIL(self, "input %d is missing", i + 3);
    loop.scanned_count = node->output_count > loop.carried_count ? node->output_count - loop.carried_count : 0;
    loop.body = resolve_subgraph(self, "body", 2 + loop.carried_count, 1 + loop.carried_count + loop.scanned_count);

    const resolve_item **results = build_loop(&loop);
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = i < loop.carried_count ? results[i] : resolve_item_of(self, scanned_rows(self, results[i]));
}

/* The length that all the sequences among the sources share, as a trip count. */
static ir_value *common_length(resolver *self, int count, const resolve_item *const *sources) {
    ir_size length = resolve_length(self, sources[0]);
    for (int i = 1; i < count; i++)
        if (sources[i]->kind == RESOLVE_SEQUENCE)
            length = ir_unify(&self->builder, self->node, length, resolve_length(self, sources[i]),
                              "the sequences' lengths");
    return resolve_size_scalar(self, length);
}

static ir_value *reverse_rows_if(resolver *self, ir_value *rows, bool is_reversed) {
    if (!is_reversed) return rows;
    const int64_t numbers[] = {-1, INT64_MIN, 0, -1}; /* start, end, axis and step */
    ir_value *inputs[5] = {rows};
    for (int i = 0; i < 4; i++) inputs[i + 1] = ir_int_vector(self->context, 1, &numbers[i]);
    return ir_build(&self->builder, "Slice", 5, inputs, 0, NULL);
}

/* A Scan as a loop, short of its inputs. */
static resolve_loop describe_scan(resolver *self, int input_count) {
    int64_t source_count = resolve_int(self, "num_scan_inputs", 0, 0);
    if (source_count < 1 || source_count > input_count)
        RESOLVE_FAIL(self, "num_scan_inputs must be from 1 to the number of inputs");
    resolve_loop loop = {.resolver = self, .condition = ir_scalar(self->context, IR_BOOL, 1)};
    loop.source_count = (int)source_count;
    loop.carried_count = input_count - loop.source_count;
    int output_count = self->node->output_count;
    loop.scanned_count = output_count > loop.carried_count ? output_count - loop.carried_count : 0;
    loop.body = resolve_subgraph(self, "body", input_count, loop.carried_count + loop.scanned_count);
    return loop;
}

/* Scans the first `length` slices of the inputs, or all if that is NULL. */
static void scan(resolve_loop loop, const resolve_item *const *inputs, const ir_size *length,
                 const resolve_item **outputs) {
    resolver *self = loop.resolver;
    const char *directions = self->node->op->opset < 9 ? "directions" : "scan_input_directions";
    const resolve_item **sources = RESOLVE_ITEMS(self, loop.source_count);
    for (int i = 0; i < loop.carried_count; i++) resolve_tensor(self, inputs[i]);
    for (int i = 0; i < loop.source_count; i++) {
        ir_value *rows = resolve_tensor(self, inputs[loop.carried_count + i]);
        int axis =
            ir_check_axis(&self->builder, self->node, resolve_int(self, "scan_input_axes", i, 0), rows->type.rank);
        rows = resolve_move_axis(self, rows, axis, 0);
        if (length) rows = ir_build_slice(&self->builder, rows, 0, size_of(0), *length);
        sources[i] = resolve_sequence(self, reverse_rows_if(self, rows, resolve_int(self, directions, i, 0)), 0, NULL);
    }
    loop.carried = inputs;
    loop.sources = sources;
    loop.trip_count = common_length(self, loop.source_count, sources);

    const resolve_item **results = build_loop(&loop);
    for (int i = 0; i < self->node->output_count; i++) outputs[i] = results[i];
    for (int i = 0; i < loop.scanned_count; i++) {
        ir_value *rows = scanned_rows(self, results[loop.carried_count + i]);
        int axis =
            ir_check_axis(&self->builder, self->node, resolve_int(self, "scan_output_axes", i, 0), rows->type.rank);
        rows = reverse_rows_if(self, rows, resolve_int(self, "scan_output_directions", i, 0));
        outputs[loop.carried_count + i] = resolve_item_of(self, resolve_move_axis(self, rows, 0, axis));
    }
}

/* Opset 8's Scan has a batch axis in front of everything, and may have a length for each entry of the batch. */
static void scan_batches(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    int input_count = self->node->input_count - 1, output_count = self->node->output_count;
    resolve_loop loop = describe_scan(self, input_count);
    const resolve_item **batches = RESOLVE_ITEMS(self, input_count), **entries = RESOLVE_ITEMS(self, input_count);
    for (int i = 0; i < input_count; i++) {
        ir_value *input = resolve_tensor(self, inputs[i + 1]);
        if (input->type.rank < (i < loop.carried_count ? 1 : 2)) RESOLVE_FAIL(self, "input %d has too few axes", i + 2);
        batches[i] = resolve_sequence(self, input, 0, NULL);
    }
    ir_size batch = ir_known_size(common_length(self, input_count, batches), 0);
    ir_size longest = batches[input_count - 1]->tensor->type.dims[1];
    const ir_value *lengths = inputs[0] ? resolve_tensor(self, inputs[0]) : NULL;
    if (!size_is_constant(batch) || (lengths && (!lengths->data || lengths->type.dtype != IR_INT64 ||
                                                 !size_equal(ir_type_count(&lengths->type), batch))))
        RESOLVE_FAIL(self, "at opset 8 the batch size must be fixed, and sequence_lens a constant of that length\n"
                           "  fix them with --shape and --const");

    const resolve_item **results = RESOLVE_ITEMS(self, output_count);
    for (int i = 0; i < output_count; i++) outputs[i] = resolve_sequence(self, NULL, 0, NULL);
    for (int64_t entry = 0; entry < batch.constant; entry++) {
        ir_size length = lengths ? ir_known_size(lengths, entry) : longest;
        for (int i = 0; i < input_count; i++)
            entries[i] = resolve_item_of(self, resolve_element(self, batches[i], size_of(entry)));
        scan(loop, entries, &length, results);
        for (int i = 0; i < output_count; i++) {
            ir_value *result = resolve_tensor(self, results[i]);
            outputs[i] = resolve_append(self, outputs[i],
                                        i < loop.carried_count ? result : resolve_pad(self, result, 0, longest));
        }
    }
    for (int i = 0; i < output_count; i++) outputs[i] = resolve_item_of(self, scanned_rows(self, outputs[i]));
}

static void scan_operator(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    if (self->node->op->opset < 9)
        scan_batches(self, inputs, outputs);
    else
        scan(describe_scan(self, self->node->input_count), inputs, NULL, outputs);
}

static void sequence_map(resolver *self, const resolve_item *const *inputs, const resolve_item **outputs) {
    const ir_node *node = self->node;
    for (int i = 0; i < node->input_count; i++)
        if (!inputs[i]) RESOLVE_FAIL(self, "input %d is missing", i + 1);
    const resolve_item **results = build_loop(&(resolve_loop){
        .resolver = self,
        .body = resolve_subgraph(self, "body", node->input_count, node->output_count),
        .trip_count = common_length(self, node->input_count, inputs),
        .condition = ir_scalar(self->context, IR_BOOL, 1),
        .sources = inputs,
        .source_count = node->input_count,
        .scanned_count = node->output_count,
    });
    for (int i = 0; i < node->output_count; i++) outputs[i] = results[i];
}

const resolve_operator resolve_loop_operators[] = {
    {"Loop", 0, loop_operator},
    {"Scan", 0, scan_operator},
    {"SequenceMap", 1, sequence_map},
    {0},
};
