/* From text to the tree of prototxt.h. */
#include <stdlib.h>
#include <string.h>

#include "frontend/caffe/prototxt.h"
#include "ir/base/buffer.h"
#include "ir/base/limits.h"
#include "ir/base/unicode.h"

enum { END = -1, MOST_BYTES = 64 << 20 };

typedef struct {
    ir_context *context;
    frontend_bytes bytes;
    size_t place;
    prototxt_field here; /* only its line and column */
} parser;

static parser start(ir_context *context, frontend_bytes bytes) {
    if (bytes.length > MOST_BYTES) bytes.length = MOST_BYTES;
    return (parser){context, bytes, frontend_has_at(bytes, 0, "\xef\xbb\xbf") ? 3 : 0, {.line = 1, .column = 1}};
}

static int peek(const parser *self) {
    return self->place < self->bytes.length ? self->bytes.data[self->place] : END;
}

static bool is_among(int character, const char *characters) {
    return character > 0 && strchr(characters, character);
}

/* A line ends with LF, CRLF or CR. A column is a character of UTF-8. */
static int advance(parser *self) {
    int character = peek(self);
    self->place++;
    self->here.column += (character & 0xc0) != 0x80;
    if (character == '\n' || (character == '\r' && peek(self) != '\n')) {
        self->here.line++;
        self->here.column = 1;
    }
    return character;
}

/* Moves past spaces and comments, and returns the next character. */
static int skip_blanks(parser *self) {
    for (bool in_comment = false; peek(self) != END; advance(self)) {
        in_comment = peek(self) == '#' || (in_comment && !is_among(peek(self), "\r\n"));
        if (!in_comment && !is_among(peek(self), " \t\r\n\f\v")) break;
    }
    return peek(self);
}

static bool accept(parser *self, const char *characters) {
    return is_among(skip_blanks(self), characters) && advance(self);
}

static _Noreturn void fail_expecting(parser *self, const char *wanted) {
    int found = skip_blanks(self);
    const char *text = found == END                  ? "the end of the file"
                       : found > ' ' && found <= '~' ? ir_format(self->context, "'%c'", found)
                       : found > '~' ? "a character that is not ASCII, such as a curly quote or a no-break space"
                                     : ir_format(self->context, "the byte %d", found);
    prototxt_fail(self->context, &self->here, "expected %s, but found %s", wanted, text);
}

static bool is_letter(int character) {
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') || character == '_';
}

/* Moves past a name or a number, and returns its length. */
static size_t skip_word(parser *self) {
    size_t first = self->place;
    while (is_letter(peek(self)) || is_among(peek(self), "0123456789.+-")) advance(self);
    return self->place - first;
}

static const char *read_word(parser *self, const char *wanted) {
    const char *word = (const char *)self->bytes.data + self->place;
    size_t length = skip_word(self);
    if (!length) fail_expecting(self, wanted);
    return ir_format(self->context, "%.*s", (int)length, word);
}

static int read_digits(parser *self, int base, int most) {
    char digits[4] = {0};
    for (int i = 0; i < most && is_among(peek(self), base == 8 ? "01234567" : "0123456789abcdefABCDEF"); i++)
        digits[i] = (char)advance(self);
    return (int)strtol(digits, NULL, base);
}

/* The character after a backslash. One that means nothing stands for itself, as in the paths that people write. */
static int read_escape(parser *self) {
    static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    if (is_among(peek(self), "01234567")) return read_digits(self, 8, 3);
    if (peek(self) == END) return END;
    int character = advance(self);
    if (character == 'x') return read_digits(self, 16, 2);
    return is_among(character, letters) ? meanings[strchr(letters, character) - letters] : character;
}

/* Strings that stand side by side are one. */
static const char *read_string(parser *self) {
    ir_buffer text = {.context = self->context};
    while (is_among(skip_blanks(self), "\"'")) {
        prototxt_field opening = self->here;
        for (int quote = advance(self), character; (character = advance(self)) != quote;) {
            if (character == END || is_among(character, "\r\n"))
                prototxt_fail(self->context, &opening, "this string has no closing %c on its line", quote);
            char byte = (char)(character == '\\' ? read_escape(self) : character);
            ir_buffer_write(&text, &byte, 1);
        }
    }
    return ir_buffer_text(&text);
}

static void read_fields(parser *self, prototxt_field *block, const char *closer, int depth);

static void read_value(parser *self, prototxt_field *field, int depth) {
    int first = skip_blanks(self);
    if (accept(self, "{<")) {
        if (depth == IR_MAX_NESTING) prototxt_fail(self->context, field, "blocks are nested over %d deep", depth);
        field->kind = PROTOTXT_BLOCK;
        read_fields(self, field, first == '{' ? "}" : ">", depth + 1);
    } else if (is_among(first, "\"'")) {
        field->kind = PROTOTXT_STRING;
        field->text = read_string(self);
    } else {
        field->text = read_word(self, "a value");
    }
}

/* Reads `name: value`, `name { ... }` or `name: [values]` into *link, and returns the link after it. */
static prototxt_field **read_field(parser *self, prototxt_field **link, int depth) {
    if (!is_letter(skip_blanks(self))) fail_expecting(self, "the name of a field");
    prototxt_field named = self->here;
    named.name = read_word(self, "a name");
    if (!accept(self, ":") && !is_among(peek(self), "{<["))
        fail_expecting(self, ir_format(self->context, "':' or '{' after \"%s\"", named.name));
    bool is_list = accept(self, "[");
    if (is_list && accept(self, "]")) return link;
    do {
        *link = ir_copy(self->context, &named, sizeof named);
        read_value(self, *link, depth);
        link = &(*link)->next;
    } while (is_list && accept(self, ","));
    if (is_list && !accept(self, "]")) fail_expecting(self, "',' or ']'");
    return link;
}

/* Reads up to the closing character; with none, to the end. */
static void read_fields(parser *self, prototxt_field *block, const char *closer, int depth) {
    for (prototxt_field **link = &block->first; !accept(self, closer); accept(self, ",;")) {
        if (peek(self) == END && !*closer) return;
        if (peek(self) == END) prototxt_fail(self->context, block, "\"%s\" has no closing %s", block->name, closer);
        link = read_field(self, link, depth);
    }
}

bool prototxt_recognises(frontend_bytes bytes) {
    parser self = start(NULL, bytes);
    return ir_is_utf16(bytes.data, bytes.length) ||
           (is_letter(skip_blanks(&self)) && skip_word(&self) && accept(&self, ":{<"));
}

const prototxt_field *prototxt_parse(ir_context *context, frontend_bytes bytes) {
    if (bytes.length > MOST_BYTES) ir_fail(context, "the text is over the limit of %d MiB", MOST_BYTES >> 20);
    bytes.data = (const unsigned char *)ir_utf8_of_file(context, bytes.data, &bytes.length);
    if (!bytes.data)
        ir_fail(context, "the text is in UTF-16, and ends within a character or has half of one\n  copy it again");
    parser self = start(context, bytes);
    prototxt_field *root = ir_copy(context, &self.here, sizeof self.here);
    root->kind = PROTOTXT_BLOCK;
    read_fields(&self, root, "", 0);
    return root;
}
