#include "frontend/caffe/weights.h"

#include <string.h>
#include <unistd.h>

#include "frontend/caffe.pb-c.h"
#include "frontend/protobuf.h"
#include "ir/folder.h"
#include "ir/limits.h"
#include "ir/strings.h"
#include "ir/suggest.h"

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
                             .layers = {.context = model->context}};
    if (!weights.path && source->path) weights.path = find_beside(&weights, source->path);
    if (!weights.path) return weights;
    read_file(&weights);
    IR_PUSH(model->context, model->files, weights.path);
    return weights;
}

static ir_value *read_blob(ir_context *context, const char *subject, const Caffe__Blob *blob) {
    const int64_t old_dims[] = {blob->num, blob->channels, blob->height, blob->width};
    bool is_old = blob->has_num || blob->has_channels || blob->has_height || blob->has_width;
    size_t rank = is_old ? IR_COUNT(old_dims) : blob->shape ? blob->shape->n_dims : 0;
    ir_type type =
        frontend_checked_type(context, subject, IR_FLOAT32, rank, is_old || !rank ? old_dims : blob->shape->dims);
    size_t count = blob->n_doubles ? blob->n_doubles : blob->n_floats;
    if (!size_is(ir_type_count(&type), (int64_t)count))
        ir_fail(context, "%s holds %zu numbers, but has the type %s", subject, count, ir_type_text(context, &type));
    if (count && !blob->n_doubles) return ir_constant(context, &type, blob->floats);
    float *numbers = IR_NEW_ARRAY(context, float, count);
    for (size_t i = 0; i < count; i++) numbers[i] = (float)blob->doubles[i];
    return ir_constant(context, &type, numbers);
}

void caffe_append_weights(const caffe_weights *weights, const char *layer, caffe_values *values) {
    ir_context *context = weights->context;
    const layer_weights *own = ir_map_get(&weights->layers, layer);
    for (size_t i = 0; own && i < own->count; i++) {
        const char *subject = ir_format(context, "blob %zu of layer \"%s\" in %s", i, layer, weights->path);
        ir_value *blob = read_blob(context, subject, own->blobs[i]);
        IR_PUSH(context, *values, blob);
    }
}

const char *caffe_missing_weights_text(const caffe_weights *weights, const char *layer) {
    if (!weights->path) return weights->hint;
    if (ir_map_get(&weights->layers, layer)) return ir_format(weights->context, "%s has too few for it", weights->path);
    ir_suggestion nearest = {.wrong = layer};
    for (int i = 0; i < weights->names.count; i++) ir_consider(&nearest, weights->names.items[i]);
    return ir_format(weights->context, "%s has no weights under that name%s" NAME_THE_FILE, weights->path,
                     ir_suggestion_text(weights->context, &nearest));
}
