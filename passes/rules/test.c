/* Runs the examples and misses that rules carry. */
#include "ir/eval/eval.h"
#include "ir/eval/sample.h"
#include "passes/rules/set.h"
#include "passes/rules/tools.h"

enum { LARGEST_SIZE = 16, TRIALS = 3 };

/* What the first size chosen at run time is in each trial. Later ones differ from it, but for the first trial. */
static const int64_t trial_sizes[TRIALS] = {LARGEST_SIZE, 6, 1};

typedef struct {
    ir_context *context;
    rule_set *rules;
    rule *subject;
    const char *field; /* "examples" or "misses" */
    int position;      /* in that list, from 1 */

    ir_graph *graph;
    IR_LIST(rule_range) ranges; /* of the graph's inputs */
    IR_LIST(ir_size) symbols;
    ir_map symbols_by_name;
    uint64_t seed;
    rule_example_test further;
} test_case;

static void replace_names_by_symbols(lua_State *lua, test_case *self, int dims) {
    for (int i = 1; lua_rawgeti(lua, dims, i) != LUA_TNIL; i++, lua_pop(lua, 1)) {
        if (lua_type(lua, -1) != LUA_TSTRING) continue;
        const char *name = ir_format(self->context, "%s", lua_tostring(lua, -1));
        ir_size *size = ir_map_get(&self->symbols_by_name, name);
        if (!size) {
            size = IR_NEW(self->context, ir_size);
            *size = size_new_symbol(self->context, name, 1, LARGEST_SIZE, 1, SIZE_FROM_CALLER);
            ir_map_set(&self->symbols_by_name, name, size);
            IR_PUSH(self->context, self->symbols, *size);
        }
        script_push_size(lua, *size);
        lua_rawseti(lua, dims, i);
    }
}

/* (is_input, dtype, dims, low, high) */
static int make_example_tensor(lua_State *lua) {
    test_case *self = lua_touserdata(lua, lua_upvalueindex(1));
    ir_context *context = self->context;
    bool is_input = lua_toboolean(lua, 1);
    if (is_input && lua_istable(lua, 3)) replace_names_by_symbols(lua, self, 3);
    ir_type type = script_to_type(lua, 2, 3);
    rule_range range = {luaL_checknumber(lua, 4), luaL_checknumber(lua, 5)};
    script_charge(lua, SCRIPT_OBJECT_COST + size_high(ir_type_count(&type)));
    if (is_input) {
        script_push_value(lua, ir_graph_add_input(self->graph, ir_format(context, "x%d", self->ranges.count), &type));
        IR_PUSH(context, self->ranges, range);
    } else {
        if (!ir_type_is_static(&type)) return luaL_error(lua, "a constant cannot be %s", ir_type_text(context, &type));
        ir_tensor tensor = ir_random_tensor(context, &self->seed, &type, range.low, range.high);
        script_push_value(lua, ir_constant(context, &type, tensor.data));
    }
    return 1;
}

static void build_graph(lua_State *lua, void *argument) {
    test_case *self = argument;
    script_push_core(lua);
    lua_pushlightuserdata(lua, self);
    lua_pushcclosure(lua, make_example_tensor, 1);
    lua_setfield(lua, 1, "make_example_tensor");
    lua_rawgeti(lua, LUA_REGISTRYINDEX, self->subject->table);
    lua_pushstring(lua, self->field);
    lua_pushinteger(lua, self->position);
    script_call(lua, "build_example", 3, 1);
    int count = (int)lua_rawlen(lua, 2);
    ir_value **outputs = script_to_values(lua, 2, count);
    for (int i = 0; i < count || i == 0; i++)
        if (i == count || !outputs[i]) ir_fail(self->context, "it must return the graph's outputs");
    ir_graph_set_outputs(self->graph, count, outputs);
}

typedef struct {
    const test_case *test;
    int trial;
    ir_tensor *outputs;
} evaluation;

static void evaluate(void *argument) {
    evaluation *run = argument;
    const test_case *self = run->test;
    ir_evaluator *evaluator = ir_evaluator_create(self->context);
    for (int i = 0; i < self->symbols.count; i++) {
        int64_t number = trial_sizes[run->trial] + (run->trial ? 3 * i : 0);
        ir_evaluator_bind(evaluator, size_as_symbol(self->symbols.items[i]), (number - 1) % LARGEST_SIZE + 1);
    }
    uint64_t seed = ~(uint64_t)run->trial;
    ir_tensor *inputs = IR_NEW_ARRAY(self->context, ir_tensor, self->ranges.count);
    for (int i = 0; i < self->ranges.count; i++) {
        ir_type type = ir_evaluator_type(evaluator, &self->graph->inputs.items[i]->type);
        inputs[i] =
            ir_random_tensor(self->context, &seed, &type, self->ranges.items[i].low, self->ranges.items[i].high);
    }
    ir_tensor *outputs = IR_NEW_ARRAY(self->context, ir_tensor, self->graph->sink->input_count);
    ir_evaluate_graph(evaluator, self->graph, inputs, outputs);
    run->outputs = outputs;
}

static void compare(const test_case *self, const evaluation *before) {
    evaluation after = {self, before->trial, NULL};
    evaluate(&after);
    for (int i = 0; i < self->graph->sink->input_count; i++) {
        int64_t compared = 0;
        const char *difference = rule_compare_tensors(self->context, &before->outputs[i], &after.outputs[i], &compared);
        if (difference) ir_fail(self->context, "the rule changes output %d: %s", i + 1, difference);
        if (before->trial == 0 && compared == 0 && ir_tensor_count(&before->outputs[i]) > 0)
            ir_fail(self->context, "output %d has no finite number to compare; give the inputs another range", i + 1);
    }
}

/* Returns whether the rule fired. */
static bool apply_rule(test_case *self, pass_state *state) {
    rule_set *rules = self->rules;
    rules->explained = self->subject;
    rules->events.count = 0;
    rules->misses = (ir_map){.context = self->context};
    self->subject->fired = 0;
    rules_apply(state, 1, &self->subject);
    return self->subject->fired > 0;
}

static _Noreturn void report_silence(const test_case *self) {
    const rule_event *nearest = NULL;
    for (int i = 0; i < self->rules->events.count; i++)
        if (!nearest || self->rules->events.items[i]->progress > nearest->progress)
            nearest = self->rules->events.items[i];
    ir_fail(self->context, "the rule does not fire: %s", nearest ? nearest->reason : "no node has its root's operator");
}

static void build_case(test_case *self, pass_state *state) {
    self->graph = state->model->graph;
    ir_builder builder = {self->context, self->graph->sink, {0}};
    script_protect_building(state->script, &builder, build_graph, self);
    pass_clean(state);
}

const rule_range *rules_build_example(pass_state *state, const rule_example *example) {
    rule_set *rules = state->rules;
    rule *subject = rules->rules.items;
    while (strcmp(subject->name, example->rule) != 0) subject++;
    test_case *test = IR_NEW(state->context, test_case);
    *test = (test_case){
        state->context, rules, subject, "examples", example->position, .symbols_by_name.context = state->context};
    build_case(test, state);
    apply_rule(test, state);
    rules->explained = NULL;
    return test->ranges.items;
}

static void note_users_code(ir_node *node, void *user) {
    rule_example *example = user;
    const script_operator *defined = script_operator_of(node->op);
    example->has_template |= defined && defined->kernel;
    example->has_call |= defined && node->op->library;
}

static void test_further(const test_case *self) {
    rule_example example = {self->subject->name, .position = self->position};
    ir_graph_walk(self->graph, note_users_code, &example);
    const char *fault = self->further.run(self->further.user, &example);
    if (fault) ir_fail(self->context, "%s", fault);
}

static void run_case(void *argument) {
    test_case *self = argument;
    ir_context *context = self->context;
    ir_model model = {.context = context, .graph = ir_graph_create(context)};
    pass_state state = {.context = context, .model = &model, .script = self->rules->sandbox, .rules = self->rules};
    build_case(self, &state);
    if (strcmp(self->field, "misses") == 0) {
        if (apply_rule(self, &state)) ir_fail(context, "the rule fires");
        return;
    }
    evaluation before[TRIALS] = {{self, 0, NULL}, {self, 1, NULL}, {self, 2, NULL}};
    evaluate(&before[0]);
    for (int i = 1; i < TRIALS; i++) /* an example need not take every size */
        if (ir_protect(context, evaluate, &before[i]) == IR_ERROR_MEMORY) ir_rethrow(context);
    if (!apply_rule(self, &state)) report_silence(self);
    for (int i = 0; i < TRIALS; i++)
        if (before[i].outputs) compare(self, &before[i]);
    test_further(self);
}

typedef struct {
    const rule *subject;
    const char *field;
    int count;
} case_count;

static void count_cases(lua_State *lua, void *argument) {
    case_count *cases = argument;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, cases->subject->table);
    lua_getfield(lua, 1, cases->field);
    cases->count = (int)lua_rawlen(lua, 2);
}

typedef struct {
    int cases, failures;
} tally;

static void run_cases(rule_set *rules, rule *subject, const char *field, rule_example_test further, tally *total,
                      ir_buffer *out) {
    ir_context *context = rules->context;
    bool are_examples = strcmp(field, "examples") == 0;
    case_count cases = {subject, field, 0};
    script_protect(rules->sandbox, count_cases, &cases);
    if (are_examples && cases.count == 0) {
        ir_buffer_printf(out, "%s: rule \"%s\" has no examples\n", subject->location, subject->name);
        total->failures += !subject->is_users;
    }
    for (int position = 1; position <= cases.count; position++) {
        test_case *test = IR_NEW(context, test_case);
        *test = (test_case){context,           rules, subject, field, position, .symbols_by_name = {.context = context},
                            .further = further};
        ir_status status = ir_protect(context, run_case, test);
        if (status == IR_ERROR_MEMORY) ir_rethrow(context);
        total->cases++;
        if (status == IR_OK) continue;
        total->failures++;
        ir_buffer_printf(out, "%s: rule \"%s\", %s %d: %s\n", subject->location, subject->name,
                         are_examples ? "example" : "miss", position, context->message);
    }
}

bool rules_test(rule_set *rules, const char *only, rule_example_test further, ir_buffer *out) {
    tally examples = {0}, misses = {0};
    int tested = 0;
    for (int i = 0; i < rules->rules.count; i++) {
        rule *subject = &rules->rules.items[i];
        if (rules->options.paths.count && !subject->is_users) continue;
        if (only && !strstr(subject->name, only) && !strstr(subject->location, only)) continue;
        run_cases(rules, subject, "examples", further, &examples, out);
        run_cases(rules, subject, "misses", further, &misses, out);
        tested++;
    }
    int failures = examples.failures + misses.failures;
    ir_buffer_printf(out, "rules: %d, examples: %d, misses: %d, failures: %d\n", tested, examples.cases, misses.cases,
                     failures);
    return failures == 0 && (tested > 0 || !only);
}
