#include "emit/quote.h"

#include "ir/buffer.h"

static bool is_printable(unsigned char c) {
    return c >= ' ' && c <= '~';
}

/* Whether the character would open or close a comment, or continue a trigraph, after the one before it. */
static bool makes_token(unsigned char before, unsigned char c) {
    return (before == '*' && c == '/') || (before == '/' && c == '*') || (before == '?' && c == '?');
}

const char *emit_comment_text(ir_context *context, const char *raw) {
    ir_buffer text = {.context = context};
    unsigned char before = 0;
    for (const unsigned char *c = (const unsigned char *)raw; *c; before = *c++)
        ir_buffer_printf(&text, !is_printable(*c) || *c == '\\' || makes_token(before, *c) ? "\\x%02x" : "%c", *c);
    return ir_buffer_text(&text);
}

const char *emit_string_literal(ir_context *context, const char *raw) {
    ir_buffer text = {.context = context};
    ir_buffer_append(&text, "\"");
    for (const unsigned char *c = (const unsigned char *)raw; *c; c++)
        ir_buffer_printf(&text,
                         !is_printable(*c)                      ? "\\%03o"
                         : *c == '"' || *c == '\\' || *c == '?' ? "\\%c"
                                                                : "%c",
                         *c);
    ir_buffer_append(&text, "\"");
    return ir_buffer_text(&text);
}
