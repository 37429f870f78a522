#include "frontend/arrays.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "frontend/npy.h"
#include "frontend/wav.h"
#include "ir/base/strings.h"
#include "ir/base/system.h"

static bool is_folder(const char *path) {
    return system_look_up(path).kind == SYSTEM_FOLDER;
}

static bool holds_arrays(const char *path) {
    return (ir_ends_with(path, ".npy") || ir_ends_with(path, ".npz") || ir_ends_with(path, ".pb")) && !is_folder(path);
}

static const char *stem_of(ir_context *context, const char *path) {
    const char *name = system_file_name(path);
    return ir_format(context, "%.*s", (int)(strrchr(name, '.') - name), name);
}

static ir_paths entries_of(ir_context *context, const char *folder) {
    ir_paths paths;
    if (!ir_list_folder(context, folder, &paths))
        ir_fail(context, "cannot read the folder %s: %s", folder, strerror(errno));
    return paths;
}

static ir_paths files_of_arrays(ir_context *context, const char *folder) {
    ir_paths entries = entries_of(context, folder), files = {0};
    for (int i = 0; i < entries.count; i++)
        if (holds_arrays(entries.items[i])) IR_PUSH(context, files, entries.items[i]);
    return files;
}

/* The N of a name that reads `prefix` and then N, or -1. */
static int position_in(const char *name, const char *prefix) {
    if (!name || !ir_starts_with(name, prefix)) return -1;
    const char *number = name + strlen(prefix);
    size_t digits = strspn(number, "0123456789");
    return digits > 0 && digits < 7 && !number[digits] ? (int)strtol(number, NULL, 10) : -1;
}

static void place_array(frontend_array *array, const char *name) {
    array->is_output = position_in(name, "output_") >= 0;
    array->position = position_in(name, array->is_output ? "output_" : "input_");
    if (array->position < 0) array->position = position_in(name, "arr_");
}

static void read_file(ir_context *context, const char *path, bool is_in_folder, frontend_arrays *arrays) {
    int first = arrays->count;
    if (ir_ends_with(path, ".npz")) {
        npz_read(context, path, arrays);
        for (int i = first; i < arrays->count; i++) place_array(&arrays->items[i], arrays->items[i].name);
        return;
    }
    if (ir_ends_with(path, ".pb")) {
        onnx_read_array(context, path, arrays);
    } else if (ir_ends_with(path, ".wav") || ir_ends_with(path, ".WAV")) {
        frontend_array sound = {.label = path};
        sound.tensor = wav_read(context, path, &sound.sample_rate);
        IR_PUSH(context, *arrays, sound);
    } else {
        ir_tensor tensor = is_in_folder ? npy_parse_if_numbers(context, path, stem_of(context, path),
                                                               frontend_map_file(context, path, path))
                                        : npy_read(context, path);
        if (!tensor.data) return;
        IR_PUSH(context, *arrays, (frontend_array){path, .tensor = tensor});
    }
    frontend_array *array = &arrays->items[first];
    place_array(array, is_in_folder ? stem_of(context, path) : NULL);
    if (is_in_folder && !array->name) array->name = stem_of(context, path);
}

frontend_arrays frontend_read_arrays(ir_context *context, const char *path) {
    frontend_arrays arrays = {0};
    ir_paths files = is_folder(path) ? files_of_arrays(context, path) : (ir_paths){0};
    if (!is_folder(path)) read_file(context, path, false, &arrays);
    for (int i = 0; i < files.count; i++) read_file(context, files.items[i], true, &arrays);
    return arrays;
}

ir_paths frontend_list_samples(ir_context *context, const char *path) {
    ir_paths entries = is_folder(path) ? entries_of(context, path) : (ir_paths){0}, samples = {0};
    bool is_one_sample = !is_folder(path);
    for (int i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        is_one_sample |=
            ir_ends_with(entry, ".pb") && holds_arrays(entry) && strcmp(stem_of(context, entry), "input_0") == 0;
        if (holds_arrays(entry) || (is_folder(entry) && files_of_arrays(context, entry).count > 0))
            IR_PUSH(context, samples, entry);
    }
    if (is_one_sample) {
        samples.count = 0;
        IR_PUSH(context, samples, path);
    }
    if (!samples.count)
        ir_fail(context, "%s holds no samples\n  they are .npy, .npz or .pb files, or folders of these", path);
    return samples;
}
