#include "ir/base/suggest.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST = 96 };

static int least(int a, int b) {
    return a < b ? a : b;
}

static bool same(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The insertions, deletions, replacements and swaps of neighbours that turn one text into the other. */
static int edit_distance(const char *from, const char *to) {
    int cost[LONGEST + 1][LONGEST + 1], rows = (int)strlen(from), columns = (int)strlen(to);
    for (int i = 0; i <= rows; i++) cost[i][0] = i;
    for (int j = 0; j <= columns; j++) cost[0][j] = j;
    for (int i = 1; i <= rows; i++) {
        for (int j = 1; j <= columns; j++) {
            cost[i][j] =
                least(cost[i - 1][j - 1] + !same(from[i - 1], to[j - 1]), 1 + least(cost[i - 1][j], cost[i][j - 1]));
            if (i > 1 && j > 1 && same(from[i - 1], to[j - 2]) && same(from[i - 2], to[j - 1]))
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void ir_consider(ir_suggestion *search, const char *candidate) {
    size_t length = strlen(search->wrong);
    if (length > LONGEST || strlen(candidate) > LONGEST) return;
    int distance = edit_distance(search->wrong, candidate);
    if (distance > (int)(length + 1) / 3 || (search->best && distance >= search->distance)) return;
    search->best = candidate;
    search->distance = distance;
}

const char *ir_suggestion_text(ir_context *context, const ir_suggestion *search) {
    return search->best ? ir_format(context, "\n  did you mean \"%s\"?", search->best) : "";
}
