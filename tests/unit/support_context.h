/* Tests that each get a context of their own as their state, and look at its failures. */
#pragma once

#include "ir/base/context.h"

#include <cmocka.h>

int open_context(void **state);
int close_context(void **state);
#define CONTEXT_TEST(test) cmocka_unit_test_setup_teardown(test, open_context, close_context)

/* The message with which body(context, argument) must fail. */
const char *failure_of(ir_context *context, void (*body)(ir_context *context, void *argument), void *argument);
void assert_contains(const char *text, const char *part);
