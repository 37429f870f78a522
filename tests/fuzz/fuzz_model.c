/* The libFuzzer target: any bytes, through every pass to generated code in memory. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver/compile.h"
#include "tests/fuzz/input.h"

/* Past this the compilation must fail cleanly, which also tests the paths that run out of memory. */
enum { LARGEST_BLOCK = 32 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);

static void *resize(void *user, void *block, size_t size) {
    (void)user;
    if (size > 0) return size > LARGEST_BLOCK ? NULL : realloc(block, size);
    free(block);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    ir_context *context = ir_context_create(&(ir_allocator){resize, NULL});
    driver_options options = {
        .model_bytes = {data, length},
        .target = "avx2",
        .verify_ir = true,
        .skip_nearest_sizes = true,
    };
    size_t split = fuzz_weights_start(data, length);
    FILE *weights = split ? tmpfile() : NULL;
    char path[32];
    if (weights) {
        fwrite(data + split, 1, length - split, weights);
        fflush(weights);
        snprintf(path, sizeof path, "/dev/fd/%d", fileno(weights));
        options.weights_path = path;
        options.model_bytes.length = split - 1;
    }
    driver_report report;
    if (driver_compile(context, &options, &report) != IR_OK && !context->message[0]) abort();
    ir_context_destroy(context);
    if (weights) fclose(weights);
    return 0;
}
