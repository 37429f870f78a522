/* Listings of rules and operators. */
#include "passes/rules/set.h"
#include "passes/rules/tools.h"

void rules_list(const rule_set *rules, ir_buffer *out) {
    for (int i = 0; i < rules->rules.count; i++) {
        const rule *listed = &rules->rules.items[i];
        ir_buffer_printf(out, "%s (%s%s%s%s) %s\n", listed->name, listed->phases,
                         listed->is_required ? ", required" : "", listed->is_inexact ? ", inexact" : "",
                         listed->is_enabled ? "" : ", off", listed->location);
        if (listed->doc) ir_buffer_printf(out, "    %s\n", listed->doc);
    }
}

typedef struct {
    const char *function;
    ir_buffer *out;
} listing;

static void run_listing(lua_State *lua, void *argument) {
    const listing *request = argument;
    script_push_core(lua);
    script_run_embedded(lua, "passes/rules/listings.lua", 1);
    lua_getfield(lua, 1, request->function);
    lua_call(lua, 0, 1);
    ir_buffer_append(request->out, lua_tostring(lua, -1));
}

void rules_list_operators(const rule_set *rules, ir_buffer *out) {
    script_protect(rules->sandbox, run_listing, &(listing){"operators", out});
}

void rules_write_annotations(const rule_set *rules, ir_buffer *out) {
    script_protect(rules->sandbox, run_listing, &(listing){"annotations", out});
}
