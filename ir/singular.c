#include "ir/singular.h"

#include <math.h>

#include "ir/build.h"
#include "ir/op.h"

/* The search takes in this many of the nearest values, so that it costs the same however deep the model. */
enum { HORIZON = 256 };

/* What has become of the elements on the way: any of these flags. */
typedef unsigned history;
enum {
    SQUARED = 1,  /* their sum is a norm, which is never negative */
    SUMMED = 2,   /* their square, if it is subtracted, is part of a variance */
    POSITIVE = 4, /* they cannot meet a pole, but still a step */
};

typedef enum { ENDS, CARRIES, SQUARES, SUMS, LIFTS, POLE, STEP } effect;

typedef struct {
    struct {
        const ir_value *value;
        history past;
    } found[HORIZON];
    int count;
} search;

/* Beside these, views and elementwise operators carry their inputs. */
static const struct {
    effect effect;
    const char *names;
} effects[] = {
    {POLE, " Sqrt Log Reciprocal Asin Acos Acosh Atanh "},
    {STEP, " Sign Equal Less LessOrEqual Greater GreaterOrEqual Floor Ceil Round Mod NonZero aotc.BinaryConv "},
    {LIFTS, " Exp Cosh Sigmoid Softplus "},
    {SUMS, " ReduceSum ReduceMean AveragePool aotc.AveragePool CumSum "},
    {CARRIES, " Concat Pad Gather GatherElements GatherND ScatterElements ScatterND TopK Resize"
              " aotc.Interpolate MaxPool aotc.MaxPool ReduceMax ReduceMin ReduceProd BatchNormalization "},
};

/* A whole positive power is a product. A negative base has no other power. */
static effect effect_of_power(const ir_use *use) {
    const ir_value *exponent = ir_input(use->node, 1);
    if (ir_use_index(use) == 1) return CARRIES;
    if (!exponent->data || !size_is(ir_type_count(&exponent->type), 1)) return POLE;
    double power = ir_constant_number(exponent, 0);
    return power < 1 || power != floor(power) ? POLE : fmod(power, 2) == 0 ? SQUARES : CARRIES;
}

static effect effect_of(const ir_use *use) {
    const ir_node *node = use->node;
    if (ir_use_index(use) < 64 && node->op->singular_inputs >> ir_use_index(use) & 1) return STEP;
    if (ir_is(node, "Pow")) return effect_of_power(use);
    if (ir_is(node, "Div") && ir_use_index(use) == 1) return POLE;
    if (ir_is(node, "Mul") && ir_input(node, 0) == ir_input(node, 1)) return SQUARES;
    if (ir_is(node, "Cast") && !ir_dtype_is_float((ir_dtype)ir_int(node, "to"))) return STEP;
    for (int i = 0; i < IR_COUNT(effects); i++)
        if (ir_is_among(node, effects[i].names)) return effects[i].effect;
    return ir_has_class(node, IR_CLASS_VIEW | IR_CLASS_ELEMENTWISE) || node->op->execute ? CARRIES : ENDS;
}

static void add_value(search *state, const ir_value *value, history past) {
    if (!value || !ir_dtype_is_float(value->type.dtype) || state->count == HORIZON) return;
    for (int i = 0; i < state->count; i++)
        if (state->found[i].value == value && state->found[i].past == past) return;
    state->found[state->count].value = value;
    state->found[state->count++].past = past;
}

/* What enters a loop, or leaves one of its turns, may be any input of the next turn. */
static void add_results(search *state, const ir_node *node, history past) {
    for (int i = 0; i < node->output_count; i++) add_value(state, node->outputs[i], past);
    for (int i = 0; i < node->attribute_count; i++) {
        if (node->attributes[i].kind != IR_GRAPH) continue;
        const ir_graph *body = node->attributes[i].graph;
        for (int j = 0; j < body->inputs.count; j++) add_value(state, body->inputs.items[j], past);
    }
}

/* True if the use is singular. Otherwise the search goes on to whatever it carries the value to. */
static bool follow(search *state, const ir_use *use, history past) {
    const ir_node *node = use->node;
    if (!node->graph) return false;
    if (node == node->graph->sink) {
        if (node->graph->owner) add_results(state, node->graph->owner, past);
        return false;
    }
    effect kind = effect_of(use);
    if (kind == STEP || (kind == POLE && !(past & POSITIVE))) return true;
    bool is_norm = kind == SUMS && past & SQUARED;
    bool is_variance = ir_is(node, "Sub") && ir_use_index(use) == 1 && past & SUMMED && past & SQUARED;
    if (kind == ENDS || is_norm || is_variance) return false;
    past |= kind == LIFTS ? POSITIVE : kind == SQUARES ? SQUARED : kind == SUMS ? SUMMED : 0;
    if (ir_is_among(node, " Sub Log ")) past &= SUMMED;
    add_results(state, node, past);
    return false;
}

bool ir_reaches_singularity(const ir_value *value) {
    search state = {.count = 0};
    add_value(&state, value, 0);
    for (int next = 0; next < state.count; next++) {
        IR_EACH_USE (use, state.found[next].value) {
            if (follow(&state, use, state.found[next].past)) return true;
        }
    }
    return false;
}
