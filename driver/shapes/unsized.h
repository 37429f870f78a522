/* The error for inputs whose sizes are not known, with the flags that would give them. */
#pragma once

#include "ir/base/buffer.h"
#include "ir/model.h"

typedef struct {
    const ir_port *port;
    const char *known[IR_MAX_RANK]; /* each dimension as --shape would spell it, or NULL */
    bool is_derived[IR_MAX_RANK];   /* it will be known once the others are */
} driver_unsized;

/* `advice`, unless it is empty, takes the place of the flags. */
_Noreturn void driver_refuse_unsized(ir_context *context, const driver_unsized *inputs, int count, const char *advice);
/* A space and a word of a command, quoted for a shell if need be. */
void driver_write_word(ir_buffer *out, const char *word);
