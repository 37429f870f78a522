#include "ir/ops/trees.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "ir/base/map.h"
#include "ir/base/numbers.h"
#include "ir/infer.h"
#include "runtime_min/ops/forest.h"

typedef enum { MODE_LEQ, MODE_LT, MODE_GTE, MODE_GT, MODE_EQ, MODE_NEQ, MODE_LEAF } tree_mode;

static const char *const mode_names[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                         "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};

/* There may be millions, so it is small. Counts of nodes, features and targets all fit an int. */
typedef struct tree_node {
    struct tree_node *children[2]; /* if true, if false */
    uint32_t place;                /* a branch's first child in the table; a leaf's row of weights */
    int parent_count;              /* of those not yet put in order */
    int depth;                     /* the most steps to a leaf */
    int first_target, last_target; /* of the weights at and below it; without any, first > last */
    uint8_t mode;
    bool is_true_for_nan;
} tree_node;

/* A node's tree's identifier and its own, and its place in the lists. */
typedef struct {
    int64_t name[2];
    int index;
} node_name;

typedef struct {
    ir_context *context;
    const ir_node *source;
    int count;
    tree_node *nodes;
    node_name *names; /* sorted */
    const int64_t *trees, *features;
    const double *thresholds;
    IR_LIST(tree_node *) roots;
    IR_LIST(int64_t) table;
    int64_t targets, width, row_count;
} forest;

static int list_length(const forest *self, const char *name) {
    const ir_attribute *list = ir_find_attribute(self->source, name);
    return list ? list->count : 0;
}

static const ir_attribute *list_of(const forest *self, const char *name, int count) {
    static const ir_attribute empty;
    if (list_length(self, name) != count)
        ir_node_fail(self->context, self->source, "the list of %s has %d entries, but needs %d", name,
                     list_length(self, name), count);
    return count ? ir_find_attribute(self->source, name) : &empty;
}

static int compare_names(const void *left, const void *right) {
    const int64_t *a = ((const node_name *)left)->name, *b = ((const node_name *)right)->name;
    return a[0] != b[0] ? ir_compare(a[0], b[0]) : ir_compare(a[1], b[1]);
}

static tree_node *named_node(const forest *self, int64_t tree, int64_t identifier) {
    const node_name sought = {.name = {tree, identifier}};
    const node_name *found = bsearch(&sought, self->names, (size_t)self->count, sizeof sought, compare_names);
    if (!found) ir_node_fail(self->context, self->source, "tree %" PRId64 " has no node %" PRId64, tree, identifier);
    return &self->nodes[found->index];
}

static void sort_names(forest *self) {
    const int64_t *identifiers = list_of(self, "nodes", self->count)->ints;
    self->trees = list_of(self, "trees", self->count)->ints;
    self->names = IR_NEW_ARRAY(self->context, node_name, self->count);
    bool is_sorted = true;
    for (int i = 0; i < self->count; i++) {
        self->names[i] = (node_name){{self->trees[i], identifiers[i]}, i};
        is_sorted &= !i || compare_names(&self->names[i - 1], &self->names[i]) < 0;
    }
    if (is_sorted) return;
    qsort(self->names, (size_t)self->count, sizeof *self->names, compare_names);
    for (const node_name *node = self->names + 1; node < self->names + self->count; node++)
        if (compare_names(node - 1, node) == 0)
            ir_node_fail(self->context, self->source, "tree %" PRId64 " has two nodes %" PRId64, node->name[0],
                         node->name[1]);
}

static tree_mode mode_named(const forest *self, const char *name) {
    for (int mode = 0; mode < IR_COUNT(mode_names); mode++)
        if (strcmp(name, mode_names[mode]) == 0) return (tree_mode)mode;
    ir_node_fail(self->context, self->source, "the node mode \"%s\" is not supported", name);
}

static void read_nodes(forest *self) {
    const char *const *modes = list_of(self, "modes", self->count)->strings;
    for (int i = 0; i < self->count; i++) {
        tree_node *node = &self->nodes[i];
        *node = (tree_node){.mode = (uint8_t)mode_named(self, modes[i]), .first_target = INT_MAX, .last_target = -1};
        if (node->mode == MODE_LEAF) node->place = (uint32_t)self->row_count++;
    }
}

static void read_branches(forest *self) {
    const int64_t *children[] = {list_of(self, "if_true", self->count)->ints,
                                 list_of(self, "if_false", self->count)->ints};
    const int64_t *features = self->features = list_of(self, "features", self->count)->ints;
    self->thresholds = list_of(self, "thresholds", self->count)->floats;
    const int64_t *nan_tracks =
        list_length(self, "true_for_nan") ? list_of(self, "true_for_nan", self->count)->ints : NULL;
    int64_t feature_count = ir_input_type(self->source, 0)->dims[1].constant;
    for (int i = 0; i < self->count; i++) {
        tree_node *node = &self->nodes[i];
        if (node->mode == MODE_LEAF) continue;
        if (features[i] < 0 || features[i] >= feature_count)
            ir_shape_conflict(self->context, self->source, "a tree reads feature %" PRId64 " of %" PRId64, features[i],
                              feature_count);
        if (isnan(self->thresholds[i])) ir_node_fail(self->context, self->source, "a threshold is NaN");
        node->is_true_for_nan = node->mode == MODE_NEQ || (nan_tracks && nan_tracks[i]);
        for (int side = 0; side < 2; side++) {
            node->children[side] = named_node(self, self->trees[i], children[side][i]);
            node->children[side]->parent_count++;
        }
    }
}

/* Unless they are listed, the roots are the first node of each tree. */
static void read_roots(forest *self) {
    const ir_attribute *listed = ir_find_attribute(self->source, "roots");
    for (int i = 0; listed && i < listed->count; i++)
        IR_PUSH(self->context, self->roots, named_node(self, 0, listed->ints[i]));
    ir_map seen = {.context = self->context};
    for (tree_node *node = self->nodes; !listed && node < self->nodes + self->count; node++) {
        void **slot = ir_map_slot(&seen, &self->trees[node - self->nodes], sizeof *self->trees);
        if (!*slot) IR_PUSH(self->context, self->roots, node);
        *slot = node;
    }
}

static void cover_targets(tree_node *node, int first, int last) {
    if (first < node->first_target) node->first_target = first;
    if (last > node->last_target) node->last_target = last;
}

/* The leaf of each weight, or NULL for one that is given to a branch. */
static tree_node **read_weighted_leaves(forest *self, int count) {
    const int64_t *trees = list_of(self, "weight_trees", count)->ints,
                  *nodes = list_of(self, "weight_nodes", count)->ints;
    const int64_t *targets = list_of(self, "weight_targets", count)->ints;
    tree_node **leaves = IR_NEW_ARRAY(self->context, tree_node *, count);
    for (int i = 0; i < count; i++) {
        if (targets[i] < 0 || targets[i] >= self->targets)
            ir_node_fail(self->context, self->source, "a weight is for target %" PRId64 " of %" PRId64, targets[i],
                         self->targets);
        tree_node *node = named_node(self, trees[i], nodes[i]);
        if (node->mode != MODE_LEAF) continue;
        cover_targets(node, (int)targets[i], (int)targets[i]);
        leaves[i] = node;
    }
    return leaves;
}

/* A test for equality is two comparisons. */
static int steps_of(const tree_node *node) {
    return node->mode == MODE_EQ || node->mode == MODE_NEQ ? 2 : 1;
}

/* Hands depths and targets up from the leaves, and refuses a cycle. */
static void measure(forest *self) {
    tree_node **order = IR_NEW_ARRAY(self->context, tree_node *, self->count);
    int count = 0;
    for (int i = 0; i < self->count; i++)
        if (!self->nodes[i].parent_count) order[count++] = &self->nodes[i];
    for (int i = 0; i < count; i++)
        for (int side = 0; side < 2 && order[i]->mode != MODE_LEAF; side++)
            if (!--order[i]->children[side]->parent_count) order[count++] = order[i]->children[side];
    if (count < self->count) ir_node_fail(self->context, self->source, "a tree has a cycle");
    while (count--) {
        tree_node *node = order[count];
        for (int side = 0; side < 2 && node->mode != MODE_LEAF; side++) {
            const tree_node *child = node->children[side];
            if (child->depth + steps_of(node) > node->depth) node->depth = child->depth + steps_of(node);
            cover_targets(node, child->first_target, child->last_target);
        }
    }
    ir_release(self->context, (void *)order, (size_t)self->count * sizeof(tree_node *));
}

/* Boosted trees serve one target each, and then a leaf needs only one weight. */
static void choose_width(forest *self) {
    self->width = 1;
    for (int i = 0; i < self->roots.count; i++)
        if (self->roots.items[i]->first_target < self->roots.items[i]->last_target) self->width = self->targets;
    for (int i = 0; i < self->roots.count; i++)
        if (self->width > 1 || self->roots.items[i]->last_target < 0) self->roots.items[i]->first_target = 0;
}

static ir_value *weight_table(const forest *self, tree_node *const *leaves, int count) {
    enum { MOST_WEIGHTS = 1 << 27 };
    if (self->width > MOST_WEIGHTS / self->row_count)
        ir_node_fail(self->context, self->source, "has too many leaves and targets");
    const double *given = list_of(self, "weights", count)->floats;
    const int64_t *targets = list_of(self, "weight_targets", count)->ints;
    bool takes_max = ir_int(self->source, "takes_max");
    double *weights = IR_NEW_ARRAY(self->context, double, self->row_count * self->width);
    for (int64_t i = 0; takes_max && i < self->row_count * self->width; i++) weights[i] = -DBL_MAX;
    for (int i = 0; i < count; i++) {
        if (!leaves[i]) continue;
        double *weight = &weights[leaves[i]->place * self->width + (self->width > 1 ? targets[i] : 0)];
        *weight = takes_max ? fmax(*weight, given[i]) : *weight + given[i];
    }
    ir_type type = ir_type_of(IR_FLOAT64, 2, (int64_t[]){self->row_count, self->width});
    return ir_constant(self->context, &type, weights);
}

static uint32_t reserve(forest *self, int count) {
    for (int i = 0; i < 2 * count; i++) IR_PUSH(self->context, self->table, 0);
    return (uint32_t)(self->table.count / 2 - count);
}

static void write_entry(forest *self, int64_t place, int64_t key, int64_t feature_key, int64_t first_child) {
    self->table.items[2 * place] = key;
    self->table.items[2 * place + 1] = feature_key << 32 | first_child;
}

/* Whether the features that are high enough for the second child make the condition true. */
static bool is_true_above(const tree_node *node) {
    return node->mode == MODE_GTE || node->mode == MODE_GT;
}

static int64_t key_of(const forest *self, const tree_node *node) {
    return rt_forest_key(self->thresholds[node - self->nodes]);
}

static int64_t feature_key_of(const forest *self, const tree_node *node, bool is_nan_low) {
    return 2 * self->features[node - self->nodes] + is_nan_low;
}

/* An entry only points to its children, so a node with several parents is written once under each. */
static void write_node(forest *self, int64_t place, const tree_node *node) {
    if (node->mode == MODE_LEAF) {
        write_entry(self, place, INT64_MAX - node->place, 0, place);
        return;
    }
    bool is_strict = node->mode != MODE_LEQ && node->mode != MODE_GT;
    bool is_nan_low = node->mode != MODE_EQ && node->is_true_for_nan != is_true_above(node);
    write_entry(self, place, key_of(self, node) - is_strict, feature_key_of(self, node, is_nan_low), node->place);
}

/* Equality sends what lies below the key to the first place, and tests the rest again in the second. NaN
 * counts as equal by being high in the first test and low in the second. */
static void write_children(forest *self, const tree_node *node) {
    if (steps_of(node) == 1) {
        for (int side = 0; side < 2; side++)
            write_node(self, node->place + (side != is_true_above(node)), node->children[side]);
        return;
    }
    const tree_node *equal = node->children[node->mode == MODE_NEQ], *unequal = node->children[node->mode == MODE_EQ];
    write_node(self, node->place, unequal);
    write_entry(self, node->place + 1, key_of(self, node), feature_key_of(self, node, node->is_true_for_nan),
                node->place + 2);
    write_node(self, node->place + 2, equal);
    write_node(self, node->place + 3, unequal);
}

static int compare_roots(const void *left, const void *right) {
    const tree_node *a = *(tree_node *const *)left, *b = *(tree_node *const *)right;
    if (a->first_target != b->first_target) return a->first_target < b->first_target ? -1 : 1;
    if (a->depth != b->depth) return a->depth > b->depth ? -1 : 1;
    return (a > b) - (a < b); /* their order in the model */
}

/* Trees of one target and of like depth share a group. A lane that is left over has the table's first entry. */
static ir_value *group_table(forest *self) {
    IR_LIST(int64_t) groups = {0};
    if (self->roots.count)
        qsort((void *)self->roots.items, (size_t)self->roots.count, sizeof(tree_node *), compare_roots);
    for (int next = 0; next < self->roots.count;) {
        const tree_node *deepest = self->roots.items[next];
        IR_PUSH(self->context, groups, deepest->depth);
        IR_PUSH(self->context, groups, deepest->first_target);
        for (int lane = 0; lane < RT_FOREST_LANES; lane++) {
            bool joins = next < self->roots.count && self->roots.items[next]->first_target == deepest->first_target;
            int64_t place = joins ? reserve(self, 1) : 0;
            if (joins) write_node(self, place, self->roots.items[next++]);
            IR_PUSH(self->context, groups, place);
        }
    }
    ir_type type = ir_type_of(IR_INT64, 2, (int64_t[]){groups.count / RT_FOREST_GROUP, RT_FOREST_GROUP});
    return ir_constant(self->context, &type, groups.count ? groups.items : self->table.items);
}

/* The table starts with room for trees without tests for equality, since a list that grows leaves its copies. */
static void write_branches(forest *self) {
    self->table.capacity = (int)ir_min(2 * ((int64_t)self->count + 1), INT_MAX / 2);
    self->table.items = IR_NEW_ARRAY(self->context, int64_t, self->table.capacity);
    write_entry(self, reserve(self, 1), INT64_MAX, 0, 0);
    tree_node *end = self->nodes + self->count;
    for (tree_node *node = self->nodes; node < end; node++)
        if (node->mode != MODE_LEAF) node->place = reserve(self, 2 * steps_of(node));
    for (tree_node *node = self->nodes; node < end; node++)
        if (node->mode != MODE_LEAF) write_children(self, node);
}

ir_value *ir_build_forest(ir_builder *builder, ir_node *trees) {
    ir_context *context = builder->context;
    forest self = {.context = context, .source = trees, .row_count = 1};
    self.targets = ir_int(trees, "targets");
    self.count = list_length(&self, "modes");
    self.nodes = IR_NEW_ARRAY(context, tree_node, self.count);
    read_nodes(&self);
    sort_names(&self);
    read_branches(&self);
    read_roots(&self);
    int weight_count = list_length(&self, "weights");
    tree_node **leaves = read_weighted_leaves(&self, weight_count);
    ir_release(context, self.names, (size_t)self.count * sizeof *self.names);
    measure(&self);
    choose_width(&self);
    write_branches(&self);

    ir_value *groups = group_table(&self), *weights = weight_table(&self, leaves, weight_count);
    ir_release(context, self.nodes, (size_t)self.count * sizeof(tree_node));
    ir_type type = ir_type_of(IR_INT64, 2, (int64_t[]){self.table.count / 2, 2});
    ir_value *inputs[] = {ir_input(trees, 0), ir_constant(context, &type, self.table.items), groups, weights};
    ir_attribute attributes[] = {ir_int_attribute(context, "targets", self.targets),
                                 ir_int_attribute(context, "takes_max", ir_int(trees, "takes_max"))};
    return ir_build(builder, "aotc.Forest", IR_COUNT(inputs), inputs, IR_COUNT(attributes), attributes);
}
