/* The libFuzzer target: any bytes, through every pass to generated code in memory. With --readers-only it stops after
 * the frontend, which is much quicker, since no rule is loaded. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver/features/tuning.h"
#include "driver/module/module.h"
#include "frontend/frontend.h"
#include "tests/fuzz/input.h"

/* Past this the compilation must fail cleanly, which also tests the paths that run out of memory. */
enum { LARGEST_BLOCK = 32 << 20 };

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);
const char *__asan_default_options(void);

static bool readers_only;

/* Lua allocates so often that long stack traces and a large quarantine take most of the time. */
const char *__asan_default_options(void) {
    return "malloc_context_size=0:quarantine_size_mb=16";
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    for (int i = 1; i < *count; i++) readers_only |= strcmp((*arguments)[i], "--readers-only") == 0;
    return 0;
}

static void *resize(void *user, void *block, size_t size) {
    (void)user;
    if (size > 0) return size > LARGEST_BLOCK ? NULL : realloc(block, size);
    free(block);
    return NULL;
}

typedef struct {
    ir_context *context;
    const frontend_source *source;
} reading;

static void read_model(void *argument) {
    const reading *self = argument;
    frontend_read(self->context, self->source);
}

static void read_tuning(void *argument) {
    const reading *self = argument;
    driver_read_tuning(self->context, "fuzz.tuning", self->source->bytes, 0);
}

static ir_status read_only(ir_context *context, const frontend_source *source) {
    bool is_tuning = fuzz_is_tuning(source->bytes.data, source->bytes.length);
    return ir_protect(context, is_tuning ? read_tuning : read_model, &(reading){context, source});
}

static ir_status compile(ir_context *context, const frontend_source *source) {
    driver_options options = {
        .model_bytes = source->bytes,
        .weights_path = source->weights_path,
        .target = "avx2",
        .verify_ir = true,
        .skip_nearest_sizes = true,
    };
    driver_report report;
    return driver_compile(context, &options, &report);
}

static bool succeeds(ir_status (*step)(ir_context *, const frontend_source *), const frontend_source *source) {
    ir_context *context = ir_context_create(&(ir_allocator){resize, NULL});
    ir_status status = step(context, source);
    if (status != IR_OK && !context->message[0]) abort();
    ir_context_destroy(context);
    return status == IR_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    frontend_source source = {.bytes = {data, length}};
    size_t split = fuzz_weights_start(data, length);
    FILE *weights = split ? tmpfile() : NULL;
    char path[32];
    if (weights) {
        fwrite(data + split, 1, length - split, weights);
        fflush(weights);
        snprintf(path, sizeof path, "/dev/fd/%d", fileno(weights));
        source.weights_path = path;
        source.bytes.length = split - 1;
    }
    if (succeeds(read_only, &source) && !readers_only && !fuzz_is_tuning(data, length)) succeeds(compile, &source);
    if (weights) fclose(weights);
    return 0;
}
