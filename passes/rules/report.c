/* What a compilation says about its rules: how often each fired, and for --explain where, and why not elsewhere. */
#include "passes/rules/set.h"

enum { MOST_PLACES = 20, MOST_MISSES = 5 };

/* Sweeps come by a node many times, and it keeps the nearest of its misses. */
void rules_record(rule_set *rules, const ir_node *root, int progress, const char *reason) {
    const char *place = rule_node_text(rules->context, root);
    rule_event *event = ir_map_get(&rules->misses, place);
    if (event && reason && (!event->reason || event->progress > progress)) return;
    if (!event || !event->reason) {
        event = IR_NEW(rules->context, rule_event);
        IR_PUSH(rules->context, rules->events, event);
        ir_map_set(&rules->misses, place, event);
    }
    *event = (rule_event){place, reason, progress};
}

static bool is_named_work(const ir_node *node) {
    return node->origin.name && node->origin.op && !ir_has_class(node, IR_CLASS_VIEW);
}

void rules_record_deed(rule_set *rules, const rule_rewrite *rewrite) {
    const rule_match *match = rewrite->match;
    const ir_node *root = match->roots.items[0], *last = rewrite->new_values.items[0]->producer;
    rule_deed deed = {match->rule->name, .heir = last ? last->origin : (ir_origin){0}};
    for (int i = 0; i < match->nodes.count; i++) {
        const ir_node *node = match->nodes.items[i];
        if (!node->graph && is_named_work(node)) IR_PUSH(rules->context, deed.replaced, node->origin);
    }
    if (!deed.replaced.count && root->origin.name && root->origin.op)
        IR_PUSH(rules->context, deed.replaced, root->origin);
    for (int i = rewrite->built.count - 1; i >= 0; i--)
        if (rewrite->built.items[i]->graph && is_named_work(rewrite->built.items[i]))
            deed.heir = rewrite->built.items[i]->origin;
    IR_PUSH(rules->context, rules->deeds, deed);
}

const rule_deed *rules_deed(const rule_set *rules, int index) {
    return index < rules->deeds.count ? &rules->deeds.items[index] : NULL;
}

static const char *times(ir_context *context, int count) {
    return count == 1 ? "once" : ir_format(context, "%d times", count);
}

static void list_places(const rule_set *rules, ir_buffer *log) {
    int count = 0;
    for (int i = 0; i < rules->events.count; i++)
        if (!rules->events.items[i]->reason && count++ < MOST_PLACES)
            ir_buffer_printf(log, "  at %s\n", rules->events.items[i]->place);
    if (count > MOST_PLACES) ir_buffer_printf(log, "  and %d more\n", count - MOST_PLACES);
}

/* Returns how many there are in all. */
static int list_nearest_misses(const rule_set *rules, ir_buffer *log) {
    const rule_event *nearest[MOST_MISSES + 1];
    int count = 0;
    for (int i = 0; i < rules->events.count; i++) {
        const rule_event *event = rules->events.items[i];
        if (!event->reason) continue;
        int at = count < MOST_MISSES ? count : MOST_MISSES;
        for (; at > 0 && nearest[at - 1]->progress < event->progress; at--) nearest[at] = nearest[at - 1];
        nearest[at] = event;
        count++;
    }
    if (count) ir_buffer_append(log, "its nearest misses:\n");
    for (int i = 0; i < count && i < MOST_MISSES; i++)
        ir_buffer_printf(log, "  at %s: %s\n", nearest[i]->place, nearest[i]->reason);
    if (count > MOST_MISSES) ir_buffer_printf(log, "  and %d more\n", count - MOST_MISSES);
    return count;
}

static void explain(const rule_set *rules, ir_buffer *log) {
    const rule *subject = rules->explained;
    ir_buffer_printf(log, "rule \"%s\" (%s) ", subject->name, subject->location);
    if (!subject->is_enabled) {
        ir_buffer_append(log, "is switched off\n");
        return;
    }
    if (subject->fired)
        ir_buffer_printf(log, "fired %s:\n", times(rules->context, subject->fired));
    else
        ir_buffer_append(log, "never fired\n");
    list_places(rules, log);
    if (!list_nearest_misses(rules, log) && !subject->fired)
        ir_buffer_printf(log, "  no node had the operator of its root during \"%s\"; --dump all shows the graph\n",
                         subject->phases);
}

static void list_counts(const rule_set *rules, ir_buffer *log) {
    ir_buffer_append(log, "rules that fired:\n");
    for (int i = 0; i < rules->rules.count; i++) {
        const rule *counted = &rules->rules.items[i];
        if (counted->fired) ir_buffer_printf(log, "%7d  %s\n", counted->fired, counted->name);
    }
}

void rules_report(rule_set *rules, ir_buffer *log) {
    for (int i = 0; i < rules->rules.count; i++) {
        const rule *idle = &rules->rules.items[i];
        if (idle->is_users && idle->is_enabled && !idle->fired && idle != rules->explained)
            ir_note(rules->context, "%s: rule \"%s\" never fired; --explain %s says why", idle->location, idle->name,
                    idle->name);
    }
    if (rules->model) rules_note_copies(rules->model->graph);
    if (rules->options.report) list_counts(rules, log);
    if (rules->explained) explain(rules, log);
    if (rules->options.check)
        ir_buffer_printf(log, "rewrites: %d keep the answer, %d large ones repeat one of those, %d could not be run\n",
                         rules->checked_count, rules->repeated_count, rules->unchecked_count);
}
