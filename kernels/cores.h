/* Named cores: what --target makes of each. */
#pragma once

#include "ir/base/context.h"

/* What the loops of runtime_min/micro/ take on a microcontroller, in instructions. */
typedef struct {
    struct {
        double shared, each;
    } step;             /* of singles: for all the rows, and for each */
    int most_height;    /* of those */
    double quad_step;   /* 16 inputs of four columns */
    bool is_vector;     /* so a shorter step takes as many */
    double tap, finish; /* for each result */
} kernel_micro;

typedef struct {
    const char *names;         /* each between spaces */
    const char *target;        /* the best that it has */
    const kernel_micro *micro; /* NULL for an application core */
    bool is_armv7;             /* its NEON has half the registers */
    bool has_small_caches;
} kernel_named_core;

/* NULL if there is none. */
const kernel_named_core *kernel_core_named(ir_context *context, const char *name);
/* All their names, for a message. */
const char *kernel_core_names(ir_context *context);
