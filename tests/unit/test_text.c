/* The text form, the parser of sizes and the verifier. */
#include "tests/unit/support_context.h"

#include "ir/op.h"
#include "ir/size/parse.h"
#include "ir/text/text.h"
#include "ir/verify.h"

static const char *printed(const ir_graph *graph) {
    ir_buffer text = {.context = graph->context};
    ir_print_graph(&text, graph);
    return ir_buffer_text(&text);
}

static void every_construct_survives_a_round_trip(void **state) {
    static const char text[] =
        "size width 32..320/32\n"
        "size found 0..9 data\n"
        "graph(%x: float32[1,width], %\"a \\x22b\\x22\\x0a\": bool[]) {\n"
        "  %w = int8[11]{1,2,3,4,5,6,7,8,9,10,-11}\n"
        "  %0, %y = my.Op@3(%x, _, %w, int64[2]{-9223372036854775808,2*width + 1}, float32[4]{0.1,-0.0,inf,1e-08})"
        " a=1 b=2.0 c=\"x\" d=[1,-2] e=[0.5,1e+30] f=[\"p\",\"q\"] g=sizes[found,3] h=ints[] i=floats[] j=strings[]"
        " k=uint64[]{18446744073709551615}  # \"first\" (Op)\n"
        "  %z = If@21(%\"a \\x22b\\x22\\x0a\") then_branch=graph() {\n"
        "    %1: float32[1,width] = Neg(%x)  # \"inner\" (Neg)\n"
        "    return %1\n"
        "  } else_branch=graph() {\n"
        "    return %y\n"
        "  }  # \"choice\" (If)\n"
        "  return %z, float16[0]{}\n"
        "}\n";
    ir_graph *graph = ir_parse_graph(*state, text);
    ir_verify(graph);
    assert_string_equal(printed(graph), text);
}

static void types_that_are_left_out_are_inferred(void **state) {
    ir_graph *graph = ir_parse_graph(*state, "graph(%x: float32[2,70]) {\n"
                                             "  # a comment\n"
                                             "  %w = float32[70,3]{...}\n"
                                             "  %two = Add(float32[]{1}, float32[]{1})\n"
                                             "  %y = MatMul(%x, %w)\n"
                                             "  return %y, %two\n"
                                             "}");
    assert_contains(printed(graph), "%w = float32[70,3]{...}\n  %y: float32[2,3] = MatMul(%x, %w)");
    assert_contains(printed(graph), "return %y, float32[]{2.0}");
}

static void equal_names_print_apart(void **state) {
    ir_graph *graph = ir_parse_graph(*state, "graph(%x: float32[2]) {\n%x = Neg(%x)\nreturn %x\n}");
    assert_contains(printed(graph), "%x.0: float32[2] = Neg(%x)");
}

static void parse(ir_context *context, void *text) {
    ir_parse_graph(context, text);
}

static void a_bad_text_names_its_line(void **state) {
    assert_contains(failure_of(*state, parse, (char[]){"graph() {\n%y = Neg(%x)\n"}),
                    "line 2: expected a value that has");
    assert_contains(failure_of(*state, parse, (char[]){"graph(%x: float32[n]) {"}), "line 1: expected a size");
    assert_contains(failure_of(*state, parse, (char[]){"graph() {\n\nreturn int8[2]{1}"}), "line 3: expected \",\"");
    assert_contains(failure_of(*state, parse, (char[]){"graph() {"}), "line 1: expected a name");
}

static bool seven(void *user, const char *name, ir_size *size) {
    (void)user;
    *size = size_of(7);
    return strcmp(name, "n") == 0;
}

static void sizes_follow_the_rules_of_arithmetic(void **state) {
    static const struct {
        const char *text;
        int64_t value;
    } cases[] = {
        {"1 + 2*n", 15}, {"n - 3 - 2", 2},  {"(n - 1)//2 + 1", 4},    {"-n/2", -4},
        {"n % 4", 3},    {"floor(n/2)", 3}, {"Min(n, max(2, 3))", 3},
    };
    size_names names = {*state, seven, NULL};
    ir_size size;
    for (int i = 0; i < IR_COUNT(cases); i++) {
        assert_string_equal(size_parse(&names, cases[i].text, &size), "");
        assert_true(size_is(size, cases[i].value));
    }
    static const char *const bad[] = {"", "m", "n +", "(n", "pow(n, 2)", "99999999999999999999"};
    for (int i = 0; i < IR_COUNT(bad); i++) assert_null(size_parse(&names, bad[i], &size));
}

static void verify(ir_context *context, void *graph) {
    (void)context;
    ir_verify(graph);
}

static ir_graph *chain(ir_context *context) {
    return ir_parse_graph(context, "graph(%x: float32[2]) {\n%a = Neg(%x)\n%b = Exp(%a)\nreturn %b\n}");
}

static void the_verifier_finds_broken_graphs(void **state) {
    ir_graph *graph = chain(*state);
    ir_node *first = graph->first;
    ir_node_detach(first);
    ir_node_insert(first, graph->sink);
    assert_contains(failure_of(*state, verify, graph), "not defined before it");

    graph = chain(*state);
    graph->first->outputs[0]->use_count++;
    assert_contains(failure_of(*state, verify, graph), "fewer uses than it counts");

    graph = chain(*state);
    ir_node_create(*state, ir_op_named(*state, "Neg"), 1, graph->first->outputs, 1);
    assert_contains(failure_of(*state, verify, graph), "is in no graph");

    graph = chain(*state);
    graph->first->outputs[0]->type.dtype = IR_UNTYPED;
    assert_contains(failure_of(*state, verify, graph), "no type");
}

static void a_subgraph_keeps_its_values_to_itself(void **state) {
    ir_graph *graph = ir_parse_graph(*state, "graph(%x) {\n%y = If@21(%x) then_branch=graph() {\n"
                                             "%inner = Neg@21(%x)\nreturn %inner\n}\nreturn %inner\n}");
    assert_contains(failure_of(*state, verify, graph), "not defined before it");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(every_construct_survives_a_round_trip),
        CONTEXT_TEST(types_that_are_left_out_are_inferred),
        CONTEXT_TEST(equal_names_print_apart),
        CONTEXT_TEST(a_bad_text_names_its_line),
        CONTEXT_TEST(sizes_follow_the_rules_of_arithmetic),
        CONTEXT_TEST(the_verifier_finds_broken_graphs),
        CONTEXT_TEST(a_subgraph_keeps_its_values_to_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
