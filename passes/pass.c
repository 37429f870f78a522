#include "passes/pass.h"

#include <string.h>
#include <time.h>

#include "ir/text/text.h"
#include "ir/verify.h"
#include "passes/decisions.h"

typedef enum {
    FUNCTION,
    RULES,   /* the phase of rules that has the pass's name */
    BY_FLAG, /* the edit that has its name, if the state has one */
} pass_kind;

typedef struct {
    const char *name;
    pass_kind kind;
    void (*run)(pass_state *state);
    void (*show)(pass_state *state); /* adds to its dump what the graph does not show */
    const char *former_name;         /* in an earlier release */
} pass;

/* clang-format off */
static const pass passes[] = {
    {"type",        .kind = BY_FLAG},
    {"state",       .kind = BY_FLAG},
    {"resolve",     .run = pass_resolve},
    {"last",        .kind = BY_FLAG},
    {"image",       .kind = BY_FLAG},
    {"port-layout", .kind = BY_FLAG},
    {"handover",    .kind = BY_FLAG},
    {"widen",       .run = pass_widen},
    {"stream",      .run = pass_stream},
    {"caches",      .run = pass_caches},
    {"clean",       .run = pass_clean},
    {"hoist",       .run = pass_hoist},
    {"simplify",    .kind = RULES},
    {"quantize",    .kind = BY_FLAG},
    {"layout",      .kind = RULES},
    {"arrange",     .kind = RULES},
    {"lower",       .kind = RULES},
    {"narrow",      .run = pass_narrow},
    {"layers",      .run = pass_layers},
    {"rings",       .run = pass_rings},
    {"call-state",  .run = pass_call_state},
    {"fuse",        .run = pass_fuse},
    {"order",       .run = pass_order},
    {"halve",       .run = pass_halve},
    {"rows",        .kind = BY_FLAG},
    {"select",      .run = pass_select, .show = pass_show_choices},
    {"place",       .run = pass_place},
    {"bands",       .run = pass_bands, .show = pass_show_runs, .former_name = "chain"},
    {"plan",        .run = pass_plan, .show = pass_show_places},
    {"replan",      .kind = BY_FLAG, .show = pass_show_places},
};
/* clang-format on */

const char *pass_name(int index) {
    return index < IR_COUNT(passes) ? passes[index].name : NULL;
}

static bool is_named(const pass *entry, const char *name) {
    return name && (strcmp(entry->name, name) == 0 || (entry->former_name && strcmp(entry->former_name, name) == 0));
}

bool pass_is_named(int index, const char *name) {
    return is_named(&passes[index], name);
}

/* Returns false if the pass has nothing to run. */
static bool do_work(pass_state *state, const pass *entry) {
    switch (entry->kind) {
    case FUNCTION: entry->run(state); return true;
    case RULES: pass_rules(state, entry->name); return true;
    case BY_FLAG: break;
    }
    for (int i = 0; i < state->edits.count; i++) {
        const pass_edit *edit = &state->edits.items[i];
        if (!is_named(entry, edit->pass)) continue;
        edit->run(edit->user);
        return true;
    }
    return false;
}

void pass_run(pass_state *state, int index) {
    const pass *entry = &passes[index];
    clock_t start = state->time ? clock() : 0;
    bool has_run = do_work(state, entry);
    if (has_run && state->time)
        ir_buffer_printf(state->log, "%-11s %7.3f s\n", entry->name, (double)(clock() - start) / CLOCKS_PER_SEC);
    if (is_named(entry, state->dump) || (has_run && state->dump && strcmp(state->dump, "all") == 0)) {
        ir_buffer_printf(state->log, "# after %s\n", entry->name);
        ir_print_graph(state->log, state->model->graph);
        if (entry->show) entry->show(state);
    }
    if (has_run && state->verify) ir_verify(state->model->graph);
}
