/* Several dimensions may be wrong at once, so the search first finds any sizes that work, and then brings each
 * dimension in turn as close to what was asked as it will go. */
#include "driver/shapes/nearest.h"

#include <inttypes.h>
#include <time.h>

enum {
    LARGEST_MULTIPLE = 256, /* networks that halve their input want multiples of a power of two */
    REACH = 64,             /* how far either way sizes are tried one by one */
    SECONDS = 4,
};

typedef struct {
    driver_choices choices;
    driver_trial *works;
    void *user;
    int64_t *sizes;
    clock_t deadline;
} search;

static bool is_late(const search *state) {
    return clock() > state->deadline;
}

static bool try_sizes(const search *state) {
    for (int i = 0; i < state->choices.count; i++)
        if (state->sizes[i] < 1 && state->sizes[i] != state->choices.items[i].size) return false;
    return !is_late(state) && state->works(state->user, state->sizes);
}

/* Batches and channels, which are small, stay as they are while the other dimensions move together. */
static bool is_spatial(int64_t size) {
    return size > 4;
}

static bool try_multiples(const search *state, int64_t multiple, bool upwards) {
    bool differs = false;
    for (int i = 0; i < state->choices.count; i++) {
        int64_t asked = state->choices.items[i].size;
        state->sizes[i] = is_spatial(asked) ? (asked + (upwards ? multiple - 1 : 0)) / multiple * multiple : asked;
        differs |= state->sizes[i] != asked;
    }
    return differs && try_sizes(state);
}

/* Moves one dimension, or with `only` at -1 all the spatial ones. */
static bool try_offset(const search *state, int only, int64_t offset) {
    int moved = 0;
    for (int i = 0; i < state->choices.count; i++) {
        int64_t asked = state->choices.items[i].size;
        bool moves = only < 0 ? is_spatial(asked) : i == only;
        state->sizes[i] = moves ? asked + offset : asked;
        moved += moves;
    }
    return (only >= 0 || moved > 1) && try_sizes(state);
}

static bool find_any(const search *state) {
    for (int64_t multiple = 2; multiple <= LARGEST_MULTIPLE; multiple *= 2)
        if (try_multiples(state, multiple, true) || try_multiples(state, multiple, false)) return true;
    for (int64_t distance = 1; distance <= REACH; distance++)
        for (int only = -1; only < state->choices.count; only++)
            if (try_offset(state, only, distance) || try_offset(state, only, -distance)) return true;
    return false;
}

/* The first size that works for one dimension, going one way from what was asked; or 0. The others stay. */
static int64_t scan(const search *state, int index, int direction) {
    int64_t asked = state->choices.items[index].size, known = state->sizes[index];
    int64_t found = (known - asked) * direction > 0 ? known : 0;
    for (int64_t distance = 1; distance <= REACH && asked + direction * distance != known; distance++) {
        state->sizes[index] = asked + direction * distance;
        if (!try_sizes(state)) continue;
        found = state->sizes[index];
        break;
    }
    state->sizes[index] = known;
    return found;
}

static void refine(const search *state, int index, ir_buffer *text) {
    const driver_choice *choice = &state->choices.items[index];
    int64_t known = state->sizes[index];
    state->sizes[index] = choice->size;
    if (known == choice->size || try_sizes(state)) return;
    state->sizes[index] = known;
    int64_t below = scan(state, index, -1), above = scan(state, index, 1);
    ir_buffer_printf(text, "\n    %s: %" PRId64, choice->label, below ? below : above);
    if (below && above) ir_buffer_printf(text, " or %" PRId64, above);
    ir_buffer_printf(text, ", in place of %" PRId64, choice->size);
}

const char *driver_nearest_sizes(ir_context *context, driver_choices choices, driver_trial *works, void *user) {
    search state = {choices, works, user, IR_NEW_ARRAY(context, int64_t, choices.count),
                    clock() + SECONDS * CLOCKS_PER_SEC};
    if (!find_any(&state)) return "";
    ir_buffer text = {.context = context};
    for (int i = 0; i < choices.count; i++) refine(&state, i, &text);
    return ir_format(context, "\n  %s:%s", is_late(&state) ? "nearby sizes that work" : "the nearest sizes that work",
                     ir_buffer_text(&text));
}
