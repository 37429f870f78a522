/* Continues a text with distilgpt2, always taking the likeliest token: generate tokens.bin "Once upon a time" 50
 * The key-value cache lives in a gpt_state and grows in place, so each call takes only the new tokens. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpt.h"

enum { VOCABULARY = GPT_OUT_LOGITS_COUNT, END_OF_TEXT = VOCABULARY - 1, CHUNK = GPT_IN_INPUT_IDS_COUNT };
enum { MOST_PROMPT_BYTES = 4096 };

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

/* END_OF_TEXT if there is no such token. */
static int find_token(const char *text, int length) {
    int id = 0;
    while (id < END_OF_TEXT && (tokens[id][0] != length || memcmp(tokens[id] + 1, text, (size_t)length) != 0)) id++;
    return id;
}

/* Byte pair encoding: joins the two neighbours that make the earliest token, for as long as any two make one. */
static int encode_word(const char *word, int count, int64_t *ids) {
    for (int i = 0; i < count; i++) ids[i] = find_token(word + i, 1);
    for (;;) {
        int best = END_OF_TEXT, place = 0;
        for (int i = 0, at = 0; i + 1 < count; at += tokens[ids[i++]][0]) {
            int id = find_token(word + at, tokens[ids[i]][0] + tokens[ids[i + 1]][0]);
            if (id < best) best = id, place = i;
        }
        if (best == END_OF_TEXT) return count;
        ids[place] = best;
        memmove(ids + place + 1, ids + place + 2, (size_t)(--count - place - 1) * sizeof *ids);
    }
}

static int kind_of(unsigned char byte) {
    return isalpha(byte) || byte > 127 ? 'a' : isdigit(byte) ? '0' : isspace(byte) ? ' ' : '.';
}

/* A word is a run of one kind of character, perhaps after a space or an apostrophe. GPT-2's own rule is finer. */
static int encode(const char *text, int64_t *ids) {
    int count = 0;
    while (*text) {
        int length = (*text == ' ' || *text == '\'') && text[1] && !isspace((unsigned char)text[1]);
        int kind = kind_of((unsigned char)text[length++]);
        while (kind != ' ' && text[length] && kind_of((unsigned char)text[length]) == kind) length++;
        count += encode_word(text, length, ids + count);
        text += length;
    }
    return count;
}

/* Adds tokens to what the model has read, and leaves the scores of the next one in `logits`. */
static int feed(const int64_t *ids, int count) {
    static char workspace[GPT_WORKSPACE_SIZE];
    static gpt_state cache; /* all zeros: empty */
    gpt_inputs in = {.state = &cache};
    gpt_outputs out = {.logits = logits};
    int status = GPT_OK;
    for (int done = 0; done < count && status == GPT_OK; done += CHUNK) {
        in.input_ids = ids + done;
        in.tokens = count - done < CHUNK ? count - done : CHUNK;
        status = gpt_run(workspace, &in, &out);
    }
    return status;
}

int main(int count, char **arguments) {
    static int64_t prompt[MOST_PROMPT_BYTES];
    if (count != 4 || !*arguments[2] || strlen(arguments[2]) > MOST_PROMPT_BYTES || !read_vocabulary(arguments[1])) {
        fprintf(stderr, "usage: generate tokens.bin PROMPT COUNT\n");
        return 2;
    }
    fputs(arguments[2], stdout);
    int status = feed(prompt, encode(arguments[2], prompt));
    for (long left = strtol(arguments[3], NULL, 10); left > 0 && status == GPT_OK; left--) {
        int64_t next = 0;
        for (int id = 1; id < VOCABULARY; id++) {
            if (logits[id] > logits[next]) next = id;
        }
        if (next == END_OF_TEXT) break;
        fwrite(tokens[next] + 1, 1, tokens[next][0], stdout);
        fflush(stdout);
        if (left > 1) status = feed(&next, 1);
    }
    putchar('\n');
    if (status != GPT_OK) fprintf(stderr, "generate: %s\n", gpt_status_text(status));
    return status != GPT_OK;
}
