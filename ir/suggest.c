#include "ir/suggest.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST = 96 };

static int least(int a, int b) {
    return a < b ? a : b;
}

/* The insertions, deletions and replacements that turn one text into the other, whatever the case of its letters. */
static int edit_distance(const char *from, const char *to) {
    int row[LONGEST + 1], length = (int)strlen(to);
    for (int j = 0; j <= length; j++) row[j] = j;
    for (; *from; from++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int replaced = diagonal + (tolower((unsigned char)*from) != tolower((unsigned char)to[j - 1]));
            diagonal = row[j];
            row[j] = least(replaced, 1 + least(row[j], row[j - 1]));
        }
    }
    return row[length];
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
