/* vec_pairs_dot leaves each pair of a quad's products in 16 bits, and widening those costs as much again. But the
 * weights are known, so quads can be picked whose pairs cannot overflow when added, whatever the input. Such a bundle
 * is widened once. Each panel has its own order of quads: first its bundles, and then the quads that go alone. */
#include "kernels/kinds/integer_bundles.h"

enum {
    QUAD = 4,
    PAIRS = KERNEL_PANEL * QUAD / 2,
    ROOM = INT16_MAX / UINT8_MAX, /* for the weights of either sign that go into one sum */
    LARGEST_BUNDLE = 4,
    MOST_TRIED = 96, /* quads that a bundle looks at, which keeps the order close to that of memory */
};

/* For each pair, the sum of its positive weights, and that of its negative ones' magnitudes. */
typedef struct {
    int16_t sums[PAIRS][2];
} load;

/* Returns whether it still has room. */
static bool add_quad(load *total, const int8_t *quad) {
    bool fits = true;
    for (int i = 0; i < 2 * PAIRS; i++) {
        int16_t *sum = &total->sums[i / 2][quad[i] < 0];
        *sum = (int16_t)(*sum + (quad[i] < 0 ? -quad[i] : quad[i]));
        fits &= *sum <= ROOM;
    }
    return fits;
}

/* Moves quads that fit with order[first] to the places after it. False if there are too few. */
static bool fill_bundle(const int8_t *panel, uint16_t *order, int64_t first, int64_t end, int size) {
    load total = {0};
    int64_t filled = first;
    for (int64_t next = first; next < ir_min(end, first + MOST_TRIED) && filled < first + size; next++) {
        load larger = total;
        uint16_t k = order[next];
        if (!add_quad(&larger, panel + (int64_t)k * KERNEL_PANEL)) continue;
        total = larger;
        memmove(order + filled + 1, order + filled, (size_t)(next - filled) * sizeof *order);
        order[filled++] = k;
    }
    return filled == first + size;
}

/* Fills in each quad's place along the depth, and returns the number of bundles. */
static int64_t order_panel(const int8_t *panel, uint16_t *order, int64_t quads, int size) {
    int64_t first = 0;
    for (int64_t i = 0; i < quads; i++) order[i] = (uint16_t)(i * QUAD);
    for (int64_t end = quads; first + size <= end;) {
        if (fill_bundle(panel, order, first, end, size)) {
            first += size;
            continue;
        }
        uint16_t alone = order[first];
        memmove(order + first, order + first + 1, (size_t)(--end - first) * sizeof *order);
        order[end] = alone;
    }
    return first / size;
}

typedef struct {
    int size;
    int64_t count; /* that every panel has */
    uint16_t *orders;
    double cost; /* in multiplying instructions for each quad */
} bundling;

static bundling bundle(ir_context *context, const int8_t *panels, int64_t count, int64_t quads, int size) {
    bundling made = {size, quads, .orders = IR_NEW_ARRAY(context, uint16_t, count * quads)};
    for (int64_t i = 0; i < count; i++)
        made.count = ir_min(
            made.count, order_panel(panels + i * quads * QUAD * KERNEL_PANEL, made.orders + i * quads, quads, size));
    made.cost = 2 - (double)(made.count * (size - 1)) / (double)quads;
    return made;
}

static bool cannot_saturate(const int8_t *panels, int64_t quads) {
    for (int64_t i = 0; i < quads; i++)
        if (!add_quad(&(load){0}, panels + i * QUAD * KERNEL_PANEL)) return false;
    return true;
}

void integer_bundles_select(kernel_plan *plan, const int8_t *panels, int64_t count, int64_t depth) {
    const kernel_targets *targets = &plan->options->targets;
    bool has_words = false;
    for (int i = 0; i < targets->count; i++) has_words |= targets->items[i]->dot.has_pairs;
    int64_t quads = depth / QUAD;
    if (!has_words || quads < LARGEST_BUNDLE || depth > UINT16_MAX || !cannot_saturate(panels, count * quads)) return;
    bundling ways[LARGEST_BUNDLE + 1] = {0};
    kernel_choice choice = {.subject = KERNEL_PACKING};
    kernel_offer(plan->context, &choice, plan->options->optimize_size ? 0 : 3, "panels");
    for (int size = 2; size <= LARGEST_BUNDLE; size++) {
        bundling *way = &ways[choice.candidates.count];
        *way = bundle(plan->context, panels, count, quads, size);
        kernel_offer(plan->context, &choice, way->cost, "bundles_%d", size);
    }
    const bundling *taken = &ways[kernel_choose(plan, &choice)];
    if (!taken->size) return;
    kernel_read_array(plan, "orders", IR_UINT16, count * quads, taken->orders);
    const int64_t fields[] = {taken->size, taken->count};
    for (int i = 0; i < targets->count; i++)
        kernel_set_for(plan, targets->items[i],
                       ir_ints_attribute(plan->context, "bundles",
                                         targets->items[i]->dot.has_pairs ? IR_COUNT(fields) : 0, fields));
}
