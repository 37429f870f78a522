#include "frontend/caffe/caffemodel.h"

#include <inttypes.h>
#include <string.h>

#include "frontend/caffe.pb-c.h"
#include "frontend/protobuf.h"
#include "ir/base/folder.h"
#include "ir/base/limits.h"
#include "ir/base/strings.h"
#include "ir/base/suggest.h"
#include "ir/base/system.h"
#include "ir/tensor.h"

#define EXTENSION ".caffemodel"
#define NAME_THE_FILE "\n  name the weights with --model-weights FILE"

typedef struct {
    size_t count;
    Caffe__Blob *const *blobs;
} layer_weights;

typedef IR_LIST(layer_weights) weights_of_name;

bool caffe_is_model_file(frontend_bytes bytes) {
    enum { NAME_TAG = 0x0a, OLD_LAYER_TAG = 0x12, INPUT_TAG = 0x1a };
    size_t place = bytes.length > 2 && bytes.data[0] == NAME_TAG && bytes.data[1] < 0x80 ? 2u + bytes.data[1] : 0;
    if (place + 2 > bytes.length) return false;
    if (frontend_has_at(bytes, place, "\xa2\x06")) return true; /* the tag of a layer */
    return place && (bytes.data[place] == OLD_LAYER_TAG || bytes.data[place] == INPUT_TAG);
}

/* The folder's one .caffemodel, or NULL. `folder` is empty or ends with a slash. */
static const char *only_weights_in(caffe_model_file *file, const char *folder) {
    ir_paths paths;
    const char *found = NULL;
    int count = 0;
    if (!ir_list_folder(file->context, folder, &paths)) return NULL;
    for (int i = 0; i < paths.count; i++) {
        if (!ir_ends_with(paths.items[i], EXTENSION)) continue;
        found = paths.items[i];
        count++;
    }
    if (count == 1) ir_note(file->context, "taking the weights from %s", found);
    if (count > 1) file->hint = "several " EXTENSION " files lie beside the prototxt" NAME_THE_FILE;
    return count == 1 ? found : NULL;
}

/* The file of the prototxt's own stem, or else the only one in its folder. */
static const char *find_beside(caffe_model_file *file, const char *path) {
    const char *name = system_file_name(path), *dot = strrchr(name, '.');
    const char *twin =
        ir_format(file->context, "%.*s" EXTENSION, (int)(dot ? (size_t)(dot - path) : strlen(path)), path);
    if (system_look_up(twin).kind != SYSTEM_NOTHING) return twin;
    return only_weights_in(file, ir_format(file->context, "%.*s", (int)(name - path), path));
}

static void add_layer(caffe_model_file *file, const char *name, size_t count, Caffe__Blob *const *blobs) {
    if (!count) return;
    weights_of_name *all = ir_map_get(&file->layers, name);
    if (!all) ir_map_set(&file->layers, name, all = IR_NEW(file->context, weights_of_name));
    IR_PUSH(file->context, *all, (layer_weights){count, blobs});
    IR_PUSH(file->context, file->names, name);
}

static void read_file(caffe_model_file *file) {
    ir_context *context = file->context;
    frontend_bytes bytes = frontend_map_file(context, file->path, file->path);
    frontend_refuse_lfs_pointer(context, bytes, file->path);
    frontend_unpacker unpacker = frontend_unpacker_for(context, bytes.length);
    const Caffe__Net *net = bytes.length > IR_MAX_FILE_BYTES
                                ? NULL
                                : frontend_unpack(&unpacker, &caffe__net__descriptor, bytes.data, bytes.length);
    if (!net || !(net->n_layers || net->n_old_layers))
        ir_fail(context, "%s is truncated or damaged, or is not a " EXTENSION " file\n  download it again", file->path);
    for (size_t i = 0; i < net->n_old_layers; i++) {
        const Caffe__OldLayer *layer = net->old_layers[i];
        add_layer(file, layer->name, layer->n_blobs, layer->blobs);
        if (layer->wrapped) add_layer(file, layer->wrapped->name, layer->wrapped->n_blobs, layer->wrapped->blobs);
    }
    for (size_t i = 0; i < net->n_layers; i++)
        add_layer(file, net->layers[i]->name, net->layers[i]->n_blobs, net->layers[i]->blobs);
}

caffe_model_file caffe_read_model_file(ir_model *model, const frontend_source *source) {
    caffe_model_file file = {model->context, source->weights_path,
                             "no " EXTENSION " file lies beside the prototxt" NAME_THE_FILE,
                             .layers = {.context = model->context}};
    if (!file.path && source->path) file.path = find_beside(&file, source->path);
    if (!file.path) return file;
    read_file(&file);
    return file;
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

void caffe_check_count(ir_context *context, const char *subject, const ir_type *type, int64_t count) {
    if (!size_is(ir_type_count(type), count))
        ir_fail(context, "%s holds %" PRId64 " numbers, but has the type %s", subject, count,
                ir_type_text(context, type));
}

static ir_value *read_blob(ir_context *context, const char *subject, const Caffe__Blob *blob) {
    const int64_t old_dims[] = {blob->num, blob->channels, blob->height, blob->width};
    bool is_old = blob->has_num || blob->has_channels || blob->has_height || blob->has_width;
    size_t rank = is_old ? IR_COUNT(old_dims) : blob->shape ? blob->shape->n_dims : 0;
    ir_type type =
        frontend_checked_type(context, subject, IR_FLOAT32, rank, is_old || !rank ? old_dims : blob->shape->dims);
    ir_tensor numbers = stored_numbers(context, subject, blob);
    int64_t count = ir_tensor_count(&numbers);
    caffe_check_count(context, subject, &type, count);
    if (!count) numbers = ir_tensor_create(context, &type); /* a constant's data is never null */
    if (numbers.type.dtype != IR_FLOAT32) numbers = ir_tensor_cast(context, &numbers, IR_FLOAT32);
    return ir_constant(context, &type, numbers.data);
}

/* Where the file has several layers of one name, they go in order to the prototxt's. */
static const layer_weights *find_stored(const caffe_model_file *file, const caffe_layer *layer) {
    const weights_of_name *all = ir_map_get(&file->layers, layer->name);
    if (!all || all->count == 1) return all ? all->items : NULL;
    if (layer->namesakes >= all->count)
        prototxt_fail(file->context, layer->block,
                      "%s has weights for only %d layers named \"%s\"\n  rename those that have none", file->path,
                      all->count, layer->name);
    return &all->items[layer->namesakes];
}

caffe_values caffe_stored_blobs(const caffe_model_file *file, const caffe_layer *layer) {
    ir_context *context = file->context;
    const layer_weights *own = find_stored(file, layer);
    caffe_values blobs = {0};
    for (size_t i = 0; own && i < own->count; i++) {
        const char *subject = ir_format(context, "blob %zu of layer \"%s\" in %s", i, layer->name, file->path);
        IR_PUSH(context, blobs, read_blob(context, subject, own->blobs[i]));
    }
    return blobs;
}

const char *caffe_missing_weights_text(const caffe_model_file *file, const char *layer) {
    if (!file->path) return file->hint;
    if (ir_map_get(&file->layers, layer)) return ir_format(file->context, "%s has too few for it", file->path);
    ir_suggestion nearest = {.wrong = layer};
    for (int i = 0; i < file->names.count; i++) ir_consider(&nearest, file->names.items[i]);
    return ir_format(file->context,
                     "%s has no weights under that name%s" NAME_THE_FILE
                     ", or stop before the layer with --output BLOB",
                     file->path, ir_suggestion_text(file->context, &nearest));
}
