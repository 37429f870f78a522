/* The fuzzer's inputs that are not models. */
#include "driver/features/tuning.h"
#include "driver/module/module.h"
#include "driver/shapes/inputs.h"
#include "frontend/arrays.h"
#include "frontend/npy.h"
#include "frontend/wav.h"
#include "tests/fuzz/input.h"

typedef struct {
    frontend_bytes bytes; /* of a command line: its words */
    const char *path;     /* holds those bytes, or else the command's model */
    bool readers_only;
} input;

static void read_tuning(ir_context *context, const void *argument) {
    driver_read_tuning(context, "fuzz.tuning", ((const input *)argument)->bytes, 0);
}

static void read_sound(ir_context *context, const void *argument) {
    int64_t rate;
    ir_tensor sound = wav_read(context, ((const input *)argument)->path, &rate);
    wav_file(context, &sound, rate);
}

static void read_array(ir_context *context, const void *argument) {
    npy_read(context, ((const input *)argument)->path);
}

static void read_archive(ir_context *context, const void *argument) {
    npz_read(context, ((const input *)argument)->path, &(frontend_arrays){0});
}

/* Every operand names the input's model, and keeps only its NAME=. No other file is read or written. */
static driver_options *parse_command(ir_context *context, const input *self) {
    IR_LIST(const char *) words = {0};
    char *text = ir_format(context, "%.*s", (int)self->bytes.length, (const char *)self->bytes.data), *rest;
    for (char *word = strtok_r(text + strlen(FUZZ_COMMAND), "\n", &rest); word; word = strtok_r(NULL, "\n", &rest))
        IR_PUSH(context, words, word);
    driver_options *options = IR_NEW(context, driver_options);
    driver_parse_words(context, words.count, words.items, options, (driver_extra_flags){0});
    for (int i = 0; i < options->given.count; i++) {
        const driver_flag *flag = options->given.items[i].flag;
        if (strstr(" -o --rules --model-weights --quantize --tuning ", ir_format(context, " %s ", flag->name)))
            ir_fail_usage(context, "%s names a file", flag->name);
    }
    for (const char **operand = options->operands.items; operand && operand < IR_END(options->operands); operand++)
        *operand = ir_format(context, "%.*s=%s", (int)strcspn(*operand, "=/"), *operand, self->path);
    options->model_path = self->path;
    options->skip_nearest_sizes = options->verify_ir = true;
    return options;
}

static void run_command(ir_context *context, const void *argument) {
    const input *self = argument;
    driver_options *options = parse_command(context, self);
    if (!options->target) options->target = "avx2";
    if (!self->readers_only) {
        driver_compile_all(context, options, &(driver_report){.log = {.context = context}});
        return;
    }
    ir_model *model = driver_read_model(context, options, &(frontend_bytes){0});
    if (options->stream) model->stream.name = options->stream;
    driver_type_inputs(model, options, NULL);
}

bool fuzz_other_input(const uint8_t *data, size_t length, bool readers_only) {
    static const struct {
        const char *mark;
        void (*step)(ir_context *context, const void *argument);
    } kinds[] = {{FUZZ_TUNING, read_tuning},
                 {FUZZ_SOUND, read_sound},
                 {FUZZ_ARRAY, read_array},
                 {FUZZ_ARCHIVE, read_archive},
                 {FUZZ_COMMAND, run_command}};
    for (int i = 0; i < IR_COUNT(kinds); i++) {
        if (!fuzz_starts_with(data, length, kinds[i].mark)) continue;
        size_t start = kinds[i].step == run_command ? fuzz_model_start(data, length) : 0;
        char path[32];
        FILE *file = fuzz_file(data + start, length - start, path);
        fuzz_succeeds(kinds[i].step, &(input){{data, length}, path, readers_only});
        fclose(file);
        return true;
    }
    return false;
}
