#include "ir/text/c_literal.h"

#include "ir/base/buffer.h"

const char *ir_c_string_literal(ir_context *context, const char *text) {
    enum { LONGEST_LITERAL = 4095 };
    ir_buffer literal = {.context = context};
    ir_buffer_append(&literal, "\"");
    for (int i = 0; text[i] && i < LONGEST_LITERAL; i++) {
        unsigned char byte = (unsigned char)text[i];
        bool needs_backslash = byte == '"' || byte == '\\' || byte == '?';
        ir_buffer_printf(&literal, byte < ' ' || byte > '~' ? "\\%03o" : needs_backslash ? "\\%c" : "%c", byte);
    }
    ir_buffer_append(&literal, "\"");
    return ir_buffer_text(&literal);
}
