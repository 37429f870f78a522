/* What Winograd's and Strassen's algorithms share. Both transform tiles of the input, multiply each position of them by
 * a matrix of its own, and transform the products back. kernels/templates/transformed.c.in is their outer loops. */
#pragma once

#include "kernels/kinds/tile.h"

typedef struct {
    int64_t positions, depth, columns; /* the last two are of one position's matrix */
    int64_t groups;                    /* so many such products lie side by side, in the input and in the result */
} transformed_product;

/* Whether the anchor's arithmetic may be regrouped, and its weights, which are its second input, may grow. */
bool transformed_is_allowed(const kernel_plan *plan);
/* Plans the product, and reads the weights, [groups, positions, depth, columns], as "w". */
void transformed_plan(kernel_plan *plan, const transformed_product *product, const float *weights);
/* Sets the blocking, the cycles and the scratch, whose first `own_floats` are left to the template. */
void transformed_fit(kernel_plan *plan, const transformed_product *product, ir_size tiles, double transform_cycles,
                     int64_t own_floats);
