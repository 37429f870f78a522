/* The error for inputs whose sizes are not known, with the flags that would give them. */
#pragma once

#include "ir/model.h"

typedef struct {
    const ir_port *port;
    const char *known[IR_MAX_RANK]; /* each dimension as --shape would spell it, or NULL */
    bool is_derived[IR_MAX_RANK];   /* it will be known once the others are */
} driver_unsized;

_Noreturn void driver_refuse_unsized(ir_context *context, const driver_unsized *inputs, int count);
