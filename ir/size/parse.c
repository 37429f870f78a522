#include "ir/size/parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum { DEEPEST = 64 };

typedef struct {
    const size_names *names;
    const char *next;
    int depth;
    bool failed;
} parser;

static void skip_spaces(parser *state) {
    while (*state->next == ' ') state->next++;
}

static bool accept(parser *state, char character) {
    skip_spaces(state);
    if (state->failed || *state->next != character) return false;
    state->next++;
    return true;
}

static ir_size fail(parser *state) {
    state->failed = true;
    return size_of(0);
}

static ir_size parse_sum(parser *state);

static ir_size parse_sum_before(parser *state, char closing) {
    ir_size size = parse_sum(state);
    return accept(state, closing) ? size : fail(state);
}

static ir_size parse_number(parser *state) {
    char *end;
    errno = 0;
    long long number = strtoll(state->next, &end, 10);
    state->next = end;
    return errno ? fail(state) : size_of(number);
}

static ir_size parse_name_or_call(parser *state) {
    const char *start = state->next;
    while (isalnum((unsigned char)*state->next) || *state->next == '_' || *state->next == '.') state->next++;
    const char *name = ir_format(state->names->context, "%.*s", (int)(state->next - start), start);
    ir_size size;
    if (!accept(state, '(')) return state->names->look_up(state->names->user, name, &size) ? size : fail(state);
    if (strcasecmp(name, "floor") == 0) return parse_sum_before(state, ')');
    ir_size a = parse_sum_before(state, ','), b = parse_sum_before(state, ')');
    if (strcasecmp(name, "min") == 0) return size_min(a, b);
    if (strcasecmp(name, "broadcast") == 0) return size_broadcast(a, b);
    return strcasecmp(name, "max") == 0 ? size_max(a, b) : fail(state);
}

static ir_size parse_factor(parser *state) {
    if (state->failed || state->depth == DEEPEST) return fail(state);
    state->depth++;
    ir_size size;
    if (accept(state, '-'))
        size = size_negate(parse_factor(state));
    else if (accept(state, '('))
        size = parse_sum_before(state, ')');
    else if (isdigit((unsigned char)*state->next))
        size = parse_number(state);
    else
        size = isalpha((unsigned char)*state->next) || *state->next == '_' ? parse_name_or_call(state) : fail(state);
    state->depth--;
    return size;
}

static ir_size parse_product(parser *state) {
    for (ir_size size = parse_factor(state);;) {
        if (accept(state, '*')) {
            size = size_multiply(size, parse_factor(state));
        } else if (accept(state, '/')) {
            accept(state, '/');
            size = size_divide(size, parse_factor(state));
        } else if (accept(state, '%')) {
            size = size_modulo(size, parse_factor(state));
        } else {
            return size;
        }
    }
}

static ir_size parse_sum(parser *state) {
    for (ir_size size = parse_product(state);;) {
        if (accept(state, '+'))
            size = size_add(size, parse_product(state));
        else if (accept(state, '-'))
            size = size_subtract(size, parse_product(state));
        else
            return size;
    }
}

const char *size_parse(const size_names *names, const char *text, ir_size *size) {
    parser state = {names, .next = text};
    *size = parse_sum(&state);
    return state.failed ? NULL : state.next;
}
