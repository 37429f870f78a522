#include "emit/tokens.h"

#include <ctype.h>
#include <string.h>

#include "ir/base/strings.h"

const char *emit_skip_literal(const char *text) {
    if (text[0] == '/' && text[1] == '/') return text + strcspn(text, "\n");
    if (text[0] == '/' && text[1] == '*') {
        const char *end = text + 2;
        while (*end && !(end[0] == '*' && end[1] == '/')) end++;
        return *end ? end + 2 : end;
    }
    if (*text != '"' && *text != '\'') return text;
    const char *end = text + 1;
    while (*end && *end != *text && *end != '\n') end += end[0] == '\\' && end[1] ? 2 : 1;
    return *end == *text ? end + 1 : end;
}

bool emit_is_word_character(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

bool emit_mentions(const char *text, const char *word) {
    for (const char *found = text; *word && (found = strstr(found, word)); found++)
        if ((found == text || !emit_is_word_character(found[-1])) && !emit_is_word_character(found[strlen(word)]))
            return true;
    return false;
}

static emit_placeholder classify(emit_span word) {
    static const struct {
        const char *start;
        emit_placeholder kind;
    } starts[] = {
        {"net_", EMIT_MODEL},  {"NET_", EMIT_MODEL},  {"rt_", EMIT_RUNTIME},
        {"RT_", EMIT_RUNTIME}, {"vec_", EMIT_VECTOR}, {"VEC_", EMIT_VECTOR},
    };
    if (word.length == 3 && memcmp(word.start, "vec", 3) == 0) return EMIT_VECTOR;
    for (int i = 0; i < IR_COUNT(starts); i++)
        if (*word.start == *starts[i].start && ir_starts_with(word.start, starts[i].start)) return starts[i].kind;
    return EMIT_PLAIN;
}

emit_placeholder emit_next_placeholder(emit_span *text, emit_span *word) {
    const char *next = text->start, *end = text->start + text->length;
    while (next < end) {
        if (!emit_is_word_character(*next)) {
            const char *after = emit_skip_literal(next);
            next = after == next ? next + 1 : after;
            continue;
        }
        ptrdiff_t place = next - text->start;
        bool is_field = (place > 0 && next[-1] == '.') || (place > 1 && next[-2] == '-' && next[-1] == '>');
        word->start = next;
        while (emit_is_word_character(*next)) next++;
        word->length = (size_t)(next - word->start);
        emit_placeholder kind = is_field ? EMIT_PLAIN : classify(*word);
        if (kind == EMIT_PLAIN) continue;
        *text = (emit_span){next, (size_t)(end - next)};
        return kind;
    }
    return EMIT_PLAIN;
}

static void append_in_case(ir_buffer *out, const char *text, bool is_upper) {
    size_t start = out->length;
    ir_buffer_append(out, text);
    for (size_t i = start; is_upper && i < out->length; i++) out->data[i] = (char)toupper((unsigned char)out->data[i]);
}

static void append_renamed_word(ir_buffer *out, emit_span word, emit_placeholder kind, emit_renaming renaming) {
    const size_t stem = strlen("net"); /* and of "vec" */
    bool is_upper = isupper((unsigned char)*word.start);
    append_in_case(out, renaming.prefix, is_upper);
    if (kind == EMIT_VECTOR && renaming.section) {
        ir_buffer_append(out, "_");
        append_in_case(out, renaming.section, is_upper);
    }
    if (kind == EMIT_RUNTIME || word.length == stem) {
        ir_buffer_append(out, "_");
        ir_buffer_write(out, word.start, word.length);
    } else {
        ir_buffer_write(out, word.start + stem, word.length - stem);
    }
}

void emit_renamed(ir_buffer *out, emit_span text, emit_renaming renaming) {
    const char *copied = text.start, *end = text.start + text.length;
    emit_span word;
    for (emit_placeholder kind; (kind = emit_next_placeholder(&text, &word)) != EMIT_PLAIN; copied = text.start) {
        ir_buffer_write(out, copied, (size_t)(word.start - copied));
        size_t start = out->length;
        append_renamed_word(out, word, kind, renaming);
        const emit_privacy *privacy = renaming.privacy;
        if (!privacy || ir_map_find(&privacy->public_names, out->data + start, out->length - start)) continue;
        out->length = start;
        append_renamed_word(out, word, kind, (emit_renaming){privacy->prefix, .section = renaming.section});
    }
    ir_buffer_write(out, copied, (size_t)(end - copied));
}

emit_privacy *emit_privacy_create(ir_context *context, const char *prefix) {
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    enum { LENGTH = 4 };
    char *brief = ir_format(context, "%.*s", LENGTH, prefix);
    uint64_t hash = ir_hash(0, prefix, strlen(prefix));
    for (int i = 1; strlen(prefix) > LENGTH && i < LENGTH; i++, hash /= strlen(digits))
        brief[i] = digits[hash % strlen(digits)];
    return ir_copy(context, &(emit_privacy){brief, {.context = context}}, sizeof(emit_privacy));
}

static size_t word_length(const char *text) {
    size_t length = 0;
    while (emit_is_word_character(text[length])) length++;
    return length;
}

void emit_publish_words(emit_privacy *privacy, const char *text) {
    for (size_t length; *text; text += length + !length)
        if ((length = word_length(text))) *ir_map_slot(&privacy->public_names, text, length) = privacy;
}

void emit_publish_switches(emit_privacy *privacy, const char *prefix, const char *text) {
    static const char test[] = "#ifndef ";
    while ((text = strstr(text, test))) {
        text += strlen(test);
        ir_buffer name = {.context = privacy->public_names.context};
        emit_renamed(&name, (emit_span){text, word_length(text)}, (emit_renaming){.prefix = prefix});
        emit_publish_words(privacy, ir_buffer_text(&name));
    }
}
