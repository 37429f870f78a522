/* Finding the placeholder identifiers in C text, and giving them the model's prefix. */
#pragma once

#include <string.h>

#include "ir/base/buffer.h"
#include "ir/base/map.h"

typedef struct {
    const char *start;
    size_t length;
} emit_span;

static inline emit_span emit_span_of(const ir_buffer *buffer) {
    return (emit_span){ir_buffer_text(buffer), buffer->length};
}

static inline emit_span emit_span_of_text(const char *text) {
    return (emit_span){text, strlen(text)};
}

typedef enum {
    EMIT_PLAIN,   /* not a placeholder */
    EMIT_MODEL,   /* net_x, NET_X */
    EMIT_RUNTIME, /* rt_x, RT_X */
    EMIT_VECTOR,  /* vec, vec_x, VEC_X */
} emit_placeholder;

/* Whether it can stand in an identifier. */
bool emit_is_word_character(char character);

/* Whether the word stands in the text, and not as a part of a longer one. */
bool emit_mentions(const char *text, const char *word);

/* The end of the comment, string or character constant that starts here, or `text` itself if none does. */
const char *emit_skip_literal(const char *text);

/* Finds the next placeholder, and takes it and all before it off `text`; EMIT_PLAIN means that there is none.
 * Comments, strings, and the fields after `.` and `->` are passed over. */
emit_placeholder emit_next_placeholder(emit_span *text, emit_span *word);

/* Names that only the source file knows take a short prefix in the place of a long one. It is made from that one, so
 * that files with different prefixes can still share a translation unit. */
typedef struct {
    const char *prefix;
    ir_map public_names; /* these keep the long one */
} emit_privacy;

/* What placeholders become. */
typedef struct {
    const char *prefix;          /* for `net` */
    const char *section;         /* for `vec`, after the prefix; NULL outside a section */
    const emit_privacy *privacy; /* may be NULL */
} emit_renaming;

emit_privacy *emit_privacy_create(ir_context *context, const char *prefix);
/* Makes every word of this text, which has been renamed, public. */
void emit_publish_words(emit_privacy *privacy, const char *text);
/* Makes public each placeholder that follows an #ifndef in the text, since users may define it. */
void emit_publish_switches(emit_privacy *privacy, const char *prefix, const char *text);

void emit_renamed(ir_buffer *out, emit_span text, emit_renaming renaming);
