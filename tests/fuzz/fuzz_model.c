/* The libFuzzer target: any bytes, through every pass to generated code in memory. With --readers-only it stops after
 * the frontend, which is much quicker, since no rule is loaded. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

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
    void (*step)(ir_context *context, const void *argument);
    const void *argument;
} attempt;

static void run_attempt(void *argument) {
    const attempt *self = argument;
    self->step(self->context, self->argument);
}

bool fuzz_succeeds(void (*step)(ir_context *context, const void *argument), const void *argument) {
    ir_context *context = ir_context_create(&(ir_allocator){resize, NULL});
    ir_status status = ir_protect(context, run_attempt, &(attempt){context, step, argument});
    if (status != IR_OK && !context->message[0]) abort();
    ir_context_destroy(context);
    return status == IR_OK;
}

FILE *fuzz_file(const uint8_t *data, size_t length, char path[static 32]) {
    FILE *file = tmpfile();
    if (!file || fwrite(data, 1, length, file) != length || fflush(file) != 0) abort();
    snprintf(path, 32, "/dev/fd/%d", fileno(file));
    return file;
}

static void read_model(ir_context *context, const void *source) {
    frontend_read(context, source);
}

static void compile(ir_context *context, const void *argument) {
    const frontend_source *source = argument;
    driver_options options = {
        .model_bytes = source->bytes,
        .weights_path = source->weights_path,
        .target = "avx2",
        .verify_ir = true,
        .skip_nearest_sizes = true,
    };
    driver_compile_all(context, &options, &(driver_report){.log = {.context = context}});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    if (fuzz_other_input(data, length, readers_only)) return 0;
    frontend_source source = {.bytes = {data, length}};
    size_t split = fuzz_weights_start(data, length);
    char path[32];
    FILE *weights = split ? fuzz_file(data + split, length - split, path) : NULL;
    if (weights) source.weights_path = path, source.bytes.length = split - 1;
    if (fuzz_succeeds(read_model, &source) && !readers_only) fuzz_succeeds(compile, &source);
    if (weights) fclose(weights);
    return 0;
}
