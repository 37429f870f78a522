#include "ir/zeros.h"

#include <math.h>

#include "ir/build.h"
#include "ir/op.h"

/* The search takes in this many values, so that it costs the same however deep the model. */
enum { HORIZON = 64 };

/* What a Relu cuts off in trained networks, and how much of that the maximum of a window keeps. */
static const double CUT_OFF = 0.47, KEPT_BY_POOL = 0.4;

static bool cuts_at_zero(const ir_node *node) {
    const ir_value *low = ir_is(node, "Clip") ? ir_input(node, 1) : NULL;
    return ir_is(node, "Relu") || (low && low->data && ir_constant_number(low, 0) == 0);
}

static double share_of(const ir_value *value, int *budget);

static double share_of_parts(const ir_node *concat, int *budget) {
    double zeros = 0;
    for (int i = concat->input_count - 1; i >= 0; i--)
        zeros += share_of(ir_input(concat, i), budget) * (double)ir_type_most_elements(&ir_input(concat, i)->type);
    return zeros / fmax((double)ir_type_most_elements(&concat->outputs[0]->type), 1);
}

static double share_of(const ir_value *value, int *budget) {
    const ir_node *node = value->producer;
    if (!node || value != node->outputs[0] || --*budget < 0) return 0;
    if (cuts_at_zero(node)) return CUT_OFF;
    if (ir_is(node, "aotc.Fused")) return share_of(ir_input(ir_subgraph(node, "body")->sink, 0), budget);
    if (ir_is(node, "Concat")) return share_of_parts(node, budget);
    if (ir_is(node, "aotc.MaxPool")) return KEPT_BY_POOL * share_of(ir_input(node, 0), budget);
    if (ir_has_class(node, IR_CLASS_VIEW) || ir_is(node, "Gather")) return share_of(ir_input(node, 0), budget);
    if (!ir_is(node, "Mul")) return 0;
    double first = share_of(ir_input(node, 0), budget);
    return fmax(first, share_of(ir_input(node, 1), budget));
}

double ir_share_of_zeros(const ir_value *value) {
    return share_of(value, &(int){HORIZON});
}
