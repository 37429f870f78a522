#include "frontend/wav.h"

#include <string.h>

#include "frontend/frontend.h"
#include "ir/tensor.h"

enum { INTEGERS = 1, FLOATS = 3, EXTENSIBLE = 0xfffe };
enum { CHUNK_HEADER = 8, FIRST_CHUNK = 12, PLAIN_FORMAT = 16, TRUE_TAG_AT = 24 };

#define CONVERT "\n  convert it: sox IN -e float OUT.wav"

static int64_t number_at(const unsigned char *at, int64_t bytes) {
    int64_t number = 0;
    while (bytes--) number = number << 8 | at[bytes];
    return number;
}

/* A recorder that wrote to a pipe, or was stopped, leaves a length that is too long. */
static frontend_bytes find_chunk(ir_context *context, const char *path, frontend_bytes file, const char *name) {
    for (size_t at = FIRST_CHUNK; at + CHUNK_HEADER <= file.length;) {
        size_t stated = (size_t)number_at(file.data + at + 4, 4), left = file.length - at - CHUNK_HEADER;
        size_t length = stated < left ? stated : left;
        if (frontend_has_at(file, at, name)) {
            if (stated > left) ir_note(context, "%s ends sooner than its header says", path);
            return (frontend_bytes){file.data + at + CHUNK_HEADER, length};
        }
        at += CHUNK_HEADER + length + length % 2;
    }
    ir_fail(context, "%s has no \"%s\" chunk, so it is cut short or damaged", path, name);
}

static float sample_at(const unsigned char *at, int64_t tag, int64_t bytes) {
    if (tag == FLOATS) {
        union {
            float narrow;
            double wide;
        } number;
        memcpy(&number, at, (size_t)bytes);
        return bytes == 4 ? number.narrow : (float)number.wide;
    }
    int64_t half = (int64_t)1 << (8 * bytes - 1), number = number_at(at, bytes);
    return (float)((bytes == 1 ? number : number ^ half) - half) / (float)half;
}

ir_tensor wav_read(ir_context *context, const char *path, int64_t *sample_rate) {
    frontend_bytes file = frontend_map_file(context, path, path);
    frontend_refuse_lfs_pointer(context, file, path);
    if (!frontend_has_at(file, 0, "RIFF") || !frontend_has_at(file, 8, "WAVE"))
        ir_fail(context, "%s is not a WAV file" CONVERT, path);
    frontend_bytes format = find_chunk(context, path, file, "fmt "), data = find_chunk(context, path, file, "data");
    if (format.length < PLAIN_FORMAT) ir_fail(context, "%s has a damaged format chunk", path);
    int64_t tag = number_at(format.data, 2), channels = number_at(format.data + 2, 2);
    int64_t bytes = (number_at(format.data + 14, 2) + 7) / 8;
    if (tag == EXTENSIBLE && format.length >= TRUE_TAG_AT + 2) tag = number_at(format.data + TRUE_TAG_AT, 2);
    *sample_rate = number_at(format.data + 4, 4);
    bool is_known = tag == INTEGERS ? bytes >= 1 && bytes <= 4 : tag == FLOATS && (bytes == 4 || bytes == 8);
    if (!is_known || !channels || !*sample_rate || number_at(format.data + 12, 2) != channels * bytes)
        ir_fail(context, "%s holds neither plain integers nor floats" CONVERT, path);
    int64_t frames = (int64_t)data.length / (channels * bytes);
    ir_type type = frontend_checked_type(context, path, IR_FLOAT32, 2, (int64_t[]){channels, frames});
    ir_tensor sound = ir_tensor_create(context, &type);
    for (int64_t i = 0; i < channels * frames; i++)
        ((float *)sound.data)[i % channels * frames + i / channels] = sample_at(data.data + i * bytes, tag, bytes);
    return sound;
}

static void put(ir_buffer *out, int64_t number, size_t bytes) {
    ir_buffer_write(out, (const char *)&number, bytes);
}

ir_buffer wav_file(ir_context *context, const ir_tensor *sound, int64_t sample_rate) {
    enum { FORMAT = PLAIN_FORMAT + 2, BEFORE_DATA = 4 + CHUNK_HEADER + FORMAT + CHUNK_HEADER };
    int64_t channels = ir_tensor_dim(sound, 0), bytes = (int64_t)ir_tensor_bytes(sound);
    if (BEFORE_DATA + bytes > UINT32_MAX) ir_fail(context, "the sound is too long for a WAV file");
    ir_buffer out = {.context = context};
    ir_buffer_append(&out, "RIFF");
    put(&out, BEFORE_DATA + bytes, 4);
    ir_buffer_append(&out, "WAVEfmt ");
    const int64_t fields[][2] = {
        {FORMAT, 4},       {FLOATS, 2}, {channels, 2}, {sample_rate, 4}, {sample_rate * channels * 4, 4},
        {channels * 4, 2}, {32, 2},     {0, 2}};
    for (int i = 0; i < IR_COUNT(fields); i++) put(&out, fields[i][0], (size_t)fields[i][1]);
    ir_buffer_append(&out, "data");
    put(&out, bytes, 4);
    ir_tensor frames = ir_tensor_transpose(context, sound, (int64_t[]){1, 0});
    ir_buffer_write(&out, frames.data, (size_t)bytes);
    return out;
}
