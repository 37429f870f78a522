/* The passes that tidy a typed graph, and the evaluator on control flow. */
#include "tests/unit/support_context.h"

#include "ir/eval/eval.h"
#include "ir/text/text.h"
#include "ir/verify.h"
#include "passes/pass.h"

static ir_graph *cleaned(ir_context *context, const char *text) {
    ir_model model = {.context = context, .graph = ir_parse_graph(context, text)};
    pass_clean(&(pass_state){.context = context, .model = &model});
    ir_verify(model.graph);
    return model.graph;
}

typedef struct {
    const char *op;
    int count;
} tally;

static void tally_node(ir_node *node, void *user) {
    tally *self = user;
    self->count += ir_is(node, self->op);
}

static int count_of(ir_graph *graph, const char *op) {
    tally found = {op, 0};
    ir_graph_walk(graph, tally_node, &found);
    return found.count;
}

static void twins_merge_through_equal_constants(void **state) {
    ir_graph *graph = cleaned(*state, "graph(%x: float32[2]) {\n"
                                      "  %a = Add(%x, float32[]{0.0})\n"
                                      "  %b = Add(%x, float32[]{0.0})\n"
                                      "  %c = Add(%x, float32[]{-0.0})\n"
                                      "  %p = Elu(%a)\n"
                                      "  %q = Elu(%b)\n"
                                      "  %r = Elu(%b) alpha=2.0\n"
                                      "  %dead = Exp(%r)\n"
                                      "  %deader = Exp(%dead)\n"
                                      "  return %p, %q, %r, %c\n"
                                      "}");
    assert_int_equal(count_of(graph, "Add"), 2);
    assert_int_equal(count_of(graph, "Elu"), 2);
    assert_int_equal(count_of(graph, "Exp"), 0);
}

static void a_branch_shares_with_its_parent_but_not_with_the_other(void **state) {
    ir_graph *graph = cleaned(*state, "graph(%x: float32[2], %c: bool[]) {\n"
                                      "  %a = Neg(%x)\n"
                                      "  %y = If(%c) then_branch=graph() {\n"
                                      "    %b = Neg(%x)\n"
                                      "    %p = Exp(%b)\n"
                                      "    return %p\n"
                                      "  } else_branch=graph() {\n"
                                      "    %q = Exp(%a)\n"
                                      "    return %q\n"
                                      "  }\n"
                                      "  return %y\n"
                                      "}");
    assert_int_equal(count_of(graph, "Neg"), 1);
    assert_int_equal(count_of(graph, "Exp"), 2);
}

static void a_node_stays_while_its_size_is_needed(void **state) {
    ir_graph *graph = cleaned(*state, "size needed 0..4 data\n"
                                      "size unneeded 0..4 data\n"
                                      "graph(%x: float32[4]) {\n"
                                      "  %a: int64[1,unneeded] = NonZero(%x)\n"
                                      "  %b: int64[1,needed] = NonZero(%x)\n"
                                      "  return int64[]{2*needed}\n"
                                      "}");
    assert_int_equal(count_of(graph, "NonZero"), 1);
    assert_string_equal(graph->first->outputs[0]->name, "b");
}

static void the_evaluator_runs_a_loop_until_its_condition_fails(void **state) {
    ir_graph *graph =
        cleaned(*state, "size turn 0..8 data\n"
                        "size turns 0..9 data\n"
                        "graph(%x: int64[]) {\n"
                        "  %last, %all = Loop(int64[]{9}, bool[]{1}, %x) body=graph(%i: int64[], %go: bool[], "
                        "%sum: int64[]) {\n"
                        "    %next = Add(%sum, int64[]{turn})\n"
                        "    %more = Less(%next, int64[]{13})\n"
                        "    return %more, %next, %sum\n"
                        "  } counter=sizes[turn] iterations=sizes[turns]\n"
                        "  return %last, %all\n"
                        "}");
    int64_t first = 10;
    const int64_t sums[] = {10, 10, 11};
    ir_tensor outputs[2];
    ir_evaluate_graph(ir_evaluator_create(*state), graph, &(ir_tensor){{.dtype = IR_INT64}, &first}, outputs);
    assert_int_equal(ir_tensor_get_integer(&outputs[0], 0), 13);
    assert_int_equal(ir_tensor_count(&outputs[1]), IR_COUNT(sums));
    assert_memory_equal(outputs[1].data, sums, sizeof sums);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(twins_merge_through_equal_constants),
        CONTEXT_TEST(a_branch_shares_with_its_parent_but_not_with_the_other),
        CONTEXT_TEST(a_node_stays_while_its_size_is_needed),
        CONTEXT_TEST(the_evaluator_runs_a_loop_until_its_condition_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
