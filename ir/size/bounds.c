/* Bounds of sizes. Plain interval arithmetic forgets that two terms share a symbol, so three sharper methods narrow
 * what it gives: for products, for quotients, and for minima and maxima. */
#include <math.h>

#include "ir/base/numbers.h"
#include "ir/size/terms.h"

enum { MOST_VARIABLES = 8, MOST_CHOICES = 5 };

static const size_range everything = {INT64_MIN, INT64_MAX};
static const size_range nothing = {INT64_MAX, INT64_MIN};

static size_range intersect(size_range a, size_range b) {
    return (size_range){ir_max(a.low, b.low), ir_min(a.high, b.high)};
}

static size_range include(size_range range, int64_t number) {
    return (size_range){ir_min(range.low, number), ir_max(range.high, number)};
}

/* For an operation that has its extremes at the ends of its operands' ranges. */
static size_range combine(size_range a, size_range b, int64_t (*operation)(int64_t, int64_t)) {
    size_range range = include(include(nothing, operation(a.low, b.low)), operation(a.low, b.high));
    return include(include(range, operation(a.high, b.low)), operation(a.high, b.high));
}

int64_t size_low(ir_size size) {
    return size.terms ? size_saturating_add(size.constant, size.terms->range.low) : size.constant;
}

int64_t size_high(ir_size size) {
    return size.terms ? size_saturating_add(size.constant, size.terms->range.high) : size.constant;
}

static size_range range_of(ir_size size) {
    return (size_range){size_low(size), size_high(size)};
}

static size_range quotient_range(size_range a, size_range b) {
    if (b.low > 0 || b.high < 0) return combine(a, b, size_floor_divide);
    size_range above = combine(a, (size_range){ir_min(1, b.high), b.high}, size_floor_divide);
    size_range below = combine(a, (size_range){b.low, ir_max(-1, b.low)}, size_floor_divide);
    return include(include(include(above, below.low), below.high), 0);
}

static size_range broadcast_range(size_range a, size_range b) {
    size_range larger = combine(a, b, ir_max);
    return a.low > 0 && b.low > 0 ? larger : include(larger, 0);
}

size_range size_atom_range(const size_atom *atom) {
    const size_symbol *symbol = atom->symbol;
    if (symbol) return quotient_range((size_range){symbol->low, symbol->high}, range_of(size_of(symbol->step)));
    if (atom->kind == SIZE_QUOTIENT) return quotient_range(range_of(atom->a), range_of(atom->b));
    if (atom->kind == SIZE_BROADCAST) return broadcast_range(range_of(atom->a), range_of(atom->b));
    return combine(range_of(atom->a), range_of(atom->b), atom->kind == SIZE_MINIMUM ? ir_min : ir_max);
}

static size_range term_range(const size_term *term) {
    size_range range = {term->coefficient, term->coefficient};
    for (int i = 0; i < term->degree; i++) range = combine(range, term->factors[i]->range, size_saturating_multiply);
    return range;
}

/* Everything, if a step on the way saturates. Otherwise no partial sum overflows, wherever the atoms lie. */
static size_range by_intervals(const size_terms *terms) {
    size_range sum = {0, 0};
    for (int i = 0; i < terms->count; i++) {
        size_range term = term_range(&terms->items[i]);
        sum = combine(sum, term, size_saturating_add);
        if (ir_min(sum.low, term.low) == INT64_MIN || ir_max(sum.high, term.high) == INT64_MAX) return everything;
    }
    return sum;
}

/* Atoms taken as independent variables. The second factor of a square is a variable of its own. */
typedef struct {
    int count;
    const size_atom *atoms[MOST_VARIABLES];
    int repeats[MOST_VARIABLES];
} variable_set;

/* The number of the variable for this factor, or -1 if there are too many. */
static int variable_of(variable_set *set, const size_term *term, int factor) {
    const size_atom *atom = term->factors[factor];
    int repeat = 0;
    while (repeat < factor && term->factors[factor - repeat - 1] == atom) repeat++;
    for (int i = 0; i < set->count; i++)
        if (set->atoms[i] == atom && set->repeats[i] == repeat) return i;
    if (set->count == MOST_VARIABLES) return -1;
    set->atoms[set->count] = atom;
    set->repeats[set->count] = repeat;
    return set->count++;
}

/* A polynomial that is linear in each variable has its extremes at corners. The first turn finds the variables. */
static size_range by_corners(const size_terms *terms) {
    variable_set set = {0};
    size_range range = nothing;
    for (unsigned corner = 0; corner < 1U << set.count; corner++) {
        int64_t sum = 0;
        for (const size_term *term = terms->items; term < terms->items + terms->count; term++) {
            int64_t product = term->coefficient;
            for (int i = 0; i < term->degree; i++) {
                int variable = variable_of(&set, term, i);
                if (variable < 0) return everything;
                size_range ends = term->factors[i]->range;
                product = size_saturating_multiply(product, corner >> variable & 1 ? ends.high : ends.low);
            }
            sum = size_saturating_add(sum, product);
        }
        range = include(range, sum);
    }
    return range;
}

/* A sum of multiples of variables, plus something between low and high. */
typedef struct {
    variable_set variables;
    double slopes[MOST_VARIABLES];
    double low, high;
    double magnitude; /* of all that went in, which bounds the rounding error */
} line;

static void add_interval(line *sum, double scale, size_range range) {
    double a = scale * (double)range.low, b = scale * (double)range.high;
    sum->low += fmin(a, b);
    sum->high += fmax(a, b);
}

static void add_terms(line *sum, const size_terms *terms, double scale) {
    for (const size_term *term = terms->items; term < terms->items + terms->count; term++) {
        const size_atom *atom = term->factors[0];
        size_range range = term_range(term);
        double slope = scale * (double)term->coefficient;
        sum->magnitude += fabs(scale) * (fabs((double)range.low) + fabs((double)range.high)) + fabs(slope);
        if (term->degree == 1 && atom->kind == SIZE_QUOTIENT && size_is_constant(atom->b)) {
            double part = slope / (double)atom->b.constant;
            add_terms(sum, atom->a.terms, part);
            add_interval(sum, part, (size_range){atom->a.constant - atom->b.constant + 1, atom->a.constant});
            continue;
        }
        int variable = term->degree == 1 ? variable_of(&sum->variables, term, 0) : -1;
        if (variable < 0)
            add_interval(sum, scale, range);
        else
            sum->slopes[variable] += slope;
    }
}

/* Takes each quotient as an exact one, less a fraction. */
static size_range by_slopes(const size_terms *terms) {
    line sum = {0};
    add_terms(&sum, terms, 1);
    if (sum.magnitude > 0x1p60) return everything;
    for (int i = 0; i < sum.variables.count; i++) add_interval(&sum, sum.slopes[i], sum.variables.atoms[i]->range);
    double error = sum.magnitude * 0x1p-38;
    return (size_range){(int64_t)ceil(sum.low - error), (int64_t)floor(sum.high + error)};
}

/* Puts each operand in turn in the place of a term that is a minimum or a maximum. */
static size_range by_cases(const size_terms *terms, const size_term *choice) {
    size_sum others;
    size_sum_start(&others, terms->context);
    for (const size_term *term = terms->items; term < terms->items + terms->count; term++)
        if (term != choice) size_sum_add(&others, term);
    const size_atom *atom = choice->factors[0];
    ir_size rest = size_sum_finish(&others), factor = size_of(choice->coefficient);
    size_range a = range_of(size_add(rest, size_multiply(factor, atom->a)));
    size_range b = range_of(size_add(rest, size_multiply(factor, atom->b)));
    return combine(a, b, (atom->kind == SIZE_MINIMUM) == (choice->coefficient > 0) ? ir_min : ir_max);
}

size_range size_terms_range(const size_terms *terms) {
    size_range range = by_intervals(terms);
    if (terms->count == 1 || range.high == INT64_MAX) return range;
    if (terms->items[0].degree > 1) range = intersect(range, by_corners(terms));
    range = intersect(range, by_slopes(terms));
    if (terms->choices > MOST_CHOICES) return range;
    for (const size_term *term = terms->items; term < terms->items + terms->count; term++)
        if (term->degree == 1 && term->factors[0]->kind >= SIZE_MINIMUM)
            range = intersect(range, by_cases(terms, term));
    return range;
}
