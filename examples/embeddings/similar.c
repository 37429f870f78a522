/* Says how near in meaning each sentence is to the first: similar vocab.txt "A question" "An answer" "Another".
 * The model is all-MiniLM-L6-v2, compiled once for 1 to 512 tokens. The work of a call follows its length. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "minilm.h"

enum { MOST_TOKENS = MINILM_IN_INPUT_IDS_DIM1, WIDTH = MINILM_OUT_LAST_HIDDEN_STATE_DIM2 };
enum { VOCABULARY = 30522, PIECE_BYTES = 64, UNKNOWN = 100, START = 101, END = 102 };

static char pieces[VOCABULARY][PIECE_BYTES];

static int read_vocabulary(const char *path) {
    FILE *file = fopen(path, "r");
    int count = 0;
    for (; file && count < VOCABULARY && fgets(pieces[count], PIECE_BYTES, file); count++) {
        pieces[count][strcspn(pieces[count], "\r\n")] = 0;
    }
    if (file) fclose(file);
    return count == VOCABULARY;
}

/* The longest piece that the text starts with. Those that go on inside a word are listed after "##". */
static int longest_piece(const char *text, size_t room, int inside_word, size_t *length) {
    int best = UNKNOWN;
    *length = 0;
    for (int id = 0; id < VOCABULARY; id++) {
        if ((strncmp(pieces[id], "##", 2) == 0) != inside_word) continue;
        const char *piece = pieces[id] + 2 * inside_word;
        size_t same = 0;
        while (same < room && piece[same] == (char)tolower((unsigned char)text[same])) same++;
        if (!piece[same] && same > *length) best = id, *length = same;
    }
    if (*length == 0) *length = room;
    return best;
}

/* WordPiece for ASCII text; other letters are not folded as the model's own tokenizer does. A long text is cut. */
static int tokenize(const char *text, int64_t *ids) {
    int count = 0;
    ids[count++] = START;
    while (*(text += strspn(text, " \t\r\n"))) {
        const char *word = text, *end = text + 1;
        while (!ispunct((unsigned char)*word) && (isalnum((unsigned char)*end) || (unsigned char)*end > 127)) end++;
        for (size_t length; text < end; text += length) {
            int id = longest_piece(text, (size_t)(end - text), text > word, &length);
            if (count < MOST_TOKENS - 1) ids[count++] = id;
        }
    }
    ids[count++] = END;
    return count;
}

/* The mean of the tokens' vectors, scaled to length 1. */
static void embed(const char *sentence, float *embedding) {
    static char workspace[MINILM_WORKSPACE_SIZE];
    static int64_t ids[MOST_TOKENS], mask[MOST_TOKENS], types[MOST_TOKENS];
    static float states[MOST_TOKENS * WIDTH];
    int count = tokenize(sentence, ids);
    for (int i = 0; i < count; i++) mask[i] = 1;

    minilm_inputs in = {.input_ids = ids, .attention_mask = mask, .token_type_ids = types, .sequence_length = count};
    minilm_outputs out = {.last_hidden_state = states};
    int status = minilm_run(workspace, &in, &out);
    if (status != MINILM_OK) {
        fprintf(stderr, "similar: %s\n", minilm_status_text(status));
        exit(1);
    }

    float squares = 0;
    for (int column = 0; column < WIDTH; column++) {
        embedding[column] = 0;
        for (int i = 0; i < count; i++) embedding[column] += states[i * WIDTH + column];
        squares += embedding[column] * embedding[column];
    }
    for (int column = 0; column < WIDTH; column++) embedding[column] /= sqrtf(squares);
}

int main(int count, char **arguments) {
    if (count < 4 || !read_vocabulary(arguments[1])) {
        fprintf(stderr, "usage: similar vocab.txt SENTENCE SENTENCE...\n");
        return 2;
    }
    float first[WIDTH], other[WIDTH];
    embed(arguments[2], first);
    for (int i = 3; i < count; i++) {
        float cosine = 0;
        embed(arguments[i], other);
        for (int column = 0; column < WIDTH; column++) cosine += first[column] * other[column];
        printf("%7.4f  %.70s\n", cosine, arguments[i]);
    }
    return 0;
}
