#include "passes/pass.h"

#include <string.h>
#include <time.h>

#include "ir/text/text.h"
#include "ir/verify.h"

typedef enum {
    FUNCTION,
    RULES,   /* the phase of rules that has the pass's name */
    BY_FLAG, /* the edit that has its name, if the state has one */
} pass_kind;

typedef struct {
    const char *name;
    pass_kind kind;
    void (*run)(pass_state *state);
} pass;

/* clang-format off */
static const pass passes[] = {
    {"type",        BY_FLAG,  NULL},
    {"state",       BY_FLAG,  NULL},
    {"resolve",     FUNCTION, pass_resolve},
    {"image",       BY_FLAG,  NULL},
    {"port-layout", BY_FLAG,  NULL},
    {"handover",    BY_FLAG,  NULL},
    {"widen",       FUNCTION, pass_widen},
    {"clean",       FUNCTION, pass_clean},
    {"hoist",       FUNCTION, pass_hoist},
    {"simplify",    RULES,    NULL},
    {"quantize",    BY_FLAG,  NULL},
    {"layout",      RULES,    NULL},
    {"arrange",     RULES,    NULL},
    {"lower",       RULES,    NULL},
    {"narrow",      FUNCTION, pass_narrow},
    {"fuse",        FUNCTION, pass_fuse},
    {"order",       FUNCTION, pass_order},
    {"select",      FUNCTION, pass_select},
    {"chain",       FUNCTION, pass_chain},
    {"plan",        FUNCTION, pass_plan},
};
/* clang-format on */

const char *pass_name(int index) {
    return index < IR_COUNT(passes) ? passes[index].name : NULL;
}

static bool is_named(const pass *entry, const char *name) {
    return name && strcmp(entry->name, name) == 0;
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
    }
    if (has_run && state->verify) ir_verify(state->model->graph);
}
