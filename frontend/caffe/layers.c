#include "frontend/caffe/layers.h"

#include <ctype.h>

#include "ir/base/limits.h"
#include "ir/base/map.h"
#include "ir/base/strings.h"
#include "ir/op.h"

/* Old files write InnerProduct as INNER_PRODUCT, and TanH as TANH. */
static bool is_type(const char *written, const char *type) {
    for (; *written; written++)
        if (*written != '_' && tolower((unsigned char)*written) != tolower((unsigned char)*type++)) return false;
    return !*type;
}

/* NULL if the type has no definition. */
static const ir_op *find_definition(ir_context *context, const char *type) {
    const ir_op *exact = ir_op_find(context, ir_format(context, CAFFE_DOMAIN "%s", type));
    for (int i = 0, count = ir_op_count(context); !exact && i < count; i++) {
        const char *name = ir_op_at(context, i)->name;
        if (ir_starts_with(name, CAFFE_DOMAIN) && is_type(type, name + strlen(CAFFE_DOMAIN)))
            return ir_op_at(context, i);
    }
    return exact;
}

/* The stages that the network's own `state` names. */
static ir_map read_stages(ir_context *context, const prototxt_field *net) {
    ir_map stages = {.context = context};
    const prototxt_field *state = prototxt_find(context, net, "state");
    if (!state) return stages;
    PROTOTXT_EACH(field, prototxt_block(context, state)) {
        prototxt_check_field(context, field, "a state", PROTOTXT_NAMES("phase", "level", "stage"));
        if (prototxt_is(field, "stage")) ir_map_set(&stages, prototxt_string(context, field), (void *)field);
    }
    return stages;
}

/* Whether a rule for including or excluding a layer holds in the test phase, at level 0. */
static bool rule_holds(ir_context *context, const prototxt_field *rule, const ir_map *stages) {
    bool holds = true;
    PROTOTXT_EACH(field, prototxt_block(context, rule)) {
        prototxt_check_field(context, field, "a rule",
                             PROTOTXT_NAMES("phase", "min_level", "max_level", "stage", "not_stage"));
        const char *text = prototxt_string(context, field);
        if (prototxt_is(field, "phase")) holds &= strcmp(text, "TRAIN") != 0 && strcmp(text, "0") != 0;
        if (prototxt_is(field, "min_level")) holds &= prototxt_integer(context, field) <= 0;
        if (prototxt_is(field, "max_level")) holds &= prototxt_integer(context, field) >= 0;
        if (prototxt_is(field, "stage")) holds &= ir_map_get(stages, text) != NULL;
        if (prototxt_is(field, "not_stage")) holds &= ir_map_get(stages, text) == NULL;
    }
    return holds;
}

static bool takes_part(ir_context *context, const prototxt_field *block, const ir_map *stages) {
    bool is_restricted = false, is_included = false;
    PROTOTXT_EACH(field, prototxt_block(context, block)) {
        if (prototxt_is(field, "exclude") && rule_holds(context, field, stages)) return false;
        if (!prototxt_is(field, "include")) continue;
        is_restricted = true;
        is_included |= rule_holds(context, field, stages);
    }
    return is_included || !is_restricted;
}

static const char *type_of(ir_context *context, const prototxt_field *block) {
    const prototxt_field *type = prototxt_find(context, block, "type"), *inner = prototxt_find(context, block, "layer");
    if (inner && !type)
        prototxt_fail(context, inner,
                      "this is the layout of Caffe's first version\n  convert it with Caffe's upgrade_net_proto_text");
    if (!type) prototxt_fail(context, block, "this layer has no type");
    return prototxt_string(context, type);
}

/* Forks have many data and loss layers of their own, but keep to Caffe's way of naming them. */
static bool is_kind(const char *written, const char *kind) {
    size_t length = strlen(written);
    return length >= strlen(kind) && is_type(written + length - strlen(kind), kind);
}

static caffe_role role_of(const caffe_layer *layer) {
    const char *type = layer->type;
    if (is_type(type, "Input")) return CAFFE_INPUT;
    if (is_type(type, "Silence")) return CAFFE_SILENCE;
    if (!layer->bottoms.count && (is_kind(type, "Data") || is_type(type, "Python"))) return CAFFE_DATA;
    if (layer->definition) return CAFFE_OPERATOR;
    bool is_measure = is_kind(type, "Loss") || is_kind(type, "Accuracy") || is_kind(type, "Evaluate");
    bool is_writer = is_type(type, "HDF5Output") || is_type(type, "MatWrite");
    return is_measure || is_writer ? CAFFE_REPORT : CAFFE_OPERATOR;
}

static caffe_layer read_layer(ir_context *context, const prototxt_field *block) {
    caffe_layer layer = {block, .type = type_of(context, block), .bottoms = prototxt_all(context, block, "bottom"),
                         .tops = prototxt_all(context, block, "top")};
    const prototxt_field *name = prototxt_find(context, block, "name");
    layer.name = name || layer.tops.count ? prototxt_string(context, name ? name : layer.tops.items[0]) : "";
    layer.definition = find_definition(context, layer.type);
    layer.role = role_of(&layer);
    return layer;
}

/* Gives each name this value in the map. Returns whether any of them had one before. */
static bool mark(ir_map *map, prototxt_fields names, void *value) {
    bool was_marked = false;
    for (int i = 0; i < names.count; i++) {
        const char *name = prototxt_string(map->context, names.items[i]);
        was_marked |= ir_map_get(map, name) != NULL;
        ir_map_set(map, name, value);
    }
    return was_marked;
}

/* All layers stay if none gives one of the outputs, so that the message about it can suggest any name. */
static caffe_layers needed_layers(ir_context *context, caffe_layers all, const frontend_source *source) {
    ir_map wanted = {.context = context}, given = {.context = context};
    for (int i = 0; i < all.count; i++)
        if (all.items[i].role != CAFFE_REPORT) mark(&given, all.items[i].tops, &given);
    for (int i = 0; i < source->output_count; i++) {
        if (!ir_map_get(&given, source->outputs[i])) return all;
        ir_map_set(&wanted, source->outputs[i], &wanted);
    }
    int first = all.count;
    for (int i = all.count - 1; i >= 0; i--) {
        caffe_layer layer = all.items[i];
        if (!mark(&wanted, layer.tops, NULL) && layer.role != CAFFE_INPUT) continue;
        mark(&wanted, layer.bottoms, &wanted);
        all.items[--first] = layer;
    }
    return (caffe_layers){.items = all.items + first, .count = all.count - first, .capacity = all.count - first};
}

caffe_layers caffe_running_layers(ir_context *context, const prototxt_field *net, const frontend_source *source) {
    ir_map stages = read_stages(context, net), counts = {.context = context};
    caffe_layers layers = {0};
    PROTOTXT_EACH(field, net) {
        if (!prototxt_is_among(field, PROTOTXT_NAMES("layer", "layers"))) continue;
        if (!takes_part(context, field, &stages)) continue;
        if (layers.count == IR_MAX_NODES) ir_fail(context, "the model is over the limit of %d nodes", IR_MAX_NODES);
        caffe_layer layer = read_layer(context, field);
        void **count = ir_map_slot(&counts, layer.name, strlen(layer.name));
        if (!*count) *count = IR_NEW(context, int);
        layer.namesakes = (*(int *)*count)++;
        IR_PUSH(context, layers, layer);
    }
    return source->output_count ? needed_layers(context, layers, source) : layers;
}
