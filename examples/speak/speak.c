/* Speaks phonemes into a WAV file, with a Piper voice: espeak-ng -q --ipa "Hello there." | speak hello.wav
 * Each line is one call. Its sound comes a band at a time, so a player could start long before the call ends. */
#include <stdio.h>
#include <string.h>

#include "piper.h"
#include "voice.h"

enum { PHONEME_COUNT = sizeof phonemes / sizeof *phonemes, PAD = 0, START = 1, END = 2 };

static void put_number(FILE *file, unsigned long number, int bytes) {
    for (; bytes--; number >>= 8) putc((int)(number & 255), file);
}

/* For 16-bit mono sound. */
static void put_header(FILE *file, unsigned long samples) {
    fputs("RIFF", file), put_number(file, 36 + 2 * samples, 4), fputs("WAVEfmt ", file), put_number(file, 16, 4);
    put_number(file, 1, 2), put_number(file, 1, 2), put_number(file, RATE, 4), put_number(file, 2 * RATE, 4);
    put_number(file, 2, 2), put_number(file, 16, 2), fputs("data", file), put_number(file, 2 * samples, 4);
}

static void put_samples(void *file, const void *rows, size_t row_bytes, size_t first, size_t count) {
    const float *samples = rows;
    (void)row_bytes, (void)first;
    for (size_t i = 0; i < count; i++) put_number(file, (unsigned long)(long)(samples[i] * 32767), 2);
}

/* Each phoneme is followed by a pad. Those that the voice lacks are left out. Returns 0 if there are too many. */
static int encode(const char *text, int64_t *ids) {
    int count = 0;
    ids[count++] = START, ids[count++] = PAD;
    for (; *text; text++) {
        for (int id = END + 1; id < PHONEME_COUNT; id++) {
            if (!phonemes[id] || strncmp(text, phonemes[id], strlen(phonemes[id])) != 0) continue;
            if (count + 3 > PIPER_IN_INPUT_COUNT) return 0;
            ids[count++] = id, ids[count++] = PAD;
        }
    }
    ids[count++] = END;
    return count;
}

/* Returns the number of samples, or -1. */
static long speak(const char *line, FILE *file) {
    static char workspace[PIPER_WORKSPACE_SIZE];
    static int64_t ids[PIPER_IN_INPUT_COUNT];
    int64_t length = encode(line, ids);
    piper_inputs in = {.input = ids, .input_lengths = &length, .scales = scales, .phonemes = length};
    piper_outputs out = {.output_rows = put_samples, .output_context = file};
    int status = piper_run(workspace, &in, &out);
    if (status == PIPER_OK) return (long)out.output_shape[3];
    if (out.size_needed)
        fprintf(stderr, "speak: a line needs --max-size %ld\n", (long)out.size_needed);
    else
        fprintf(stderr, "speak: %s\n", length ? piper_status_text(status) : "a line is too long");
    return -1;
}

int main(int count, char **arguments) {
    FILE *file = count == 2 ? fopen(arguments[1], "wb") : NULL;
    if (!file) {
        fprintf(stderr, "usage: espeak-ng -q --ipa TEXT | speak OUT.wav\n");
        return 2;
    }
    char line[4096];
    long total = 0, samples = 0;
    put_header(file, 0);
    while (fgets(line, sizeof line, stdin)) {
        if (line[strspn(line, " \r\n")] == 0) continue;
        char *end = strchr(line, '\n');
        if (end) *end = '.'; /* espeak-ng ends a line in place of the punctuation */
        if ((samples = speak(line, file)) < 0) break;
        total += samples;
    }
    rewind(file);
    put_header(file, (unsigned long)total);
    return fclose(file) != 0 || samples < 0;
}
