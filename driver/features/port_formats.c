/* --type and --layout: inputs and outputs that the caller holds in another form than the model's. The conversions are
 * ordinary nodes, which fuse and cancel like any others. */
#include "driver/options/feature.h"

#include <strings.h>

#include "ir/base/pattern.h"
#include "ir/base/suggest.h"
#include "ir/channels.h"

enum { OPSET = 21 };

/* An input or an output. */
typedef struct {
    ir_model *model;
    const char *flag; /* as it was given, for messages */
    bool is_output;
    int index;
} edge;

static ir_port *port_of(edge place) {
    return place.is_output ? &place.model->outputs.items[place.index] : &place.model->inputs.items[place.index];
}

static ir_value *value_of(edge place) {
    const ir_graph *graph = place.model->graph;
    return place.is_output ? ir_input(graph->sink, place.index) : graph->inputs.items[place.index];
}

/* The outputs follow the inputs. */
static edge edge_at(ir_model *model, const char *flag, driver_setting setting, int number) {
    bool is_output = number >= model->inputs.count;
    return (edge){model, ir_format(model->context, "%s %s=%s", flag, setting.name, setting.value), is_output,
                  is_output ? number - model->inputs.count : number};
}

static edge find_edge(ir_model *model, const char *flag, driver_setting setting) {
    ir_suggestion nearest = {.wrong = setting.name};
    for (int i = 0; i < model->inputs.count + model->outputs.count; i++) {
        edge place = edge_at(model, flag, setting, i);
        if (strcmp(port_of(place)->name, setting.name) == 0) return place;
        ir_consider(&nearest, port_of(place)->name);
    }
    ir_fail_usage(model->context, "%s: the model has no input or output \"%s\"%s", flag, setting.name,
                  ir_suggestion_text(model->context, &nearest));
}

/* Puts a new value in the place of an input. The old one keeps its readers. */
static ir_value *replace_input(edge place, const ir_type *type) {
    ir_graph *graph = place.model->graph;
    ir_value *input = ir_graph_add_input(graph, port_of(place)->name, type);
    graph->inputs.items[place.index] = graph->inputs.items[--graph->inputs.count];
    return input;
}

/* A foreign node beside the edge. For a quantised tensor it goes between the integers and the real numbers. */
static ir_value *convert(edge place, ir_value *value, ir_dtype from, ir_dtype to) {
    ir_context *context = place.model->context;
    const ir_port *port = port_of(place);
    ir_dtype real = place.is_output ? to : from, integer = place.is_output ? from : to;
    const char *op = port->scale == 0 ? "Cast" : place.is_output ? "DequantizeLinear" : "QuantizeLinear";
    ir_value *inputs[3] = {value};
    if (port->scale != 0) {
        if (real != IR_FLOAT32 || integer == IR_UNTYPED)
            ir_fail_usage(context, "%s: the tensor is quantised, so its only other type is float32", place.flag);
        inputs[1] = ir_scalar(context, real, port->scale);
        inputs[2] = ir_scalar(context, integer, (double)port->zero_point);
    }
    ir_node *node = ir_node_create(context, ir_op_foreign(context, op, OPSET), port->scale == 0 ? 1 : 3, inputs, 1);
    if (port->scale == 0) ir_set_attribute(context, node, ir_int_attribute(context, "to", to));
    node->origin = (ir_origin){port->name, op};
    ir_node_insert(node, place.is_output ? place.model->graph->sink : place.model->graph->first);
    return node->outputs[0];
}

static void change_type(edge place, const char *name) {
    ir_port *port = port_of(place);
    ir_value *value = value_of(place);
    ir_dtype dtype = ir_dtype_from_name(name);
    if (dtype == IR_UNTYPED)
        ir_fail_usage(place.model->context,
                      "%s: there is no such type\n  use bool, int8 to int64, uint8 to uint64, float16, bfloat16, "
                      "float32 or float64",
                      place.flag);
    if (place.is_output && !(port->scale != 0 && dtype == port->dtype)) {
        ir_node_set_input(place.model->graph->sink, place.index, convert(place, value, port->dtype, dtype));
        port->scale = 0;
    } else if (dtype != port->dtype) {
        ir_type type = value->type;
        type.dtype = dtype;
        ir_replace_uses(value, convert(place, replace_input(place, &type), dtype, port->dtype));
        port->scale = 0;
    }
    port->dtype = dtype;
    if (port->scale == 0) port->zero_point = 0;
}

/* Returns whether any input or output has a name that fits. */
static bool change_types_by_pattern(ir_model *model, driver_setting setting) {
    bool has_matched = false;
    for (int i = 0; i < model->inputs.count + model->outputs.count; i++) {
        edge place = edge_at(model, "--type", setting, i);
        if (!ir_match_pattern(model->context, setting.name, port_of(place)->name)) continue;
        change_type(place, setting.value);
        has_matched = true;
    }
    return has_matched;
}

static void change_types(driver_run *run, void *settings) {
    const driver_settings *types = settings;
    for (const driver_setting *type = types->items; type < IR_END(*types); type++)
        if (!strchr(type->name, '*') || !change_types_by_pattern(run->passes.model, *type))
            change_type(find_edge(run->passes.model, "--type", *type), type->value);
}

/* The axis of the channels in the layout that the text starts with. */
static int parse_layout(edge place, const char *text, size_t length) {
    bool is_first = strncasecmp(text, "nchw", length) == 0, is_last = strncasecmp(text, "nhwc", length) == 0;
    if (length != strlen("nchw") || !(is_first || is_last))
        ir_fail_usage(place.model->context, "%s: the layouts are nchw and nhwc", place.flag);
    return is_first ? 1 : value_of(place)->type.rank - 1;
}

static int models_channel_axis(edge place) {
    const ir_value *value = value_of(place);
    int axis = place.is_output ? ir_channel_axis_by_writers(place.model->graph, value)
                               : ir_channel_axis_by_readers(place.model->graph, value);
    if (axis < 1)
        ir_fail_usage(place.model->context,
                      "%s: no convolution shows which axis of %s has the channels\n"
                      "  name the model's layout too, before the one that you want: nchw:nhwc or nhwc:nchw",
                      place.flag, ir_type_text(place.model->context, &value->type));
    return axis;
}

/* The permutation that moves one axis, and keeps the order of the others. */
static void move_axis(int rank, int from, int to, int64_t *permutation) {
    for (int axis = 0, next = 0; axis < rank; axis++) {
        next += next == from;
        permutation[axis] = axis == to ? from : next++;
    }
}

static void change_layout(edge place, const char *text) {
    ir_graph *graph = place.model->graph;
    ir_value *value = value_of(place);
    int rank = value->type.rank;
    if (rank < 3) ir_fail_usage(graph->context, "%s: a tensor of rank %d has no layout", place.flag, rank);
    if (port_of(place)->is_ragged)
        ir_fail_usage(graph->context,
                      "%s: it is a sequence whose elements can differ in shape, which keeps its layout\n"
                      "  leave the flag out, or fix their dimensions in the model",
                      place.flag);
    for (int i = 0; i < place.model->states.count; i++)
        if ((place.is_output ? place.model->states.items[i].output : place.model->states.items[i].input) == place.index)
            ir_fail_usage(graph->context, "%s: the tensor is part of the state, which keeps its layout", place.flag);
    const char *colon = strchr(text, ':'), *last = colon ? colon + 1 : text;
    int wanted = parse_layout(place, last, strlen(last));
    int own = colon ? parse_layout(place, text, (size_t)(colon - text)) : models_channel_axis(place);
    if (own == wanted) return;
    int64_t permutation[IR_MAX_RANK];
    move_axis(rank, own, wanted, permutation);
    ir_builder builder = {
        graph->context, place.is_output ? graph->sink : graph->first, {port_of(place)->name, "Transpose"}};
    if (place.is_output) {
        ir_node_set_input(graph->sink, place.index, ir_build_transpose(&builder, value, permutation));
        return;
    }
    ir_type type = value->type;
    for (int axis = 0; axis < rank; axis++) type.dims[axis] = value->type.dims[permutation[axis]];
    move_axis(rank, wanted, own, permutation);
    ir_replace_uses(value, ir_build_transpose(&builder, replace_input(place, &type), permutation));
}

static void change_layouts(driver_run *run, void *settings) {
    const driver_settings *layouts = settings;
    for (int i = 0; i < layouts->count; i++)
        change_layout(find_edge(run->passes.model, "--layout", layouts->items[i]), layouts->items[i].value);
}

static const driver_flag type_flags[] = {
    {"--type", "TENSOR=float16", driver_read_setting, 0, "the type in which the caller holds an input or an output",
     "Inputs and outputs"},
    {0},
};

static const driver_flag layout_flags[] = {
    {"--layout", "TENSOR=nhwc|nchw", driver_read_setting, 0, "likewise, its layout", "Inputs and outputs"},
    {0},
};

const driver_feature port_type_feature = {type_flags, sizeof(driver_settings), .pass = "type", .edit = change_types};
const driver_feature port_layout_feature = {layout_flags, sizeof(driver_settings), .pass = "port-layout",
                                            .edit = change_layouts};
