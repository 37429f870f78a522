#include "ir/model.h"

#include "ir/infer.h"

ir_state ir_model_add_state(ir_model *model, const char *name, const ir_type *type) {
    ir_context *context = model->context;
    ir_state state = {model->inputs.count, model->outputs.count, .axis = -1};
    ir_port port = {name, type->dtype, .rank = -1};
    IR_PUSH(context, model->states, state);
    IR_PUSH(context, model->inputs, port);
    IR_PUSH(context, model->outputs, port);
    ir_value *input = ir_graph_add_input(model->graph, name, type);
    ir_infer_set_input(&(ir_builder){.context = context}, model->graph->sink, state.output, input);
    return state;
}

ir_size ir_model_counter(ir_model *model, ir_size step, int64_t limit, bool wraps) {
    for (int i = 0; i < model->counters.count; i++) {
        const ir_counter *known = &model->counters.items[i];
        if (size_equal(known->step, step) && known->limit == limit && known->wraps == wraps) return known->symbol->size;
    }
    if (wraps && size_is(size_modulo(step, size_of(limit)), 0)) return size_of(0);
    const char *name = ir_format(model->context, "%s_%d", wraps ? "position" : "elapsed", model->counters.count);
    ir_size count = size_new_symbol(model->context, name, 0, limit - wraps, 1, SIZE_FROM_CALLER);
    IR_PUSH(model->context, model->counters, (ir_counter){size_as_symbol(count), step, limit, wraps});
    return count;
}

ir_size ir_counter_next(const ir_counter *counter) {
    ir_size sum = size_add(counter->symbol->size, counter->step);
    return (counter->wraps ? size_modulo : size_min)(sum, size_of(counter->limit));
}
