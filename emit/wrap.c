#include "emit/wrap.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "ir/base/strings.h"

enum { CONTINUATION = 8, DEEPEST_INDENT = 60, COST_OF_NESTING = 16, GAIN_OF_PAUSE = 48 };

static int indent_of(const char *line) {
    size_t spaces = strspn(line, " ");
    return spaces < DEEPEST_INDENT ? (int)spaces : DEEPEST_INDENT;
}

static bool fits(const char *text, int room) {
    return strnlen(text, (size_t)room + 1) <= (size_t)room;
}

/* The length of a comment's first line: up to a space, or else past a mark within a name. 0 if there is neither. */
static int comment_break(const char *text, int room) {
    int first = (int)strspn(text, " */"), after_mark = 0;
    for (int i = room; i > first; i--) {
        if (text[i] == ' ' && (!after_mark || i > room / 2)) return i;
        if (!after_mark && strchr(",./;:", text[i - 1]) && isalnum((unsigned char)text[i])) after_mark = i;
    }
    return after_mark;
}

/* A line that is all comment. */
static void wrap_comment(ir_buffer *out, const char *line) {
    int indent = indent_of(line), opening = ir_starts_with(line + indent, "/*");
    const char *lead = opening || line[indent] == '*' ? ir_format(out->context, "%*s*%*s", indent + opening, "",
                                                                  indent_of(line + indent + opening + 1), "")
                                                      : ir_format(out->context, "%*s", indent, "");
    for (int room = EMIT_LINE_WIDTH, length; !fits(line, room) && (length = comment_break(line, room));) {
        ir_buffer_printf(out, "%.*s\n%s", length, line, lead);
        line += length + strspn(line + length, " ");
        room = EMIT_LINE_WIDTH - (int)strlen(lead);
    }
    ir_buffer_printf(out, "%s\n", line);
}

static bool is_pause(const char *space) {
    return strchr(",;", space[-1]) || ir_starts_with(space, " && ") || ir_starts_with(space, " || ") ||
           ir_starts_with(space, " ? ") || ir_starts_with(space, " : ") || ir_starts_with(space, " return");
}

/* The length of code's first line: up to a space that is late, little nested, and best at a pause. 0 if there is none.
 */
static int code_break(const char *text, int room) {
    int best = 0, best_score = INT_MIN, depth = 0;
    for (const char *next = text + strspn(text, " "); next - text <= room;) {
        int place = (int)(next - text);
        depth += (strchr("([{", *next) != NULL) - (strchr(")]}", *next) != NULL);
        int score = *next == ' ' ? place - COST_OF_NESTING * depth + GAIN_OF_PAUSE * is_pause(next) : INT_MIN;
        if (score > best_score) best = place, best_score = score;
        const char *after = emit_skip_literal(next);
        next = after == next ? next + 1 : after;
    }
    return best;
}

/* The same for code that has no such space: a place within its last string, outside any escape. */
static int string_break(const char *text, int room) {
    const char *start = text;
    for (const char *next = text, *after; next - text < room; next = after == next ? next + 1 : after) {
        if (*next == '"') start = next;
        after = emit_skip_literal(next);
    }
    int best = 0;
    for (const char *next = start + 1; *start == '"' && *next != '"' && next - text < room;
         next += 1 + (*next == '\\')) {
        bool is_clear = !isxdigit((unsigned char)*next) || !memchr(start, '\\', (size_t)(next - start));
        if (is_clear && next > start + 1 && (next[-1] == ' ' || !best || text[best - 1] != ' ' || best < room / 2))
            best = (int)(next - text);
    }
    return best;
}

static void wrap_code(ir_buffer *out, char *line, bool is_directive) {
    int indent = indent_of(line) + CONTINUATION;
    const char *ending = is_directive ? " \\" : "";
    for (int room = EMIT_LINE_WIDTH; !fits(line, room); room = EMIT_LINE_WIDTH - indent) {
        int length = code_break(line, room - (int)strlen(ending));
        bool splits_string = !length && (length = string_break(line, room - (int)strlen(ending)));
        if (!length) break;
        ir_buffer_printf(out, "%.*s%s%s\n%*s", length, line, splits_string ? "\"" : "", ending, indent, "");
        line += length;
        if (splits_string) *--line = '"';
        line += strspn(line, " ");
    }
    ir_buffer_printf(out, "%s\n", line);
}

/* The last comment that starts in a line of code, or NULL. */
static char *last_comment(char *line) {
    char *found = NULL;
    for (char *next = line; *next;) {
        char *after = line + (emit_skip_literal(next) - line);
        if (after != next && *next == '/') found = next;
        next = after == next ? next + 1 : after;
    }
    return found;
}

/* The spaces that line up a macro's backslashes. */
static void drop_padding(char *line) {
    for (size_t length = strlen(line); length > 3 && strcmp(line + length - 3, "  \\") == 0; length--)
        memcpy(line + length - 2, "\\", 2);
}

/* A comment that ends the line moves above it. A line with a comment that goes on, or in a macro, keeps that as it is.
 */
static void wrap_line(ir_buffer *out, char *line, bool is_in_macro) {
    char *comment = last_comment(line), *start = line + strspn(line, " ");
    drop_padding(line);
    bool is_last = comment && !*emit_skip_literal(comment);
    if (is_last && comment[1] == '*' && !is_in_macro && (comment == start || strstr(comment, "*/"))) {
        wrap_comment(out, ir_format(out->context, "%*s%s", indent_of(line), "", comment));
        while (comment > line && comment[-1] == ' ') comment--;
        *comment = '\0';
    } else if (is_last) {
        ir_buffer_printf(out, "%s\n", line);
        return;
    }
    if (*line) wrap_code(out, line, is_in_macro || *start == '#');
}

void emit_wrapped(ir_buffer *out, emit_span text) {
    const char *end = text.start + text.length, *literal_end = text.start;
    for (const char *line = text.start, *rest; line < end; line = rest) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        rest = newline ? newline + 1 : end;
        if (!newline || newline - line <= EMIT_LINE_WIDTH || (literal_end > line && literal_end < newline)) {
            ir_buffer_write(out, line, (size_t)(rest - line));
        } else {
            char *copy = ir_format(out->context, "%.*s", (int)(newline - line), line);
            if (literal_end > line)
                wrap_comment(out, copy);
            else
                wrap_line(out, copy, line - text.start >= 2 && line[-2] == '\\');
        }
        while (literal_end < rest) {
            const char *after = emit_skip_literal(literal_end);
            literal_end = after == literal_end ? after + 1 : after;
        }
    }
}
