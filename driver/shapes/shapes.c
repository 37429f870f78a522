/* --shape and --dim. Every dimension that the user gives is a request; names, whether the user's or the model's, lead
 * to requests, and a request becomes a size when it is first needed. */
#include "driver/shapes/inputs.h"

#include <ctype.h>
#include <inttypes.h>

#include "driver/ports.h"
#include "driver/shapes/decoder.h"
#include "driver/shapes/dimension.h"
#include "driver/shapes/unsized.h"
#include "emit/names.h"
#include "frontend/frontend.h"
#include "ir/base/suggest.h"
#include "ir/size/parse.h"

typedef struct {
    driver_dimension given;
    const char *symbol_name; /* if it is a range */
    bool is_from_dim;        /* so no --shape may contradict it */
    enum { OPEN, RESOLVING, RESOLVED } progress;
    ir_size size;
} request;

typedef struct {
    int rank; /* -1 if no shape was given */
    request *dims[IR_MAX_RANK];
} given_shape;

typedef struct {
    ir_context *context;
    ir_model *model;
    const int64_t *trial;
    given_shape *shapes; /* by input */
    ir_map requests;     /* by name */
    ir_map declared;     /* the names of the model's dimensions */
    driver_choices choices;
    int64_t offline_length;
} sizer;

/* With a label, a fixed size is one that a search may vary. */
static request *new_request(sizer *state, driver_dimension given, const char *symbol_name, const char *label) {
    request *made = IR_NEW(state->context, request);
    *made = (request){given, symbol_name, .size = size_of(given.low)};
    if (given.kind != DIMENSION_FIXED || !label) return made;
    if (state->trial) made->size = size_of(state->trial[state->choices.count]);
    IR_PUSH(state->context, state->choices, (driver_choice){label, given.low});
    return made;
}

/* The request that a name of the user's stands for: equal names are one size. */
static request *named_request(sizer *state, const char *name, driver_dimension given) {
    request *known = ir_map_get(&state->requests, name);
    if (known && !driver_same_extent(&known->given, &given))
        ir_fail_usage(state->context, "\"%s\" is %s in %s, but %s in %s", name, known->given.text, known->given.flag,
                      given.text, given.flag);
    if (!known) known = new_request(state, given, name, name);
    ir_map_set(&state->requests, name, known);
    return known;
}

static void take_dim(sizer *state, driver_setting setting) {
    const char *flag = ir_format(state->context, "--dim %s=%s", setting.name, setting.value);
    driver_dimension given = driver_parse_dimension(state->context, flag, setting.value);
    request *taken = named_request(state, given.name ? given.name : setting.name, given);
    taken->is_from_dim = true;
    if (!ir_map_get(&state->requests, setting.name)) ir_map_set(&state->requests, setting.name, taken);
}

/* A dimension of --shape also sizes the model's name for it, unless that has another size already. */
static request *shape_request(sizer *state, const ir_port *port, int axis, driver_dimension given, bool may_vary) {
    ir_context *context = state->context;
    const char *declared = port->rank < 0 ? NULL : port->dims[axis].name;
    if (given.kind == DIMENSION_DERIVED && declared && strcmp(given.text, declared) == 0) return NULL;
    request *known = declared ? ir_map_get(&state->requests, declared) : NULL, *taken;
    if (given.name) {
        taken = named_request(state, given.name, given);
    } else if (known && (driver_same_extent(&known->given, &given) || known->is_from_dim)) {
        taken = named_request(state, declared, given);
    } else {
        bool is_named = declared && !known;
        const char *label = ir_format(context, "dimension %d of \"%s\"", axis, port->name);
        if (is_named) label = ir_format(context, "%s (%s)", label, declared);
        taken = new_request(state, given, is_named ? declared : ir_format(context, "%s_dim%d", port->name, axis),
                            may_vary ? label : NULL);
    }
    if (declared && !ir_map_get(&state->requests, declared)) ir_map_set(&state->requests, declared, taken);
    return taken;
}

static void take_shape(sizer *state, driver_setting setting, bool is_implied) {
    ir_context *context = state->context;
    const char *flag = is_implied ? ir_format(context, "--const %s", setting.name)
                                  : ir_format(context, "--shape %s=%s", setting.name, setting.value);
    int index = driver_find_input(state->model, "--shape", setting.name);
    if (index < 0 || state->shapes[index].rank >= 0) return;
    const ir_port *port = &state->model->inputs.items[index];
    driver_dimension dims[IR_MAX_RANK];
    int rank = state->shapes[index].rank = driver_parse_shape(context, flag, setting.value, dims);
    if (port->rank >= 0 && rank != port->rank)
        ir_fail_usage(context, "%s: the shape has %d dimension%s, but the input has %d: [%s]", flag, rank,
                      rank == 1 ? "" : "s", port->rank, driver_declared_shape(context, port));
    for (int axis = 0; axis < rank; axis++) {
        int64_t declared = port->rank < 0 ? -1 : port->dims[axis].size;
        bool agrees = dims[axis].kind == DIMENSION_FIXED && dims[axis].low == declared;
        if (declared >= 0 && !agrees && is_implied)
            ir_fail_usage(context, "%s: the values have shape [%s], but the input has [%s]", flag, setting.value,
                          driver_declared_shape(context, port));
        if (declared >= 0 && !agrees)
            ir_note(context, "%s overrides the shape that the model declares, [%s]", flag,
                    driver_declared_shape(context, port));
        state->shapes[index].dims[axis] = shape_request(state, port, axis, dims[axis], !agrees && !is_implied);
    }
}

static bool is_known_name(void *user, const char *name, ir_size *size) {
    const sizer *state = user;
    *size = size_of(1);
    return ir_map_get(&state->requests, name) || ir_map_get(&state->declared, name);
}

/* Whether the model's name for a dimension is a formula over other names, like "past + 1". */
static bool is_derived(sizer *state, const char *name) {
    if (!name || !(strpbrk(name, "+-*/%(") || isdigit((unsigned char)*name))) return false;
    ir_size ignored;
    const char *end = size_parse(&(size_names){state->context, is_known_name, state}, name, &ignored);
    return end && !*end;
}

static void default_leading_dimension(sizer *state, const ir_port *port, given_shape *shape) {
    if (port->rank < 1 || shape->dims[0] || port->dims[0].size >= 0) return;
    const char *name = port->dims[0].name;
    if (name && (ir_map_get(&state->requests, name) || is_derived(state, name))) return;
    shape->dims[0] = new_request(state, (driver_dimension){.text = "1", .low = 1, .high = 1, .step = 1}, NULL, NULL);
    if (name) {
        ir_map_set(&state->requests, name, shape->dims[0]);
        ir_note(state->context, "dimension \"%s\" has no size, and becomes 1; --dim gives it another", name);
    } else {
        ir_note(state->context, "dimension 0 of \"%s\" has no size, and becomes 1; --shape gives it another",
                port->name);
    }
}

static bool resolve_name(void *user, const char *name, ir_size *size);

static bool resolve_formula(sizer *state, const char *text, ir_size *size) {
    if (!size_parse(&(size_names){state->context, resolve_name, state}, text, size)) return false;
    if (size_low(*size) < 0)
        ir_fail_usage(state->context, "dimension \"%s\" can be negative at the sizes that were given", text);
    return true;
}

/* The size that --stream names. The range that was given is a block's, and the graph is typed for a long recording. */
static ir_size resolve_time(sizer *state, const driver_dimension *given) {
    enum { LONG = 1 << 19 };
    ir_stream *stream = &state->model->stream;
    if (given->kind == DIMENSION_DERIVED || given->high < 1)
        ir_fail_usage(state->context, "%s: --stream needs a range of blocks for \"%s\", such as 1..512", given->flag,
                      stream->name);
    stream->low = given->low, stream->high = given->high, stream->step = given->step;
    if (state->offline_length) return size_of(state->offline_length);
    const char *name = emit_identifier(state->context, stream->name);
    stream->symbol =
        size_as_symbol(size_new_symbol(state->context, name, LONG, 2 * (int64_t)LONG, 1, SIZE_FROM_CALLER));
    return stream->symbol->size;
}

static ir_size resolve(sizer *state, request *wanted) {
    const driver_dimension *given = &wanted->given;
    if (wanted->progress == RESOLVING)
        ir_fail_usage(state->context, "%s: \"%s\" depends on itself", given->flag, given->text);
    if (wanted->progress == RESOLVED) return wanted->size;
    const char *time = state->model->stream.name;
    if (time && wanted == ir_map_get(&state->requests, time)) {
        wanted->progress = RESOLVED;
        return wanted->size = resolve_time(state, given);
    }
    wanted->progress = RESOLVING;
    if (given->kind == DIMENSION_RANGE)
        wanted->size = size_new_symbol(state->context, emit_identifier(state->context, wanted->symbol_name), given->low,
                                       given->high, given->step, SIZE_FROM_CALLER);
    if (given->listed.count)
        IR_PUSH(state->context, state->model->size_lists,
                (ir_size_list){size_as_symbol(wanted->size), given->listed.items, given->listed.count});
    if (given->kind == DIMENSION_DERIVED && !resolve_formula(state, given->text, &wanted->size))
        ir_fail_usage(state->context,
                      "%s: \"%s\" uses a name that has no size\n  write a number in its place, or add --dim NAME=SIZE",
                      given->flag, given->text);
    wanted->progress = RESOLVED;
    return wanted->size;
}

static bool resolve_name(void *user, const char *name, ir_size *size) {
    sizer *state = user;
    request *wanted = ir_map_get(&state->requests, name);
    if (wanted) *size = resolve(state, wanted);
    return wanted != NULL;
}

/* Returns the dimension as --shape would spell it, or NULL if it has no size. */
static const char *resolve_dimension(sizer *state, int input, int axis, ir_size *size) {
    const ir_declared_dim *declared = &state->model->inputs.items[input].dims[axis];
    request *wanted = state->shapes[input].dims[axis];
    if (!wanted && declared->size >= 0) return size_text(state->context, *size = size_of(declared->size));
    if (!wanted && declared->name) wanted = ir_map_get(&state->requests, declared->name);
    if (!wanted)
        return is_derived(state, declared->name) && resolve_formula(state, declared->name, size) ? declared->name
                                                                                                 : NULL;
    *size = resolve(state, wanted);
    return wanted->given.text;
}

/* Returns false, and fills in `missing`, if a dimension has no size. */
static bool type_input(sizer *state, int index, driver_unsized *missing) {
    const ir_port *port = missing->port = &state->model->inputs.items[index];
    ir_type type = {port->dtype, .rank = state->shapes[index].rank < 0 ? port->rank : state->shapes[index].rank};
    int64_t largest[IR_MAX_RANK];
    bool is_sized = type.rank >= 0;
    for (int axis = 0; axis < type.rank; axis++) {
        missing->known[axis] = resolve_dimension(state, index, axis, &type.dims[axis]);
        missing->is_derived[axis] = is_derived(state, port->dims[axis].name);
        is_sized &= missing->known[axis] != NULL;
        largest[axis] = missing->known[axis] ? size_high(type.dims[axis]) : 0;
    }
    if (!is_sized) return false;
    frontend_checked_type(state->context, ir_format(state->context, "input \"%s\"", port->name), type.dtype,
                          (size_t)type.rank, largest);
    state->model->graph->inputs.items[index]->type = type;
    return true;
}

/* Notes the names of the ports' dimensions, and offers each to `nearest`, if that is not NULL. */
static void declare_names(sizer *state, const ir_port *ports, int count, ir_suggestion *nearest) {
    for (const ir_port *port = ports; count > 0; port++, count--) {
        for (int axis = 0; axis < port->rank; axis++) {
            if (!port->dims[axis].name) continue;
            ir_map_set(&state->declared, port->dims[axis].name, state);
            if (nearest) ir_consider(nearest, port->dims[axis].name);
        }
    }
}

static void check_dim_is_used(sizer *state, const char *name) {
    const request *taken = ir_map_get(&state->requests, name);
    if (taken->progress == RESOLVED || ir_map_get(&state->declared, name)) return;
    ir_suggestion nearest = {.wrong = name};
    declare_names(state, state->model->inputs.items, state->model->inputs.count, &nearest);
    ir_buffer shapes = {.context = state->context};
    for (int i = 0; i < state->model->inputs.count && i < 8; i++) {
        const ir_port *port = &state->model->inputs.items[i];
        ir_buffer_printf(&shapes, "\n  input \"%s\" has [%s]", port->name, driver_declared_shape(state->context, port));
    }
    ir_fail_usage(state->context, "--dim: no input has a dimension named \"%s\"%s", name,
                  nearest.best ? ir_suggestion_text(state->context, &nearest) : ir_buffer_text(&shapes));
}

/* A format that is always a stream needs no flag. */
static void default_block(sizer *state) {
    const char *time = state->model->stream.name;
    if (time && ir_map_get(&state->declared, time) && !ir_map_get(&state->requests, time)) {
        take_dim(state, (driver_setting){time, "1..512"});
        ir_note(state->context, "a block is 1 to 512 long; --dim %s=MIN..MAX gives it another range", time);
    }
}

static void check_time_is_used(sizer *state) {
    ir_stream *stream = &state->model->stream;
    if (stream->name && !stream->high)
        ir_fail_usage(
            state->context,
            "--stream: no input has a size named \"%s\"\n  name the axis of time: --shape INPUT=1,1,%s:1..512",
            stream->name, stream->name);
    if (state->offline_length) stream->name = NULL;
}

driver_choices driver_size_inputs(ir_model *model, const driver_options *options, driver_settings implied,
                                  const int64_t *trial) {
    ir_context *context = model->context;
    int count = model->inputs.count;
    sizer state = {context,
                   model,
                   trial,
                   IR_NEW_ARRAY(context, given_shape, count),
                   .requests = {.context = context},
                   .declared = {.context = context},
                   .offline_length = options->offline_length};
    for (int i = 0; i < count; i++) state.shapes[i].rank = -1;
    declare_names(&state, model->inputs.items, count, NULL);
    declare_names(&state, model->dropped_inputs.items, model->dropped_inputs.count, NULL);
    for (int i = 0; i < options->dims.count; i++) take_dim(&state, options->dims.items[i]);
    for (int i = 0; i < options->shapes.count; i++) take_shape(&state, options->shapes.items[i], false);
    for (int i = 0; i < implied.count; i++) take_shape(&state, implied.items[i], true);
    default_block(&state);
    for (int i = 0; i < count; i++) default_leading_dimension(&state, &model->inputs.items[i], &state.shapes[i]);

    driver_unsized *unsized = IR_NEW_ARRAY(context, driver_unsized, count);
    int unsized_count = 0;
    for (int i = 0; i < count; i++) unsized_count += !type_input(&state, i, &unsized[unsized_count]);
    for (int i = 0; i < options->dims.count; i++) check_dim_is_used(&state, options->dims.items[i].name);
    check_time_is_used(&state);
    if (unsized_count) driver_refuse_unsized(context, unsized, unsized_count, driver_suggest_decoder(model, options));
    return state.choices;
}
