#include "kernels/choice.h"

#include <string.h>

#include "ir/base/map.h"

const char *kernel_subject_name(int subject) {
    static const char *const names[] = {"algorithm", "packing", "tile", "taps", "band", "runs", "block"};
    return subject < IR_COUNT(names) ? names[subject] : NULL;
}

int kernel_subject_named(const char *name) {
    for (int i = 0; kernel_subject_name(i); i++)
        if (strcmp(kernel_subject_name(i), name) == 0) return i;
    return -1;
}

void kernel_force_weakly(ir_context *context, kernel_options *options, kernel_forces forces) {
    kernel_options before = *options;
    options->forces.items = NULL, options->forces.count = options->forces.capacity = 0;
    for (int i = 0; i < forces.count; i++) IR_PUSH(context, options->forces, forces.items[i]);
    for (int i = 0; i < before.forces.count; i++) IR_PUSH(context, options->forces, before.forces.items[i]);
}

const char *kernel_candidate_name(ir_context *context, const kernel_choice *choice, int place) {
    return ir_format(context, "%s%s%s", choice->candidates.items[place].name, choice->target ? "@" : "",
                     choice->target ? choice->target->name : "");
}

void kernel_offer(ir_context *context, kernel_choice *choice, double cost, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *name = ir_format_list(context, format, arguments);
    va_end(arguments);
    IR_PUSH(context, choice->candidates, (kernel_candidate){name, cost});
}

/* A name's family is its first word: "winograd" stands for each "winograd_...". After @ may come one target. */
static bool is_called(const kernel_choice *choice, int place, const char *family) {
    const char *name = choice->candidates.items[place].name;
    size_t length = strcspn(family, "@");
    if (family[length] && !(choice->target && strcmp(choice->target->name, family + length + 1) == 0)) return false;
    return strncmp(name, family, length) == 0 && (!name[length] || name[length] == '_');
}

/* Of those in a family, or with NULL of all; -1 if there is none. */
static int cheapest(const kernel_choice *choice, const char *family) {
    const kernel_candidate *items = choice->candidates.items;
    int best = -1;
    for (int i = 0; i < choice->candidates.count; i++)
        if ((!family || is_called(choice, i, family)) && (best < 0 || items[i].cost < items[best].cost)) best = i;
    return best;
}

/* One draw in four is left to the costs, so that a family with many members does not crowd out the rest. */
static int drawn(const kernel_options *options, const char *node, const kernel_choice *choice) {
    uint64_t hash =
        ir_hash((uint64_t)options->choice_seed * 8 + choice->subject, node ? node : "", node ? strlen(node) : 0);
    hash = ir_hash(0, &hash, sizeof hash) >> 16;
    return hash % 4 ? (int)(hash / 4 % (uint64_t)choice->candidates.count) : cheapest(choice, NULL);
}

int kernel_decide(const kernel_options *options, const char *node, kernel_choice *choice) {
    choice->taken = options->choice_seed ? drawn(options, node, choice) : cheapest(choice, NULL);
    for (int i = 0; i < options->forces.count; i++) {
        kernel_force *force = &options->forces.items[i];
        bool applies = force->subject == (int)choice->subject && (!force->node || (node && !strcmp(force->node, node)));
        int forced = applies ? cheapest(choice, force->candidate) : -1;
        if (forced >= 0) choice->taken = forced, force->is_used = true;
    }
    return choice->taken;
}
