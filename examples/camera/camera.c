/* Names what each NV12 frame on the standard input shows. The colour conversion, the crop, the resize and the
 * normalisation are compiled into the model, which takes the camera's bytes at any frame size. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "resnet.h"

enum { CLASSES = RESNET_OUT_PROBABILITIES_COUNT, LABEL_BYTES = 160, LONGEST_SIDE = 8192 };

static char labels[CLASSES][LABEL_BYTES];

static int read_labels(const char *path) {
    FILE *file = fopen(path, "r");
    int count = 0;
    for (; file && count < CLASSES && fgets(labels[count], LABEL_BYTES, file); count++) {
        labels[count][strcspn(labels[count], ",\r\n")] = 0;
    }
    if (file) fclose(file);
    return count == CLASSES;
}

/* 0 unless the text is an even number that suits a frame. */
static size_t read_side(const char *text) {
    long side = strtol(text, NULL, 10);
    return side > 0 && side <= LONGEST_SIDE && side % 2 == 0 ? (size_t)side : 0;
}

int main(int count, char **arguments) {
    static char workspace[RESNET_WORKSPACE_SIZE];
    static uint8_t frame[LONGEST_SIDE * LONGEST_SIDE / 2 * 3];
    float probabilities[CLASSES];
    size_t width = count == 4 ? read_side(arguments[2]) : 0, height = width ? read_side(arguments[3]) : 0;
    if (!height || !read_labels(arguments[1])) {
        fprintf(stderr, "usage: camera labels.txt WIDTH HEIGHT < FRAMES, where both sides are even\n");
        return 2;
    }

    resnet_inputs in = {0};
    in.image = frame;
    in.image_chroma = frame + width * height;
    in.image_width = in.image_stride = in.image_chroma_stride = (int64_t)width;
    in.image_height = (int64_t)height;
    resnet_outputs out = {.probabilities = probabilities};

    for (long index = 0; fread(frame, width * height / 2 * 3, 1, stdin) == 1; index++) {
        int status = resnet_run(workspace, &in, &out), best = 0;
        if (status != RESNET_OK) {
            fprintf(stderr, "camera: %s\n", resnet_status_text(status));
            return 1;
        }
        for (int i = 1; i < CLASSES; i++) {
            if (probabilities[i] > probabilities[best]) best = i;
        }
        printf("frame %ld: %s (%.2f)\n", index, labels[best], probabilities[best]);
    }
    return 0;
}
