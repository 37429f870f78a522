/* Coupling of probabilities, for support vector machines. */
#pragma once

#include <math.h>

#include "runtime_min/ops/elements.h"

/* Sets `products` to matrix * chances. Returns whether they all lie close to their mean, weighted by the chances. */
RT_FUNCTION int rt_coupling_is_settled(int64_t count, const double *matrix, const double *chances, double *products,
                                       double *mean) {
    int is_settled = 1;
    *mean = 0;
    for (int64_t i = 0; i < count; i++) {
        products[i] = 0;
        for (int64_t j = 0; j < count; j++) products[i] += matrix[i * count + j] * chances[j];
        *mean += chances[i] * products[i];
    }
    for (int64_t i = 0; i < count; i++) is_settled &= fabs(products[i] - *mean) < 0.005 / (double)count;
    return is_settled;
}

/* Wu, Lin and Weng's second method, with LIBSVM's rule for stopping, on which the answer depends. */
RT_FUNCTION void rt_couple(int64_t count, const double *matrix, double *chances, double *products) {
    double mean;
    for (int64_t i = 0; i < count; i++) chances[i] = 1 / (double)count;
    for (int turn = 0; turn < 100 && !rt_coupling_is_settled(count, matrix, chances, products, &mean); turn++) {
        for (int64_t i = 0; i < count; i++) {
            double diagonal = matrix[i * count + i], change = (mean - products[i]) / diagonal, total = 1 + change;
            chances[i] += change;
            mean = (mean + change * (change * diagonal + 2 * products[i])) / (total * total);
            for (int64_t j = 0; j < count; j++) {
                products[j] = (products[j] + change * matrix[i * count + j]) / total;
                chances[j] /= total;
            }
        }
    }
}

/* aotc.CouplePairs(x; classes): each class's probability, from the chance that i beats j for all i < j.
 * Scratch: classes + 2 rows of `classes` doubles. */
RT_FUNCTION int rt_couple_pairs(const rt_call *call) {
    int64_t count = call->outputs[0].dims[1], next = 0;
    double *matrix = (double *)call->scratch, *chances = matrix + count * count;
    for (int64_t sample = 0; sample < call->outputs[0].dims[0]; sample++) {
        for (int64_t i = 0; i < count; i++) matrix[i * count + i] = 0;
        for (int64_t i = 0; i < count; i++) {
            for (int64_t j = i + 1; j < count; j++) {
                double wins = rt_get_real(call->inputs, next++), loses = 1 - wins;
                matrix[i * count + i] += loses * loses;
                matrix[j * count + j] += wins * wins;
                matrix[i * count + j] = matrix[j * count + i] = -wins * loses;
            }
        }
        rt_couple(count, matrix, chances, chances + count);
        for (int64_t i = 0; i < count; i++) rt_set_real(call->outputs, sample * count + i, chances[i]);
    }
    return RT_OK;
}
