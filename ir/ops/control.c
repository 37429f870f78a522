#include "ir/ops/control.h"

#include "ir/base/numbers.h"
#include "ir/eval/eval.h"
#include "ir/infer.h"

static void check_scalar(ir_builder *builder, const ir_node *node, int input, ir_dtype dtype) {
    ir_check_dtype(builder, node, input, 1U << dtype);
    ir_check_rank(builder, node, input, 0, 0);
}

typedef struct {
    IR_LIST(ir_size) symbols, then_sizes, else_sizes;
} branch_sizes;

/* The size that is `a` after the then branch and `b` after the other. */
static ir_size either_size(ir_context *context, branch_sizes *sizes, ir_size a, ir_size b) {
    if (size_equal(a, b)) return a;
    for (int i = 0; i < sizes->symbols.count; i++)
        if (size_equal(sizes->then_sizes.items[i], a) && size_equal(sizes->else_sizes.items[i], b))
            return sizes->symbols.items[i];
    int64_t low = ir_max(ir_min(size_low(a), size_low(b)), 0), high = ir_max(size_high(a), size_high(b));
    ir_size symbol = size_new_symbol(context, "branch_size", low, high, 1, SIZE_FROM_DATA);
    IR_PUSH(context, sizes->symbols, symbol);
    IR_PUSH(context, sizes->then_sizes, a);
    IR_PUSH(context, sizes->else_sizes, b);
    return symbol;
}

/* A node that is inferred again keeps the symbols that it states. */
static branch_sizes stated_sizes(ir_context *context, const ir_node *node) {
    branch_sizes sizes = {0};
    const ir_attribute *symbols = ir_find_attribute(node, "symbols");
    for (int i = 0; symbols && i < symbols->count; i++) {
        IR_PUSH(context, sizes.symbols, symbols->sizes[i]);
        IR_PUSH(context, sizes.then_sizes, ir_size_at(node, "then_sizes", i));
        IR_PUSH(context, sizes.else_sizes, ir_size_at(node, "else_sizes", i));
    }
    return sizes;
}

static void infer_if(ir_builder *builder, ir_node *node) {
    ir_context *context = builder->context;
    check_scalar(builder, node, 0, IR_BOOL);
    const ir_node *then_end = ir_subgraph(node, "then_branch")->sink,
                  *else_end = ir_subgraph(node, "else_branch")->sink;
    if (then_end->input_count != node->output_count || else_end->input_count != node->output_count)
        ir_node_fail(context, node, "each branch needs %d outputs", node->output_count);
    branch_sizes sizes = stated_sizes(context, node);
    for (int i = 0; i < node->output_count; i++) {
        const ir_type *a = ir_input_type(then_end, i), *b = ir_input_type(else_end, i);
        if (a->dtype != b->dtype || a->rank != b->rank)
            ir_node_fail(context, node,
                         "one branch gives %s where the other gives %s, but types and ranks must agree\n"
                         "  fix the condition: --const INPUT=VALUE, or a fixed size in --shape",
                         ir_type_text(context, a), ir_type_text(context, b));
        ir_type *result = &node->outputs[i]->type;
        *result = *a;
        for (int axis = 0; axis < a->rank; axis++)
            result->dims[axis] = either_size(context, &sizes, a->dims[axis], b->dims[axis]);
    }
    int count = sizes.symbols.count;
    if (!count) return;
    ir_set_attribute(context, node, ir_sizes_attribute(context, "symbols", count, sizes.symbols.items));
    ir_set_attribute(context, node, ir_sizes_attribute(context, "then_sizes", count, sizes.then_sizes.items));
    ir_set_attribute(context, node, ir_sizes_attribute(context, "else_sizes", count, sizes.else_sizes.items));
}

/* A subgraph's outputs may share their data with values that the evaluator gives back later. */
static ir_tensor copy_of(ir_context *context, const ir_tensor *tensor) {
    ir_tensor copy = ir_tensor_create(context, &tensor->type);
    if (ir_tensor_bytes(tensor)) memcpy(copy.data, tensor->data, ir_tensor_bytes(tensor));
    return copy;
}

static void execute_if(ir_evaluator *evaluator, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    bool is_then = ir_tensor_get_integer(&inputs[0], 0) != 0;
    ir_evaluate_graph(evaluator, ir_subgraph(node, ir_branch_name(is_then)), NULL, outputs);
    for (int i = 0; i < node->output_count; i++) outputs[i] = copy_of(ir_evaluator_context(evaluator), &outputs[i]);
    const ir_attribute *symbols = ir_find_attribute(node, "symbols");
    for (int i = 0; symbols && i < symbols->count; i++)
        ir_evaluator_bind(evaluator, size_as_symbol(symbols->sizes[i]),
                          ir_evaluator_size(evaluator, ir_size_at(node, ir_branch_sizes_name(is_then), i)));
}

const size_symbol *ir_loop_symbol(const ir_node *loop, const char *name) {
    const ir_attribute *attribute = ir_find_attribute(loop, name);
    return attribute && attribute->count == 1 ? size_as_symbol(attribute->sizes[0]) : NULL;
}

static void note_newest(const size_symbol *symbol, void *user) {
    int *newest = user;
    if (symbol->source == SIZE_FROM_DATA && symbol->index > *newest) *newest = symbol->index;
}

bool ir_size_is_invariant(ir_size size, const size_symbol *counter) {
    int newest = -1;
    size_visit_symbols(size, note_newest, &newest);
    return newest < counter->index;
}

static ir_size loop_iterations(ir_context *context, const ir_node *node) {
    if (ir_loop_symbol(node, "iterations")) return ir_size_at(node, "iterations", 0);
    const ir_value *trip_count = ir_input(node, 0);
    if (!trip_count || !ir_is_known(trip_count) || ir_input(node, 1))
        ir_node_fail(context, node, "needs the attribute iterations, as its trip count is not known");
    return size_max(ir_known_size(trip_count, 0), size_of(0));
}

static void infer_loop(ir_builder *builder, ir_node *node) {
    ir_context *context = builder->context;
    check_scalar(builder, node, 0, IR_INT64);
    check_scalar(builder, node, 1, IR_BOOL);
    const ir_graph *body = ir_subgraph(node, "body");
    int carried_count = ir_loop_carried_count(node);
    if (carried_count < 0 || carried_count > node->output_count || node->input_count > body->inputs.count ||
        body->sink->input_count != node->output_count + 1)
        ir_node_fail(context, node, "its body has the wrong number of inputs or outputs");
    if (!ir_loop_symbol(node, "counter")) ir_node_fail(context, node, "its counter must be a symbol");
    ir_size iterations = loop_iterations(context, node);
    for (int i = 0; i < node->output_count; i++) {
        const ir_type *type = ir_input_type(body->sink, i + 1);
        ir_type *result = &node->outputs[i]->type;
        *result = *type;
        if (i < carried_count) {
            const ir_value *first = ir_input(node, IR_LOOP_FIRST_CARRIED + i);
            if (!first || !ir_same_type(type, &first->type) ||
                !ir_same_type(type, &body->inputs.items[IR_LOOP_FIRST_CARRIED + i]->type))
                ir_node_fail(context, node, "carried value %d changes its type", i + 1);
            continue;
        }
        ir_check_result_rank(builder, node, ++result->rank);
        result->dims[0] = iterations;
        for (int axis = 0; axis < type->rank; axis++) result->dims[axis + 1] = type->dims[axis];
    }
}

static void execute_loop(ir_evaluator *evaluator, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    ir_context *context = ir_evaluator_context(evaluator);
    const size_symbol *counter = ir_loop_symbol(node, "counter"), *iterations = ir_loop_symbol(node, "iterations");
    int carried_count = ir_loop_carried_count(node);
    int64_t iteration = 0, trip_count = ir_input(node, 0) ? ir_tensor_get_integer(&inputs[0], 0) : INT64_MAX;
    uint8_t goes_on = !ir_input(node, 1) || ir_tensor_get_integer(&inputs[1], 0);

    ir_tensor *arguments = IR_NEW_ARRAY(context, ir_tensor, IR_LOOP_FIRST_CARRIED + carried_count);
    ir_tensor *carried = arguments + IR_LOOP_FIRST_CARRIED,
              *results = IR_NEW_ARRAY(context, ir_tensor, node->output_count + 1);
    arguments[0] = (ir_tensor){{.dtype = IR_INT64}, &iteration};
    arguments[1] = (ir_tensor){{.dtype = IR_BOOL}, &goes_on};
    for (int i = 0; i < carried_count; i++) carried[i] = inputs[IR_LOOP_FIRST_CARRIED + i];
    if (iterations) ir_evaluator_bind(evaluator, iterations, iterations->high);
    for (int i = carried_count; i < node->output_count; i++) {
        ir_type type = ir_evaluator_type(evaluator, &node->outputs[i]->type);
        outputs[i] = ir_tensor_create(context, &type);
    }

    for (; iteration < trip_count && goes_on; iteration++) {
        if (iterations && iteration == iterations->high) ir_node_fail(context, node, "makes too many iterations");
        ir_evaluator_bind(evaluator, counter, iteration);
        ir_evaluate_graph(evaluator, ir_subgraph(node, "body"), arguments, results);
        for (int i = 0; i < carried_count; i++) carried[i] = copy_of(context, &results[i + 1]);
        for (int i = carried_count; i < node->output_count; i++) {
            size_t bytes = ir_tensor_bytes(&results[i + 1]);
            if (bytes) memcpy((char *)outputs[i].data + (size_t)iteration * bytes, results[i + 1].data, bytes);
        }
        if (ir_input(node, 1)) goes_on = ir_tensor_get_integer(&results[0], 0) != 0;
    }

    if (iterations) ir_evaluator_bind(evaluator, iterations, iteration);
    for (int i = 0; i < carried_count; i++) outputs[i] = copy_of(context, &carried[i]);
    for (int i = carried_count; i < node->output_count; i++) outputs[i].type.dims[0] = size_of(iteration);
}

static void infer_fail(ir_builder *builder, ir_node *node) {
    if (ir_int(node, "status") <= RT_OK) ir_node_fail(builder->context, node, "the status must be that of an error");
}

static void evaluate_fail(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    (void)inputs;
    (void)outputs;
    ir_node_fail(context, node, "takes a branch that cannot run");
}

const ir_op ir_control_ops[] = {
    {.name = "If",
     .inputs = "condition",
     .outputs = "results?...",
     .attributes = IR_ATTRIBUTES({"then_branch", IR_GRAPH, .required = true},
                                 {"else_branch", IR_GRAPH, .required = true}, {.name = "symbols", .kind = IR_SIZES},
                                 {.name = "then_sizes", .kind = IR_SIZES}, {.name = "else_sizes", .kind = IR_SIZES}),
     .infer = infer_if,
     .execute = execute_if},
    {.name = "Loop",
     .inputs = "trip_count? condition? carried?...",
     .outputs = "results?...",
     .attributes = IR_ATTRIBUTES({"body", IR_GRAPH, .required = true}, {"counter", IR_SIZES, .required = true},
                                 {.name = "iterations", .kind = IR_SIZES}),
     .infer = infer_loop,
     .execute = execute_loop},
    {.name = "aotc.Fail",
     .inputs = "",
     .outputs = "",
     .attributes = IR_ATTRIBUTES({"status", IR_INT, .required = true}),
     .classes = IR_CLASS_EFFECT,
     .infer = infer_fail,
     .evaluate = evaluate_fail},
    {0},
};
