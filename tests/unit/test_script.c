#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "script/script.h"

typedef struct {
    ir_context *context;
    script *sandbox;
    const char *source, *answer;
} session;

static int refuse(lua_State *lua) {
    ir_fail_usage(script_context(lua), "refused");
}

static void run_source(lua_State *lua, void *argument) {
    session *self = argument;
    script_load(lua, self->source, strlen(self->source), "test.lua");
    script_push_size(lua, size_new_symbol(self->context, "n", 2, 9, 1, SIZE_FROM_CALLER));
    lua_pushcfunction(lua, refuse);
    lua_call(lua, 2, 1);
    self->answer = ir_format(self->context, "%s", luaL_tolstring(lua, -1, NULL));
}

static void run_session(void *argument) {
    session *self = argument;
    if (!self->sandbox) self->sandbox = script_create(self->context);
    script_protect(self->sandbox, run_source, self);
}

/* The source gets a size from 2 to 9, and a function that fails as bad usage. */
static void expect(session *self, const char *source, ir_status status, const char *text) {
    self->source = source;
    assert_int_equal(ir_protect(self->context, run_session, self), status);
    assert_string_equal(status == IR_OK ? self->answer : self->context->message, text);
    assert_int_equal(lua_gettop(script_state(self->sandbox)), 0);
}

static void sizes_are_canonical(void **state) {
    session *self = *state;
    expect(self, "local n = ...; return (n + 1) * 2 - n - n", IR_OK, "2");
    expect(self, "local n = ...; return 6 * n // 3 == n + n and -n + n == 0 and 4 * n % 2 == 0", IR_OK, "true");
    expect(self, "local n = ...; return ('%d %d'):format(low(min(n, 5)), high(min(n, 5)))", IR_OK, "2 5");
    expect(self, "local n = ...; return n >= 2 and n < 10 and not (n < 5) and not (n >= 5)", IR_OK, "true");
    expect(self, "return ... + 0.5", IR_ERROR_MODEL, "test.lua:1: expected a whole number or a size, not 0.5");
}

static void order_is_fixed(void **state) {
    expect(*state,
           "local s = ''; for k in pairs { b = 1, 7, a = 1, [10] = 1, [2] = 1 } do s = s .. k .. ' ' end; return s",
           IR_OK, "1 2 10 a b ");
    expect(*state,
           "local list = {}; for i = 1, 1000 do list[i] = i end\n"
           "table.sort(list, function(a, b) return a % 2 < b % 2 end)\n"
           "for i = 1, 500 do assert(list[i] == 2 * i and list[500 + i] == 2 * i - 1) end; return 'stable'",
           IR_OK, "stable");
}

static void failures_keep_their_status_and_leave_the_sandbox_usable(void **state) {
    expect(*state, "local _, refuse = ...; refuse()", IR_ERROR_USAGE, "refused");
    expect(*state, "\nerror 'mine'", IR_ERROR_MODEL, "test.lua:2: mine");
    expect(*state, "error {}", IR_ERROR_MODEL, "test.lua:1: error without a message");
    expect(*state, "return io or os or load or dofile or require or string.dump or math.random", IR_OK, "nil");
}

static int open_session(void **state) {
    session *self = test_calloc(1, sizeof *self);
    self->context = ir_context_create(NULL);
    *state = self;
    return 0;
}

static int close_session(void **state) {
    session *self = *state;
    ir_context_destroy(self->context);
    test_free(self);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_canonical),
        cmocka_unit_test(order_is_fixed),
        cmocka_unit_test(failures_keep_their_status_and_leave_the_sandbox_usable),
    };
    return cmocka_run_group_tests(tests, open_session, close_session);
}
