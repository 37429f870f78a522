/* Quotients, minima, maxima and broadcasts: each is simplified as far as it goes, and what is left becomes an atom. */
#include "ir/base/numbers.h"
#include "ir/size/terms.h"

int64_t size_floor_divide(int64_t a, int64_t b) {
    if (b == 0) return 0;
    if (b == -1) return size_saturating_multiply(a, -1);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

int64_t size_floor_modulo(int64_t a, int64_t b) {
    return a % b < 0 ? a % b + b : a % b;
}

/* The greatest divisor of a positive number and all the coefficients. */
static int64_t common_divisor(const size_terms *terms, int64_t divisor) {
    for (int i = 0; i < terms->count; i++)
        divisor = ir_common_factor(divisor, size_floor_modulo(terms->items[i].coefficient, divisor));
    return divisor;
}

/* Applies operation(number, operand) to each coefficient and to the constant. */
static ir_size map_numbers(ir_size size, int64_t (*operation)(int64_t, int64_t), int64_t operand) {
    size_sum sum;
    size_sum_start(&sum, size.terms->context);
    sum.constant = operation(size.constant, operand);
    for (int i = 0; i < size.terms->count; i++) {
        size_term term = size.terms->items[i];
        term.coefficient = operation(term.coefficient, operand);
        size_sum_add(&sum, &term);
    }
    return size_sum_finish(&sum);
}

/* The remainder nearest to zero, and the quotient that goes with it. */
static int64_t nearest_remainder(int64_t a, int64_t b) {
    int64_t remainder = size_floor_modulo(a, b);
    return remainder > b / 2 ? remainder - b : remainder;
}

static int64_t nearest_quotient(int64_t a, int64_t b) {
    return size_floor_divide(a, b) + (nearest_remainder(a, b) < 0);
}

/* A term that is just a quotient by a constant, or its negative; else NULL. */
static const size_term *find_inner_quotient(const size_terms *terms, int64_t divisor) {
    for (const size_term *term = terms->items; term < terms->items + terms->count; term++) {
        const size_atom *atom = term->factors[0];
        if (term->degree != 1 || atom->kind != SIZE_QUOTIENT || !size_is_constant(atom->b)) continue;
        bool fits = size_saturating_multiply(atom->b.constant, divisor) <= INT32_MAX;
        if (fits && (term->coefficient == 1 || term->coefficient == -1)) return term;
    }
    return NULL;
}

/* (p/m + rest) / d is (p + m*rest) / (m*d), and -(p/m) is (m - 1 - p) / m. */
static ir_size merge_quotients(ir_size size, const size_term *inner, int64_t divisor) {
    ir_size p = inner->factors[0]->a, m = inner->factors[0]->b;
    ir_size rest = size_subtract(size, size_of_term(size.terms->context, inner));
    if (inner->coefficient < 0) p = size_subtract(size_of(m.constant - 1), p);
    return size_divide(size_add(p, size_multiply(m, rest)), size_of(m.constant * divisor));
}

/* The size's coefficients are no more than half the divisor. In an atom the first is positive, they have no factor in
 * common with the divisor, and the constant is from 0 to divisor - 1. */
static ir_size divide_reduced(ir_size size, int64_t divisor) {
    int64_t low = size_floor_divide(size_low(size), divisor);
    if (low == size_floor_divide(size_high(size), divisor)) return size_of(low);
    int64_t common = common_divisor(size.terms, divisor);
    if (common > 1) return size_divide(map_numbers(size, size_floor_divide, common), size_of(divisor / common));
    const size_term *inner = find_inner_quotient(size.terms, divisor);
    if (inner) return merge_quotients(size, inner, divisor);
    if (size.terms->items[0].coefficient < 0)
        return size_negate(divide_reduced(size_subtract(size_of(divisor - 1), size), divisor));
    ir_size whole = size_of(size_floor_divide(size.constant, divisor));
    size.constant = size_floor_modulo(size.constant, divisor);
    return size_add(whole, size_of_operation(size.terms->context, SIZE_QUOTIENT, size, size_of(divisor)));
}

static ir_size divide_by_constant(ir_size size, int64_t divisor) {
    if (divisor == 1) return size;
    int64_t at_low = size_floor_divide(size_low(size), divisor);
    if (at_low == size_floor_divide(size_high(size), divisor)) return size_of(at_low);
    if (divisor < 0) return size_divide(size_negate(size), size_negate(size_of(divisor)));
    ir_size whole = map_numbers(size, nearest_quotient, divisor), rest = map_numbers(size, nearest_remainder, divisor);
    return size_add(whole, divide_reduced(rest, divisor));
}

static bool divide_term(const size_term *a, const size_term *b, size_term *quotient) {
    if (a->coefficient % b->coefficient != 0) return false;
    *quotient = (size_term){.coefficient = a->coefficient / b->coefficient};
    int matched = 0;
    for (int i = 0; i < a->degree; i++) {
        if (matched < b->degree && a->factors[i] == b->factors[matched])
            matched++;
        else
            quotient->factors[quotient->degree++] = a->factors[i];
    }
    return matched == b->degree;
}

/* Long division of polynomials. Returns false if something is left over. */
static bool divide_exactly(ir_size a, ir_size b, ir_size *quotient) {
    *quotient = size_of(0);
    for (int turn = 0; a.terms && turn < SIZE_MAX_TERMS; turn++) {
        size_term term;
        if (!divide_term(&a.terms->items[0], &b.terms->items[0], &term)) return false;
        ir_size part = size_of_term(b.terms->context, &term);
        *quotient = size_add(*quotient, part);
        a = size_subtract(a, size_multiply(part, b));
    }
    return size_is(a, 0);
}

static ir_size divide_by_expression(ir_size a, ir_size b) {
    if (size_low(a) >= 0 && size_high(a) < size_low(b)) return size_of(0);
    int64_t multiple = b.constant > INT64_MIN && b.constant ? b.constant : b.terms->items[0].coefficient;
    int64_t content = common_divisor(b.terms, multiple < 0 ? -multiple : multiple);
    ir_size primitive = map_numbers(b, size_floor_divide, content), quotient;
    if (primitive.terms && divide_exactly(a, primitive, &quotient)) return size_divide(quotient, size_of(content));
    return size_of_operation(b.terms->context, SIZE_QUOTIENT, a, b);
}

ir_size size_divide(ir_size a, ir_size b) {
    if (b.terms) return divide_by_expression(a, b);
    return a.terms ? divide_by_constant(a, b.constant) : size_of(size_floor_divide(a.constant, b.constant));
}

ir_size size_divide_up(ir_size a, ir_size b) {
    return size_negate(size_divide(size_negate(a), b));
}

ir_size size_modulo(ir_size a, ir_size b) {
    return size_subtract(a, size_multiply(b, size_divide(a, b)));
}

bool size_at_least(ir_size a, ir_size b) {
    if (size_low(a) >= size_high(b)) return true;
    return size_high(a) >= size_low(b) && a.terms && b.terms && size_low(size_subtract(a, b)) >= 0;
}

/* In an atom the operands are in order, and the first has no constant. */
static ir_size choose(size_atom_kind kind, ir_size a, ir_size b) {
    if (size_at_least(a, b)) return kind == SIZE_MAXIMUM ? a : b;
    if (size_at_least(b, a)) return kind == SIZE_MAXIMUM ? b : a;
    if (size_compare(a, b) > 0) return choose(kind, b, a);
    ir_size shift = size_of(a.constant);
    return size_add(size_of_operation(a.terms->context, kind, size_subtract(a, shift), size_subtract(b, shift)), shift);
}

ir_size size_min(ir_size a, ir_size b) {
    return choose(SIZE_MINIMUM, a, b);
}

ir_size size_max(ir_size a, ir_size b) {
    return choose(SIZE_MAXIMUM, a, b);
}

int64_t size_broadcast_numbers(int64_t a, int64_t b) {
    return a == 0 || b == 0 ? 0 : a > b ? a : b;
}

/* The atom, if the size is just a broadcast. */
static const size_atom *as_broadcast(ir_size size) {
    if (!size.terms || size.constant != 0 || size.terms->count != 1) return NULL;
    const size_term *term = size.terms->items;
    bool is_atom = term->coefficient == 1 && term->degree == 1;
    return is_atom && term->factors[0]->kind == SIZE_BROADCAST ? term->factors[0] : NULL;
}

/* A broadcast of several sizes is a chain of atoms in which each stands once, in order. */
ir_size size_broadcast(ir_size a, ir_size b) {
    if (!a.terms && !b.terms) return size_of(size_broadcast_numbers(a.constant, b.constant));
    const size_atom *chain = as_broadcast(a), *other = as_broadcast(b);
    if (other) return size_broadcast(size_broadcast(a, other->a), other->b);
    int order = size_compare(chain ? chain->b : a, b);
    if (order == 0) return a;
    ir_context *context = size_context(a, b);
    if (order < 0) return size_of_operation(context, SIZE_BROADCAST, a, b);
    if (!chain) return size_of_operation(context, SIZE_BROADCAST, b, a);
    return size_of_operation(context, SIZE_BROADCAST, size_broadcast(chain->a, b), chain->b);
}
