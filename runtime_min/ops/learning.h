/* The parts of classical machine learning that are not tensor arithmetic: forests, and coupling of probabilities. */
#pragma once

#include <math.h>

#include "runtime_min/ops/elements.h"

/* A forest is walked without branches, several trees at a time. Features are compared as integer keys, of which each
 * has two: in the first NaN is the highest, in the second the lowest.
 *
 * A node is two numbers: a key, and a feature key's index << 32 | the first of its two children. The second child is
 * taken if the feature's key is the higher. A leaf is its own first child, and its key is INT64_MAX less its row of
 * weights. A group is its depth, the first target that its trees' weights belong to, and their roots. */
enum { RT_FOREST_LANES = 8, RT_FOREST_GROUP = 2 + RT_FOREST_LANES };

#define RT_FOREST_NAN_KEY INT64_C(0x7ff8000000000000)

RT_INLINE int64_t rt_forest_key(double number) {
    int64_t bits;
    memcpy(&bits, &number, sizeof bits);
    int64_t magnitude = bits & INT64_MAX;
    return magnitude > INT64_C(0x7ff0000000000000) ? RT_FOREST_NAN_KEY : bits < 0 ? -magnitude : magnitude;
}

RT_INLINE int rt_forest_all_leaves(const int64_t *nodes, const int64_t *places) {
    int all = 1;
    for (int lane = 0; lane < RT_FOREST_LANES; lane++) all &= nodes[2 * places[lane]] > RT_FOREST_NAN_KEY;
    return all;
}

/* Finds the row of weights that each tree of a group leads to. Only deep trees are worth a test for an early end. */
RT_INLINE void rt_forest_walk(const int64_t *nodes, const int64_t *group, const int64_t *keys, int64_t *rows) {
    int64_t places[RT_FOREST_LANES];
    RT_UNROLL
    for (int lane = 0; lane < RT_FOREST_LANES; lane++) places[lane] = group[2 + lane];
    for (int64_t level = 0; level < group[0]; level++) {
        RT_UNROLL
        for (int lane = 0; lane < RT_FOREST_LANES; lane++) {
            const int64_t *node = nodes + 2 * places[lane];
            places[lane] = (int64_t)(uint32_t)node[1] + (keys[node[1] >> 32] > node[0]);
        }
        if (level >= 8 && level % 2 && rt_forest_all_leaves(nodes, places)) break;
    }
    RT_UNROLL
    for (int lane = 0; lane < RT_FOREST_LANES; lane++) rows[lane] = INT64_MAX - nodes[2 * places[lane]];
}

RT_INLINE void rt_forest_gather(const double *weights, int64_t width, const int64_t *rows, int takes_max,
                                double *scores) {
    for (int64_t i = 0; i < width; i++) {
        double score = weights[rows[0] * width + i];
        RT_UNROLL
        for (int lane = 1; lane < RT_FOREST_LANES; lane++) {
            double weight = weights[rows[lane] * width + i];
            score = !takes_max ? score + weight : weight > score ? weight : score;
        }
        scores[i] = !takes_max ? scores[i] + score : score > scores[i] ? score : scores[i];
    }
}

/* aotc.Forest(x, nodes, groups, weights; targets, takes_max). The first row of weights leaves any score as it is.
 * Scratch: two keys for each feature, and a double for each target. */
RT_FUNCTION int rt_forest(const rt_call *call) {
    const rt_tensor *x = &call->inputs[0], *groups = &call->inputs[2];
    const double *weights = (const double *)call->inputs[3].data;
    int64_t features = x->dims[1], width = call->inputs[3].dims[1], targets = call->outputs[0].dims[1];
    int64_t *keys = (int64_t *)call->scratch, rows[RT_FOREST_LANES];
    double *scores = (double *)(keys + 2 * features);
    int takes_max = rt_int_attribute(call, 1) != 0;
    for (int64_t sample = 0; sample < x->dims[0]; sample++) {
        for (int64_t i = 0; i < features; i++) {
            keys[2 * i] = rt_forest_key(rt_get_real(x, sample * features + i));
            keys[2 * i + 1] = keys[2 * i] == RT_FOREST_NAN_KEY ? -RT_FOREST_NAN_KEY : keys[2 * i];
        }
        for (int64_t i = 0; i < targets; i++) scores[i] = weights[0];
        for (int64_t i = 0; i < groups->dims[0]; i++) {
            const int64_t *group = (const int64_t *)groups->data + i * RT_FOREST_GROUP;
            rt_forest_walk((const int64_t *)call->inputs[1].data, group, keys, rows);
            if (takes_max)
                rt_forest_gather(weights, width, rows, 1, scores + group[1]);
            else
                rt_forest_gather(weights, width, rows, 0, scores + group[1]);
        }
        for (int64_t i = 0; i < targets; i++)
            rt_set_real(call->outputs, sample * targets + i, scores[i] == weights[0] ? 0 : scores[i]);
    }
    return RT_OK;
}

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
