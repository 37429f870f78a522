/* How sizes are represented. Private to this folder. */
#pragma once

#include "ir/base/map.h"
#include "ir/size/size.h"

enum {
    SIZE_MAX_DEGREE = 10,
    SIZE_MAX_TERMS = 256,
    SIZE_MAX_WEIGHT = 4096, /* atoms in a size when it is written out, which bounds every walk over it */
    SIZE_MAX_DEPTH = 48,
};

typedef enum { SIZE_SYMBOL, SIZE_QUOTIENT, SIZE_BROADCAST, SIZE_MINIMUM, SIZE_MAXIMUM } size_atom_kind;

typedef struct {
    int64_t low, high;
} size_range;

/* A symbol's atom counts its steps: symbol = step * atom + low mod step. That makes divisibility plain arithmetic. */
typedef struct size_atom {
    size_atom_kind kind;
    const size_symbol *symbol;
    ir_size a, b;
    size_range range;
} size_atom;

/* Has no padding, and its unused factors are NULL, so that its bytes can be a key. */
typedef struct {
    int64_t coefficient, degree;
    const size_atom *factors[SIZE_MAX_DEGREE]; /* in a fixed order */
} size_term;

/* Interned. The terms are in graded lexicographic order, and no coefficient is 0. */
typedef struct size_terms {
    ir_context *context;
    size_range range;
    int weight, depth;
    int choices; /* minima and maxima that are terms by themselves, and likewise within those */
    bool from_data;
    int count;
    const size_term *items;
} size_terms;

/* A sum being gathered. Start one with size_sum_start. */
typedef struct {
    ir_context *context;
    int64_t constant;
    int count;
    size_term items[SIZE_MAX_TERMS];
} size_sum;

void size_sum_start(size_sum *sum, ir_context *context);
/* A term of degree 0 goes to the constant. */
void size_sum_add(size_sum *sum, const size_term *term);
ir_size size_sum_finish(size_sum *sum);

ir_size size_of_term(ir_context *context, const size_term *term);
/* The operands must be in canonical form already. */
ir_size size_of_operation(ir_context *context, size_atom_kind kind, ir_size a, ir_size b);
/* The context of whichever is not constant. */
ir_context *size_context(ir_size a, ir_size b);
/* A total order that depends only on structure. Constants come last. */
int size_compare(ir_size a, ir_size b);

int64_t size_saturating_add(int64_t a, int64_t b);
int64_t size_saturating_multiply(int64_t a, int64_t b);
int64_t size_floor_divide(int64_t a, int64_t b);
/* Has the sign of b, which must be positive. */
int64_t size_floor_modulo(int64_t a, int64_t b);

int64_t size_broadcast_numbers(int64_t a, int64_t b);

size_range size_atom_range(const size_atom *atom);
size_range size_terms_range(const size_terms *terms);
