/* The note that a user's operator makes the memory plan copy its operands. */
#include <inttypes.h>

#include "passes/rules/set.h"

enum { LONGEST_VIEW_CHAIN = 6 };

typedef struct {
    const script_operator *culprit;
    const ir_node *first;
    int count;
    int64_t bytes;
} copies;

typedef struct {
    ir_context *context;
    IR_LIST(copies) found;
    bool *is_counted; /* by node */
} census;

static copies *copies_for(census *self, const ir_node *node) {
    const script_operator *culprit = script_operator_of(node->op);
    for (int i = 0; i < self->found.count; i++)
        if (self->found.items[i].culprit == culprit) return &self->found.items[i];
    IR_PUSH(self->context, self->found, (copies){culprit, node, 0, 0});
    return &self->found.items[self->found.count - 1];
}

/* A view has a kernel only if it is copied. Returns whether the search goes on beyond this node. */
static bool look_at(census *self, const ir_node *node, const ir_node *view) {
    if (!ir_has_class(view, IR_CLASS_VIEW)) return false;
    if (!view->kernel) return true;
    if (self->is_counted[view->id]) return false;
    self->is_counted[view->id] = true;
    copies *tally = copies_for(self, node);
    tally->count++;
    tally->bytes += ir_type_bytes(&view->outputs[0]->type);
    return false;
}

static void look_around(ir_node *node, void *user) {
    const script_operator *defined = script_operator_of(node->op);
    if (!defined || defined->expression || defined->takes_strides) return;
    for (int i = 0; i < node->input_count; i++) {
        const ir_node *view = ir_input(node, i) ? ir_input(node, i)->producer : NULL;
        for (int n = 0; n < LONGEST_VIEW_CHAIN && look_at(user, node, view); n++) view = ir_input(view, 0)->producer;
    }
    const ir_node *maker = ir_is(node->graph->owner, "aotc.Fused") ? node->graph->owner : node;
    for (int i = 0; i < maker->output_count; i++) {
        const ir_node *view = ir_only_reader(maker->outputs[i]);
        for (int n = 0; n < LONGEST_VIEW_CHAIN && look_at(user, node, view); n++)
            view = ir_only_reader(view->outputs[0]);
    }
}

static const char *cure_for(const script_operator *culprit) {
    if (ir_op_attribute(&culprit->op, SCRIPT_ROW_RANK))
        return "if its template works at any strides, say `strided = true`";
    return culprit->kernel
               ? "if it works on each element or row alone, declare it `elementwise` or give its `row_axes`"
               : "an `elementwise` expression, or a `kernel` with `row_axes`, would suit the layout around it";
}

void rules_note_copies(ir_graph *planned) {
    ir_context *context = planned->context;
    census self = {context, .is_counted = IR_NEW_ARRAY(context, bool, context->node_count)};
    ir_graph_walk(planned, look_around, &self);
    for (const copies *tally = self.found.items; tally < IR_END(self.found); tally++)
        ir_note(context,
                "%s: this operator needs dense operands, which costs %d cop%s of %" PRId64
                " bytes in all, first at node %s\n  %s",
                tally->culprit->location, tally->count, tally->count == 1 ? "y" : "ies", tally->bytes,
                rule_node_text(context, tally->first), cure_for(tally->culprit));
}
