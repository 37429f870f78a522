/* Protobuf's text format, read without a schema into a tree of fields that know their line and column. */
#pragma once

#include "frontend/file.h"
#include "ir/base/suggest.h"

typedef enum { PROTOTXT_WORD, PROTOTXT_STRING, PROTOTXT_BLOCK } prototxt_kind;

/* Each element of a `[list]` is a field of its own. */
typedef struct prototxt_field {
    const char *name;
    prototxt_kind kind;
    const char *text;                    /* of a word (a number or an identifier), or of a string without its quotes */
    struct prototxt_field *first, *next; /* within a block; after this field */
    int line, column;                    /* from 1 */
} prototxt_field;

typedef IR_LIST(const prototxt_field *) prototxt_fields;

#define PROTOTXT_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `field` is declared here */
#define PROTOTXT_EACH(field, block) for (const prototxt_field *field = (block)->first; field; field = field->next)

/* Whether the bytes start as such a text does. */
bool prototxt_recognises(frontend_bytes bytes);
/* The whole text, as a block. It is in UTF-8, or in UTF-16 with a byte order mark. */
const prototxt_field *prototxt_parse(ir_context *context, frontend_bytes bytes);

/* "line 3, column 5: ..." */
_Noreturn void prototxt_fail(ir_context *context, const prototxt_field *field, const char *format, ...) IR_PRINTF(3, 4);
_Noreturn void prototxt_refuse_field(ir_context *context, const prototxt_field *field, const char *owner,
                                     const ir_suggestion *nearest);
/* Refuses the field unless it has one of the names, which end with NULL. */
void prototxt_check_field(ir_context *context, const prototxt_field *field, const char *owner,
                          const char *const *names);

bool prototxt_is(const prototxt_field *field, const char *name);
bool prototxt_is_among(const prototxt_field *field, const char *const *names);
prototxt_fields prototxt_all(ir_context *context, const prototxt_field *block, const char *name);
/* The block's field of this name, or NULL. Fails if there are two. */
const prototxt_field *prototxt_find(ir_context *context, const prototxt_field *block, const char *name);

/* These fail unless the field holds what they return. A truth value is an integer, and a word will do for a string. */
const prototxt_field *prototxt_block(ir_context *context, const prototxt_field *field);
prototxt_fields prototxt_dims(ir_context *context, const prototxt_field *field); /* of { dim: 1 dim: 3 } */
const char *prototxt_string(ir_context *context, const prototxt_field *field);
int64_t prototxt_integer(ir_context *context, const prototxt_field *field);
float prototxt_float(ir_context *context, const prototxt_field *field);
