/* Protobuf's text format, read without a schema into a tree of fields that know their line and column. */
#pragma once

#include "frontend/file.h"

typedef enum { PROTOTXT_WORD, PROTOTXT_STRING, PROTOTXT_BLOCK } prototxt_kind;

/* Each element of a `[list]` is a field of its own. */
typedef struct prototxt_field {
    const char *name;
    prototxt_kind kind;
    const char *text;                    /* of a word (a number or an identifier), or of a string without its quotes */
    struct prototxt_field *first, *next; /* within a block; after this field */
    int line, column;                    /* from 1 */
} prototxt_field;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `field` is declared here */
#define PROTOTXT_EACH(field, block) for (const prototxt_field *field = (block)->first; field; field = field->next)

/* Whether the bytes start as such a text does. */
bool prototxt_recognises(frontend_bytes bytes);
/* The whole text, as a block. */
const prototxt_field *prototxt_parse(ir_context *context, frontend_bytes bytes);

/* "line 3, column 5: ..." */
_Noreturn void prototxt_fail(ir_context *context, const prototxt_field *field, const char *format, ...) IR_PRINTF(3, 4);
bool prototxt_is(const prototxt_field *field, const char *name);
/* The block's field of this name, or NULL. Fails if there are two. */
const prototxt_field *prototxt_find(ir_context *context, const prototxt_field *block, const char *name);

/* These fail unless the field holds what they return. A truth value is an integer, and a word will do for a string. */
const prototxt_field *prototxt_block(ir_context *context, const prototxt_field *field);
const char *prototxt_string(ir_context *context, const prototxt_field *field);
int64_t prototxt_integer(ir_context *context, const prototxt_field *field);
float prototxt_float(ir_context *context, const prototxt_field *field);
