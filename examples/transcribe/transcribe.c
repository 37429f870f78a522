/* Writes down the English speech in a 16-bit WAV file, 30 seconds at a time: transcribe tokens.bin speech.wav
 * Whisper's encoder and decoder are two entry points of one file. What one hears, the other finds in the state. */
#include <stdio.h>
#include <string.h>

#include "whisper.h"

enum { RATE = 16000, SAMPLES = WHISPER_ENCODER_IN_SAMPLES_COUNT, MOST_TOKENS = 224 };
enum { END = 50257, START, ENGLISH, TRANSCRIBE = 50359, NO_TIMESTAMPS = 50363 }; /* text comes before these */

typedef struct {
    FILE *file;
    long rate, channels, bytes_left;
} sound;

static const unsigned char *tokens[END]; /* each is a length, then that many bytes */

static int read_vocabulary(const char *path) {
    static unsigned char bytes[1 << 20];
    FILE *file = fopen(path, "rb");
    size_t length = file ? fread(bytes, 1, sizeof bytes - 256, file) : 0, at = 0;
    int count = 0;
    for (; count < END && at < length; at += 1 + bytes[at]) tokens[count++] = bytes + at;
    if (file) fclose(file);
    return count == END;
}

static long get_number(FILE *file, int bytes) {
    unsigned long number = 0;
    for (int i = 0; i < bytes; i++) number |= (unsigned long)(getc(file) & 255) << 8 * i;
    return (long)(number & 0x7fffffff);
}

/* Reads up to the samples. Returns 0 if they are not 16-bit numbers. */
static int open_sound(sound *self, const char *path) {
    char name[12];
    long bits = 0;
    FILE *file = self->file = fopen(path, "rb");
    if (!file || fread(name, 1, 12, file) != 12 || memcmp(name + 8, "WAVE", 4) != 0) return 0;
    while (fread(name, 1, 4, file) == 4) {
        long bytes = self->bytes_left = get_number(file, 4), start = ftell(file);
        if (memcmp(name, "data", 4) == 0) return bits == 16 && self->rate > 0 && self->channels > 0;
        if (memcmp(name, "fmt ", 4) == 0) {
            get_number(file, 2), self->channels = get_number(file, 2), self->rate = get_number(file, 4);
            get_number(file, 4), get_number(file, 2), bits = get_number(file, 2);
        }
        fseek(file, start + bytes + bytes % 2, SEEK_SET);
    }
    return 0;
}

/* Each sample is the mean of the file's over its own time, which is crude but enough. Returns how many were read. */
static long read_samples(sound *self, float *samples) {
    long count = 0, held = 0; /* `level` lasts so much longer, in units of which a sample at RATE has self->rate */
    float level = 0;
    memset(samples, 0, SAMPLES * sizeof *samples);
    for (; count < SAMPLES && self->bytes_left > 0 && !feof(self->file); count++) {
        for (long wanted = self->rate, taken; wanted > 0; wanted -= taken, held -= taken) {
            if (!held) {
                level = 0, held = RATE, self->bytes_left -= 2 * self->channels;
                for (long i = 0; i < self->channels; i++) level += (int16_t)get_number(self->file, 2) / 32768.0f;
            }
            taken = wanted < held ? wanted : held;
            samples[count] += level * (float)taken / (float)(self->rate * self->channels);
        }
    }
    return count;
}

/* Always takes the likeliest token. */
static int transcribe(const float *samples) {
    static char workspace[WHISPER_WORKSPACE_SIZE];
    static whisper_state state;
    static float logits[WHISPER_DECODER_OUT_LOGITS_COUNT];
    int64_t ids[] = {START, ENGLISH, TRANSCRIBE, NO_TIMESTAMPS};
    whisper_state_reset(&state);
    whisper_encoder_inputs heard = {.samples = samples, .state = &state};
    int status = whisper_encoder_run(workspace, &heard, &(whisper_encoder_outputs){0});
    whisper_decoder_inputs in = {.input_ids = ids, .tokens = sizeof ids / sizeof *ids, .state = &state};
    whisper_decoder_outputs out = {.logits = logits};
    for (int i = 0; i < MOST_TOKENS && status == WHISPER_OK; i++) {
        if ((status = whisper_decoder_run(workspace, &in, &out)) != WHISPER_OK) break;
        int best = 0;
        for (int id = 1; id <= END; id++) best = logits[id] > logits[best] ? id : best;
        if (best == END) break;
        fwrite(tokens[best] + 1, 1, tokens[best][0], stdout);
        ids[0] = best, in.tokens = 1;
    }
    putchar('\n');
    return status;
}

int main(int count, char **arguments) {
    static float samples[SAMPLES];
    sound speech = {0};
    if (count != 3 || !read_vocabulary(arguments[1]) || !open_sound(&speech, arguments[2])) {
        fprintf(stderr, "usage: transcribe tokens.bin SPEECH.wav, with samples of 16 bits\n");
        return 2;
    }
    int status = WHISPER_OK;
    while (status == WHISPER_OK && read_samples(&speech, samples)) status = transcribe(samples);
    if (status != WHISPER_OK) fprintf(stderr, "transcribe: %s\n", whisper_status_text(status));
    return status != WHISPER_OK;
}
