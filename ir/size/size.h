/* Sizes: integer expressions over bounded symbols. Dimensions, strides, offsets and pads are all sizes.
 *
 * A size is a constant plus a polynomial over atoms (symbols, floor quotients, minima, maxima, broadcasts), kept in
 * one canonical, interned form. Constants need no context, and saturate rather than overflow; an expression
 * that could overflow, or that grows beyond reason, is a failure. */
#pragma once

#include "ir/base/context.h"

typedef struct {
    int64_t constant;
    const struct size_terms *terms; /* NULL in a constant */
} ir_size;

typedef enum {
    SIZE_FROM_CALLER, /* a field of the inputs struct */
    SIZE_FROM_DATA,   /* set by a node as the model runs */
    SIZE_FROM_BAND,   /* the rows that one call of a stage makes: a parameter of its function */
} size_source;

/* Takes the values low, low + step, ... high. */
typedef struct size_symbol {
    const char *name; /* unique in the context */
    int index;        /* in order of creation */
    int64_t low, high, step;
    size_source source;
    ir_size size; /* the symbol itself */
} size_symbol;

static inline ir_size size_of(int64_t constant) {
    return (ir_size){constant, NULL};
}
static inline bool size_is_constant(ir_size size) {
    return !size.terms;
}
static inline bool size_is(ir_size size, int64_t constant) {
    return !size.terms && size.constant == constant;
}
/* True when the two are provably equal. */
static inline bool size_equal(ir_size a, ir_size b) {
    return a.constant == b.constant && a.terms == b.terms;
}

/* A new symbol, as a size. A name that is taken gains a number. */
ir_size size_new_symbol(ir_context *context, const char *name, int64_t low, int64_t high, int64_t step,
                        size_source source);
/* Gives a symbol's name and index to a new one. Sizes of the old can still be evaluated, but not mixed with its. */
ir_size size_replace_symbol(ir_context *context, const size_symbol *old, int64_t low, int64_t high, int64_t step,
                            size_source source);
/* The symbol that the size is exactly, or NULL. */
const size_symbol *size_as_symbol(ir_size size);
int size_symbol_count(const ir_context *context);
const size_symbol *size_symbol_at(const ir_context *context, int index);
/* Sets used[symbol->index] for each symbol in the size. */
void size_mark_symbols(ir_size size, bool *used);
/* Visits each mention of a symbol. */
void size_visit_symbols(ir_size size, void (*visit)(const size_symbol *symbol, void *user), void *user);
bool size_mentions(ir_size size, const size_symbol *symbol);
bool size_depends_on_data(ir_size size);

ir_size size_add(ir_size a, ir_size b);
ir_size size_subtract(ir_size a, ir_size b);
static inline ir_size size_negate(ir_size size) {
    return size_subtract(size_of(0), size);
}
ir_size size_multiply(ir_size a, ir_size b);
/* Rounds down, and cancels common factors: (6 * h * w) / (2 * h) is 3 * w. A zero divisor gives 0. */
ir_size size_divide(ir_size a, ir_size b);
ir_size size_divide_up(ir_size a, ir_size b);
ir_size size_modulo(ir_size a, ir_size b);
ir_size size_min(ir_size a, ir_size b);
ir_size size_max(ir_size a, ir_size b);
/* What two dimensions that fit each other broadcast to: 0 if either is 0, and otherwise the larger. */
ir_size size_broadcast(ir_size a, ir_size b);
/* Of two sizes that will be equal, the one to go on with. Their order makes no difference. */
ir_size size_simpler(ir_size a, ir_size b);

/* Bounds over all values of the symbols. Safe, but not always tight. */
int64_t size_low(ir_size size);
int64_t size_high(ir_size size);
/* True when a >= b is provable. */
bool size_at_least(ir_size a, ir_size b);
/* True when it is provable that a == b wherever premise == number. */
bool size_implies(ir_context *context, ir_size premise, int64_t number, ir_size a, ir_size b);
/* `values` is indexed by symbol. */
int64_t size_evaluate(ir_size size, const int64_t *values);

/* For people and the text form: "2*width + 1". */
const char *size_text(ir_context *context, ir_size size);
/* A C expression that can stand as any operand. `names` holds a C expression for each symbol, by index.
 * It may call the functions of runtime_min/sizes.h, and is an int64_t if a part of it may need more than 32 bits. */
const char *size_c_text(ir_context *context, ir_size size, const char *const *names);
