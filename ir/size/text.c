/* Sizes as text, for people and as C. */
#include <inttypes.h>
#include <math.h>

#include "ir/base/buffer.h"
#include "ir/size/terms.h"

typedef struct {
    ir_buffer text;
    bool as_c;
    bool is_wide; /* C that computes in int64_t, since ptrdiff_t may have 32 bits */
    const char *const *names;
} printer;

static void print_size(printer *out, ir_size size);

static void print_operand(printer *out, ir_size size) {
    bool is_plain = size_as_symbol(size) || (size_is_constant(size) && size.constant >= 0);
    ir_buffer_append(&out->text, is_plain ? "" : "(");
    print_size(out, size);
    ir_buffer_append(&out->text, is_plain ? "" : ")");
}

static void print_call(printer *out, const char *function, ir_size a, ir_size b) {
    ir_buffer_printf(&out->text, "%s%s(", out->is_wide ? "rt_wide_" : out->as_c ? "rt_" : "", function);
    print_size(out, a);
    ir_buffer_append(&out->text, ", ");
    print_size(out, b);
    ir_buffer_append(&out->text, ")");
}

static void print_quotient(printer *out, ir_size a, ir_size b, bool is_factor) {
    if (out->as_c && (size_low(a) < 0 || size_low(b) < 1)) {
        print_call(out, "floor_divide", a, b);
        return;
    }
    ir_buffer_append(&out->text, is_factor ? "(" : "");
    print_operand(out, a);
    ir_buffer_append(&out->text, out->as_c ? " / " : "/");
    print_operand(out, b);
    ir_buffer_append(&out->text, is_factor ? ")" : "");
}

/* A factor of a term as it is printed. A symbol's atom is that symbol divided by `divisor`. */
static void print_factor(printer *out, const size_atom *atom, int64_t divisor, bool is_factor) {
    if (atom->symbol && divisor == 1)
        ir_buffer_printf(&out->text, "%s%s", out->is_wide ? "(int64_t)" : "",
                         out->as_c ? out->names[atom->symbol->index] : atom->symbol->name);
    else if (atom->symbol)
        print_quotient(out, atom->symbol->size, size_of(divisor), is_factor);
    else if (atom->kind == SIZE_QUOTIENT)
        print_quotient(out, atom->a, atom->b, is_factor);
    else if (atom->kind == SIZE_BROADCAST)
        print_call(out, "broadcast", atom->a, atom->b);
    else
        print_call(out, atom->kind == SIZE_MINIMUM ? "min" : "max", atom->a, atom->b);
}

/* Moves what it can of a term's coefficient into a symbol's atom, so that 16 * (width/32) reads width/2. Returns the
 * divisor that is left. */
static int64_t absorb(const size_symbol *symbol, int64_t *coefficient) {
    if (!symbol || symbol->size.constant != 0) return symbol ? symbol->step : 1;
    int64_t magnitude = *coefficient < 0 ? -*coefficient : *coefficient;
    int64_t taken = magnitude % symbol->step == 0 ? symbol->step : symbol->step % magnitude == 0 ? magnitude : 1;
    *coefficient /= taken;
    return symbol->step / taken;
}

static void print_term(printer *out, const size_term *term, bool is_first) {
    int64_t coefficient = term->coefficient, divisors[SIZE_MAX_DEGREE];
    for (int i = 0; i < term->degree; i++) divisors[i] = absorb(term->factors[i]->symbol, &coefficient);
    bool is_negative = coefficient < 0, has_number = coefficient != 1 && coefficient != -1;
    const char *times = out->as_c ? " * " : "*";
    ir_buffer_append(&out->text, is_first ? (is_negative ? "-" : "") : (is_negative ? " - " : " + "));
    if (has_number) ir_buffer_printf(&out->text, "%" PRId64 "%s", is_negative ? -coefficient : coefficient, times);
    for (int i = 0; i < term->degree; i++) {
        ir_buffer_append(&out->text, i ? times : "");
        print_factor(out, term->factors[i], divisors[i], has_number || term->degree > 1 || (is_first && is_negative));
    }
}

static void print_size(printer *out, ir_size size) {
    const size_symbol *symbol = size_as_symbol(size);
    if (symbol) {
        print_factor(out, size.terms->items[0].factors[0], 1, false);
        return;
    }
    for (int i = 0; size.terms && i < size.terms->count; i++) print_term(out, &size.terms->items[i], i == 0);
    if (size.constant == INT64_MIN && (out->as_c || size.terms))
        ir_buffer_printf(&out->text, "%s%" PRId64 " - 1", size.terms ? " - " : "-", INT64_MAX);
    else if (!size.terms)
        ir_buffer_printf(&out->text, "%" PRId64, size.constant);
    else if (size.constant != 0)
        ir_buffer_printf(&out->text, " %c %" PRId64, size.constant < 0 ? '-' : '+',
                         size.constant < 0 ? -size.constant : size.constant);
}

const char *size_text(ir_context *context, ir_size size) {
    printer out = {.text = {.context = context}};
    print_size(&out, size);
    return ir_buffer_text(&out.text);
}

/* A bound on the magnitude of the size, and of every partial result on the way to it. */
static double largest_part(ir_size size) {
    double sum = fabs((double)size.constant), largest = 0;
    for (int i = 0; size.terms && i < size.terms->count; i++) {
        const size_term *term = &size.terms->items[i];
        double product = fabs((double)term->coefficient);
        for (int j = 0; j < term->degree; j++) {
            const size_atom *atom = term->factors[j];
            product *= fmax(1, fmax(fabs((double)atom->range.low), fabs((double)atom->range.high)));
            if (!atom->symbol) largest = fmax(largest, fmax(largest_part(atom->a), largest_part(atom->b)));
        }
        sum += product;
    }
    return fmax(sum, largest);
}

const char *size_c_text(ir_context *context, ir_size size, const char *const *names) {
    printer out = {.text = {.context = context}, .as_c = true, .names = names};
    out.is_wide = !size_as_symbol(size) && largest_part(size) > INT32_MAX;
    print_operand(&out, size);
    return ir_buffer_text(&out.text);
}
