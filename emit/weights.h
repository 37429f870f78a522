/* The constant data of a generated file: one block of bytes, and the three ways in which it reaches the program. */
#pragma once

#include "ir/base/buffer.h"

typedef enum {
    EMIT_WEIGHTS_EMBED,    /* in the source */
    EMIT_WEIGHTS_INCBIN,   /* in a file that the assembler takes in */
    EMIT_WEIGHTS_EXTERNAL, /* in a file that the caller hands over */
} emit_weights_mode;

/* Takes a file's bytes in order. */
typedef struct {
    void (*write)(void *user, const void *data, size_t bytes);
    void *user;
} emit_sink;

typedef struct emit_weights emit_weights;

emit_weights *emit_weights_create(ir_context *context, emit_weights_mode mode);
/* Returns the data's offset in the block: a multiple of 64, or of 8 for less than 64 bytes. Equal data is stored
 * once. It is not copied, and must stay as it is. */
int64_t emit_weights_add(emit_weights *weights, const void *data, size_t bytes);
int64_t emit_weights_bytes(const emit_weights *weights);

/* A block that lives in a file of its own starts with this many characters, which tell it from any other. */
enum { EMIT_FINGERPRINT_LENGTH = 20 };
const char *emit_weights_fingerprint(const emit_weights *weights);

/* The bytes as they are. */
void emit_weights_write_binary(const emit_weights *weights, emit_sink sink);

/* The bytes as the initialiser of a char[count][length]. */
typedef struct {
    int64_t count, length;
} emit_rows;
emit_rows emit_weights_rows(const emit_weights *weights);
void emit_weights_write_rows(const emit_weights *weights, const char *row_end, emit_sink sink);
