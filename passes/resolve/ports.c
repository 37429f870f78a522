/* The edges of the model. The generated interface has only tensors, so a sequence is the rows of one, and an optional
 * its element. What else must be said of either is one more port, after the model's own. */
#include "passes/resolve/resolver.h"

/* A listed size must not lie in any gap between two neighbours. */
static void require_listed_sizes(resolver *self) {
    for (int i = 0; i < self->model->size_lists.count; i++) {
        const ir_size_list *list = &self->model->size_lists.items[i];
        for (int j = 1; j < list->count; j++) {
            ir_size above = size_subtract(list->symbol->size, size_of(list->values[j - 1]));
            ir_size below = size_subtract(size_of(list->values[j]), list->symbol->size);
            if (list->values[j] - list->values[j - 1] > list->symbol->step)
                ir_require_at_least(&self->builder, size_of(0), size_min(above, below));
        }
    }
}

static ir_port companion(resolver *self, const char *owner, const char *suffix, ir_dtype dtype) {
    return (ir_port){ir_format(self->context, "%s_%s", owner, suffix), dtype, .rank = -1};
}

static ir_value *add_input(resolver *self, const char *owner, const char *suffix, const ir_type *type) {
    ir_port port = companion(self, owner, suffix, type->dtype);
    IR_PUSH(self->context, self->model->inputs, port);
    return ir_graph_add_input(self->builder.before->graph, port.name, type);
}

/* Each element must fit its row, and fill it on the axes that are not ragged. */
static void check_extents(resolver *self, const resolve_item *sequence) {
    const ir_type *type = &sequence->tensor->type;
    ir_size least[IR_MAX_RANK];
    for (int axis = 1; axis < type->rank; axis++)
        least[axis - 1] = sequence->ragged_axes >> (axis - 1) & 1 ? size_of(0) : type->dims[axis];
    ir_value *lower = ir_size_vector(self->context, type->rank - 1, least);
    ir_value *upper = ir_size_vector(self->context, type->rank - 1, type->dims + 1);
    ir_value *strays = RESOLVE_BUILD(self, "Or", RESOLVE_BUILD(self, "Less", sequence->extents, lower),
                                     RESOLVE_BUILD(self, "Greater", sequence->extents, upper));
    ir_value *count = RESOLVE_BUILD(self, "ReduceSum", ir_build_cast(&self->builder, strays, IR_INT64));
    count = ir_build_reshape(&self->builder, count, 0, NULL);
    resolve_require(self, RESOLVE_BUILD(self, "Equal", count, resolve_integer(self, 0)), RT_ERROR_SIZE);
}

/* The elements may differ wherever the model does not fix a dimension. */
static void make_sequence(resolver *self, const ir_port *port, resolve_item *item) {
    const ir_type *type = &item->tensor->type;
    if (type->rank == 0)
        ir_fail_usage(self->context, "input \"%s\" is a sequence, so its shape must start with its length", port->name);
    item->kind = RESOLVE_SEQUENCE;
    if (size_is(type->dims[0], 0)) item->tensor = NULL; /* which takes elements of any rank */
    for (int axis = 1; item->tensor && axis < type->rank; axis++)
        if (port->rank < 0 || port->dims[axis].size < 0) item->ragged_axes |= 1U << (axis - 1);
    if (!item->ragged_axes) return;
    item->extents =
        add_input(self, port->name, "shapes", &(ir_type){IR_INT64, 2, {type->dims[0], size_of(type->rank - 1)}});
    check_extents(self, item);
}

static const resolve_item *input_item(resolver *self, ir_port port, ir_value *value) {
    resolve_item item = {.kind = RESOLVE_TENSOR, .tensor = value};
    if (port.is_sequence) make_sequence(self, &port, &item);
    if (port.is_optional) item.is_present = add_input(self, port.name, "present", &(ir_type){.dtype = IR_BOOL});
    return ir_copy(self->context, &item, sizeof item);
}

const resolve_item **resolve_inputs(resolver *self) {
    ir_model *model = self->model;
    ir_graph *graph = self->builder.before->graph;
    int count = model->inputs.count = model->graph->inputs.count;
    require_listed_sizes(self);
    ir_value **values = IR_NEW_ARRAY(self->context, ir_value *, count);
    for (int i = 0; i < count; i++)
        values[i] =
            ir_graph_add_input(graph, model->graph->inputs.items[i]->name, &model->graph->inputs.items[i]->type);
    resolve_string_inputs(self, values);
    const resolve_item **items = RESOLVE_ITEMS(self, count);
    for (int i = 0; i < count; i++) {
        items[i] = input_item(self, model->inputs.items[i], values[i]);
        model->inputs.items[i].is_ragged = items[i]->extents != NULL;
    }
    return items;
}

static void add_output(resolver *self, const char *owner, const char *suffix, ir_value *value) {
    if (!value) return;
    ir_node *sink = self->builder.before;
    IR_PUSH(self->context, self->model->outputs, companion(self, owner, suffix, value->type.dtype));
    ir_infer_set_input(&self->builder, sink, sink->input_count, value);
}

/* An item whose `tensor` holds all its elements. */
static resolve_item as_one_tensor(resolver *self, const char *name, const resolve_item *item) {
    resolve_item whole = *item;
    if (item->kind == RESOLVE_SEQUENCE) {
        resolve_form form = {.rank = -1};
        resolve_widen_form(self, &form, item);
        whole = *resolve_pack(self, 1, &item, &form);
        whole.is_present = item->is_present;
    }
    if (!whole.tensor)
        ir_fail(self->context,
                "output \"%s\" is always empty, so it has no type\n  choose the other outputs: --output TENSOR", name);
    return whole;
}

static void check_states(const ir_model *model, const resolve_item *outputs) {
    for (int i = 0; i < model->states.count; i++) {
        const ir_port *input = &model->inputs.items[model->states.items[i].input];
        const resolve_item *output = &outputs[model->states.items[i].output];
        if (input->is_sequence || input->is_optional || output->kind != RESOLVE_TENSOR || output->is_present)
            ir_fail_usage(model->context, "--state: \"%s\" and its next value must be plain tensors", input->name);
    }
}

void resolve_outputs(resolver *self, const resolve_item *const *items) {
    ir_model *model = self->model;
    int count = model->outputs.count = model->graph->sink->input_count;
    resolve_item *wholes = IR_NEW_ARRAY(self->context, resolve_item, count);
    ir_value **outputs = IR_NEW_ARRAY(self->context, ir_value *, count);
    for (int i = 0; i < count; i++) {
        self->builder.origin = (ir_origin){model->outputs.items[i].name, "output"};
        wholes[i] = as_one_tensor(self, model->outputs.items[i].name, resolve_settle(self, items[i]));
        outputs[i] = wholes[i].tensor;
        for (int axis = 0; axis < outputs[i]->type.rank; axis++)
            model->has_data_dependent_sizes |= size_depends_on_data(outputs[i]->type.dims[axis]);
    }
    check_states(model, wholes);
    ir_graph_set_outputs(self->builder.before->graph, count, outputs);
    for (int i = 0; i < count; i++) {
        model->outputs.items[i].is_ragged = wholes[i].extents != NULL;
        add_output(self, model->outputs.items[i].name, "shapes", wholes[i].extents);
        add_output(self, model->outputs.items[i].name, "present", wholes[i].is_present);
    }
}
