/* Forests: a block of samples at a time, by the walk or the scan of runtime_min/ops/forest.h. */
#include "runtime_min/ops/forest.h"

#include <math.h>
#include <stdlib.h>

#include "kernels/kinds/kinds.h"

enum { MOST_LEAVES = 256, MOST_THRESHOLDS = 255, MOST_WALKED_SAMPLES = 128 };

/* Of one step of a walk, of adding a weight, of one halving in a search, and of a branch for a whole block. */
static const double STEP_CYCLES = 2.2, WEIGHT_CYCLES = 1.3, SEARCH_CYCLES = 2, BRANCH_CYCLES = 12;

typedef struct {
    int64_t feature_key, key;
    int64_t first_leaf, skipped;
    int64_t column, rank;
} branch;

/* The tables of an aotc.Forest, and the same trees as a scan reads them. */
typedef struct {
    ir_context *context;
    const int64_t *nodes, *groups;
    const double *weights;
    int64_t group_count, width;
    IR_LIST(branch) branches;
    IR_LIST(int64_t) leaves, scanned_groups, columns, thresholds; /* a leaf is its row of `weights` */
} forest;

/* Lists a subtree, parents first. False if its tree, whose first leaf is `origin`, has too many leaves. */
static bool list_subtree(forest *self, int64_t place, int origin, int depth) {
    const int64_t *node = self->nodes + 2 * place;
    int first = self->leaves.count, own = self->branches.count;
    if (first - origin >= MOST_LEAVES || depth >= MOST_LEAVES) return false;
    if (node[0] > RT_FOREST_NAN_KEY) {
        IR_PUSH(self->context, self->leaves, INT64_MAX - node[0]);
        return true;
    }
    IR_PUSH(self->context, self->branches, (branch){node[1] >> 32, node[0], .first_leaf = first - origin});
    if (!list_subtree(self, (uint32_t)node[1], origin, depth + 1)) return false;
    self->branches.items[own].skipped = self->leaves.count - first;
    return list_subtree(self, (int64_t)(uint32_t)node[1] + 1, origin, depth + 1);
}

static bool list_trees(forest *self) {
    IR_PUSH(self->context, self->leaves, 0);
    for (int64_t i = 0; i < self->group_count * RT_FOREST_GROUP; i++) {
        bool is_root = i % RT_FOREST_GROUP >= RT_FOREST_GROUP - RT_FOREST_LANES;
        int before = self->branches.count;
        if (is_root && !list_subtree(self, self->groups[i], self->leaves.count, 0)) return false;
        IR_PUSH(self->context, self->scanned_groups, is_root ? self->branches.count - before : self->groups[i]);
    }
    return self->branches.count > 0;
}

static int compare_tests(const void *left, const void *right) {
    const branch *a = *(branch *const *)left, *b = *(branch *const *)right;
    return a->feature_key != b->feature_key ? ir_compare(a->feature_key, b->feature_key) : ir_compare(a->key, b->key);
}

/* Makes a column of the first of these sorted branches, and returns the first that it has no room for. */
static branch **add_column(forest *self, branch **next, branch **end) {
    int64_t feature_key = (*next)->feature_key, start = self->thresholds.count, count = 0, room = 2;
    for (; next < end && (*next)->feature_key == feature_key; next++) {
        bool is_new = !count || next[-1]->key != (*next)->key;
        if (is_new && count == MOST_THRESHOLDS) break;
        if (is_new) IR_PUSH(self->context, self->thresholds, (*next)->key);
        count += is_new;
        (*next)->column = self->columns.count / RT_SCAN_COLUMN, (*next)->rank = count - 1;
    }
    while (room <= count) room *= 2;
    for (; count < room - 1; count++) IR_PUSH(self->context, self->thresholds, INT64_MAX);
    IR_PUSH(self->context, self->columns, feature_key);
    IR_PUSH(self->context, self->columns, start);
    IR_PUSH(self->context, self->columns, room);
    return next;
}

static void rank_thresholds(forest *self) {
    int count = self->branches.count;
    branch **sorted = IR_NEW_ARRAY(self->context, branch *, count);
    for (int i = 0; i < count; i++) sorted[i] = &self->branches.items[i];
    qsort((void *)sorted, (size_t)count, sizeof(branch *), compare_tests);
    for (branch **next = sorted; next < sorted + count;) next = add_column(self, next, sorted + count);
}

static double gather_cycles(const forest *self) {
    return (double)(self->group_count * RT_FOREST_LANES * self->width) * WEIGHT_CYCLES;
}

/* For each sample. */
static double walk_cycles(const forest *self) {
    int64_t levels = 0;
    for (int64_t i = 0; i < self->group_count; i++) levels += self->groups[i * RT_FOREST_GROUP];
    return (double)(levels * RT_FOREST_LANES) * STEP_CYCLES + gather_cycles(self);
}

static double scan_cycles(const forest *self, int64_t samples) {
    double each = gather_cycles(self), blocks = ceil((double)samples / RT_SCAN_SAMPLES);
    for (int i = 0; i < self->columns.count; i += RT_SCAN_COLUMN)
        each += (log2((double)self->columns.items[i + 2]) + 2) * SEARCH_CYCLES;
    return each * (double)samples + self->branches.count * BRANCH_CYCLES * blocks;
}

static void read_scan(kernel_plan *plan, const forest *self) {
    const uint32_t each_byte = 0x01010101;
    uint32_t *words = IR_NEW_ARRAY(self->context, uint32_t, (size_t)self->branches.count * RT_SCAN_BRANCH), *to = words;
    for (const branch *from = self->branches.items; from < IR_END(self->branches); from++) {
        *to++ = (uint32_t)from->column;
        *to++ = (uint32_t)(from->rank ^ 128) * each_byte;
        *to++ = (uint32_t)from->first_leaf * each_byte;
        *to++ = (uint32_t)from->skipped * each_byte;
    }
    double *weights = IR_NEW_ARRAY(self->context, double, self->leaves.count * self->width);
    for (int i = 0; i < self->leaves.count; i++)
        memcpy(weights + i * self->width, self->weights + self->leaves.items[i] * self->width,
               (size_t)self->width * sizeof *weights);
    kernel_read_array(plan, "branches", IR_UINT32, to - words, words);
    kernel_read_array(plan, "leaves", IR_FLOAT64, self->leaves.count * self->width, weights);
    kernel_read_array(plan, "counts", IR_INT64, self->scanned_groups.count, self->scanned_groups.items);
    kernel_read_array(plan, "columns", IR_INT64, self->columns.count, self->columns.items);
    kernel_read_array(plan, "thresholds", IR_INT64, self->thresholds.count, self->thresholds.items);
}

/* A scan needs small trees, and samples enough to fill its vectors. */
static bool takes_scan(kernel_plan *plan, forest *self, int64_t samples) {
    kernel_choice choice = {.subject = KERNEL_ALGORITHM};
    kernel_offer(plan->context, &choice, walk_cycles(self) * (double)samples, "walk");
    if (samples > 1 && !plan->options->optimize_size && list_trees(self)) {
        rank_thresholds(self);
        kernel_offer(plan->context, &choice, scan_cycles(self, samples), "scan");
    }
    kernel_choose(plan, &choice);
    plan->flops = (int64_t)fmin(8 * choice.candidates.items[choice.taken].cost, 1e18);
    return choice.taken;
}

/* Where the number of samples is a range, blocks with fewer than this are walked. */
static int64_t fewest_scanned(const forest *self) {
    int64_t samples = 1;
    while (samples < RT_SCAN_SAMPLES && walk_cycles(self) * (double)samples < scan_cycles(self, samples)) samples++;
    return samples;
}

void forest_select(kernel_plan *plan) {
    const ir_node *node = plan->anchor;
    ir_value *x = ir_input(node, 0), *nodes = ir_input(node, 1), *groups = ir_input(node, 2);
    ir_value *weights = ir_input(node, 3);
    forest self = {plan->context,
                   nodes->data,
                   groups->data,
                   weights->data,
                   groups->type.dims[0].constant,
                   .width = weights->type.dims[1].constant};
    int64_t most = size_high(x->type.dims[0]), targets = ir_int(node, "targets");
    int64_t walked_bytes = node->op->library->scratch_bytes(node), block = RT_SCAN_SAMPLES, walked = 0;
    plan->template_name = "forest";
    plan->element = IR_UNTYPED;
    plan->has_tasks = plan->has_light_tasks = true;
    kernel_read(plan, "x", x, KERNEL_DENSE);
    if (takes_scan(plan, &self, most)) {
        read_scan(plan, &self);
        plan->scratch_bytes = block * (8 * (1 + targets) + RT_FOREST_LANES + self.columns.count / RT_SCAN_COLUMN);
        if (!size_is_constant(x->type.dims[0])) walked = fewest_scanned(&self) - 1;
    } else {
        int64_t room = plan->options->optimize_size ? 1 : plan->options->core->l2_bytes / 4 / walked_bytes;
        walked = block = ir_max(ir_min(ir_min(room, MOST_WALKED_SAMPLES), most / plan->options->threads), 1);
    }
    if (walked) {
        kernel_read(plan, "nodes", nodes, KERNEL_DENSE);
        kernel_read(plan, "groups", groups, KERNEL_DENSE);
        kernel_read(plan, "weights", weights, KERNEL_DENSE);
        plan->scratch_bytes = ir_max(plan->scratch_bytes, walked * walked_bytes);
    }
    kernel_write(plan, "y", 0, KERNEL_DENSE);
    kernel_set_int(plan, "block", block);
    kernel_set_int(plan, "most_walked", walked);
    kernel_set_int(plan, "group_count", self.group_count);
    kernel_set_int(plan, "width", self.width);
}
