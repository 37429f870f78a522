#include "passes/pass.h"

#include <string.h>
#include <time.h>

#include "ir/text/text.h"
#include "ir/verify.h"

/* A function, or else the phase of rules that has the pass's name. */
typedef struct {
    const char *name;
    void (*run)(pass_state *state);
} pass;

static const pass passes[] = {
    {"resolve", pass_resolve}, {"widen", pass_widen}, {"clean", pass_clean}, {"hoist", pass_hoist},
    {"simplify", NULL},        {"layout", NULL},      {"arrange", NULL},     {"lower", NULL},
    {"narrow", pass_narrow},   {"fuse", pass_fuse},   {"order", pass_order}, {"select", pass_select},
    {"chain", pass_chain},     {"plan", pass_plan},
};

const char *pass_name(int index) {
    return index < IR_COUNT(passes) ? passes[index].name : NULL;
}

static bool is_named(const pass *entry, const char *name) {
    return name && strcmp(entry->name, name) == 0;
}

static void run_pass(pass_state *state, const pass *entry) {
    clock_t start = state->time ? clock() : 0;
    if (entry->run)
        entry->run(state);
    else
        pass_rules(state, entry->name);
    if (state->time)
        ir_buffer_printf(state->log, "%-10s %8.3f s\n", entry->name, (double)(clock() - start) / CLOCKS_PER_SEC);
    if (is_named(entry, state->dump) || (state->dump && strcmp(state->dump, "all") == 0)) {
        ir_buffer_printf(state->log, "# after %s\n", entry->name);
        ir_print_graph(state->log, state->model->graph);
    }
    if (state->verify) ir_verify(state->model->graph);
}

void pass_run(pass_state *state, const char *first, const char *last) {
    bool is_running = !first;
    for (const pass *entry = passes; entry < passes + IR_COUNT(passes); entry++) {
        is_running = is_running || is_named(entry, first);
        if (is_running) run_pass(state, entry);
        if (is_named(entry, last)) return;
    }
}
