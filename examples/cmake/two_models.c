/* Two models in one program. Their names keep them apart, and since they take turns they can share a workspace. */
#include <math.h>
#include <stdio.h>

#include "classifier.h"
#include "encoder.h"

enum { PIXELS = CLASSIFIER_IN_IMAGE_COUNT, FEATURES = ENCODER_OUT_FEATURES_COUNT / 2 };

/* clang-format off */
static const char *const rows[8] = {
    "...##... .######.",
    "..###... .....##.",
    "...##... ....##..",
    "...##... ..#####.",
    "...##... ...##...",
    "...##... ...##...",
    "...##... ..##....",
    "...##... ..##....",
};
/* clang-format on */

int main(void) {
    static union { char classifier[CLASSIFIER_WORKSPACE_SIZE], encoder[ENCODER_WORKSPACE_SIZE]; } workspace;
    float images[2 * PIXELS], probabilities[CLASSIFIER_OUT_PROBABILITIES_COUNT], features[2 * FEATURES], squares = 0;
    for (int i = 0; i < 2 * PIXELS; i++) images[i] = rows[i / 8 % 8][i / PIXELS * 9 + i % 8] == '#';

    for (int picture = 0; picture < 2; picture++) {
        classifier_inputs in = {.image = images + picture * PIXELS};
        classifier_outputs out = {.probabilities = probabilities};
        if (classifier_run(&workspace, &in, &out) != CLASSIFIER_OK) return 1;
        for (int digit = 0; digit < CLASSIFIER_OUT_PROBABILITIES_COUNT; digit++) {
            if (probabilities[digit] > 0.5f) printf("Picture %d is a %d.\n", picture + 1, digit);
        }
    }

    encoder_inputs in = {.image = images};
    encoder_outputs out = {.features = features};
    if (encoder_run(&workspace, &in, &out) != ENCODER_OK) return 1;
    for (int i = 0; i < FEATURES; i++) squares += powf(features[i] - features[FEATURES + i], 2);
    printf("Their features are %.1f apart.\n", sqrtf(squares));
    return 0;
}
