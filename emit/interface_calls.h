/* The part of the header that declares the user's own functions, which the model calls. */
#pragma once

#include "emit/interface.h"

/* Writes nothing if there are none. Takes the types of their argument from the runtime. */
void emit_user_functions(ir_buffer *out, const emit_interface *interface, emit_runtime *runtime);
