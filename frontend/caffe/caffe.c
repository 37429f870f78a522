/* A Caffe network as foreign nodes. A layer of type T is the operator caffe.T, which rules/caffe/ or the user defines.
 * Its inputs are its bottoms and then its weights. Its attributes are the fields inside its `..._param` blocks, read as
 * the definition declares them. */
#include <ctype.h>

#include "frontend/caffe/prototxt.h"
#include "frontend/caffe/weights.h"
#include "ir/limits.h"
#include "ir/op.h"
#include "ir/strings.h"
#include "ir/suggest.h"

#define DOMAIN_PREFIX "caffe."

typedef struct {
    ir_context *context;
    ir_model *model;
    caffe_weights weights;
    ir_map blobs;    /* each name's latest value */
    ir_map silenced; /* names that a Silence layer keeps from being outputs */
    caffe_values results;
} caffe_reader;

typedef IR_LIST(const prototxt_field *) field_list;

static bool is_listed(const prototxt_field *field, const char *const *names) {
    while (*names && !prototxt_is(field, *names)) names++;
    return *names;
}

static field_list fields_named(ir_context *context, const prototxt_field *block, const char *name) {
    field_list found = {0};
    PROTOTXT_EACH(field, block) {
        if (prototxt_is(field, name)) IR_PUSH(context, found, field);
    }
    return found;
}

static _Noreturn void refuse_field(ir_context *context, const prototxt_field *field, const char *owner,
                                   const ir_suggestion *nearest) {
    prototxt_fail(context, field, "%s has no field \"%s\" that aotc knows%s", owner, field->name,
                  ir_suggestion_text(context, nearest));
}

static void check_field(ir_context *context, const prototxt_field *field, const char *owner, const char *const *names) {
    if (is_listed(field, names)) return;
    ir_suggestion nearest = {.wrong = field->name};
    while (*names) ir_consider(&nearest, *names++);
    refuse_field(context, field, owner, &nearest);
}

static void add_input(caffe_reader *reader, const prototxt_field *name, const prototxt_field *const *dims, int rank) {
    ir_port port = {prototxt_string(reader->context, name), IR_FLOAT32, .rank = rank};
    if (rank > IR_MAX_RANK) prototxt_fail(reader->context, name, "the rank is over the limit of %d", IR_MAX_RANK);
    if (ir_map_get(&reader->blobs, port.name))
        prototxt_fail(reader->context, name, "\"%s\" is defined twice", port.name);
    for (int axis = 0; axis < rank; axis++) {
        int64_t size = prototxt_integer(reader->context, dims[axis]);
        port.dims[axis].size = size > 0 ? size : -1;
    }
    ir_map_set(&reader->blobs, port.name, ir_graph_add_input(reader->model->graph, port.name, &(ir_type){0}));
    IR_PUSH(reader->context, reader->model->inputs, port);
}

/* There may be a shape for each name, one for all, or none. */
static void add_inputs(caffe_reader *reader, field_list names, field_list shapes) {
    ir_context *context = reader->context;
    if (shapes.count > 1 && shapes.count != names.count)
        prototxt_fail(context, shapes.items[0], "there are %d shapes for %d inputs", shapes.count, names.count);
    for (int i = 0; i < names.count; i++) {
        field_list dims = {0};
        if (shapes.count) {
            PROTOTXT_EACH(dim, prototxt_block(context, shapes.items[shapes.count > 1 ? i : 0])) {
                check_field(context, dim, "a shape", (const char *const[]){"dim", NULL});
                IR_PUSH(context, dims, dim);
            }
        }
        add_input(reader, names.items[i], dims.items, shapes.count ? dims.count : -1);
    }
}

static void read_net_inputs(caffe_reader *reader, const prototxt_field *net) {
    ir_context *context = reader->context;
    field_list names = fields_named(context, net, "input"), dims = fields_named(context, net, "input_dim");
    if (!dims.count)
        add_inputs(reader, names, fields_named(context, net, "input_shape"));
    else if (dims.count != 4 * names.count)
        prototxt_fail(context, dims.items[0], "each input needs four input_dim fields");
    for (int i = 0; i < dims.count / 4; i++) add_input(reader, names.items[i], dims.items + 4 * i, 4);
}

/* Whether a rule for including or excluding a layer holds in inference: the test phase, at level 0, with no stage. */
static bool rule_holds(ir_context *context, const prototxt_field *rule) {
    bool holds = true;
    PROTOTXT_EACH(field, prototxt_block(context, rule)) {
        check_field(context, field, "a rule",
                    (const char *const[]){"phase", "min_level", "max_level", "stage", "not_stage", NULL});
        const char *text = prototxt_string(context, field);
        if (prototxt_is(field, "phase")) holds &= strcmp(text, "TRAIN") != 0 && strcmp(text, "0") != 0;
        if (prototxt_is(field, "min_level")) holds &= prototxt_integer(context, field) <= 0;
        if (prototxt_is(field, "max_level")) holds &= prototxt_integer(context, field) >= 0;
        if (prototxt_is(field, "stage")) holds = false;
    }
    return holds;
}

static bool takes_part(ir_context *context, const prototxt_field *layer) {
    bool is_restricted = false, is_included = false;
    PROTOTXT_EACH(field, layer) {
        if (prototxt_is(field, "exclude") && rule_holds(context, field)) return false;
        if (!prototxt_is(field, "include")) continue;
        is_restricted = true;
        is_included |= rule_holds(context, field);
    }
    return is_included || !is_restricted;
}

/* Old files write InnerProduct as INNER_PRODUCT, and TanH as TANH. */
static bool is_type(const char *written, const char *type) {
    for (; *written; written++)
        if (*written != '_' && tolower((unsigned char)*written) != tolower((unsigned char)*type++)) return false;
    return !*type;
}

/* NULL if the type has no definition. */
static const ir_op *find_definition(ir_context *context, const char *type) {
    const ir_op *exact = ir_op_find(context, ir_format(context, DOMAIN_PREFIX "%s", type));
    for (int i = 0, count = ir_op_count(context); !exact && i < count; i++) {
        const char *name = ir_op_at(context, i)->name;
        if (ir_starts_with(name, DOMAIN_PREFIX) && is_type(type, name + strlen(DOMAIN_PREFIX)))
            return ir_op_at(context, i);
    }
    return exact;
}

/* What only training, or Caffe's own engines and tools, would read. */
static bool is_beside_the_point(const prototxt_field *field) {
    static const char *const names[] = {"engine", "force_nd_im2col", "save_output_param", "transform_param", NULL};
    return ir_ends_with(field->name, "filler") || is_listed(field, names);
}

/* Gathers the values in a block, and in the blocks inside it, by the place of their attribute in the definition. */
static void gather_settings(ir_context *context, const ir_op *definition, const prototxt_field *block,
                            field_list *settings) {
    if (is_beside_the_point(block)) return;
    PROTOTXT_EACH(field, prototxt_block(context, block)) {
        const ir_attribute_spec *spec = ir_op_attribute(definition, field->name);
        if (spec) {
            IR_PUSH(context, settings[spec - definition->attributes], field);
        } else if (field->kind == PROTOTXT_BLOCK || is_beside_the_point(field)) {
            gather_settings(context, definition, field, settings);
        } else {
            ir_suggestion nearest = {.wrong = field->name};
            for (spec = definition->attributes; spec && spec->name; spec++) ir_consider(&nearest, spec->name);
            refuse_field(context, field, definition->name + strlen(DOMAIN_PREFIX), &nearest);
        }
    }
}

static ir_attribute read_attribute(ir_context *context, const ir_attribute_spec *spec, field_list fields) {
    ir_attribute attribute = {spec->name, spec->kind, .count = fields.count};
    if (fields.count > 1 && (spec->kind == IR_INT || spec->kind == IR_FLOAT || spec->kind == IR_STRING))
        prototxt_fail(context, fields.items[1], "\"%s\" was already given on line %d", spec->name,
                      fields.items[0]->line);
    if (spec->kind == IR_INT || spec->kind == IR_INTS) {
        int64_t *numbers = IR_NEW_ARRAY(context, int64_t, fields.count);
        for (int i = 0; i < fields.count; i++) numbers[i] = prototxt_integer(context, fields.items[i]);
        attribute.ints = numbers;
    } else if (spec->kind == IR_FLOAT || spec->kind == IR_FLOATS) {
        double *numbers = IR_NEW_ARRAY(context, double, fields.count);
        for (int i = 0; i < fields.count; i++) numbers[i] = prototxt_float(context, fields.items[i]);
        attribute.floats = numbers;
    } else if (spec->kind == IR_STRING || spec->kind == IR_STRINGS) {
        const char **texts = IR_NEW_ARRAY(context, const char *, fields.count);
        for (int i = 0; i < fields.count; i++) texts[i] = prototxt_string(context, fields.items[i]);
        attribute.strings = texts;
    } else {
        prototxt_fail(context, fields.items[0], "\"%s\" is of a kind that a prototxt cannot hold", spec->name);
    }
    return attribute;
}

static void read_attributes(ir_context *context, const ir_op *definition, const prototxt_field *layer, ir_node *node) {
    static const char *const plain_fields[] = {
        "name",  "type",           "bottom",      "top",      "include",      "exclude",         "phase",
        "param", "propagate_down", "loss_weight", "blobs_lr", "weight_decay", "blob_share_mode", NULL};
    int count = 0;
    while (definition->attributes && definition->attributes[count].name) count++;
    field_list *settings = IR_NEW_ARRAY(context, field_list, count);
    PROTOTXT_EACH(field, layer) {
        if (ir_ends_with(field->name, "_param"))
            gather_settings(context, definition, field, settings);
        else
            check_field(context, field, "a layer", plain_fields);
    }
    for (int i = 0; i < count; i++) {
        const ir_attribute_spec *spec = &definition->attributes[i];
        if (settings[i].count)
            ir_set_attribute(context, node, read_attribute(context, spec, settings[i]));
        else if (spec->required)
            prototxt_fail(context, layer, "layer \"%s\" (%s) needs \"%s\"", node->origin.name, node->origin.op,
                          spec->name);
    }
}

static ir_value *read_bottom(caffe_reader *reader, const prototxt_field *bottom) {
    ir_context *context = reader->context;
    const char *name = prototxt_string(context, bottom);
    ir_value *value = ir_map_get(&reader->blobs, name);
    if (value) return value;
    ir_suggestion nearest = {.wrong = name};
    for (int i = 0; i < reader->model->inputs.count; i++) ir_consider(&nearest, reader->model->inputs.items[i].name);
    for (int i = 0; i < reader->results.count; i++)
        if (reader->results.items[i]->name) ir_consider(&nearest, reader->results.items[i]->name);
    prototxt_fail(context, bottom, "no input or earlier layer gives \"%s\"%s", name,
                  ir_suggestion_text(context, &nearest));
}

/* A layer that works in place takes the name over from the value that it reads. */
static void name_top(caffe_reader *reader, ir_value *value, const prototxt_field *top) {
    value->name = prototxt_string(reader->context, top);
    ir_value *earlier = ir_map_get(&reader->blobs, value->name);
    if (earlier && earlier->producer) earlier->name = NULL;
    ir_map_set(&reader->blobs, value->name, value);
    IR_PUSH(reader->context, reader->results, value);
}

static void add_node(caffe_reader *reader, const prototxt_field *layer, const char *type, caffe_values inputs,
                     field_list tops) {
    ir_context *context = reader->context;
    const prototxt_field *name = prototxt_find(context, layer, "name");
    ir_origin origin = {prototxt_string(context, name ? name : tops.items[0]), type};
    const ir_op *definition = find_definition(context, type);
    if (!inputs.count)
        prototxt_fail(context, layer,
                      "layer \"%s\" (%s) has no bottom, like the data layers of a network for training\n"
                      "  give aotc the deploy prototxt, which has an Input layer in their place",
                      origin.name, type);
    caffe_append_weights(&reader->weights, origin.name, &inputs);
    const char *op_name = definition ? definition->name : ir_format(context, DOMAIN_PREFIX "%s", type);
    ir_node *node = ir_node_create(context, ir_op_foreign(context, op_name, 1), inputs.count, inputs.items, tops.count);
    node->origin = origin;
    if (definition) read_attributes(context, definition, layer, node);
    if (definition && inputs.count < ir_input_arity(definition).least)
        prototxt_fail(context, layer, "layer \"%s\" (%s) lacks the bottom or weights \"%s\": %s", origin.name, type,
                      ir_input_name(context, definition, inputs.count),
                      caffe_missing_weights_text(&reader->weights, origin.name));
    for (int i = 0; i < tops.count; i++) name_top(reader, node->outputs[i], tops.items[i]);
    ir_node_insert(node, reader->model->graph->sink);
}

static const char *type_of(ir_context *context, const prototxt_field *layer) {
    const prototxt_field *type = prototxt_find(context, layer, "type"), *inner = prototxt_find(context, layer, "layer");
    if (inner && !type)
        prototxt_fail(context, inner,
                      "this is the layout of Caffe's first version\n  convert it with Caffe's upgrade_net_proto_text");
    if (!type) prototxt_fail(context, layer, "this layer has no type");
    return prototxt_string(context, type);
}

static void read_layer(caffe_reader *reader, const prototxt_field *layer) {
    ir_context *context = reader->context;
    const char *type = type_of(context, layer);
    field_list tops = fields_named(context, layer, "top"), bottoms = fields_named(context, layer, "bottom");
    if (is_type(type, "Input")) {
        const prototxt_field *shapes = prototxt_find(context, layer, "input_param");
        add_inputs(reader, tops, shapes ? fields_named(context, shapes, "shape") : (field_list){0});
        return;
    }
    caffe_values inputs = {0};
    for (int i = 0; i < bottoms.count; i++) {
        ir_value *input = read_bottom(reader, bottoms.items[i]);
        IR_PUSH(context, inputs, input);
        if (is_type(type, "Silence")) ir_map_set(&reader->silenced, input->name, input);
    }
    if (is_type(type, "Silence")) return;
    if (!tops.count) prototxt_fail(context, layer, "this layer has no top");
    if (++reader->model->source_node_count > IR_MAX_NODES)
        ir_fail(context, "the model is over the limit of %d nodes", IR_MAX_NODES);
    add_node(reader, layer, type, inputs, tops);
}

/* The outputs are the tops that no layer reads, in the order of their layers. */
static void choose_outputs(caffe_reader *reader) {
    caffe_values outputs = {0};
    for (int i = 0; i < reader->results.count; i++) {
        ir_value *value = reader->results.items[i];
        if (value->uses || !value->name || ir_map_get(&reader->silenced, value->name) == value) continue;
        IR_PUSH(reader->context, outputs, value);
        IR_PUSH(reader->context, reader->model->outputs, (ir_port){value->name, .rank = -1});
    }
    ir_graph_set_outputs(reader->model->graph, outputs.count, outputs.items);
}

static void read_network(ir_model *model, const frontend_source *source) {
    static const char *const net_fields[] = {"name",   "input",          "input_shape", "input_dim",  "layer",
                                             "layers", "force_backward", "state",       "debug_info", NULL};
    ir_context *context = model->context;
    if (!prototxt_recognises(source->bytes))
        ir_fail(context, "the file holds a Caffe network's weights, but not all its settings\n"
                         "  give aotc the deploy prototxt, and name this file with --model-weights");
    const prototxt_field *net = prototxt_parse(context, source->bytes);
    PROTOTXT_EACH(field, net) check_field(context, field, "a Caffe network", net_fields);
    caffe_reader reader = {context, model, caffe_read_weights(model, source), .blobs = {.context = context},
                           .silenced = {.context = context}};
    model->graph = ir_graph_create(context);
    read_net_inputs(&reader, net);
    PROTOTXT_EACH(field, net) {
        bool is_layer = prototxt_is(field, "layer") || prototxt_is(field, "layers");
        if (is_layer && takes_part(context, prototxt_block(context, field))) read_layer(&reader, field);
    }
    choose_outputs(&reader);
}

static bool recognises(frontend_bytes bytes) {
    return prototxt_recognises(bytes) || caffe_is_weights_file(bytes);
}

const frontend_format caffe_format = {recognises, read_network};
