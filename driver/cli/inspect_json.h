/* What the writers of an inspection's JSON share. */
#pragma once

#include "driver/cli/inspect.h"

/* `before` as it is, and then the text as a string. */
void inspect_put_string(ir_buffer *out, const char *before, const char *text);
/* Starts an object of a list, on a line of its own. */
void inspect_open_item(ir_buffer *out, int index);
/* Each is a field, with the comma before it. */
void inspect_put_origins(ir_buffer *out, inspect_origins origins);
void inspect_put_graph(ir_buffer *out, const inspection *facts, bool is_compiled);
