/* Symbols, the canonical form, sums and products. */
#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "ir/base/numbers.h"
#include "ir/size/terms.h"

/* No symbolic part of a size may reach this, so the sum of two cannot overflow. */
#define LIMIT ((int64_t)1 << 62)

struct size_table {
    IR_LIST(const size_symbol *) symbols;
    ir_map names, atoms, terms;
};

static struct size_table *table_of(ir_context *context) {
    if (!context->sizes) {
        struct size_table *table = IR_NEW(context, struct size_table);
        table->names.context = table->atoms.context = table->terms.context = context;
        context->sizes = table;
    }
    return context->sizes;
}

int64_t size_saturating_add(int64_t a, int64_t b) {
    if (b > 0 && a > INT64_MAX - b) return INT64_MAX;
    if (b < 0 && a < INT64_MIN - b) return INT64_MIN;
    return a + b;
}

static uint64_t magnitude(int64_t a) {
    return a < 0 ? 0 - (uint64_t)a : (uint64_t)a;
}

int64_t size_saturating_multiply(int64_t a, int64_t b) {
    bool small = (magnitude(a) | magnitude(b)) <= INT32_MAX;
    if (small || a == 0 || magnitude(b) <= INT64_MAX / magnitude(a)) return a * b;
    return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

static _Noreturn void fail_overflow(ir_context *context) {
    ir_fail(context, "a size that is chosen at run time could overflow 64 bits\n  give narrower ranges");
}

static _Noreturn void fail_complexity(ir_context *context) {
    ir_fail(context, "the arithmetic on sizes that are chosen at run time is too intricate to follow\n"
                     "  fix some of them with --shape or --dim, or give their ranges a step: MIN..MAX/STEP");
}

static int64_t checked(ir_context *context, int64_t number) {
    if (number == INT64_MAX || number == INT64_MIN) fail_overflow(context);
    return number;
}

static int compare_atoms(const size_atom *a, const size_atom *b) {
    if (a == b) return 0;
    if (a->kind != b->kind) return ir_compare(a->kind, b->kind);
    if (a->kind == SIZE_SYMBOL) return ir_compare(a->symbol->index, b->symbol->index);
    int order = size_compare(a->a, b->a);
    return order ? order : size_compare(a->b, b->b);
}

static int compare_monomials(const size_term *a, const size_term *b) {
    int order = ir_compare(b->degree, a->degree);
    for (int i = 0; !order && i < a->degree; i++) order = compare_atoms(a->factors[i], b->factors[i]);
    return order;
}

int size_compare(ir_size a, ir_size b) {
    if (a.terms == b.terms) return ir_compare(a.constant, b.constant);
    if (!a.terms || !b.terms) return a.terms ? -1 : 1;
    int order = ir_compare(a.terms->count, b.terms->count);
    for (int i = 0; !order && i < a.terms->count; i++) {
        const size_term *left = &a.terms->items[i], *right = &b.terms->items[i];
        order = compare_monomials(left, right);
        if (!order) order = ir_compare(left->coefficient, right->coefficient);
    }
    return order;
}

void size_sum_start(size_sum *sum, ir_context *context) {
    sum->context = context;
    sum->constant = 0;
    sum->count = 0;
}

void size_sum_add(size_sum *sum, const size_term *term) {
    if (term->coefficient == 0) return;
    if (term->degree == 0) {
        sum->constant = checked(sum->context, size_saturating_add(sum->constant, term->coefficient));
        return;
    }
    int place = sum->count;
    while (place > 0 && compare_monomials(&sum->items[place - 1], term) >= 0) place--;
    size_term *item = &sum->items[place];
    size_t later_bytes = (size_t)(sum->count - place) * sizeof *item;
    if (place == sum->count || compare_monomials(item, term) != 0) {
        if (sum->count++ == SIZE_MAX_TERMS) fail_complexity(sum->context);
        memmove(item + 1, item, later_bytes);
        *item = *term;
        return;
    }
    item->coefficient = checked(sum->context, size_saturating_add(item->coefficient, term->coefficient));
    if (item->coefficient != 0) return;
    memmove(item, item + 1, later_bytes - sizeof *item);
    sum->count--;
}

static void measure_operand(size_terms *terms, const size_terms *operand, bool is_choice) {
    if (!operand) return;
    terms->weight += operand->weight;
    terms->from_data |= operand->from_data;
    if (operand->depth >= terms->depth) terms->depth = operand->depth + 1;
    if (is_choice) terms->choices += operand->choices;
}

static void measure(size_terms *terms) {
    for (const size_term *term = terms->items; term < terms->items + terms->count; term++) {
        for (int i = 0; i < term->degree; i++) {
            const size_atom *atom = term->factors[i];
            bool is_choice = term->degree == 1 && atom->kind >= SIZE_MINIMUM;
            terms->weight++;
            terms->choices += is_choice;
            terms->from_data |= atom->symbol && atom->symbol->source == SIZE_FROM_DATA;
            measure_operand(terms, atom->a.terms, is_choice);
            measure_operand(terms, atom->b.terms, is_choice);
        }
    }
    if (terms->weight > SIZE_MAX_WEIGHT || terms->depth > SIZE_MAX_DEPTH) fail_complexity(terms->context);
    terms->range = size_terms_range(terms);
    if (terms->range.low <= -LIMIT || terms->range.high >= LIMIT) fail_overflow(terms->context);
}

static const size_terms *intern(ir_context *context, int count, const size_term *items) {
    ir_map *map = &table_of(context)->terms;
    size_t bytes = (size_t)count * sizeof *items;
    size_terms *terms = ir_map_find(map, items, bytes);
    if (terms) return terms;
    terms = IR_NEW(context, size_terms);
    *terms = (size_terms){.context = context, .count = count, .items = ir_copy(context, items, bytes)};
    measure(terms);
    *ir_map_slot(map, terms->items, bytes) = terms;
    return terms;
}

/* What can take only one value is a constant, except that a symbol stays a symbol. */
static ir_size settle(int64_t constant, const size_terms *terms) {
    bool is_symbol = terms->weight == 1;
    if (is_symbol || terms->range.low != terms->range.high) return (ir_size){constant, terms};
    return size_of(size_saturating_add(constant, terms->range.low));
}

ir_size size_sum_finish(size_sum *sum) {
    return sum->count ? settle(sum->constant, intern(sum->context, sum->count, sum->items)) : size_of(sum->constant);
}

ir_size size_of_term(ir_context *context, const size_term *term) {
    return term->degree && term->coefficient ? settle(0, intern(context, 1, term)) : size_of(term->coefficient);
}

ir_size size_of_operation(ir_context *context, size_atom_kind kind, ir_size a, ir_size b) {
    ir_map *map = &table_of(context)->atoms;
    uint64_t key[] = {kind, (uint64_t)a.constant, (uintptr_t)a.terms, (uint64_t)b.constant, (uintptr_t)b.terms};
    size_atom *atom = ir_map_find(map, key, sizeof key);
    if (!atom) {
        atom = IR_NEW(context, size_atom);
        *atom = (size_atom){.kind = kind, .a = a, .b = b};
        atom->range = size_atom_range(atom);
        *ir_map_slot(map, ir_copy(context, key, sizeof key), sizeof key) = atom;
    }
    return size_of_term(context, &(size_term){1, 1, {atom}});
}

ir_context *size_context(ir_size a, ir_size b) {
    return a.terms ? a.terms->context : b.terms->context;
}

static size_symbol *make_symbol(ir_context *context, size_symbol fields) {
    size_symbol *symbol = ir_copy(context, &fields, sizeof fields);
    symbol->high -= (fields.high - fields.low) % fields.step;
    size_atom *atom = IR_NEW(context, size_atom);
    *atom = (size_atom){.kind = SIZE_SYMBOL, .symbol = symbol};
    atom->range = size_atom_range(atom);
    symbol->size =
        (ir_size){size_floor_modulo(fields.low, fields.step), intern(context, 1, &(size_term){fields.step, 1, {atom}})};
    ir_map_set(&table_of(context)->names, symbol->name, symbol);
    return symbol;
}

ir_size size_new_symbol(ir_context *context, const char *name, int64_t low, int64_t high, int64_t step,
                        size_source source) {
    struct size_table *table = table_of(context);
    if (low <= -LIMIT || high >= LIMIT || step >= LIMIT) fail_overflow(context);
    if (step < 1 || high < low) ir_fail(context, "the range %" PRId64 "..%" PRId64 " of %s is empty", low, high, name);
    const char *unique = ir_format(context, "%s", name);
    for (int number = table->symbols.count + 1; ir_map_get(&table->names, unique); number++)
        unique = ir_format(context, "%s_%d", name, number);
    size_symbol *symbol =
        make_symbol(context, (size_symbol){unique, table->symbols.count, low, high, step, source, {0}});
    IR_PUSH(context, table->symbols, symbol);
    return symbol->size;
}

ir_size size_replace_symbol(ir_context *context, const size_symbol *old, int64_t low, int64_t high, int64_t step,
                            size_source source) {
    size_symbol *symbol = make_symbol(context, (size_symbol){old->name, old->index, low, high, step, source, {0}});
    table_of(context)->symbols.items[old->index] = symbol;
    return symbol->size;
}

const size_symbol *size_as_symbol(ir_size size) {
    const size_symbol *symbol = size.terms ? size.terms->items[0].factors[0]->symbol : NULL;
    return symbol && size_equal(size, symbol->size) ? symbol : NULL;
}

int size_symbol_count(const ir_context *context) {
    return context->sizes ? context->sizes->symbols.count : 0;
}

const size_symbol *size_symbol_at(const ir_context *context, int index) {
    assert(index >= 0 && index < size_symbol_count(context));
    return context->sizes->symbols.items[index];
}

void size_visit_symbols(ir_size size, void (*visit)(const size_symbol *symbol, void *user), void *user) {
    for (int i = 0; size.terms && i < size.terms->count; i++) {
        const size_term *term = &size.terms->items[i];
        for (int j = 0; j < term->degree; j++) {
            const size_atom *atom = term->factors[j];
            if (atom->symbol) visit(atom->symbol, user);
            size_visit_symbols(atom->a, visit, user);
            size_visit_symbols(atom->b, visit, user);
        }
    }
}

static void mark_symbol(const size_symbol *symbol, void *used) {
    ((bool *)used)[symbol->index] = true;
}

void size_mark_symbols(ir_size size, bool *used) {
    size_visit_symbols(size, mark_symbol, used);
}

static void cross_off(const size_symbol *symbol, void *user) {
    const size_symbol **sought = user;
    if (symbol == *sought) *sought = NULL;
}

bool size_mentions(ir_size size, const size_symbol *symbol) {
    size_visit_symbols(size, cross_off, &symbol);
    return !symbol;
}

bool size_depends_on_data(ir_size size) {
    return size.terms && size.terms->from_data;
}

static size_term multiply_terms(ir_context *context, const size_term *a, const size_term *b) {
    if (a->degree + b->degree > SIZE_MAX_DEGREE) fail_complexity(context);
    size_term product = {checked(context, size_saturating_multiply(a->coefficient, b->coefficient)), 0, {0}};
    for (int i = 0, j = 0; i < a->degree || j < b->degree;) {
        bool from_a = j == b->degree || (i < a->degree && compare_atoms(a->factors[i], b->factors[j]) < 0);
        product.factors[product.degree++] = from_a ? a->factors[i++] : b->factors[j++];
    }
    return product;
}

static void add_product(size_sum *sum, ir_size size, const size_term *factor) {
    int count = size.terms ? size.terms->count : 0;
    size_term constant = {.coefficient = size.constant};
    for (int i = 0; i <= count; i++) {
        size_term product = multiply_terms(sum->context, i < count ? &size.terms->items[i] : &constant, factor);
        size_sum_add(sum, &product);
    }
}

static ir_size add_multiple(ir_size a, ir_size b, int64_t factor) {
    size_sum sum;
    size_sum_start(&sum, size_context(a, b));
    add_product(&sum, a, &(size_term){.coefficient = 1});
    add_product(&sum, b, &(size_term){.coefficient = factor});
    return size_sum_finish(&sum);
}

ir_size size_add(ir_size a, ir_size b) {
    if (a.terms && b.terms) return add_multiple(a, b, 1);
    return (ir_size){size_saturating_add(a.constant, b.constant), a.terms ? a.terms : b.terms};
}

ir_size size_subtract(ir_size a, ir_size b) {
    if (b.terms && b.terms != a.terms) return add_multiple(a, b, -1);
    int64_t constant = b.constant == INT64_MIN ? size_saturating_add(size_saturating_add(a.constant, INT64_MAX), 1)
                                               : size_saturating_add(a.constant, -b.constant);
    return (ir_size){constant, b.terms ? NULL : a.terms};
}

ir_size size_multiply(ir_size a, ir_size b) {
    if (!a.terms && !b.terms) return size_of(size_saturating_multiply(a.constant, b.constant));
    if (size_is(a, 1)) return b;
    if (size_is(b, 1)) return a;
    size_sum sum;
    size_sum_start(&sum, size_context(a, b));
    for (int i = 0; b.terms && i < b.terms->count; i++) add_product(&sum, a, &b.terms->items[i]);
    add_product(&sum, a, &(size_term){.coefficient = b.constant});
    return size_sum_finish(&sum);
}

static int64_t evaluate_atom(const size_atom *atom, const int64_t *values) {
    if (atom->symbol) return size_floor_divide(values[atom->symbol->index], atom->symbol->step);
    int64_t a = size_evaluate(atom->a, values), b = size_evaluate(atom->b, values);
    if (atom->kind == SIZE_QUOTIENT) return size_floor_divide(a, b);
    if (atom->kind == SIZE_BROADCAST) return size_broadcast_numbers(a, b);
    return (a < b) == (atom->kind == SIZE_MINIMUM) ? a : b;
}

int64_t size_evaluate(ir_size size, const int64_t *values) {
    int64_t sum = 0;
    for (int i = 0; size.terms && i < size.terms->count; i++) {
        const size_term *term = &size.terms->items[i];
        int64_t product = term->coefficient;
        for (int j = 0; j < term->degree; j++)
            product = size_saturating_multiply(product, evaluate_atom(term->factors[j], values));
        sum = size_saturating_add(sum, product);
    }
    return size_saturating_add(sum, size.constant);
}

ir_size size_simpler(ir_size a, ir_size b) {
    if (!a.terms || !b.terms) return a.terms ? b : a;
    if (a.terms->from_data != b.terms->from_data) return a.terms->from_data ? b : a;
    if (a.terms->weight != b.terms->weight) return a.terms->weight < b.terms->weight ? a : b;
    return size_compare(a, b) <= 0 ? a : b;
}
