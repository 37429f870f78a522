#include "frontend/caffe/weights.h"

#include <string.h>

/* From `blobs { shape { dim: 2 } data: [0.5, 1] }` in the prototxt. */
static ir_value *written_blob(ir_context *context, const prototxt_field *block) {
    PROTOTXT_EACH(field, prototxt_block(context, block)) {
        prototxt_check_field(context, field, "a blob", PROTOTXT_NAMES("shape", "data"));
    }
    const prototxt_field *shape = prototxt_find(context, block, "shape");
    if (!shape) prototxt_fail(context, block, "this blob needs a shape");
    prototxt_fields dims = prototxt_dims(context, shape), data = prototxt_all(context, block, "data");
    int64_t *sizes = IR_NEW_ARRAY(context, int64_t, dims.count);
    for (int i = 0; i < dims.count; i++) sizes[i] = prototxt_integer(context, dims.items[i]);
    float *numbers = IR_NEW_ARRAY(context, float, data.count);
    for (int i = 0; i < data.count; i++) numbers[i] = prototxt_float(context, data.items[i]);
    const char *subject = ir_format(context, "the blob on line %d", block->line);
    ir_type type = frontend_checked_type(context, subject, IR_FLOAT32, (size_t)dims.count, sizes);
    caffe_check_count(context, subject, &type, data.count);
    return ir_constant(context, &type, numbers);
}

/* The one number of `..._param { filler { type: "constant" value: 2 } }`, or NULL. */
static ir_value *filled_blob(const caffe_weights *weights, const caffe_layer *layer) {
    ir_context *context = weights->file.context;
    PROTOTXT_EACH(settings, layer->block) {
        const prototxt_field *filler = prototxt_find(context, settings, "filler");
        if (!filler) continue;
        const prototxt_field *type = prototxt_find(context, filler, "type"),
                             *value = prototxt_find(context, filler, "value");
        if (!value || (type && strcmp(prototxt_string(context, type), "constant") != 0)) continue;
        float number = prototxt_float(context, value);
        ir_note(context, "%s has no weights for layer \"%s\", so it takes its filler's %g", weights->file.path,
                layer->name, number);
        return ir_constant(context, &(ir_type){.dtype = IR_FLOAT32}, ir_copy(context, &number, sizeof number));
    }
    return NULL;
}

/* The name under which layers share a blob, or "". It is `param { name: "w" }`, or `param: "w"` in old files. */
static const char *shared_name(ir_context *context, const prototxt_field *param) {
    const prototxt_field *name = param->kind == PROTOTXT_BLOCK ? prototxt_find(context, param, "name") : param;
    return name ? prototxt_string(context, name) : "";
}

void caffe_append_weights(caffe_weights *weights, const caffe_layer *layer, bool are_needed, caffe_values *values) {
    ir_context *context = weights->file.context;
    caffe_values blobs = caffe_stored_blobs(&weights->file, layer);
    prototxt_fields written = prototxt_all(context, layer->block, "blobs"),
                    params = prototxt_all(context, layer->block, "param");
    if (!blobs.count)
        for (int i = 0; i < written.count; i++) IR_PUSH(context, blobs, written_blob(context, written.items[i]));
    for (int i = 0; i < params.count; i++) {
        const char *name = shared_name(context, params.items[i]);
        ir_value *shared = ir_map_get(&weights->shared, name);
        if (*name && i < blobs.count) ir_map_set(&weights->shared, name, blobs.items[i]);
        if (shared && i == blobs.count) IR_PUSH(context, blobs, shared);
    }
    ir_value *filled = are_needed && !blobs.count && weights->file.path ? filled_blob(weights, layer) : NULL;
    if (filled) IR_PUSH(context, blobs, filled);
    for (int i = 0; i < blobs.count; i++) IR_PUSH(context, *values, blobs.items[i]);
}
