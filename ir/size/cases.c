/* What the algebra cannot show about sizes, shown by trying every value of their symbols. */
#include "ir/size/terms.h"

enum { MOST_CASES = 1 << 14, MOST_SYMBOLS = 14 };

typedef struct {
    const size_symbol *symbols[MOST_SYMBOLS];
    int count;
    int64_t cases;
    int64_t *values; /* by symbol */
} space;

static void add_symbol(const size_symbol *symbol, void *user) {
    space *self = user;
    self->values[symbol->index] = symbol->low;
    for (int i = 0; i < self->count; i++)
        if (self->symbols[i] == symbol) return;
    if (symbol->low == symbol->high) return;
    self->cases = size_saturating_multiply(self->cases, (symbol->high - symbol->low) / symbol->step + 1);
    if (self->cases <= MOST_CASES) self->symbols[self->count++] = symbol;
}

static bool next_case(space *self) {
    for (int i = 0; i < self->count; i++) {
        const size_symbol *symbol = self->symbols[i];
        int64_t *value = &self->values[symbol->index];
        *value = *value == symbol->high ? symbol->low : *value + symbol->step;
        if (*value != symbol->low) return true;
    }
    return false;
}

bool size_implies(ir_context *context, ir_size premise, int64_t number, ir_size a, ir_size b) {
    if (size_equal(a, b) || number < size_low(premise) || number > size_high(premise)) return true;
    space all = {.cases = 1, .values = IR_NEW_ARRAY(context, int64_t, size_symbol_count(context))};
    const ir_size sizes[] = {premise, a, b};
    for (int i = 0; i < IR_COUNT(sizes); i++) size_visit_symbols(sizes[i], add_symbol, &all);
    if (all.cases > MOST_CASES) return false;
    do {
        bool applies = size_evaluate(premise, all.values) == number;
        if (applies && size_evaluate(a, all.values) != size_evaluate(b, all.values)) return false;
    } while (next_case(&all));
    return true;
}
