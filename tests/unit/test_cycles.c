/* A cycle of built-in rules. There is none to try, so two rules of the test's own pass for built-in ones. */
#include "tests/unit/support_context.h"

#include "ir/text/text.h"
#include "ir/verify.h"
#include "passes/rules/set.h"
#include "script/script.h"

static rule_text cycling = {"cycling.lua",
                            "rule 'there' { match = Neg { 'x' }, rewrite = function(m) return 0 - m.x end }\n"
                            "rule 'back' { match = Sub { 0, 'x' }, rewrite = function(m) return -m.x end }\n"};

static void simplify(ir_context *context, void *is_checking) {
    ir_model model = {.context = context,
                      .graph = ir_parse_graph(context, "graph(%x: float32[3]) {\n %y = Neg(%x)\n return %y\n}\n")};
    pass_state state = {.context = context, .model = &model, .script = script_create(context)};
    state.verify = *(bool *)is_checking;
    state.rules = rules_load(state.script, &(rule_options){.texts = {&cycling, 1, 1}});
    for (int i = 0; i < state.rules->rules.count; i++) state.rules->rules.items[i].is_users = false;
    pass_rules(&state, "simplify");
    ir_verify(model.graph);
    assert_ptr_equal(model.graph->first->next, model.graph->sink);
}

static void it_is_stopped_with_a_note(void **state) {
    ir_context *context = *state;
    simplify(context, &(bool){false});
    assert_int_equal(context->notes.count, 1);
    assert_contains(context->notes.items[0], "a cycle of rules");
}

static void it_is_an_error_when_the_compiler_is_being_checked(void **state) {
    assert_contains(failure_of(*state, simplify, &(bool){true}), "\"there\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(it_is_stopped_with_a_note),
        CONTEXT_TEST(it_is_an_error_when_the_compiler_is_being_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
