/* Gives each node of a user's C operator that has `state` its own array in net_state.
 *
 * The array is a state of the model that the graph only passes on, and the node's last input. Its first word tells
 * whether the node has been set up. The node calls a function of the header's, which takes that input off again. */
#include "ir/infer.h"
#include "passes/pass.h"
#include "script/binding.h"

typedef struct {
    script_operator defined;
    int64_t scratch_bytes;
} stateful_operator;

static int64_t scratch_bytes(const ir_node *node) {
    return ((const stateful_operator *)node->op->detail)->scratch_bytes;
}

/* The definition knows nothing of the added input, so it is asked about scratch memory beforehand. */
static const ir_op *stateful_twin(ir_context *context, const ir_node *node, const script_operator *defined) {
    stateful_operator *twin = IR_NEW(context, stateful_operator);
    *twin = (stateful_operator){*defined, defined->library.scratch_bytes(node)};
    const char *name = ir_format(context, "net_%s_%s", defined->call, defined->setup ? defined->setup : "with_state");
    twin->defined.library = (ir_library_function){name, NULL, scratch_bytes};
    twin->defined.op.library = &twin->defined.library;
    twin->defined.op.detail = twin;
    return &twin->defined.op;
}

static ir_value *add_state(ir_model *model, const char *name, int64_t words) {
    ir_type type = ir_type_of(IR_INT64, 1, &words);
    int input = ir_model_add_state(model, name, &type).input;
    return model->graph->inputs.items[input];
}

static void give_state(ir_node *node, void *model) {
    const script_operator *defined = script_operator_of(node->op);
    if (!defined || !defined->has_state) return;
    ir_builder builder = ir_builder_before(node);
    int64_t words = 1 + (script_state_bytes(node) + 7) / 8;
    node->op = stateful_twin(builder.context, node, defined);
    ir_value *array = add_state(model, node->origin.name ? node->origin.name : defined->call, words);
    ir_infer_set_input(&builder, node, node->input_count, array);
}

void pass_call_state(pass_state *state) {
    ir_graph_walk(state->model->graph, give_state, state->model);
}
