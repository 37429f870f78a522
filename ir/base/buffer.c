#include "ir/base/buffer.h"

#include <stdio.h>
#include <string.h>

/* Makes room for `more` characters and a NUL, and returns where they go. */
static char *reserve(ir_buffer *buffer, size_t more) {
    if (buffer->length + more >= buffer->capacity) {
        size_t capacity = 2 * (buffer->length + more) + 32;
        char *data = ir_allocate(buffer->context, capacity, 1);
        if (buffer->length) memcpy(data, buffer->data, buffer->length);
        ir_release(buffer->context, buffer->data, buffer->capacity);
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->length;
}

void ir_buffer_write(ir_buffer *buffer, const char *data, size_t length) {
    char *end = reserve(buffer, length);
    if (length) memcpy(end, data, length);
    end[length] = '\0';
    buffer->length += length;
}

void ir_buffer_append(ir_buffer *buffer, const char *text) {
    ir_buffer_write(buffer, text, strlen(text));
}

void ir_buffer_printf(ir_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0) ir_fail_memory(buffer->context);
    char *end = reserve(buffer, (size_t)length);
    va_start(arguments, format);
    (void)vsnprintf(end, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->length += (size_t)length;
}
