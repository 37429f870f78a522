/* Text that grows in the arena. Start one as `ir_buffer text = {.context = context}`. */
#pragma once

#include "ir/base/context.h"

typedef struct {
    ir_context *context;
    char *data;
    size_t length, capacity;
} ir_buffer;

void ir_buffer_write(ir_buffer *buffer, const char *data, size_t length);
void ir_buffer_append(ir_buffer *buffer, const char *text);
void ir_buffer_printf(ir_buffer *buffer, const char *format, ...) IR_PRINTF(2, 3);

/* The text so far, NUL-terminated. Valid until the buffer next grows. */
static inline const char *ir_buffer_text(const ir_buffer *buffer) {
    return buffer->data ? buffer->data : "";
}
