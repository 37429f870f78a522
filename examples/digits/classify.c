/* Says which digit a picture shows:
 *
 *     aotc digits.onnx -o digits.c
 *     cc -O2 classify.c digits.c -lm -o classify
 *     ./classify three.pbm
 *
 * The picture is a plain PBM of 32 by 32 pixels, which any text editor can draw: 1 is ink. */
#include <stdio.h>
#include <string.h>

#include "digits.h"

enum { SIDE = 32, CELL = SIDE / DIGITS_IN_IMAGE_DIM3 };

/* Shrinks the picture into the model's input, where each element is the share of ink in a cell. 0 on a bad file. */
static int read_picture(FILE *file, float *image) {
    char kind[3], width[4], height[4], pixel;
    if (fscanf(file, "%2s %3s %3s", kind, width, height) != 3) return 0;
    if (strcmp(kind, "P1") != 0 || strcmp(width, "32") != 0 || strcmp(height, "32") != 0) return 0;
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++) {
            if (fscanf(file, " %c", &pixel) != 1 || (pixel != '0' && pixel != '1')) return 0;
            image[y / CELL * DIGITS_IN_IMAGE_DIM3 + x / CELL] += (float)(pixel - '0') / (CELL * CELL);
        }
    }
    return 1;
}

static void show(const float *image) {
    for (int i = 0; i < DIGITS_IN_IMAGE_COUNT; i++) {
        char shade = " .:+#"[(int)(image[i] * 4 + 0.5f)];
        printf("%c%c%s", shade, shade, (i + 1) % DIGITS_IN_IMAGE_DIM3 ? "" : "\n");
    }
}

int main(int count, char **arguments) {
    static unsigned char workspace[DIGITS_WORKSPACE_SIZE];
    float image[DIGITS_IN_IMAGE_COUNT] = {0}, probabilities[DIGITS_OUT_PROBABILITIES_COUNT];

    FILE *file = count == 2 ? fopen(arguments[1], "r") : NULL;
    int readable = file && read_picture(file, image);
    if (file) fclose(file);
    if (!readable) {
        fprintf(stderr, "usage: classify PICTURE, where PICTURE is a plain PBM file of 32 by 32 pixels\n");
        return 2;
    }

    digits_inputs in = {.image = image};
    digits_outputs out = {.probabilities = probabilities};
    int status = digits_run(workspace, &in, &out);
    if (status != DIGITS_OK) {
        fprintf(stderr, "classify: %s\n", digits_status_text(status));
        return 1;
    }

    int best = 0;
    for (int digit = 1; digit < DIGITS_OUT_PROBABILITIES_COUNT; digit++) {
        if (probabilities[digit] > probabilities[best]) best = digit;
    }
    show(image);
    printf("This is a %d (probability %.3f).\n", best, probabilities[best]);
    return 0;
}
