/* --state between entry points.
 *
 * The ports that handovers and states join are one array of the module's state. To each entry point it is an ordinary
 * state: one that only writes it gains an input that nothing reads, and one that only reads it gains an output that is
 * the input again. Along one axis its size may vary, and the state then keeps that length. */
#include "driver/module/entry.h"

#include "ir/infer.h"

/* An entry point's use of an array. */
typedef struct member {
    const driver_entry *entry;
    int input, output;            /* indices of ports, or -1 */
    int state;                    /* its index among the entry point's own, or -1 */
    int sets[2];                  /* by ARRAY and LENGTH: another member that has the same, or this one's own index */
    const struct member *pattern; /* the reader whose input gives the array's shape */
    int axis;
} member;

enum { ARRAY, LENGTH };

typedef struct {
    ir_context *context;
    IR_LIST(member) members;
} sharing;

static ir_model *model_of(const member *use) {
    return use->entry->run->passes.model;
}

static const ir_type *type_of(const member *use, bool prefers_output) {
    const ir_graph *graph = model_of(use)->graph;
    bool is_output = prefers_output ? use->output >= 0 : use->input < 0;
    return is_output ? ir_input_type(graph->sink, use->output) : &graph->inputs.items[use->input]->type;
}

static const ir_port *port_of(const member *use) {
    return use->input >= 0 ? &model_of(use)->inputs.items[use->input] : &model_of(use)->outputs.items[use->output];
}

static int set_of(const sharing *self, int kind, int index) {
    while (self->members.items[index].sets[kind] != index) index = self->members.items[index].sets[kind];
    return index;
}

static void join(sharing *self, int kind, int first, int second) {
    self->members.items[set_of(self, kind, second)].sets[kind] = set_of(self, kind, first);
}

static int add_member(sharing *self, const driver_entry *entry, int input, int output, int state) {
    int index = self->members.count;
    IR_PUSH(self->context, self->members, (member){entry, input, output, state, {index, index}, .axis = -1});
    return index;
}

static int member_at(sharing *self, const driver_entry *entry, const char *name, bool is_output) {
    const ir_model *model = entry->run->passes.model;
    int port = is_output ? driver_output_named(model, name) : driver_input_named(model, name);
    if (port < 0) ir_fail_usage(entry->context, "--state: another flag has taken \"%s\" away", name);
    for (int i = 0; i < self->members.count; i++) {
        const member *use = &self->members.items[i];
        if (use->entry == entry && (is_output ? use->output : use->input) == port) return i;
    }
    return add_member(self, entry, is_output ? -1 : port, is_output ? port : -1, -1);
}

static _Noreturn void refuse(const sharing *self, const member *first, const member *second, const char *reason) {
    ir_fail(self->context, "--state: \"%s:%s\" is %s, and \"%s:%s\" is %s\n  %s", first->entry->name,
            port_of(first)->name, ir_type_text(first->entry->context, type_of(first, false)), second->entry->name,
            port_of(second)->name, ir_type_text(second->entry->context, type_of(second, false)), reason);
}

/* An entry point's own state has its axis already. Otherwise it is the last that has a range. */
static void choose_pattern(const sharing *self, member *use, int array) {
    for (int i = 0; i < self->members.count; i++) {
        const member *other = &self->members.items[i];
        if (set_of(self, ARRAY, i) != array || other->input < 0) continue;
        if (!use->pattern || other->state >= 0) use->pattern = other;
    }
    const ir_type *type = type_of(use->pattern, false);
    for (int axis = 0; axis < type->rank; axis++)
        if (!size_is_constant(type->dims[axis])) use->axis = axis;
    if (use->pattern->state >= 0) use->axis = model_of(use->pattern)->states.items[use->pattern->state].axis;
}

static bool dimension_fits(const member *use, int axis) {
    ir_size own = type_of(use, false)->dims[axis], wanted = type_of(use->pattern, false)->dims[axis];
    if (axis == use->axis && use->input < 0) return size_low(own) <= size_high(wanted);
    if (axis == use->axis && !size_as_symbol(own)) return false;
    return size_is_constant(own) == size_is_constant(wanted) && size_high(own) == size_high(wanted) &&
           !size_depends_on_data(own);
}

static void check_type(const sharing *self, const member *use) {
    const ir_type *own = type_of(use, false), *wanted = type_of(use->pattern, false);
    bool fits = own->dtype == wanted->dtype && own->rank == wanted->rank;
    for (int axis = 0; fits && axis < own->rank; axis++) fits = dimension_fits(use, axis);
    if (!fits)
        refuse(self, use, use->pattern,
               "give them one type and shape, with --type, --shape or --dim; a range must be a plain one, "
               "with the same end in all that read it");
    if (use->state >= 0 && model_of(use)->states.items[use->state].axis != use->axis)
        refuse(self, use, use->pattern, "they must grow along the same axis");
}

static bool read_one_length(const member *first, const member *second) {
    return first->entry == second->entry && first->axis >= 0 && second->axis >= 0 && first->input >= 0 &&
           second->input >= 0 &&
           size_equal(type_of(first, false)->dims[first->axis], type_of(second, false)->dims[second->axis]);
}

/* Two uses by one entry point. */
static void check_pair(const sharing *self, int i, int j) {
    const member *first = &self->members.items[i], *second = &self->members.items[j];
    if (set_of(self, ARRAY, i) == set_of(self, ARRAY, j) && (first->output >= 0 || second->output >= 0))
        refuse(self, first, second, "they would be one array, and one of them writes it");
    if (first->axis >= 0 && second->axis >= 0 && set_of(self, LENGTH, i) == set_of(self, LENGTH, j) &&
        !size_equal(type_of(first, true)->dims[first->axis], type_of(second, true)->dims[second->axis]))
        refuse(self, first, second, "the state has one length for both, and a call would leave them with two");
}

static void settle(sharing *self) {
    int count = self->members.count;
    member *members = self->members.items;
    for (int i = 0; i < count; i++) {
        choose_pattern(self, &members[i], set_of(self, ARRAY, i));
        check_type(self, &members[i]);
        join(self, LENGTH, set_of(self, ARRAY, i), i);
        for (int j = 0; j < i; j++)
            if (read_one_length(&members[j], &members[i])) join(self, LENGTH, j, i);
    }
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            if (members[i].entry == members[j].entry) check_pair(self, j, i);
}

/* A writer's own size for a length: one for all the arrays that share it. */
static ir_size length_for(const sharing *self, const member *use, int length) {
    const ir_model *model = model_of(use);
    for (int i = 0; i < self->members.count; i++) {
        const member *other = &self->members.items[i];
        if (other->entry == use->entry && other->input >= 0 && other->axis >= 0 && set_of(self, LENGTH, i) == length)
            return type_of(other, false)->dims[other->axis];
    }
    int64_t room = size_high(type_of(use->pattern, false)->dims[use->axis]);
    return size_new_symbol(model->context, "handed", 0, room, 1, SIZE_FROM_CALLER);
}

static void add_input(const sharing *self, member *use, int length) {
    ir_model *model = model_of(use);
    ir_type type = *type_of(use, true);
    if (use->axis >= 0) type.dims[use->axis] = length_for(self, use, length);
    ir_port port = model->outputs.items[use->output];
    ir_graph_add_input(model->graph, port.name, &type);
    use->input = model->inputs.count;
    IR_PUSH(model->context, model->inputs, port);
}

static void add_output(member *use) {
    ir_model *model = model_of(use);
    use->output = model->outputs.count;
    ir_value **outputs = IR_NEW_ARRAY(model->context, ir_value *, use->output + 1);
    for (int i = 0; i < use->output; i++) outputs[i] = ir_input(model->graph->sink, i);
    outputs[use->output] = model->graph->inputs.items[use->input];
    ir_graph_set_outputs(model->graph, use->output + 1, outputs);
    IR_PUSH(model->context, model->outputs, model->inputs.items[use->input]);
}

typedef struct {
    const sharing *all;
    const driver_entry *entry;
} entry_edit;

static void make_states(void *user) {
    const entry_edit *edit = user;
    ir_model *model = edit->entry->run->passes.model;
    for (int i = 0; i < edit->all->members.count; i++) {
        member *use = &edit->all->members.items[i];
        if (use->entry != edit->entry) continue;
        int array = set_of(edit->all, ARRAY, i), length = set_of(edit->all, LENGTH, i);
        bool is_write_only = use->input < 0;
        if (is_write_only) add_input(edit->all, use, length);
        if (use->output < 0) add_output(use);
        ir_state state = {use->input, use->output, use->axis, array + 1, length + 1, is_write_only};
        if (use->state >= 0)
            model->states.items[use->state] = state;
        else
            IR_PUSH(model->context, model->states, state);
    }
}

void driver_supply_handovers(driver_module *module) {
    if (!module->handovers.count) return;
    sharing *self = ir_copy(module->context, &(sharing){.context = module->context}, sizeof *self);
    for (driver_entry *entry = module->entries.items; entry < IR_END(module->entries); entry++) {
        const ir_model *model = entry->run->passes.model;
        for (int i = 0; i < model->states.count; i++)
            add_member(self, entry, model->states.items[i].input, model->states.items[i].output, i);
        entry_edit *edit = ir_copy(module->context, &(entry_edit){self, entry}, sizeof *edit);
        IR_PUSH(entry->context, entry->run->passes.edits, (pass_edit){"handover", make_states, edit});
    }
    for (int i = 0; i < module->handovers.count; i++) {
        driver_handover pair = module->handovers.items[i];
        int writer = member_at(self, pair.writer, pair.output, true);
        join(self, ARRAY, writer, member_at(self, pair.reader, pair.input, false));
    }
    settle(self);
}
