/* Breaking long lines keeps the code's meaning. */
#include "tests/unit/support_context.h"

#include "emit/wrap.h"

static const char *repeated(ir_context *context, const char *piece, int count) {
    ir_buffer text = {.context = context};
    while (count--) ir_buffer_append(&text, piece);
    return ir_buffer_text(&text);
}

/* The text without comments, spaces outside strings, or the seams between strings. Directives keep their ends. */
static const char *meaning(ir_context *context, const char *text) {
    ir_buffer kept = {.context = context};
    bool is_directive = false;
    for (const char *after; *text; text = after) {
        after = emit_skip_literal(text);
        if (after != text && *text == '/') continue;
        if (after == text) after += text[0] == '\\' && text[1] == '\n' ? 2 : 1;
        is_directive |= *text == '#';
        if (*text == '\n' && is_directive) ir_buffer_append(&kept, "\n");
        is_directive &= *text != '\n';
        if (strchr(" \n\\", *text)) continue;
        bool is_seam = *text == '"' && kept.length && kept.data[kept.length - 1] == '"';
        kept.length -= is_seam;
        ir_buffer_write(&kept, text + is_seam, (size_t)(after - text) - is_seam);
    }
    return ir_buffer_text(&kept);
}

static void check(ir_context *context, const char *text) {
    ir_buffer out = {.context = context};
    emit_wrapped(&out, emit_span_of_text(text));
    assert_string_equal(meaning(context, out.data), meaning(context, text));
    for (const char *line = out.data; *line; line = strchr(line, '\n') + 1)
        assert_in_range(strcspn(line, "\n"), 0, EMIT_LINE_WIDTH);
}

static void every_kind_of_line_at_every_length(void **state) {
    static const char *const lines[][3] = {
        {"    f(a, ", "g(b, 'c', ' '), ", "d);\n"},
        {"    puts(\"", "a \\\" /* \\\\", "\"); /* why */\n"},
        {"    puts(\"", "\\3030\\251", "\");\n"},
        {"#define X(a) (", "a + ", "1) /* why */\nint b;\n"},
        {"#define X \\\n    ", "a; /* why */ ", "b;      \\\n    c;\nint d;\n"},
        {"int a; /* ", "a/b/c.", " */\n"},
        {"/* ", "don't ", "\n * stop \"\n */\nint a;\n"},
    };
    for (int i = 0; i < IR_COUNT(lines); i++)
        for (int count = 0; count < 70; count++)
            check(*state, ir_format(*state, "%s%s%s", lines[i][0], repeated(*state, lines[i][1], count), lines[i][2]));
}

int main(void) {
    const struct CMUnitTest tests[] = {CONTEXT_TEST(every_kind_of_line_at_every_length)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
