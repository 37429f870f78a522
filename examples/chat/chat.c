/* A chat with SmolLM2, whose weights have 4 bits: chat tokens.bin [TEMPERATURE [SEED]]
 * Each line that it reads is a turn. The key-value cache lives in a smol_state, so a call takes only the new tokens. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "smol.h"

enum { VOCABULARY = SMOL_OUT_LOGITS_COUNT, CHUNK = SMOL_IN_INPUT_IDS_COUNT, LONGEST_LINE = 4096, LONGEST_ANSWER = 400 };
enum { TURN_START = 1, TURN_END = 2, FIRST_TEXT = 17, NO_TOKEN = VOCABULARY };

static const unsigned char *tokens[VOCABULARY]; /* each is a length, then that many bytes */
static float logits[VOCABULARY];

static int read_vocabulary(const char *path) {
    static unsigned char bytes[1 << 20];
    FILE *file = fopen(path, "rb");
    size_t length = file ? fread(bytes, 1, sizeof bytes - 256, file) : 0, at = 0;
    int count = 0;
    for (; count < VOCABULARY && at < length; at += 1 + bytes[at]) tokens[count++] = bytes + at;
    if (file) fclose(file);
    return count == VOCABULARY;
}

/* NO_TOKEN if there is no such token. */
static int find_token(const char *text, int length) {
    int id = FIRST_TEXT;
    while (id < NO_TOKEN && (tokens[id][0] != length || memcmp(tokens[id] + 1, text, (size_t)length) != 0)) id++;
    return id;
}

/* Byte pair encoding: joins the two neighbours that make the earliest token, for as long as any two make one.
 * A word with a byte that has no token is left out. */
static int encode_word(const char *word, int count, int64_t *ids) {
    for (int i = 0; i < count; i++)
        if ((ids[i] = find_token(word + i, 1)) == NO_TOKEN) return 0;
    for (;;) {
        int best = NO_TOKEN, place = 0;
        for (int i = 0, at = 0; i + 1 < count; at += tokens[ids[i++]][0]) {
            int id = find_token(word + at, tokens[ids[i]][0] + tokens[ids[i + 1]][0]);
            if (id < best) best = id, place = i;
        }
        if (best == NO_TOKEN) return count;
        ids[place] = best;
        memmove(ids + place + 1, ids + place + 2, (size_t)(--count - place - 1) * sizeof *ids);
    }
}

static int kind_of(unsigned char byte) {
    return isalpha(byte) || byte > 127 ? 'a' : isdigit(byte) ? '0' : isspace(byte) ? ' ' : '.';
}

/* A word is a digit, or a run of one kind of character after any space or apostrophe. The model's own rule is finer. */
static int encode(const char *text, int64_t *ids) {
    int count = 0;
    while (*text) {
        int length = (*text == ' ' || *text == '\'') && text[1] && strchr("a.", kind_of((unsigned char)text[1]));
        int kind = kind_of((unsigned char)text[length++]);
        while (strchr("a.", kind) && text[length] && kind_of((unsigned char)text[length]) == kind) length++;
        count += encode_word(text, length, ids + count);
        text += length;
    }
    return count;
}

/* Adds tokens to what the model has read, and leaves the scores of the next one in `logits`. */
static void feed(const int64_t *ids, int count) {
    static char workspace[SMOL_WORKSPACE_SIZE];
    static smol_state cache; /* all zeros: empty */
    smol_inputs in = {.state = &cache};
    smol_outputs out = {.logits = logits};
    for (int done = 0; done < count; done += CHUNK) {
        in.input_ids = ids + done;
        in.sequence_length = count - done < CHUNK ? count - done : CHUNK;
        int status = smol_run(workspace, &in, &out);
        if (status == SMOL_OK) continue;
        fprintf(stderr, "\nchat: %s\n", smol_status_text(status));
        exit(1);
    }
}

/* Draws from the tokens that are at least a twentieth as likely as the likeliest. At a temperature of 0, takes that. */
static int sample(float temperature) {
    int chosen = 0;
    for (int id = 1; id < VOCABULARY; id++) chosen = logits[id] > logits[chosen] ? id : chosen;
    float peak = logits[chosen], total = 0;
    for (int id = 0; temperature > 0 && id < VOCABULARY; id++) {
        if (logits[id] < peak - logf(20) * temperature) continue;
        float weight = expf((logits[id] - peak) / temperature);
        total += weight;
        if (rand() / (RAND_MAX + 1.0) * total < weight) chosen = id;
    }
    return chosen;
}

/* Ends any turn before, and starts another. Returns the new count. */
static int add_turn(int64_t *ids, int count, const char *role, const char *text) {
    if (strcmp(role, "system\n") != 0) ids[count++] = TURN_END, count += encode("\n", ids + count);
    ids[count++] = TURN_START;
    count += encode(role, ids + count);
    return count + encode(text, ids + count);
}

int main(int count, char **arguments) {
    static int64_t ids[LONGEST_LINE + 100];
    static char line[LONGEST_LINE];
    if (count < 2 || count > 4 || !read_vocabulary(arguments[1])) {
        fprintf(stderr, "usage: chat tokens.bin [TEMPERATURE [SEED]]\n");
        return 2;
    }
    float temperature = count > 2 ? strtof(arguments[2], NULL) : 0.6f;
    srand(count > 3 ? (unsigned)strtoul(arguments[3], NULL, 10) : 1);
    int length = add_turn(ids, 0, "system\n", "You are a helpful AI assistant.");
    for (; fputs("> ", stderr), fgets(line, sizeof line, stdin); length = 0) {
        line[strcspn(line, "\r\n")] = 0;
        feed(ids, add_turn(ids, add_turn(ids, length, "user\n", line), "assistant\n", ""));
        for (int i = 0; i < LONGEST_ANSWER && (ids[0] = sample(temperature)) >= FIRST_TEXT; i++) {
            fwrite(tokens[ids[0]] + 1, 1, tokens[ids[0]][0], stdout);
            fflush(stdout);
            feed(ids, 1);
        }
        putchar('\n');
    }
    return 0;
}
