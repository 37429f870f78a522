/* The libFuzzer target: any bytes, through every pass to generated code in memory. */
#include <stdint.h>
#include <stdlib.h>

#include "driver/compile.h"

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
    driver_report report;
    if (driver_compile(context, &options, &report) != IR_OK && !context->message[0]) abort();
    ir_context_destroy(context);
    return 0;
}
