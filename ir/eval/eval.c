#include "ir/eval/eval.h"

#include "ir/attribute.h"
#include "ir/base/map.h"
#include "ir/build.h"

typedef struct {
    ir_tensor tensor;
    size_t owned_bytes; /* of data that the evaluator allocated, and may give back; else 0 */
    int readers_left;
} slot;

struct ir_evaluator {
    ir_context *context;
    IR_LIST(int64_t) numbers; /* by symbol */
    ir_map slots;             /* by value */
};

/* Enough for nearly every node, so that a loop's turns take no memory for their operands. */
enum { FEW_OPERANDS = 8 };

ir_evaluator *ir_evaluator_create(ir_context *context) {
    ir_evaluator *evaluator = IR_NEW(context, ir_evaluator);
    evaluator->context = evaluator->slots.context = context;
    return evaluator;
}

ir_context *ir_evaluator_context(const ir_evaluator *evaluator) {
    return evaluator->context;
}

static int64_t *numbers_of(ir_evaluator *evaluator) {
    for (int i = evaluator->numbers.count; i < size_symbol_count(evaluator->context); i++)
        IR_PUSH(evaluator->context, evaluator->numbers, size_symbol_at(evaluator->context, i)->high);
    return evaluator->numbers.items;
}

void ir_evaluator_bind(ir_evaluator *evaluator, const size_symbol *symbol, int64_t number) {
    numbers_of(evaluator)[symbol->index] = number;
}

int64_t ir_evaluator_size(ir_evaluator *evaluator, ir_size size) {
    return size_is_constant(size) ? size.constant : size_evaluate(size, numbers_of(evaluator));
}

ir_type ir_evaluator_type(ir_evaluator *evaluator, const ir_type *type) {
    ir_type bound = *type;
    for (int axis = 0; axis < type->rank; axis++)
        bound.dims[axis] = size_of(ir_evaluator_size(evaluator, type->dims[axis]));
    return bound;
}

static slot *find_slot(const ir_evaluator *evaluator, const ir_value *value) {
    return ir_map_find(&evaluator->slots, &value->id, sizeof value->id);
}

static slot *make_slot(ir_evaluator *evaluator, const ir_value *value) {
    slot *found = find_slot(evaluator, value);
    if (found) return found;
    found = IR_NEW(evaluator->context, slot);
    *ir_map_slot(&evaluator->slots, &value->id, sizeof value->id) = found;
    return found;
}

void ir_evaluator_set(ir_evaluator *evaluator, const ir_value *value, const ir_tensor *tensor) {
    *make_slot(evaluator, value) = (slot){.tensor = *tensor};
    for (int axis = 0; axis < value->type.rank; axis++) {
        const size_symbol *symbol = size_as_symbol(value->type.dims[axis]);
        if (symbol) ir_evaluator_bind(evaluator, symbol, ir_tensor_dim(tensor, axis));
    }
}

bool ir_evaluator_has(const ir_evaluator *evaluator, const ir_value *value) {
    const slot *found = find_slot(evaluator, value);
    return ir_is_known(value) || (found && found->tensor.data);
}

ir_tensor ir_evaluator_get(ir_evaluator *evaluator, const ir_value *value) {
    if (value->data) return ir_tensor_of(value);
    if (!ir_evaluator_has(evaluator, value))
        ir_fail(evaluator->context, "the evaluator has no tensor for \"%s\"", value->name ? value->name : "a value");
    if (!value->sizes) return find_slot(evaluator, value)->tensor;
    ir_tensor tensor = ir_tensor_create(evaluator->context, &value->type);
    for (int64_t i = 0, count = ir_tensor_count(&tensor); i < count; i++)
        ir_tensor_set_integer(&tensor, i, ir_evaluator_size(evaluator, value->sizes[i]));
    return tensor;
}

bool ir_op_can_evaluate(const ir_op *op) {
    return op->evaluate || op->execute || (op->library && op->library->call);
}

static rt_tensor *describe_tensors(ir_context *context, int count, const ir_tensor *tensors) {
    rt_tensor *described = IR_NEW_ARRAY(context, rt_tensor, count);
    for (int i = 0; i < count; i++) {
        described[i] = (rt_tensor){tensors[i].data, (int)tensors[i].type.dtype, tensors[i].type.rank, {0}};
        for (int axis = 0; axis < described[i].rank; axis++) described[i].dims[axis] = ir_tensor_dim(&tensors[i], axis);
    }
    return described;
}

static void call_library(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    const ir_library_function *function = node->op->library;
    size_t scratch_bytes = function->scratch_bytes ? (size_t)function->scratch_bytes(node) : 0;
    int attribute_count;
    rt_call call = {.inputs = describe_tensors(context, node->input_count, inputs),
                    .outputs = describe_tensors(context, node->output_count, outputs),
                    .attributes = ir_call_attributes(context, node, &attribute_count),
                    .scratch = ir_allocate(context, scratch_bytes, 1),
                    .input_count = node->input_count,
                    .output_count = node->output_count};
    int status = function->call(&call);
    ir_release(context, call.scratch, scratch_bytes);
    if (status == RT_ERROR_INDEX) ir_node_fail(context, node, "an index is outside its table");
    if (status == RT_ERROR_SIZE) ir_shape_conflict(context, node, "it cannot take these sizes");
    if (status != RT_OK) ir_node_fail(context, node, "an input holds a value that it cannot take");
    for (int i = 0; i < node->output_count; i++)
        outputs[i].type = ir_type_of(outputs[i].type.dtype, outputs[i].type.rank, call.outputs[i].dims);
}

/* The tensors again, with float32 copies in place of the 16-bit floats. */
static ir_tensor *widened(ir_context *context, int count, const ir_tensor *tensors) {
    ir_tensor *wide = ir_copy(context, tensors, (size_t)count * sizeof *tensors);
    for (int i = 0; i < count; i++)
        if (ir_dtype_is_half(tensors[i].type.dtype)) wide[i] = ir_tensor_cast(context, &tensors[i], IR_FLOAT32);
    return wide;
}

static bool any_is_half(int count, const ir_tensor *tensors) {
    for (int i = 0; i < count; i++)
        if (ir_dtype_is_half(tensors[i].type.dtype)) return true;
    return false;
}

/* The library has no arithmetic on 16-bit floats, and constants fold before the pass that widens them. */
static void call_library_widened(ir_context *context, const ir_node *node, const ir_tensor *inputs,
                                 ir_tensor *outputs) {
    ir_tensor *results = widened(context, node->output_count, outputs);
    call_library(context, node, widened(context, node->input_count, inputs), results);
    for (int i = 0; i < node->output_count; i++) {
        ir_dtype dtype = outputs[i].type.dtype;
        outputs[i].type = results[i].type;
        outputs[i].type.dtype = dtype;
        if (ir_dtype_is_half(dtype)) ir_tensor_cast_into(&outputs[i], &results[i]);
    }
}

static void compute(ir_context *context, const ir_node *node, const ir_tensor *inputs, ir_tensor *outputs) {
    if (node->op->evaluate)
        node->op->evaluate(context, node, inputs, outputs);
    else if (any_is_half(node->input_count, inputs) && !ir_is(node, "BitCast"))
        call_library_widened(context, node, inputs, outputs);
    else
        call_library(context, node, inputs, outputs);
}

static ir_tensor *room_for(ir_context *context, int count, ir_tensor *few) {
    return count <= FEW_OPERANDS ? few : IR_NEW_ARRAY(context, ir_tensor, count);
}

void ir_evaluate_constants(ir_context *context, const ir_node *node, ir_tensor *outputs) {
    ir_tensor few[FEW_OPERANDS] = {0}, *inputs = room_for(context, node->input_count, few);
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i)) inputs[i] = ir_tensor_of(ir_input(node, i));
    for (int i = 0; i < node->output_count; i++) {
        ir_type type = node->outputs[i]->type;
        for (int axis = 0; axis < type.rank; axis++) type.dims[axis] = size_of(size_high(type.dims[axis]));
        outputs[i] = ir_tensor_create(context, &type);
    }
    compute(context, node, inputs, outputs);
}

/* A copy of the node whose attributes hold no symbols. */
static ir_node bind_attributes(ir_evaluator *evaluator, const ir_node *node) {
    ir_node bound = *node;
    for (int i = 0; i < node->attribute_count; i++) {
        const ir_attribute *attribute = &node->attributes[i];
        if (attribute->kind != IR_SIZES) continue;
        if (bound.attributes == node->attributes)
            bound.attributes =
                ir_copy(evaluator->context, node->attributes, (size_t)node->attribute_count * sizeof *attribute);
        ir_size *sizes = IR_NEW_ARRAY(evaluator->context, ir_size, attribute->count);
        for (int j = 0; j < attribute->count; j++)
            sizes[j] = size_of(ir_evaluator_size(evaluator, attribute->sizes[j]));
        bound.attributes[i].sizes = sizes;
    }
    return bound;
}

static ir_tensor allocate_result(ir_evaluator *evaluator, const ir_node *node, int output) {
    const ir_type *declared = &node->outputs[output]->type;
    ir_type type = ir_evaluator_type(evaluator, declared);
    for (int axis = 0; axis < type.rank; axis++) {
        if (ir_node_sets_dimension(node, output, axis)) type.dims[axis] = size_of(size_high(declared->dims[axis]));
        if (type.dims[axis].constant < 0) ir_shape_conflict(evaluator->context, node, "a dimension is negative");
    }
    return ir_tensor_create(evaluator->context, &type);
}

/* With `keep`, the results are never given back. */
static void run_node(ir_evaluator *evaluator, const ir_node *node, bool keep) {
    ir_context *context = evaluator->context;
    if (!ir_op_can_evaluate(node->op)) ir_node_fail(context, node, "the reference evaluator cannot run this operator");
    ir_tensor few_inputs[FEW_OPERANDS] = {0}, *inputs = room_for(context, node->input_count, few_inputs);
    ir_tensor few_outputs[FEW_OPERANDS] = {0}, *outputs = room_for(context, node->output_count, few_outputs);
    size_t owned_bytes[FEW_OPERANDS] = {0};
    for (int i = 0; i < node->input_count; i++)
        if (ir_input(node, i)) inputs[i] = ir_evaluator_get(evaluator, ir_input(node, i));
    if (node->op->execute) {
        node->op->execute(evaluator, node, inputs, outputs);
    } else {
        ir_node bound = bind_attributes(evaluator, node);
        for (int i = 0; i < node->output_count; i++) {
            outputs[i] = allocate_result(evaluator, node, i);
            if (i < FEW_OPERANDS && !keep) owned_bytes[i] = ir_tensor_bytes(&outputs[i]);
        }
        compute(context, &bound, inputs, outputs);
    }
    for (int i = 0; i < node->output_count; i++) {
        ir_evaluator_set(evaluator, node->outputs[i], &outputs[i]);
        *find_slot(evaluator, node->outputs[i]) =
            (slot){outputs[i], i < FEW_OPERANDS ? owned_bytes[i] : 0, node->outputs[i]->use_count};
    }
}

void ir_evaluate_node(ir_evaluator *evaluator, const ir_node *node) {
    run_node(evaluator, node, true);
}

/* Only plain readers in a value's own graph are counted off. Any other may pass the data on, which then stays. */
static void release_inputs(ir_evaluator *evaluator, const ir_node *node) {
    for (int i = 0; !node->op->execute && i < node->input_count; i++) {
        const ir_value *input = ir_input(node, i);
        if (!input || !input->producer || input->producer->graph != node->graph) continue;
        slot *found = find_slot(evaluator, input);
        if (!found || !found->owned_bytes || --found->readers_left > 0) continue;
        ir_release(evaluator->context, found->tensor.data, found->owned_bytes);
        *found = (slot){0};
    }
}

void ir_evaluate_graph(ir_evaluator *evaluator, const ir_graph *graph, const ir_tensor *inputs, ir_tensor *outputs) {
    for (int i = 0; i < graph->inputs.count; i++) ir_evaluator_set(evaluator, graph->inputs.items[i], &inputs[i]);
    IR_EACH_NODE (node, graph) {
        run_node(evaluator, node, false);
        release_inputs(evaluator, node);
    }
    for (int i = 0; i < graph->sink->input_count; i++)
        outputs[i] = ir_evaluator_get(evaluator, ir_input(graph->sink, i));
}
