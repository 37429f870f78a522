/* Calls the scanner sample, compiled for widths 2..70, rightly and in every wrong way. Prints each broken promise. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net.h"

#define EXPECT(condition) ((condition) ? (void)0 : (void)printf("line %d: %s\n", __LINE__, #condition))

enum { WIDTH = 10, IMAGE_COUNT = 3 * 8 * WIDTH, LETTERS_COUNT = WIDTH / 2 * 7 };

static unsigned char workspace[NET_WORKSPACE_SIZE + 64];
static float memory[NET_IN_IMAGE_COUNT + NET_OUT_LETTERS_COUNT];

static int run(void *room, const float *image, int64_t width, float *letters) {
    net_inputs in = {0};
    net_outputs out = {0};
    in.image = image;
    in.width = width;
    out.letters = letters;
    return net_run(room, &in, &out);
}

static void null_pointers(void) {
    net_inputs in = {.image = memory, .width = WIDTH};
    net_outputs out = {.letters = memory + IMAGE_COUNT};
    int status = net_run(NULL, &in, &out);
    EXPECT(status != NET_OK);
    EXPECT(net_run(workspace, NULL, &out) == status);
    EXPECT(net_run(workspace, &in, NULL) == status);
    EXPECT(run(workspace, NULL, WIDTH, out.letters) == status);
    EXPECT(run(workspace, in.image, WIDTH, NULL) == status);
    EXPECT(net_shapes(NULL, &out) == status);
    EXPECT(net_shapes(&in, NULL) == status);
}

static void overlaps(void) {
    int status = run(workspace, memory, WIDTH, memory);
    EXPECT(status != NET_OK);
    EXPECT(run(workspace, memory, WIDTH, memory + IMAGE_COUNT - 1) == status);
    EXPECT(run(workspace, memory + LETTERS_COUNT - 1, WIDTH, memory) == status);
    EXPECT(run(workspace, memory, WIDTH, memory + IMAGE_COUNT) == NET_OK); /* room for the actual size is enough */
    EXPECT(run(workspace, memory + LETTERS_COUNT, WIDTH, memory) == NET_OK);
    float *shared = calloc(1, sizeof workspace + sizeof memory);
    EXPECT(run(shared, memory, WIDTH, shared + 16) == status);
    EXPECT(run(shared, shared + 16, WIDTH, memory) == status);
    free(shared);
}

static void sizes(void) {
    const int64_t wrong[] = {0, 1, 71, -WIDTH, INT64_MAX, INT64_MIN, ((int64_t)1 << 32) + WIDTH};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        EXPECT(run(workspace, memory, wrong[i], memory + NET_IN_IMAGE_COUNT) != NET_OK);
    }
    net_inputs in = {.width = WIDTH};
    net_outputs out = {0};
    EXPECT(net_shapes(&in, &out) == NET_OK);
    EXPECT(out.letters_shape[0] == 1 && out.letters_shape[2] == WIDTH / 2 && out.letters_shape[3] == 7);
    EXPECT(NET_IN_IMAGE_RANK == 4 && NET_IN_IMAGE_DIM3 == 70 && NET_OUT_LETTERS_COUNT == 35 * 7);
}

static void any_workspace_will_do(void) {
    float first[LETTERS_COUNT], again[LETTERS_COUNT];
    for (int i = 0; i < IMAGE_COUNT; i++) memory[i] = (float)(i % 7) - 3;
    EXPECT(run(workspace, memory, WIDTH, first) == NET_OK);
    for (int offset = 0; offset < 64; offset++) {
        memset(workspace, 4 * offset + 3, sizeof workspace);
        EXPECT(run(workspace + offset, memory, WIDTH, again) == NET_OK);
        EXPECT(memcmp(first, again, sizeof first) == 0);
    }
}

static void subnormals_survive_the_call(void) {
    volatile float smallest_normal = FLT_MIN;
    volatile float half = smallest_normal / 2;
    EXPECT(half * 2 == FLT_MIN);
}

static void every_status_has_a_text(void) {
    for (int status = -3; status < 100; status++) EXPECT(strlen(net_status_text(status)) > 0);
    EXPECT(strcmp(net_status_text(NET_OK), net_status_text(run(NULL, NULL, 0, NULL))) != 0);
}

int main(void) {
    null_pointers();
    overlaps();
    sizes();
    any_workspace_will_do();
    subnormals_survive_the_call();
    every_status_has_a_text();
    puts("done");
    return 0;
}
