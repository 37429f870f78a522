#include "frontend/caffe/weights.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "frontend/caffe.pb-c.h"
#include "frontend/protobuf.h"
#include "ir/folder.h"
#include "ir/limits.h"
#include "ir/strings.h"
#include "ir/suggest.h"
#include "ir/tensor.h"

#define EXTENSION ".caffemodel"
#define NAME_THE_FILE "\n  name the weights with --model-weights FILE"

typedef struct {
    size_t count;
    Caffe__Blob *const *blobs;
} layer_weights;

bool caffe_is_weights_file(frontend_bytes bytes) {
    enum { NAME_TAG = 0x0a, OLD_LAYER_TAG = 0x12, INPUT_TAG = 0x1a };
    size_t place = bytes.length > 2 && bytes.data[0] == NAME_TAG && bytes.data[1] < 0x80 ? 2u + bytes.data[1] : 0;
    if (place + 2 > bytes.length) return false;
    if (memcmp(bytes.data + place, "\xa2\x06", 2) == 0) return true; /* the tag of a layer */
    return place && (bytes.data[place] == OLD_LAYER_TAG || bytes.data[place] == INPUT_TAG);
}

/* The folder's one .caffemodel, or NULL. `folder` is empty or ends with a slash. */
static const char *only_weights_in(caffe_weights *weights, const char *folder) {
    ir_paths paths;
    const char *found = NULL;
    int count = 0;
    if (!ir_list_folder(weights->context, folder, &paths)) return NULL;
    for (int i = 0; i < paths.count; i++) {
        if (!ir_ends_with(paths.items[i], EXTENSION)) continue;
        found = paths.items[i];
        count++;
    }
    if (count == 1) ir_note(weights->context, "taking the weights from %s", found);
    if (count > 1) weights->hint = "several " EXTENSION " files lie beside the prototxt" NAME_THE_FILE;
    return count == 1 ? found : NULL;
}

/* The file of the prototxt's own stem, or else the only one in its folder. */
static const char *find_beside(caffe_weights *weights, const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    const char *twin =
        ir_format(weights->context, "%.*s" EXTENSION, (int)(dot ? (size_t)(dot - path) : strlen(path)), path);
    if (access(twin, F_OK) == 0) return twin;
    return only_weights_in(weights, ir_format(weights->context, "%.*s", (int)(name - path), path));
}

static void add_layer(caffe_weights *weights, const char *name, size_t count, Caffe__Blob *const *blobs) {
    if (!count) return;
    ir_map_set(&weights->layers, name,
               ir_copy(weights->context, &(layer_weights){count, blobs}, sizeof(layer_weights)));
    IR_PUSH(weights->context, weights->names, name);
}

static void read_file(caffe_weights *weights) {
    ir_context *context = weights->context;
    frontend_bytes bytes = frontend_map_file(context, weights->path, weights->path);
    frontend_refuse_lfs_pointer(context, bytes, weights->path);
    frontend_unpacker unpacker = frontend_unpacker_for(context, bytes.length);
    const Caffe__Net *net = bytes.length > IR_MAX_FILE_BYTES
                                ? NULL
                                : frontend_unpack(&unpacker, &caffe__net__descriptor, bytes.data, bytes.length);
    if (!net || !(net->n_layers || net->n_old_layers))
        ir_fail(context, "%s is truncated or damaged, or is not a " EXTENSION " file\n  download it again",
                weights->path);
    for (size_t i = 0; i < net->n_old_layers; i++) {
        const Caffe__OldLayer *layer = net->old_layers[i];
        add_layer(weights, layer->name, layer->n_blobs, layer->blobs);
        if (layer->wrapped) add_layer(weights, layer->wrapped->name, layer->wrapped->n_blobs, layer->wrapped->blobs);
    }
    for (size_t i = 0; i < net->n_layers; i++)
        add_layer(weights, net->layers[i]->name, net->layers[i]->n_blobs, net->layers[i]->blobs);
}

caffe_weights caffe_read_weights(ir_model *model, const frontend_source *source) {
    caffe_weights weights = {model->context, source->weights_path,
                             "no " EXTENSION " file lies beside the prototxt" NAME_THE_FILE,
                             .layers = {.context = model->context}, .shared = {.context = model->context}};
    if (!weights.path && source->path) weights.path = find_beside(&weights, source->path);
    if (!weights.path) return weights;
    read_file(&weights);
    IR_PUSH(model->context, model->files, weights.path);
    return weights;
}

static ir_tensor vector_of(ir_dtype dtype, size_t count, void *data) {
    return (ir_tensor){.type = ir_type_of(dtype, 1, &(int64_t){(int64_t)count}), .data = data};
}

/* The blob's numbers, as a vector of the type that they are stored in. */
static ir_tensor stored_numbers(ir_context *context, const char *subject, const Caffe__Blob *blob) {
    static const ir_dtype raw_dtypes[] = {IR_FLOAT64, IR_FLOAT32, IR_FLOAT16};
    if (blob->n_doubles) return vector_of(IR_FLOAT64, blob->n_doubles, blob->doubles);
    if (blob->n_floats || !blob->raw.len) return vector_of(IR_FLOAT32, blob->n_floats, blob->floats);
    if (blob->raw_type >= IR_COUNT(raw_dtypes)) ir_fail(context, "%s holds integers, where aotc needs floats", subject);
    ir_dtype dtype = raw_dtypes[blob->raw_type];
    return vector_of(dtype, blob->raw.len / (size_t)ir_dtype_bytes(dtype),
                     ir_copy(context, blob->raw.data, blob->raw.len));
}

static ir_value *read_blob(ir_context *context, const char *subject, const Caffe__Blob *blob) {
    const int64_t old_dims[] = {blob->num, blob->channels, blob->height, blob->width};
    bool is_old = blob->has_num || blob->has_channels || blob->has_height || blob->has_width;
    size_t rank = is_old ? IR_COUNT(old_dims) : blob->shape ? blob->shape->n_dims : 0;
    ir_type type =
        frontend_checked_type(context, subject, IR_FLOAT32, rank, is_old || !rank ? old_dims : blob->shape->dims);
    ir_tensor numbers = stored_numbers(context, subject, blob);
    int64_t count = ir_tensor_count(&numbers);
    if (!size_is(ir_type_count(&type), count))
        ir_fail(context, "%s holds %" PRId64 " numbers, but has the type %s", subject, count,
                ir_type_text(context, &type));
    if (!count || numbers.type.dtype != IR_FLOAT32) numbers = ir_tensor_cast(context, &numbers, IR_FLOAT32);
    return ir_constant(context, &type, numbers.data);
}

static caffe_values stored_blobs(const caffe_weights *weights, const char *layer) {
    ir_context *context = weights->context;
    const layer_weights *own = ir_map_get(&weights->layers, layer);
    caffe_values blobs = {0};
    for (size_t i = 0; own && i < own->count; i++) {
        const char *subject = ir_format(context, "blob %zu of layer \"%s\" in %s", i, layer, weights->path);
        IR_PUSH(context, blobs, read_blob(context, subject, own->blobs[i]));
    }
    return blobs;
}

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
    Caffe__Blob blob = {.n_floats = (size_t)data.count,
                        .floats = numbers,
                        .shape = &(Caffe__Shape){.n_dims = (size_t)dims.count, .dims = sizes}};
    return read_blob(context, ir_format(context, "the blob on line %d", block->line), &blob);
}

/* The one number of `..._param { filler { type: "constant" value: 2 } }`, or NULL. */
static ir_value *filled_blob(const caffe_weights *weights, const caffe_layer *layer) {
    ir_context *context = weights->context;
    PROTOTXT_EACH(settings, layer->block) {
        const prototxt_field *filler = prototxt_find(context, settings, "filler");
        if (!filler) continue;
        const prototxt_field *type = prototxt_find(context, filler, "type"),
                             *value = prototxt_find(context, filler, "value");
        if (!value || (type && strcmp(prototxt_string(context, type), "constant") != 0)) continue;
        float number = prototxt_float(context, value);
        ir_note(context, "%s has no weights for layer \"%s\", so it takes its filler's %g", weights->path, layer->name,
                number);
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
    ir_context *context = weights->context;
    caffe_values blobs = stored_blobs(weights, layer->name);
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
    ir_value *filled = are_needed && !blobs.count && weights->path ? filled_blob(weights, layer) : NULL;
    if (filled) IR_PUSH(context, blobs, filled);
    for (int i = 0; i < blobs.count; i++) IR_PUSH(context, *values, blobs.items[i]);
}

const char *caffe_missing_weights_text(const caffe_weights *weights, const char *layer) {
    if (!weights->path) return weights->hint;
    if (ir_map_get(&weights->layers, layer)) return ir_format(weights->context, "%s has too few for it", weights->path);
    ir_suggestion nearest = {.wrong = layer};
    for (int i = 0; i < weights->names.count; i++) ir_consider(&nearest, weights->names.items[i]);
    return ir_format(weights->context,
                     "%s has no weights under that name%s" NAME_THE_FILE
                     ", or stop before the layer with --output BLOB",
                     weights->path, ir_suggestion_text(weights->context, &nearest));
}
