#include "ir/eval/sample.h"

#include <inttypes.h>
#include <math.h>

#include "ir/base/buffer.h"
#include "ir/op.h"

/* By how much the requirements fail, in all. */
static double shortfall(const ir_graph *graph, bool with_data, const int64_t *numbers) {
    double sum = 0;
    IR_EACH_NODE (node, graph) {
        if (!ir_is(node, "Require")) continue;
        ir_size gap = size_subtract(ir_size_at(node, "low", 0), ir_size_at(node, "high", 0));
        if (with_data || !size_depends_on_data(gap)) sum += fmax(0, (double)size_evaluate(gap, numbers));
    }
    return sum;
}

static int64_t value_near(const size_symbol *symbol, int64_t wanted) {
    if (wanted >= symbol->high) return symbol->high;
    return wanted <= symbol->low ? symbol->low : wanted - (wanted - symbol->low) % symbol->step;
}

/* Doubles single sizes for as long as that helps, as when a row's stride must hold its pixels. */
static bool raise_sizes(const ir_graph *graph, bool with_data, const int64_t *given, int64_t *numbers) {
    double least = shortfall(graph, with_data, numbers);
    for (int i = 0; least > 0 && i < size_symbol_count(graph->context); i++) {
        const size_symbol *symbol = size_symbol_at(graph->context, i);
        while (least > 0 && given[i] < 0 && numbers[i] < symbol->high) {
            int64_t before = numbers[i];
            numbers[i] = value_near(symbol, before < symbol->high / 2 ? 2 * before + symbol->step : symbol->high);
            double now = shortfall(graph, with_data, numbers);
            if (now >= least) {
                numbers[i] = before;
                break;
            }
            least = now;
        }
    }
    return least == 0;
}

bool ir_choose_sizes(const ir_graph *graph, int64_t wanted, bool with_data, int64_t *numbers) {
    enum { MOST_TRIES = 512 };
    ir_context *context = graph->context;
    int count = size_symbol_count(context);
    const int64_t *given = ir_copy(context, numbers, (size_t)count * sizeof *numbers);
    /* First upwards from what is wanted, then downwards from the highest. */
    for (int attempt = wanted == INT64_MAX ? MOST_TRIES : 0; attempt < 2 * MOST_TRIES; attempt++) {
        for (int i = 0; i < count; i++) {
            const size_symbol *symbol = size_symbol_at(context, i);
            int64_t near = attempt < MOST_TRIES ? wanted + attempt : symbol->high - (attempt - MOST_TRIES);
            numbers[i] = given[i] < 0 ? value_near(symbol, near) : given[i];
        }
        if (shortfall(graph, with_data, numbers) == 0) return true;
        if (attempt == 0 && raise_sizes(graph, with_data, given, numbers)) return true;
    }
    return false;
}

static double random_fraction(uint64_t *seed) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (double)(*seed >> 11) / 0x1p53;
}

ir_tensor ir_random_tensor(ir_context *context, uint64_t *seed, const ir_type *type, double low, double high) {
    ir_tensor tensor = ir_tensor_create(context, type);
    bool is_float = ir_dtype_is_float(type->dtype);
    if (type->dtype == IR_BOOL) high = fmin(high, 1);
    for (int64_t i = 0, count = ir_tensor_count(&tensor); i < count; i++) {
        double number = low + random_fraction(seed) * (high - low + !is_float);
        ir_tensor_set(&tensor, i, is_float ? number : floor(number));
    }
    return tensor;
}

double ir_largest_finite(const ir_tensor *tensor) {
    double largest = 0;
    for (int64_t i = 0, count = ir_tensor_count(tensor); i < count; i++) {
        double magnitude = fabs(ir_tensor_get(tensor, i));
        if (isfinite(magnitude) && magnitude > largest) largest = magnitude;
    }
    return largest;
}

double ir_allowed_error(ir_dtype dtype, double slack, double expected, double largest) {
    if (ir_dtype_is_float(dtype)) return 1e-3 * fabs(expected) + slack * largest + 1e-6;
    return (dtype == IR_INT8 || dtype == IR_UINT8) && slack > IR_FINE_SLACK ? fmax(1, slack * largest) : 0;
}

static const char *index_text(ir_context *context, const ir_tensor *tensor, int64_t position) {
    ir_buffer text = {.context = context};
    for (int axis = 0; axis < tensor->type.rank; axis++)
        ir_buffer_printf(&text, "%s%" PRId64, axis ? ", " : "",
                         position / ir_tensor_span(tensor, axis + 1, tensor->type.rank) % ir_tensor_dim(tensor, axis));
    return ir_buffer_text(&text);
}

/* The error of one element as a share of what is allowed. */
static double error_share(const ir_tensor *expected, const ir_tensor *actual, int64_t i, double slack, double largest) {
    double wanted = ir_tensor_get(expected, i), got = ir_tensor_get(actual, i);
    double allowed = ir_allowed_error(expected->type.dtype, slack, wanted, largest);
    if (allowed == 0) return ir_tensor_get_integer(expected, i) == ir_tensor_get_integer(actual, i) ? 0 : INFINITY;
    if (isfinite(wanted) && isfinite(got)) return fabs(got - wanted) / allowed;
    return wanted == got || (isnan(wanted) && isnan(got)) ? 0 : INFINITY;
}

const char *ir_compare_tensors(ir_context *context, ir_comparison *how, const ir_tensor *expected,
                               const ir_tensor *actual) {
    if (!ir_same_type(&expected->type, &actual->type))
        return ir_format(context, "it is %s, not %s", ir_type_text(context, &actual->type),
                         ir_type_text(context, &expected->type));
    double largest = ir_largest_finite(expected), worst_share = 0;
    int64_t count = ir_tensor_count(expected), worst = 0, wrong = 0;
    for (int64_t i = 0; i < count; i++) {
        if (how->skips_non_finite && !isfinite(ir_tensor_get(expected, i))) continue;
        how->compared++;
        double share = error_share(expected, actual, i, how->slack, largest);
        wrong += share > 1;
        if (share <= worst_share) continue;
        worst_share = share;
        worst = i;
    }
    how->worst_share = fmax(how->worst_share, worst_share);
    if (!wrong) return NULL;
    return ir_format(context, "element [%s] is %.7g, not %.7g (%" PRId64 " of %" PRId64 " are off)",
                     index_text(context, expected, worst), ir_tensor_get(actual, worst), ir_tensor_get(expected, worst),
                     wrong, count);
}
