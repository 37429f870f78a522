/* Offsets in the workspace. Buffers are placed one by one, the largest first, each as low as it fits among those that
 * are live with it. While that ends above the peak of live bytes, the buffer on top is tried earlier. */
#include <stdlib.h>

#include "ir/base/numbers.h"
#include "passes/memory/memory.h"

enum {
    MOST_LIVE = 256,      /* a buffer born while so many are live shares with none, which keeps the work linear */
    RETRY_WORK = 4000000, /* the pairs of buffers that all retries together may look at */
    MOST_RETRIES = 300,
};

typedef struct item {
    kernel_buffer *buffer;
    int64_t bytes, offset; /* the offset is -1 until it is placed */
    int number;
    IR_LIST(struct item *) rivals;
} item;

typedef struct {
    ir_context *context;
    IR_LIST(item *) order;
    int64_t pairs, private_bytes;
} packer;

static int by_birth(const void *left, const void *right) {
    const item *a = left, *b = right;
    int order = ir_compare(a->buffer->first_step, b->buffer->first_step);
    return order ? order : ir_compare(a->number, b->number);
}

static int by_size(const void *left, const void *right) {
    const item *a = *(item *const *)left, *b = *(item *const *)right;
    int order = ir_compare(b->bytes, a->bytes);
    return order ? order : by_birth(a, b);
}

static int by_offset(const void *left, const void *right) {
    return ir_compare((*(item *const *)left)->offset, (*(item *const *)right)->offset);
}

/* `items` are in order of birth. */
static void find_rivals(packer *state, item *items, int count) {
    item *live[MOST_LIVE];
    int live_count = 0;
    for (item *born = items; born < items + count; born++) {
        for (int i = live_count - 1; i >= 0; i--)
            if (live[i]->buffer->last_step < born->buffer->first_step) live[i] = live[--live_count];
        if (live_count == MOST_LIVE) {
            born->buffer->offset = state->private_bytes;
            state->private_bytes += born->bytes;
            continue;
        }
        for (int i = 0; i < live_count; i++) {
            IR_PUSH(state->context, born->rivals, live[i]);
            IR_PUSH(state->context, live[i]->rivals, born);
        }
        state->pairs += live_count + 1;
        live[live_count++] = born;
        IR_PUSH(state->context, state->order, born);
    }
}

static void place(item *placed) {
    if (placed->rivals.count) qsort(placed->rivals.items, (size_t)placed->rivals.count, sizeof(item *), by_offset);
    int64_t offset = 0;
    for (int i = 0; i < placed->rivals.count; i++) {
        const item *rival = placed->rivals.items[i];
        if (rival->offset >= offset + placed->bytes) break;
        if (rival->offset >= 0 && rival->offset + rival->bytes > offset) offset = rival->offset + rival->bytes;
    }
    placed->offset = offset;
}

/* Returns the place in the order of the buffer that ends highest. */
static int place_all(const packer *state) {
    item **order = state->order.items;
    int top = 0;
    for (int i = 0; i < state->order.count; i++) order[i]->offset = -1;
    for (int i = 0; i < state->order.count; i++) {
        place(order[i]);
        if (order[i]->offset + order[i]->bytes > order[top]->offset + order[top]->bytes) top = i;
    }
    return top;
}

/* Returns the bytes of the best layout found, whose offsets it leaves in the buffers. */
static int64_t search(const packer *state, int64_t goal) {
    if (!state->order.count) return 0;
    item **order = state->order.items;
    qsort(order, (size_t)state->order.count, sizeof(item *), by_size);
    int64_t best = INT64_MAX;
    for (int retry = 0; best > goal && retry <= MOST_RETRIES && retry * state->pairs <= RETRY_WORK; retry++) {
        int top = place_all(state);
        item *highest = order[top];
        if (highest->offset + highest->bytes < best) {
            best = highest->offset + highest->bytes;
            for (int i = 0; i < state->order.count; i++)
                order[i]->buffer->offset = state->private_bytes + order[i]->offset;
        }
        memmove(order + 1, order, (size_t)top * sizeof(item *));
        order[0] = highest;
    }
    return best;
}

static void find_peak(memory_plan *plan, const item *items, int count) {
    int64_t *change = IR_NEW_ARRAY(plan->context, int64_t, plan->step_count + 1);
    for (int i = 0; i < count; i++) {
        change[items[i].buffer->first_step] += items[i].bytes;
        change[items[i].buffer->last_step + 1] -= items[i].bytes;
    }
    int64_t live = 0;
    for (int step = 0; step < plan->step_count; step++) {
        live += change[step];
        if (live <= plan->peak_live_bytes) continue;
        plan->peak_live_bytes = live;
        plan->peak_step = step;
    }
}

void memory_pack(memory_plan *plan) {
    item *items = IR_NEW_ARRAY(plan->context, item, plan->buffers.count);
    int count = 0;
    int64_t total = 0;
    for (int i = 0; i < plan->buffers.count; i++) {
        kernel_buffer *buffer = plan->buffers.items[i];
        if (buffer->first_step < 0 || buffer->bytes == 0) continue;
        if (buffer->bytes < 0 || buffer->bytes > INT64_MAX / 2 - total)
            ir_fail(plan->context,
                    "the model needs more working memory than can be addressed\n  give its inputs smaller sizes");
        items[count] = (item){buffer, ir_round_up(buffer->bytes, KERNEL_ALIGNMENT), .number = i};
        total += items[count++].bytes;
    }
    qsort(items, (size_t)count, sizeof *items, by_birth);
    packer state = {.context = plan->context};
    find_rivals(&state, items, count);
    find_peak(plan, items, count);
    plan->workspace_bytes = state.private_bytes + search(&state, plan->peak_live_bytes - state.private_bytes);
}
