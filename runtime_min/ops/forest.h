/* Forests of decision trees, without branches: walked a sample at a time, or scanned for many samples at once. Both
 * add in the same order. */
#pragma once

#include "runtime_min/ops/elements.h"

/* A forest is walked several trees at a time. Features are compared as integer keys, of which each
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

/* `weights` has `width` columns, and its first row leaves any score as it is. */
typedef struct {
    const int64_t *groups;
    const double *weights;
    int64_t group_count, width;
    int takes_max;
} rt_trees;

/* Some samples of x, and the same of y. */
typedef struct {
    const rt_tensor *x, *y;
    int64_t first, count;
} rt_samples;

RT_INLINE void rt_forest_start(const rt_trees *trees, const rt_samples *samples, double *scores) {
    for (int64_t i = 0; i < samples->count * samples->y->dims[1]; i++) scores[i] = trees->weights[0];
}

RT_INLINE void rt_forest_add(const rt_trees *trees, const int64_t *rows, double *scores) {
    if (trees->takes_max)
        rt_forest_gather(trees->weights, trees->width, rows, 1, scores);
    else if (trees->width == 1)
        rt_forest_gather(trees->weights, 1, rows, 0, scores);
    else
        rt_forest_gather(trees->weights, trees->width, rows, 0, scores);
}

RT_INLINE void rt_forest_finish(const rt_trees *trees, const rt_samples *samples, const double *scores) {
    int64_t targets = samples->y->dims[1];
    for (int64_t i = 0; i < samples->count * targets; i++)
        rt_set_real(samples->y, samples->first * targets + i, scores[i] == trees->weights[0] ? 0 : scores[i]);
}

RT_INLINE int64_t rt_forest_second_key(int64_t key) {
    return key == RT_FOREST_NAN_KEY ? -key : key;
}

/* A group stays in the cache for all the samples. Scratch, for each: two keys a feature, and a double a target. */
RT_FUNCTION void rt_forest_walk_samples(const rt_trees *trees, const rt_samples *samples, const int64_t *nodes,
                                        void *scratch) {
    int64_t features = samples->x->dims[1], targets = samples->y->dims[1], count = samples->count;
    int64_t *keys = (int64_t *)scratch, rows[RT_FOREST_LANES];
    double *scores = (double *)(keys + 2 * features * count);
    for (int64_t i = 0; i < count * features; i++) {
        keys[2 * i] = rt_forest_key(rt_get_real(samples->x, samples->first * features + i));
        keys[2 * i + 1] = rt_forest_second_key(keys[2 * i]);
    }
    rt_forest_start(trees, samples, scores);
    for (int64_t i = 0; i < trees->group_count; i++) {
        const int64_t *group = trees->groups + i * RT_FOREST_GROUP;
        for (int64_t sample = 0; sample < count; sample++) {
            rt_forest_walk(nodes, group, keys + 2 * features * sample, rows);
            rt_forest_add(trees, rows, scores + sample * targets + group[1]);
        }
    }
    rt_forest_finish(trees, samples, scores);
}

/* aotc.Forest(x, nodes, groups, weights; targets, takes_max), with scratch for one sample. */
RT_FUNCTION int rt_forest(const rt_call *call) {
    const rt_tensor *groups = &call->inputs[2], *weights = &call->inputs[3];
    const rt_trees trees = {(const int64_t *)groups->data, (const double *)weights->data, groups->dims[0],
                            weights->dims[1], rt_int_attribute(call, 1) != 0};
    rt_samples one = {call->inputs, call->outputs, 0, 1};
    for (; one.first < one.x->dims[0]; one.first++)
        rt_forest_walk_samples(&trees, &one, (const int64_t *)call->inputs[1].data, call->scratch);
    return RT_OK;
}

/* A scan tests every branch of a tree, parents first, on a byte for each of many samples. A sample holds the first leaf
 * that it can still reach, and skips a branch's first subtree if it stands there and its feature is the higher.
 *
 * Features are compared by their ranks among the thresholds. A column is up to 255 of one feature key's thresholds, in
 * three numbers: that key's index, where they start, and the power of two that they are padded to with INT64_MAX.
 * A branch is its column, and three bytes that each fill a word: the rank to exceed, less 128; its first leaf; and the
 * leaves to skip. In the groups, a tree is the number of its branches, and its leaves have the next rows of weights. */
enum { RT_SCAN_SAMPLES = 128, RT_SCAN_COLUMN = 3, RT_SCAN_BRANCH = 4 };

typedef struct {
    const int64_t *columns, *thresholds;
    const uint32_t *branches;
    int64_t column_count;
} rt_scan;

RT_INLINE void rt_scan_rank(const int64_t *column, const int64_t *thresholds, const rt_samples *samples, int64_t *keys,
                            uint8_t *ranks) {
    int64_t features = samples->x->dims[1], count = samples->count;
    for (int64_t i = 0; i < count; i++) {
        int64_t key = rt_forest_key(rt_get_real(samples->x, (samples->first + i) * features + column[0] / 2));
        keys[i] = column[0] % 2 ? rt_forest_second_key(key) : key;
    }
    memset(ranks, 0, RT_SCAN_SAMPLES);
    for (int64_t step = column[2] / 2; step; step /= 2) {
        const int64_t *middles = thresholds + column[1] + step - 1;
        for (int64_t i = 0; i < count; i++) ranks[i] = (uint8_t)(ranks[i] + (keys[i] > middles[ranks[i]]) * step);
    }
    for (int i = 0; i < RT_SCAN_SAMPLES; i++) ranks[i] ^= 128;
}

/* Finds each sample's leaf in one tree. */
#if (defined(__GNUC__) || defined(__clang__)) && (defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm_simd128__))
RT_INLINE void rt_scan_tree(const uint32_t *branch, int64_t count, const uint8_t *ranks, uint8_t *leaves) {
    typedef signed char levels __attribute__((vector_size(16)));
    typedef unsigned char bytes __attribute__((vector_size(16)));
    typedef uint32_t words __attribute__((vector_size(16)));
    enum { VECTORS = RT_SCAN_SAMPLES / sizeof(bytes) };
    const bytes first_leaf = {0};
    bytes at[VECTORS];
    RT_UNROLL
    for (int i = 0; i < VECTORS; i++) at[i] = first_leaf;
    for (; count; count--, branch += RT_SCAN_BRANCH) {
        const uint8_t *column = ranks + (size_t)branch[0] * RT_SCAN_SAMPLES;
        const words limit = {branch[1], branch[1], branch[1], branch[1]};
        const words first = {branch[2], branch[2], branch[2], branch[2]};
        const words skip = {branch[3], branch[3], branch[3], branch[3]};
        RT_UNROLL
        for (int i = 0; i < VECTORS; i++) {
            levels rank;
            memcpy(&rank, column + i * sizeof rank, sizeof rank);
            at[i] += (bytes)(rank > (levels)limit) & (bytes)skip & (bytes)(at[i] == (bytes)first);
        }
    }
    RT_UNROLL
    for (int i = 0; i < VECTORS; i++) memcpy(leaves + i * sizeof *at, &at[i], sizeof *at);
}
#else
RT_INLINE void rt_scan_tree(const uint32_t *branch, int64_t count, const uint8_t *ranks, uint8_t *RT_RESTRICT leaves) {
    memset(leaves, 0, RT_SCAN_SAMPLES);
    for (; count; count--, branch += RT_SCAN_BRANCH) {
        const uint8_t *column = ranks + (size_t)branch[0] * RT_SCAN_SAMPLES;
        const uint8_t limit = (uint8_t)(branch[1] ^ 128), first = (uint8_t)branch[2], skip = (uint8_t)branch[3];
        for (int i = 0; i < RT_SCAN_SAMPLES; i++)
            leaves[i] = (uint8_t)(leaves[i] + (((column[i] ^ 128) > limit) & (leaves[i] == first)) * skip);
    }
}
#endif

/* Scratch, for each of RT_SCAN_SAMPLES: a key, a double a target, and a byte for each lane and each column. */
RT_FUNCTION void rt_forest_scan_samples(const rt_trees *trees, const rt_samples *samples, const rt_scan *scan,
                                        void *scratch) {
    int64_t targets = samples->y->dims[1], *keys = (int64_t *)scratch, next_row = 1;
    double *scores = (double *)(keys + RT_SCAN_SAMPLES);
    uint8_t *leaves = (uint8_t *)(scores + RT_SCAN_SAMPLES * targets);
    uint8_t *ranks = leaves + (ptrdiff_t)RT_FOREST_LANES * RT_SCAN_SAMPLES;
    const uint32_t *branches = scan->branches;
    for (int64_t i = 0; i < scan->column_count; i++)
        rt_scan_rank(scan->columns + i * RT_SCAN_COLUMN, scan->thresholds, samples, keys, ranks + i * RT_SCAN_SAMPLES);
    rt_forest_start(trees, samples, scores);
    for (int64_t i = 0; i < trees->group_count; i++) {
        const int64_t *group = trees->groups + i * RT_FOREST_GROUP;
        int64_t starts[RT_FOREST_LANES], rows[RT_FOREST_LANES];
        for (int64_t lane = 0; lane < RT_FOREST_LANES; lane++) {
            rt_scan_tree(branches, group[2 + lane], ranks, leaves + lane * RT_SCAN_SAMPLES);
            branches += group[2 + lane] * RT_SCAN_BRANCH;
            starts[lane] = next_row, next_row += group[2 + lane] + 1;
        }
        for (int64_t sample = 0; sample < samples->count; sample++) {
            RT_UNROLL
            for (int64_t lane = 0; lane < RT_FOREST_LANES; lane++)
                rows[lane] = starts[lane] + leaves[lane * RT_SCAN_SAMPLES + sample];
            rt_forest_add(trees, rows, scores + sample * targets + group[1]);
        }
    }
    rt_forest_finish(trees, samples, scores);
}
