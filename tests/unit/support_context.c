#include "tests/unit/support_context.h"

#include <string.h>

int open_context(void **state) {
    *state = ir_context_create(NULL);
    return *state ? 0 : -1;
}

int close_context(void **state) {
    ir_context_destroy(*state);
    return 0;
}

typedef struct {
    ir_context *context;
    void (*body)(ir_context *context, void *argument);
    void *argument;
} attempt;

static void run_attempt(void *user) {
    const attempt *call = user;
    call->body(call->context, call->argument);
}

const char *failure_of(ir_context *context, void (*body)(ir_context *context, void *argument), void *argument) {
    assert_int_not_equal(ir_protect(context, run_attempt, &(attempt){context, body, argument}), IR_OK);
    return context->message;
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part)) fail_msg("expected \"%s\" in:\n%s", part, text);
}
