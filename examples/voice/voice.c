/* Prints the stretches of speech in a WAV file of 16 kHz, 16-bit mono sound, reading 32 ms at a time.
 * The model is Silero VAD. Its recurrent state lives in a vad_state, so a call takes only the samples. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "vad.h"

enum { RATE = 16000, FRAME = 512, CONTEXT = VAD_IN_INPUT_COUNT - FRAME, QUIET_FRAMES_TO_END = 8 };

static uint32_t little_endian(const unsigned char *bytes, int count) {
    uint32_t value = 0;
    while (count--) value = value << 8 | bytes[count];
    return value;
}

/* Reads up to the samples and returns their bytes, or 0 if this is not the kind of WAV file that the model takes. */
static uint32_t find_samples(FILE *file) {
    unsigned char head[16];
    int suits = 0;
    if (fread(head, 1, 12, file) != 12 || memcmp(head, "RIFF", 4) != 0 || memcmp(head + 8, "WAVE", 4) != 0) return 0;
    while (fread(head, 1, 8, file) == 8) {
        uint32_t bytes = little_endian(head + 4, 4);
        if (memcmp(head, "data", 4) == 0) return suits ? bytes : 0;
        if (memcmp(head, "fmt ", 4) == 0 && bytes >= 16 && fread(head, 1, 16, file) == 16) {
            uint32_t channels = little_endian(head + 2, 2), bits = little_endian(head + 14, 2);
            suits = channels == 1 && little_endian(head + 4, 4) == RATE && bits == 16;
            bytes -= 16;
        }
        for (bytes += bytes % 2; bytes > 0 && getc(file) != EOF;) bytes--;
    }
    return 0;
}

/* The model sees each frame after the end of the one before. */
static int read_frame(FILE *file, float *window) {
    unsigned char bytes[2 * FRAME];
    if (fread(bytes, 1, sizeof bytes, file) != sizeof bytes) return 0;
    memmove(window, window + FRAME, CONTEXT * sizeof *window);
    for (int i = 0; i < FRAME; i++) window[CONTEXT + i] = (int16_t)little_endian(bytes + 2 * i, 2) / 32768.0f;
    return 1;
}

static void report(long first_frame, long last_frame) {
    printf("speech from %.2f s to %.2f s\n", (double)first_frame * FRAME / RATE, (last_frame + 1.0) * FRAME / RATE);
}

int main(int count, char **arguments) {
    static char workspace[VAD_WORKSPACE_SIZE];
    static vad_state state; /* all zeros: the start of a stream */
    float window[VAD_IN_INPUT_COUNT] = {0}, probability;
    vad_inputs in = {.input = window, .state = &state};
    vad_outputs out = {.output = &probability};

    FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
    long frames = file ? (long)(find_samples(file) / (2 * FRAME)) : 0, first = -1, last = -1;
    if (frames == 0) {
        fprintf(stderr, "usage: voice SOUND, where SOUND is a WAV file of 16 kHz, 16-bit mono, 32 ms or longer\n");
        return 2;
    }
    for (long frame = 0; frame < frames && read_frame(file, window); frame++) {
        int status = vad_run(workspace, &in, &out);
        if (status != VAD_OK) {
            fprintf(stderr, "voice: %s\n", vad_status_text(status));
            return 1;
        }
        if (probability > 0.5f) {
            if (first < 0) first = frame;
            last = frame;
        } else if (first >= 0 && frame - last >= QUIET_FRAMES_TO_END) {
            report(first, last);
            first = -1;
        }
    }
    if (first >= 0) report(first, last);
    fclose(file);
    return 0;
}
