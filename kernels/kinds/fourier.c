/* Selection for the Fourier transform of a fixed length in float32. The library has the others. */
#include <math.h>

#include "kernels/kinds/kinds.h"

enum { SHORTEST = 32, LONGEST = 1 << 16, LARGEST_RADIX = 7 };

static int64_t length_of(const ir_node *node) {
    return ir_input(node, 1)->type.dims[0].constant;
}

bool fourier_takes(const ir_node *node) {
    if (!kernel_gives_floats(node) || !ir_input(node, 1)->data) return false;
    int64_t rest = length_of(node);
    for (int factor = 2; factor <= LARGEST_RADIX; factor++)
        while (rest % factor == 0) rest /= factor;
    return rest == 1 && length_of(node) >= SHORTEST && length_of(node) <= LONGEST;
}

/* The signal is a matrix, and vectors lie along its rows and then along its columns. Both should fill their lanes. */
static int64_t choose_rows(int64_t length, int64_t lanes) {
    int64_t best = 1;
    double least = INFINITY;
    for (int64_t rows = 2; rows < length; rows++) {
        int64_t columns = length / rows;
        double cost = (double)(rows * ir_round_up(columns, lanes)) * log2((double)rows) +
                      (double)(columns * ir_round_up(rows, lanes)) * log2((double)columns) + (double)(rows + columns);
        if (length % rows == 0 && cost < least) least = cost, best = rows;
    }
    return best;
}

/* Reads [rows][real, imaginary][width] of the roots, whose power is step * row * (first + column). */
static void read_roots(kernel_plan *plan, const char *name, int64_t rows, int64_t width, int64_t step, int64_t first) {
    const ir_value *roots = ir_input(plan->anchor, 1);
    float *table = IR_NEW_ARRAY(plan->context, float, 2 * rows * width);
    for (int64_t i = 0; i < 2 * rows * width; i++) {
        int64_t power = step * (i / width / 2) * (first + i % width) % length_of(plan->anchor);
        table[i] = (float)ir_constant_number(roots, 2 * power + i / width % 2);
    }
    kernel_read_array(plan, name, IR_FLOAT32, 2 * rows * width, table);
}

void fourier_select(kernel_plan *plan) {
    int64_t length = length_of(plan->anchor), rows = choose_rows(length, plan->options->lead->lanes);
    int64_t columns = length / rows, width = ir_round_up(columns, KERNEL_PANEL);
    const ir_type *y = kernel_result_type(plan);
    kernel_read(plan, "x", ir_input(plan->anchor, 0), KERNEL_DENSE);
    read_roots(plan, "row_roots", rows, 1, columns, 1);
    read_roots(plan, "column_roots", columns, 1, rows, 1);
    read_roots(plan, "twiddles", rows, width, 1, 0);
    kernel_write(plan, "y", 0, KERNEL_DENSE);
    kernel_set_int(plan, "rows", rows);
    kernel_set_int(plan, "columns", columns);
    kernel_set_int(plan, "twiddle_width", width);
    plan->scratch_bytes = 4 * ir_round_up(rows, KERNEL_PANEL) * width * (int64_t)sizeof(float);
    plan->flops = size_high(ir_type_span(y, 0, y->rank - 2)) * 5 * length * (int64_t)log2((double)length);
    plan->template_name = "fourier";
    plan->has_tasks = true;
}
