#include "ir/denormals.h"

#include <float.h>
#include <math.h>

#include "ir/build.h"
#include "ir/singular.h"

/* The most values that one search for an exponential looks at. */
enum { HORIZON = 64 };

static bool is_denormal(double number, ir_dtype dtype) {
    return number != 0 && fabs(number) < (dtype == IR_FLOAT64 ? DBL_MIN : FLT_MIN);
}

/* Trained weights often have a few denormals, which only cost time. They matter before a singular operator, or in a
 * constant that has nothing larger. */
static bool is_denormal_constant(const ir_value *value) {
    if (!value->data || !ir_dtype_is_float(value->type.dtype)) return false;
    int64_t count = ir_type_count(&value->type).constant;
    bool is_delicate = count > 1 && ir_reaches_singularity(value), has_denormal = false;
    for (int64_t i = 0; i < count; i++) {
        double number = ir_constant_number(value, i);
        if (is_denormal(number, value->type.dtype))
            has_denormal = true;
        else if (number != 0 && !is_delicate)
            return false;
    }
    return has_denormal;
}

static bool has_constant_input(const ir_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i) && ir_input(node, i)->data) return true;
    return false;
}

/* Whether a tiny input can give a tiny result. Adding a constant, or bounding by one, is a guard. */
static bool keeps_tiny(const ir_node *node) {
    if (ir_is_among(node, " Add Max Clip ")) return !has_constant_input(node);
    return ir_has_class(node, IR_CLASS_VIEW | IR_CLASS_REDUCTION) ||
           ir_is_among(node, " Mul Div Min Pow Abs Relu Cast Where Identity Concat Gather GatherElements GatherND"
                             " TopK CumSum MatMul aotc.MaxPool aotc.AveragePool aotc.Interpolate ");
}

static bool may_underflow(const ir_value *value, int *budget) {
    const ir_node *node = value ? value->producer : NULL;
    if (!node || --*budget < 0) return false;
    if (ir_is_among(node, " Exp Softmax Sigmoid Softplus ")) return true;
    for (int i = 0; i < node->attribute_count; i++) {
        const ir_node *sink = node->attributes[i].kind == IR_GRAPH ? node->attributes[i].graph->sink : NULL;
        for (int j = 0; sink && j < sink->input_count; j++)
            if (may_underflow(ir_input(sink, j), budget)) return true;
    }
    for (int i = 0; keeps_tiny(node) && i < node->input_count; i++)
        if (may_underflow(ir_input(node, i), budget)) return true;
    return false;
}

static bool relies_on_denormals(const ir_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        bool is_latest_use = input && input->uses == &node->inputs[i];
        if (is_latest_use && is_denormal_constant(input)) return true;
    }
    for (int i = 0; i < node->attribute_count; i++)
        if (node->attributes[i].kind == IR_FLOAT && is_denormal(node->attributes[i].floats[0], IR_FLOAT32)) return true;
    int budget = HORIZON;
    return ir_is_among(node, " Log Reciprocal Div ") && may_underflow(ir_input(node, ir_is(node, "Div")), &budget);
}

static void visit(ir_node *node, void *found) {
    *(bool *)found = *(bool *)found || relies_on_denormals(node);
}

bool ir_relies_on_denormals(ir_graph *graph) {
    bool found = false;
    ir_graph_walk(graph, visit, &found);
    return found;
}
