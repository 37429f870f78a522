/* Values whose rank is only settled as the model runs, as after PyTorch's squeeze. Such an item holds both
 * possibilities. Each node that reads it is built once for each, until their ranks agree again. */
#include "ir/eval/symbolic.h"
#include "passes/resolve/resolver.h"

bool resolve_is_assumed(resolver *self, const ir_value *condition, bool *holds) {
    ir_size truth, other;
    bool is_size = self->assumed && ir_as_size(self->context, condition, &truth);
    for (const resolve_assumption *known = self->assumed; known; known = known->outer) {
        *holds = known->holds;
        if (known->condition == condition) return true;
        if (is_size && ir_as_size(self->context, known->condition, &other) && size_equal(truth, other)) return true;
    }
    return false;
}

typedef struct {
    resolver *resolver;
    const resolve_item *const *inputs;
    int position;
} reader;

static const resolve_item **read_option(void *user, bool is_then) {
    const reader *self = user;
    resolver *sweep = self->resolver;
    const resolve_item **inputs = RESOLVE_ITEMS(sweep, sweep->node->input_count);
    for (int i = 0; i < sweep->node->input_count; i++) inputs[i] = self->inputs[i];
    inputs[self->position] = inputs[self->position]->options[!is_then];
    sweep->nodes_left--;
    return resolve_call(sweep, inputs);
}

const resolve_item **resolve_each_option(resolver *self, const resolve_item *const *inputs, int position) {
    return resolve_choice(self, inputs[position]->condition, self->node->output_count, read_option,
                          &(reader){self, inputs, position}, RESOLVE_OF_OPTIONS);
}

typedef struct {
    resolver *resolver;
    const resolve_item *either;
} settler;

static const resolve_item **settle_option(void *user, bool is_then) {
    const settler *self = user;
    const resolve_item **items = RESOLVE_ITEMS(self->resolver, 1);
    items[0] = resolve_settle(self->resolver, self->either->options[!is_then]);
    return items;
}

const resolve_item *resolve_settle(resolver *self, const resolve_item *item) {
    if (!item || item->kind != RESOLVE_EITHER) return item;
    ir_origin origin = self->builder.origin;
    self->builder.origin = item->origin;
    item = resolve_choice(self, item->condition, 1, settle_option, &(settler){self, item}, RESOLVE_OF_ONE_FORM)[0];
    self->builder.origin = origin;
    return item;
}

/* A Squeeze without axes, which has looked at those from `axis` on. */
typedef struct {
    resolver *resolver;
    ir_value *x;
    int axis;
} squeezer;

static bool is_doubtful(ir_size dimension) {
    return !size_is_constant(dimension) && size_low(dimension) <= 1 && size_high(dimension) >= 1;
}

static const resolve_item **squeeze_axis(void *user, bool is_dropped);

static const resolve_item **squeeze_rest(squeezer self) {
    resolver *sweep = self.resolver;
    if (self.axis-- == 0) {
        const resolve_item **items = RESOLVE_ITEMS(sweep, 1);
        items[0] = resolve_item_of(sweep, self.x);
        return items;
    }
    ir_size dimension = self.x->type.dims[self.axis];
    if (!is_doubtful(dimension)) return squeeze_axis(&self, size_is(dimension, 1));
    ir_value *is_one = RESOLVE_BUILD(sweep, "Equal", resolve_size_scalar(sweep, dimension), resolve_integer(sweep, 1));
    return resolve_choice(sweep, is_one, 1, squeeze_axis, &self, RESOLVE_OF_OPTIONS);
}

static const resolve_item **squeeze_axis(void *user, bool is_dropped) {
    squeezer self = *(squeezer *)user;
    if (!is_dropped) return squeeze_rest(self);
    ir_type type = self.x->type;
    ir_require_equal(&self.resolver->builder, type.dims[self.axis], size_of(1));
    type.rank--;
    for (int axis = self.axis; axis < type.rank; axis++) type.dims[axis] = type.dims[axis + 1];
    self.x = ir_build_reshape(&self.resolver->builder, self.x, type.rank, type.dims);
    return squeeze_rest(self);
}

const resolve_item *resolve_squeeze(resolver *self, ir_value **inputs) {
    const ir_attribute *stated = ir_find_attribute(self->node, "axes");
    bool has_axes = self->node->input_count > 1 && inputs[1] && !size_is(ir_type_count(&inputs[1]->type), 0);
    if (has_axes || (stated && stated->count)) return NULL;
    const ir_type *type = &inputs[0]->type;
    for (int axis = 0; axis < type->rank; axis++) {
        if (!is_doubtful(type->dims[axis])) continue;
        if (!self->keeps_ranks) {
            self->has_split_ranks = true;
            return squeeze_rest((squeezer){self, inputs[0], type->rank})[0];
        }
        ir_note(self->context,
                "Squeeze \"%s\" has no axes, and what follows cannot change its rank: a run in which %s is 1 gives a "
                "status",
                self->node->origin.name, size_text(self->context, type->dims[axis]));
    }
    return NULL;
}
