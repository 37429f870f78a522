/* The algebra of sizes: the forms that models depend on, and random expressions against plain integers. */
#include "tests/unit/support_context.h"

#include "ir/size/size.h"
#include "tests/unit/support_seed.h"

static ir_size symbol(ir_context *context, const char *name, int64_t low, int64_t high, int64_t step) {
    return size_new_symbol(context, name, low, high, step, SIZE_FROM_CALLER);
}

static ir_size plus(ir_size size, int64_t number) {
    return size_add(size, size_of(number));
}

static ir_size times(ir_size size, int64_t number) {
    return size_multiply(size, size_of(number));
}

static ir_size over(ir_size size, int64_t number) {
    return size_divide(size, size_of(number));
}

/* The result of a convolution with a kernel of 3, a stride of 2 and a pad of 1. */
static ir_size halved(ir_size size) {
    return plus(over(plus(size, -1), 2), 1);
}

#define assert_text(size, text) assert_string_equal(size_text(*state, size), text)

static void polynomials_have_one_form(void **state) {
    ir_size h = symbol(*state, "h", 1, 100, 1), w = symbol(*state, "w", 1, 100, 1);
    ir_size product = size_multiply(size_add(h, w), size_subtract(h, w));
    assert_true(size_equal(product, size_subtract(size_multiply(h, h), size_multiply(w, w))));
    assert_true(size_is(size_subtract(plus(size_add(h, w), 3), size_add(w, h)), 3));
    assert_text(plus(product, 1), "h*h - w*w + 1");
    assert_string_equal(size_as_symbol(h)->name, "h");
    assert_null(size_as_symbol(times(h, 2)));
    assert_text(symbol(*state, "h", 0, 1, 1), "h_3");
}

static void a_stepped_range_survives_a_pyramid(void **state) {
    ir_size width = symbol(*state, "width", 32, 640, 32), levels[6] = {width};
    for (int i = 1; i < IR_COUNT(levels); i++) levels[i] = halved(levels[i - 1]);
    for (int i = 1; i < IR_COUNT(levels); i++) assert_true(size_equal(times(levels[i], 2), levels[i - 1]));
    assert_text(levels[1], "width/2");
    assert_text(times(width, 3), "3*width");
    assert_int_equal(size_high(levels[5]), 20);
    assert_true(size_is(size_modulo(symbol(*state, "odd", 3, 100, 2), size_of(2)), 1));
}

static void nested_quotients_merge(void **state) {
    ir_size n = symbol(*state, "n", 1, 1000, 1);
    assert_text(halved(halved(halved(n))), "(n + 7)/8");
    assert_true(size_equal(size_divide_up(n, size_of(8)), halved(halved(halved(n)))));
    assert_true(size_equal(over(times(n, 6), 4), over(times(n, 3), 2)));
}

static void common_factors_cancel(void **state) {
    ir_size h = symbol(*state, "h", 3, 100, 1), w = symbol(*state, "w", 3, 100, 1);
    assert_text(size_divide(times(size_multiply(h, w), 6), times(h, 2)), "3*w");
    assert_text(size_divide(times(size_multiply(plus(h, -2), plus(w, -2)), 4), times(plus(h, -2), 2)), "2*w - 4");
    assert_true(size_is(size_divide(h, size_of(0)), 0));
}

static void bounds_see_shared_symbols(void **state) {
    ir_size n = symbol(*state, "n", 1, 480000, 1), m = symbol(*state, "m", 2, 50, 1);
    assert_int_equal(size_high(size_subtract(n, over(n, 2))), 240000);
    assert_int_equal(size_low(size_modulo(n, size_of(7))), 0);
    assert_int_equal(size_high(size_modulo(n, size_of(7))), 6);
    assert_int_equal(size_low(size_multiply(plus(n, -1), plus(m, -2))), 0);
    assert_true(size_at_least(size_min(n, size_of(5)), size_min(n, size_of(2))));
    assert_true(size_equal(size_min(size_min(n, m), n), size_min(m, n)));
    assert_true(size_equal(size_min(n, size_of(INT64_MAX)), n));
    assert_true(size_equal(size_max(n, over(n, 3)), n));
}

static void c_text_rounds_down(void **state) {
    ir_size n = symbol(*state, "n", -5, 9, 1), m = symbol(*state, "m", 0, 9, 1);
    const char *const names[] = {"s->n", "s->m"};
    assert_string_equal(size_c_text(*state, over(n, 2), names), "(rt_floor_divide(s->n, 2))");
    assert_string_equal(size_c_text(*state, times(over(m, 2), -1), names), "(-(s->m / 2))");
    assert_string_equal(size_c_text(*state, size_divide(size_of(9), m), names), "(rt_floor_divide(9, s->m))");
    assert_string_equal(size_c_text(*state, size_min(n, m), names), "(rt_min(s->n, s->m))");
}

static void overflow(void *context) {
    ir_size size = symbol(context, "n", 1, 1 << 30, 1);
    size_multiply(size_multiply(size, size), size);
}

static void blow_up(void *context) {
    ir_size size = symbol(context, "n", 0, 1000, 1), other = symbol(context, "m", 0, 1000, 1);
    for (int i = 0; i < 1000; i++) {
        ir_size next = size_add(size_min(size, plus(other, i)), over(size_max(size, other), 3 + i));
        other = size;
        size = next;
    }
}

static void excess_is_a_failure(void **state) {
    ir_context *context = *state;
    assert_int_equal(size_multiply(size_of(INT64_MAX), size_of(-2)).constant, INT64_MIN);
    assert_int_equal(ir_protect(context, overflow, context), IR_ERROR_MODEL);
    assert_contains(context->message, "overflow");
    assert_int_equal(ir_protect(context, blow_up, context), IR_ERROR_MODEL);
    assert_contains(context->message, "too intricate");
}

enum { SYMBOLS = 3, POINTS = 24 };

/* A size, and what plain arithmetic gives at each of some points. */
typedef struct {
    ir_size size;
    int64_t at[POINTS];
} sample;

typedef struct {
    uint64_t seed;
    sample symbols[SYMBOLS];
    int64_t points[POINTS][SYMBOLS];
} trial;

static int64_t draw(trial *run, int64_t low, int64_t high) {
    run->seed = run->seed * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)(run->seed >> 33) % (high - low + 1);
}

static int64_t floored(int64_t a, int64_t b) {
    int64_t quotient = a / b;
    return quotient * b != a && (a < 0) != (b < 0) ? quotient - 1 : quotient;
}

typedef enum { ADD, SUBTRACT, MULTIPLY, MINIMUM, MAXIMUM, DIVIDE, DIVIDE_UP, MODULO } operation;

static int64_t plain(operation which, int64_t a, int64_t b) {
    switch (which) {
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case MINIMUM: return a < b ? a : b;
    case MAXIMUM: return a > b ? a : b;
    case DIVIDE: return floored(a, b);
    case DIVIDE_UP: return -floored(-a, b);
    default: return a - b * floored(a, b);
    }
}

static sample random_expression(trial *run, int depth) {
    static ir_size (*const operations[])(ir_size, ir_size) = {size_add, size_subtract, size_multiply,  size_min,
                                                              size_max, size_divide,   size_divide_up, size_modulo};
    if (depth == 0 && draw(run, 0, 2)) return run->symbols[draw(run, 0, SYMBOLS - 1)];
    sample result = {.size = size_of(draw(run, -4, 9))};
    for (int i = 0; i < POINTS; i++) result.at[i] = result.size.constant;
    if (depth == 0) return result;
    sample a = random_expression(run, depth - 1);
    sample b = draw(run, 0, 2) ? random_expression(run, (int)draw(run, 0, depth - 1) / 2) : result;
    operation which = (operation)draw(run, ADD, MODULO);
    if (which >= DIVIDE && size_low(b.size) <= 0 && size_high(b.size) >= 0) which = ADD;
    result.size = operations[which](a.size, b.size);
    for (int i = 0; i < POINTS; i++) {
        result.at[i] = plain(which, a.at[i], b.at[i]);
        assert_int_equal(size_evaluate(result.size, run->points[i]), result.at[i]);
        assert_true(size_low(result.size) <= result.at[i] && result.at[i] <= size_high(result.size));
    }
    return result;
}

static void random_expressions_agree_with_integers(void **state) {
    (void)state;
    for (uint64_t number = 0; number < 300; number++) {
        ir_context *context = ir_context_create(NULL);
        trial run = {.seed = seed_for(number)};
        for (int i = 0; i < SYMBOLS; i++) {
            int64_t low = draw(&run, -3, 8), step = draw(&run, 0, 1) ? 1 : draw(&run, 2, 4), steps = draw(&run, 0, 9);
            run.symbols[i].size = symbol(context, "s", low, low + steps * step, step);
            for (int j = 0; j < POINTS; j++) {
                int64_t taken = j < 1 << SYMBOLS ? (j >> i & 1) * steps : draw(&run, 0, steps);
                run.points[j][i] = run.symbols[i].at[j] = low + taken * step;
            }
        }
        for (int i = 0; i < 40; i++) random_expression(&run, 5);
        ir_context_destroy(context);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(polynomials_have_one_form), CONTEXT_TEST(a_stepped_range_survives_a_pyramid),
        CONTEXT_TEST(nested_quotients_merge),    CONTEXT_TEST(common_factors_cancel),
        CONTEXT_TEST(bounds_see_shared_symbols), CONTEXT_TEST(c_text_rounds_down),
        CONTEXT_TEST(excess_is_a_failure),       CONTEXT_TEST(random_expressions_agree_with_integers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
