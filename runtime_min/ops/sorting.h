/* Operators that rank elements: TopK, Unique and NonMaxSuppression, over one heap that needs no stack. */
#pragma once

#include "runtime_min/ops/elements.h"

/* Entries are ordered by key, then by index. */
typedef struct {
    uint64_t key;
    int64_t index;
} rt_entry;

RT_INLINE int rt_entry_before(rt_entry a, rt_entry b) {
    return a.key < b.key || (a.key == b.key && a.index < b.index);
}

/* Puts `entry` in place of heap[at], in a heap that has its last entry in order on top. */
RT_FUNCTION void rt_heap_replace(rt_entry *heap, int64_t count, int64_t at, rt_entry entry) {
    for (int64_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && rt_entry_before(heap[child], heap[child + 1])) child++;
        if (!rt_entry_before(entry, heap[child])) break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

RT_FUNCTION void rt_heap_build(rt_entry *heap, int64_t count) {
    for (int64_t at = count / 2; at-- > 0;) rt_heap_replace(heap, count, at, heap[at]);
}

/* Moves the top to heap[count - 1], and leaves a heap of the rest. */
RT_INLINE void rt_heap_pop(rt_entry *heap, int64_t count) {
    rt_entry top = heap[0];
    rt_heap_replace(heap, count - 1, 0, heap[count - 1]);
    heap[count - 1] = top;
}

RT_FUNCTION void rt_sort(rt_entry *entries, int64_t count) {
    rt_heap_build(entries, count);
    for (; count > 1; count--) rt_heap_pop(entries, count);
}

/* Sorts into `best` the k elements of a line that have the least order keys, after an exclusive or with `flip`. */
RT_FUNCTION void rt_select(rt_tensor x, int64_t first, rt_lines lines, uint64_t flip, rt_entry *best, int64_t k) {
    for (int64_t i = 0; i < lines.length; i++) {
        rt_entry entry = {rt_order_key(&x, first + i * lines.inner) ^ flip, i};
        if (i < k) {
            best[i] = entry;
            if (i == k - 1) rt_heap_build(best, k);
        } else if (entry.key < best[0].key) {
            rt_heap_replace(best, k, 0, entry);
        }
    }
    rt_sort(best, k);
}

/* TopK(x, k; axis, largest, sorted). Scratch: k entries. */
RT_FUNCTION int rt_top_k(const rt_call *call) {
    const rt_tensor *x = &call->inputs[0];
    int axis = (int)rt_int_attribute(call, 0);
    uint64_t flip = rt_int_attribute(call, 1) ? ~(uint64_t)0 : 0;
    rt_lines lines = rt_lines_along(x, axis);
    rt_entry *best = (rt_entry *)call->scratch;
    int64_t k = rt_get_integer(&call->inputs[1], 0), *indices = (int64_t *)call->outputs[1].data;
    if (k < 0 || k > lines.length) return RT_ERROR_VALUE;
    call->outputs[0].dims[axis] = call->outputs[1].dims[axis] = k;
    for (int64_t outer = 0; outer < lines.outer && k > 0; outer++) {
        for (int64_t inner = 0; inner < lines.inner; inner++) {
            int64_t first = outer * lines.length * lines.inner + inner;
            rt_select(*x, first, lines, flip, best, k);
            for (int64_t i = 0; i < k; i++) {
                int64_t at = (outer * k + i) * lines.inner + inner;
                rt_copy_elements(&call->outputs[0], at, x, first + best[i].index * lines.inner, 1);
                indices[at] = best[i].index;
            }
        }
    }
    return RT_OK;
}

/* Gives each slice along the axis its rank among the distinct slices, in lexicographic order, and returns how many
 * of those there are. Each element in turn, from the last, refines the ranks by the elements after it. */
RT_FUNCTION int64_t rt_rank_slices(const rt_tensor *x, rt_lines lines, rt_entry *entries, int64_t *ranks) {
    int64_t distinct = lines.length > 0;
    for (int64_t i = 0; i < lines.length; i++) ranks[i] = 0;
    for (int64_t element = lines.outer * lines.inner; element-- > 0;) {
        int64_t first = element / lines.inner * lines.length * lines.inner + element % lines.inner;
        for (int64_t i = 0; i < lines.length; i++) {
            entries[i].key = rt_order_key(x, first + i * lines.inner);
            entries[i].index = ranks[i] * lines.length + i;
        }
        rt_sort(entries, lines.length);
        distinct = 0;
        for (int64_t i = 0; i < lines.length; i++) {
            distinct += i == 0 || entries[i].key != entries[i - 1].key ||
                        entries[i].index / lines.length != entries[i - 1].index / lines.length;
            ranks[entries[i].index % lines.length] = distinct - 1;
        }
    }
    return distinct;
}

/* Renumbers the groups in order of first appearance. */
RT_FUNCTION void rt_number_by_appearance(int64_t *groups, int64_t count, int64_t *numbers) {
    int64_t next = 0;
    for (int64_t i = 0; i < count; i++) numbers[i] = -1;
    for (int64_t i = 0; i < count; i++) {
        if (numbers[groups[i]] < 0) numbers[groups[i]] = next++;
        groups[i] = numbers[groups[i]];
    }
}

/* aotc.Unique(x; axis, sorted) -> values, indices, inverse, counts. Scratch: an entry for each slice. */
RT_FUNCTION int rt_unique(const rt_call *call) {
    const rt_tensor *x = &call->inputs[0];
    rt_tensor *outputs = call->outputs;
    int axis = (int)rt_int_attribute(call, 0);
    rt_lines lines = rt_lines_along(x, axis);
    int64_t *firsts = (int64_t *)outputs[1].data, *groups = (int64_t *)outputs[2].data;
    int64_t *counts = (int64_t *)outputs[3].data;
    int64_t distinct = rt_rank_slices(x, lines, (rt_entry *)call->scratch, groups);
    if (!rt_int_attribute(call, 1)) rt_number_by_appearance(groups, lines.length, counts);
    outputs[0].dims[axis] = outputs[1].dims[0] = outputs[3].dims[0] = distinct;
    for (int64_t group = 0; group < distinct; group++) counts[group] = 0;
    for (int64_t i = 0; i < lines.length; i++)
        if (counts[groups[i]]++ == 0) firsts[groups[i]] = i;
    for (int64_t outer = 0; outer < lines.outer; outer++)
        for (int64_t group = 0; group < distinct; group++)
            rt_copy_elements(&outputs[0], (outer * distinct + group) * lines.inner, x,
                             (outer * lines.length + firsts[group]) * lines.inner, lines.inner);
    return RT_OK;
}

typedef struct {
    float low[2], high[2];
} rt_box;

/* `numbers` holds two opposite corners, or a centre and two sides. */
RT_FUNCTION rt_box rt_read_box(const float *numbers, int centred) {
    rt_box box;
    for (int i = 0; i < 2; i++) {
        float a = numbers[i], b = numbers[i + 2];
        box.low[i] = centred ? a - b / 2 : a < b ? a : b;
        box.high[i] = centred ? a + b / 2 : a < b ? b : a;
    }
    return box;
}

/* The intersection over the union. */
RT_INLINE float rt_overlap_of(const rt_box *a, const rt_box *b) {
    float shared = 1, area_a = 1, area_b = 1;
    for (int i = 0; i < 2; i++) {
        float low = a->low[i] > b->low[i] ? a->low[i] : b->low[i];
        float high = a->high[i] < b->high[i] ? a->high[i] : b->high[i];
        if (high <= low) return 0;
        shared *= high - low;
        area_a *= a->high[i] - a->low[i];
        area_b *= b->high[i] - b->low[i];
    }
    return shared / (area_a + area_b - shared);
}

RT_INLINE int rt_boxes_overlap(const rt_box *a, const rt_box *b, float threshold) {
    float overlap = rt_overlap_of(a, b);
    return overlap > 0 && overlap > threshold;
}

/* Makes a heap of the boxes that score above the threshold, if there is one, with the best and earliest on top. */
RT_FUNCTION int64_t rt_heap_of_scores(const rt_tensor *scores, int64_t line, const rt_tensor *threshold,
                                      rt_entry *heap) {
    int64_t length = scores->dims[2], count = 0;
    const float *numbers = (const float *)scores->data + line * length;
    float least = threshold ? *(const float *)threshold->data : 0;
    for (int64_t i = 0; i < length; i++) {
        if (threshold && !(numbers[i] > least)) continue;
        heap[count].key = rt_order_key(scores, line * length + i);
        heap[count++].index = -i;
    }
    rt_heap_build(heap, count);
    return count;
}

/* The boxes that have been kept, in lists by the strip where they start on the first axis. A strip is wider than any
 * box, so a box can overlap only those of its own strip and the two beside it. Far strips share their lists. */
enum { RT_STRIP_LISTS = 128 };

typedef struct {
    rt_box box;
    int64_t earlier; /* in its list, or -1 */
} rt_kept_box;

typedef struct {
    rt_kept_box *kept;
    int64_t count, latest[RT_STRIP_LISTS];
    double scale; /* strips to a unit; 0 for one strip */
} rt_strips;

/* A box that is not finite overlaps none, so it needs no room. */
RT_FUNCTION double rt_strip_scale(const float *boxes, int centred, const rt_entry *entries, int64_t count) {
    double widest = 0;
    for (int64_t i = 0; i < count; i++) {
        rt_box box = rt_read_box(boxes - entries[i].index * 4, centred);
        double width = (double)box.high[0] - box.low[0];
        if (width > widest && width < 1e39) widest = width;
    }
    return widest > 0 ? 0.99 / widest : 0;
}

/* Keeps a box unless it overlaps one that was kept, and returns whether it did. */
RT_FUNCTION int rt_keep_if_apart(rt_strips *strips, const rt_box *box, float overlap) {
    double place = box->low[0] * strips->scale;
    int64_t strip = place > -1e12 && place < 1e12 ? (int64_t)(place + 2e12) : 1;
    for (int64_t beside = strip - 1; beside <= strip + 1; beside++)
        for (int64_t rival = strips->latest[beside % RT_STRIP_LISTS]; rival >= 0; rival = strips->kept[rival].earlier)
            if (rt_boxes_overlap(box, &strips->kept[rival].box, overlap)) return 0;
    strips->kept[strips->count].box = *box;
    strips->kept[strips->count].earlier = strips->latest[strip % RT_STRIP_LISTS];
    strips->latest[strip % RT_STRIP_LISTS] = strips->count++;
    return 1;
}

/* NonMaxSuppression(boxes, scores, limit?, iou_threshold?, score_threshold?; center_point_box).
 * Scratch: an entry and an rt_kept_box for each box. */
RT_FUNCTION int rt_non_max_suppression(const rt_call *call) {
    const rt_tensor *scores = &call->inputs[1];
    int64_t classes = scores->dims[1], length = scores->dims[2], found = 0;
    int64_t limit = rt_optional_input(call, 2) ? rt_get_integer(&call->inputs[2], 0) : 0;
    float overlap = rt_optional_input(call, 3) ? *(const float *)call->inputs[3].data : 0;
    int64_t *result = (int64_t *)call->outputs[0].data;
    rt_entry *heap = (rt_entry *)call->scratch;
    int centred = rt_int_attribute(call, 0) != 0;
    if (overlap < 0 || overlap > 1) return RT_ERROR_VALUE;
    for (int64_t line = 0; line < scores->dims[0] * classes && length > 0; line++) {
        const float *boxes = (const float *)call->inputs[0].data + line / classes * length * 4;
        int64_t count = rt_heap_of_scores(scores, line, rt_optional_input(call, 4), heap);
        if (!count) continue;
        rt_strips strips;
        strips.kept = (rt_kept_box *)(void *)(heap + length), strips.count = 0;
        strips.scale = limit > RT_STRIP_LISTS ? rt_strip_scale(boxes, centred, heap, count) : 0;
        for (int i = 0; i < RT_STRIP_LISTS; i++) strips.latest[i] = -1;
        for (; count > 0 && strips.count < limit; rt_heap_pop(heap, count--)) {
            int64_t index = -heap[0].index;
            rt_box box = rt_read_box(boxes + index * 4, centred);
            if (!rt_keep_if_apart(&strips, &box, overlap)) continue;
            result[3 * found] = line / classes;
            result[3 * found + 1] = line % classes;
            result[3 * found++ + 2] = index;
        }
    }
    call->outputs[0].dims[0] = found;
    return RT_OK;
}
