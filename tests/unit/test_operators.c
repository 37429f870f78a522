/* Properties that every operator in the table must have, tried on seeded random nodes, most of them malformed:
 * building either works or fails with a message, a canonical node builds again as itself, and a node built for a range
 * gives what it gives when built for one size. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "ir/build.h"
#include "ir/eval/eval.h"
#include "ir/text/text.h"
#include "tests/unit/support_seed.h"

enum { MOST_INPUTS = 5, LONGEST = 9, MOST_EVALUATED_BYTES = 1 << 16, TRIALS = 1500 };

typedef struct {
    ir_context *context;
    const ir_op *op;
    uint64_t seed;
    ir_size size; /* a symbol, or one of its values */
    ir_graph *graph;
    ir_node *node;
    ir_value **results;
    ir_tensor *answers;
    int64_t chosen;
} trial;

static int draw(trial *run, int low, int high) {
    run->seed = run->seed * 6364136223846793005U + 1442695040888963407U;
    return low + (int)((run->seed >> 33) % (uint64_t)(high - low + 1));
}

static int64_t draw_integer(trial *run) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MIN + 1, INT32_MIN, INT32_MAX, INT64_C(1) << 40, INT64_MAX};
    if (draw(run, 0, 24) == 0) return extremes[draw(run, 0, IR_COUNT(extremes) - 1)];
    return draw(run, 0, 2) ? draw(run, 0, 2) : draw(run, -4, 6);
}

static double draw_float(trial *run) {
    static const double extremes[] = {NAN, INFINITY, -INFINITY, 1e30, 1e-30, -0.0};
    return draw(run, 0, 24) ? draw(run, -1, 6) / 2.0 : extremes[draw(run, 0, IR_COUNT(extremes) - 1)];
}

static ir_value *draw_constant(trial *run, const ir_type *type) {
    ir_tensor tensor = ir_tensor_create(run->context, type);
    for (int64_t i = 0; i < ir_tensor_count(&tensor); i++) {
        if (ir_dtype_is_float(type->dtype))
            ir_tensor_set(&tensor, i, draw_float(run));
        else
            ir_tensor_set_integer(&tensor, i, draw_integer(run));
    }
    return ir_constant(run->context, type, tensor.data);
}

static int draw_length(trial *run, int rank) {
    int lengths[] = {1, 1, rank, rank, 2 * rank, rank > 2 ? rank - 2 : 0, rank > 2 ? 2 * (rank - 2) : 2};
    return lengths[draw(run, 0, IR_COUNT(lengths) - 1)];
}

static ir_value *draw_sizes(trial *run, int count) {
    ir_size *sizes = IR_NEW_ARRAY(run->context, ir_size, count);
    for (int i = 0; i < count; i++)
        sizes[i] = draw(run, 0, 3) ? size_of(draw_integer(run)) : size_add(run->size, size_of(draw(run, 0, 2)));
    return ir_size_vector(run->context, count, sizes);
}

static ir_value *draw_input(trial *run, ir_dtype dtype, int rank, bool is_first) {
    int kind = is_first ? 0 : draw(run, 0, 5);
    if (kind >= 4) return draw_sizes(run, draw_length(run, rank));
    if (kind == 3) return draw_constant(run, &(ir_type){dtype, draw(run, 0, 1), {size_of(draw_length(run, rank))}});
    ir_type type = {.dtype = dtype, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        int dim = draw(run, 0, 3) ? 2 : draw(run, 0, 5);
        type.dims[axis] = is_first && draw(run, 0, 2) == 0 ? run->size : size_of(dim);
    }
    return kind == 2 ? draw_constant(run, &type) : ir_graph_add_input(run->graph, "x", &type);
}

static void draw_attribute(trial *run, const ir_attribute_spec *spec, int rank) {
    static const char *const words[] = {"SAME_UPPER", "SAME_LOWER", "VALID",         "linear",     "cubic", "reflect",
                                        "edge",       "wrap",       "align_corners", "asymmetric", "ceil",  "tanh",
                                        "RIGHT",      "add"};
    ir_context *context = run->context;
    int64_t numbers[2 * IR_MAX_RANK];
    int count = draw_length(run, rank);
    for (int i = 0; i < IR_COUNT(numbers); i++) numbers[i] = draw_integer(run);
    ir_attribute attribute = ir_ints_attribute(context, spec->name, spec->kind == IR_INT ? 1 : count, numbers);
    if (spec->kind == IR_FLOAT) attribute = ir_float_attribute(context, spec->name, draw_float(run));
    if (spec->kind == IR_STRING)
        attribute = ir_string_attribute(context, spec->name, words[draw(run, 0, IR_COUNT(words) - 1)]);
    ir_set_attribute(context, run->node, attribute);
}

static void build(void *argument) {
    static const ir_dtype dtypes[] = {IR_FLOAT32, IR_FLOAT32, IR_FLOAT32, IR_FLOAT64, IR_INT64, IR_INT8, IR_BOOL};
    trial *run = argument;
    run->graph = ir_graph_create(run->context);
    ir_arity arity = ir_input_arity(run->op);
    int most = arity.most < MOST_INPUTS ? arity.most : MOST_INPUTS;
    int count = arity.least < most ? draw(run, arity.least, most) : most, rank = draw(run, 0, 4);
    ir_dtype dtype = dtypes[draw(run, 0, IR_COUNT(dtypes) - 1)];
    ir_value *inputs[MOST_INPUTS] = {0};
    for (int i = 0; i < count; i++)
        if (!ir_input_is_optional(run->op, i) || draw(run, 0, 2)) inputs[i] = draw_input(run, dtype, rank, i == 0);
    run->node = ir_node_create(run->context, run->op, count, inputs, ir_output_arity(run->op).least);
    for (const ir_attribute_spec *spec = run->op->attributes; spec && spec->name; spec++)
        if (spec->required || draw(run, 0, 5) == 0) draw_attribute(run, spec, rank);
    run->results = ir_build_node(&(ir_builder){.context = run->context, .before = run->graph->sink}, run->node);
    ir_graph_set_outputs(run->graph, run->node->output_count, run->results);
}

static const char *graph_text(const trial *run) {
    ir_buffer text = {.context = run->context};
    ir_print_graph(&text, run->graph);
    return ir_buffer_text(&text);
}

static bool has_data_sizes(const ir_node *node) {
    for (int i = 0; i < node->output_count; i++)
        for (int axis = 0; axis < node->outputs[i]->type.rank; axis++)
            if (ir_node_sets_dimension(node, i, axis)) return true;
    return false;
}

static void check_canonical(trial *run) {
    ir_node *node = run->node;
    if (!node->graph || has_data_sizes(node)) return;
    const char *before = graph_text(run);
    ir_node_detach(node);
    ir_build_node(&(ir_builder){.context = run->context, .before = run->graph->sink}, node);
    assert_string_equal(graph_text(run), before);
}

static bool is_small(const ir_graph *graph) {
    IR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->output_count; i++)
            if (ir_type_bytes(&node->outputs[i]->type) > MOST_EVALUATED_BYTES) return false;
    }
    return true;
}

static void evaluate(void *argument) {
    trial *run = argument;
    ir_evaluator *evaluator = ir_evaluator_create(run->context);
    ir_evaluator_bind(evaluator, size_symbol_at(run->context, 0), run->chosen);
    ir_tensor inputs[MOST_INPUTS];
    for (int i = 0; i < run->graph->inputs.count; i++) {
        ir_type type = ir_evaluator_type(evaluator, &run->graph->inputs.items[i]->type);
        inputs[i] = ir_tensor_of(draw_constant(run, &type));
    }
    run->answers = IR_NEW_ARRAY(run->context, ir_tensor, run->node->output_count);
    ir_evaluate_graph(evaluator, run->graph, inputs, run->answers);
}

static bool works(trial *run) {
    if (ir_protect(run->context, build, run) != IR_OK) return false;
    check_canonical(run);
    return is_small(run->graph) && ir_protect(run->context, evaluate, run) == IR_OK;
}

/* Returns whether there were answers to compare. */
static bool try_node(ir_context *context, const ir_op *op, uint64_t seed) {
    int64_t chosen = 1 + (int64_t)(seed % LONGEST);
    trial ranged = {context, op, seed, size_symbol_at(context, 0)->size, .chosen = chosen};
    trial fixed = {context, op, seed, size_of(chosen), .chosen = chosen};
    bool works_for_range = works(&ranged), works_when_fixed = works(&fixed);
    if (works_for_range && !works_when_fixed)
        fail_msg("%s\nruns at %d, but with that size fixed: %s", graph_text(&ranged), (int)chosen, context->message);
    for (int i = 0; works_for_range && i < ranged.node->output_count; i++) {
        const ir_tensor *a = &ranged.answers[i], *b = &fixed.answers[i];
        if (!ir_same_type(&a->type, &b->type) || memcmp(a->data, b->data, ir_tensor_bytes(a)) != 0)
            fail_msg("%s\ndiffers at %d from\n%s", graph_text(&ranged), (int)chosen, graph_text(&fixed));
    }
    return works_for_range;
}

static void random_nodes_behave(void **state) {
    (void)state;
    ir_context *table = ir_context_create(NULL);
    int compared = 0;
    for (int index = 0; index < ir_op_count(table); index++) {
        const ir_op *op = ir_op_at(table, index);
        if (!op->infer || op->execute) continue;
        ir_context *context = ir_context_create(NULL);
        size_new_symbol(context, "n", 1, LONGEST, 1, SIZE_FROM_CALLER);
        int trials = op->classes & IR_CLASS_ELEMENTWISE ? TRIALS / 10 : TRIALS;
        for (int i = 0; i < trials; i++) compared += try_node(context, op, seed_for((uint64_t)i));
        ir_context_destroy(context);
    }
    ir_context_destroy(table);
    assert_true(compared > 5000);
}

static void half_floats_round_to_nearest_even(void **state) {
    (void)state;
    static const ir_dtype dtypes[] = {IR_FLOAT16, IR_BFLOAT16};
    static const uint16_t infinities[] = {0x7c00, 0x7f80}, ones[] = {0x3c00, 0x3f80};
    for (int kind = 0; kind < IR_COUNT(dtypes); kind++) {
        uint16_t bits[3] = {ones[kind]};
        ir_tensor tensor = {{dtypes[kind], 1, {size_of(3)}}, bits};
        assert_true(ir_tensor_get(&tensor, 0) == 1);
        for (uint16_t below = 0; below < infinities[kind]; below++) {
            bits[0] = below, bits[1] = below + 1;
            ir_tensor_set(&tensor, 2, -ir_tensor_get(&tensor, 0));
            assert_int_equal(bits[2], below | 0x8000);
            ir_tensor_set(&tensor, 2, (ir_tensor_get(&tensor, 0) + ir_tensor_get(&tensor, 1)) / 2);
            assert_int_equal(bits[2], below + below % 2);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_nodes_behave),
                                       cmocka_unit_test(half_floats_round_to_nearest_even)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
