#include "frontend/caffe/settings.h"

#include "ir/base/strings.h"
#include "ir/op.h"

bool caffe_is_beside_the_point(const prototxt_field *field) {
    const char *name = field->name;
    if (ir_ends_with(name, "filler") || ir_starts_with(name, "cudnn_")) return true;
    bool is_precision = ir_ends_with(name, "ward_type") || ir_ends_with(name, "ward_math"); /* NVCaffe's */
    return is_precision ||
           prototxt_is_among(field, PROTOTXT_NAMES("debug", "debug_info", "engine", "force_backward", "force_nd_im2col",
                                                   "mem_param", "save_output_param", "transform_param"));
}

/* Gathers the values in a block, and in the blocks inside it, by the place of their attribute in the definition. */
static void gather_settings(ir_context *context, const ir_op *definition, const prototxt_field *block,
                            prototxt_fields *settings) {
    if (caffe_is_beside_the_point(block)) return;
    PROTOTXT_EACH(field, prototxt_block(context, block)) {
        const ir_attribute_spec *spec = ir_op_attribute(definition, field->name);
        if (spec && spec->kind == IR_INTS && field->kind == PROTOTXT_BLOCK) {
            prototxt_fields dims = prototxt_dims(context, field);
            for (int i = 0; i < dims.count; i++)
                IR_PUSH(context, settings[spec - definition->attributes], dims.items[i]);
        } else if (spec) {
            IR_PUSH(context, settings[spec - definition->attributes], field);
        } else if (field->kind == PROTOTXT_BLOCK || caffe_is_beside_the_point(field)) {
            gather_settings(context, definition, field, settings);
        } else {
            ir_suggestion nearest = {.wrong = field->name};
            for (spec = definition->attributes; spec && spec->name; spec++) ir_consider(&nearest, spec->name);
            prototxt_refuse_field(context, field, definition->name + strlen(CAFFE_DOMAIN), &nearest);
        }
    }
}

static ir_attribute read_attribute(ir_context *context, const ir_attribute_spec *spec, prototxt_fields fields) {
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

void caffe_read_settings(ir_context *context, const caffe_layer *layer, ir_node *node) {
    static const char *const plain_fields[] = {
        "name",           "type",        "bottom",   "top",          "include",         "exclude", "phase", "param",
        "propagate_down", "loss_weight", "blobs_lr", "weight_decay", "blob_share_mode", "blobs",   NULL};
    const ir_op *definition = layer->definition;
    int count = 0;
    while (definition->attributes && definition->attributes[count].name) count++;
    prototxt_fields *settings = IR_NEW_ARRAY(context, prototxt_fields, count);
    PROTOTXT_EACH(field, layer->block) {
        if (ir_ends_with(field->name, "_param"))
            gather_settings(context, definition, field, settings);
        else if (!caffe_is_beside_the_point(field))
            prototxt_check_field(context, field, "a layer", plain_fields);
    }
    for (int i = 0; i < count; i++) {
        const ir_attribute_spec *spec = &definition->attributes[i];
        if (settings[i].count)
            ir_set_attribute(context, node, read_attribute(context, spec, settings[i]));
        else if (spec->required)
            prototxt_fail(context, layer->block, "layer \"%s\" (%s) needs \"%s\"", layer->name, layer->type,
                          spec->name);
    }
}
