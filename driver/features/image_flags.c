/* --image and the flags that qualify it, and the header's note on such an input. */
#include <math.h>
#include <stdlib.h>

#include "driver/features/image.h"
#include "driver/features/rows.h"
#include "driver/options/feature.h"
#include "driver/shapes/inputs.h"
#include "emit/names.h"
#include "runtime_min/image.h"

enum { FORMAT, FRAME, FIT, FILL, YUV, CHANNELS, MEAN, DEVIATION, FLAG_COUNT };

typedef struct {
    driver_settings given[FLAG_COUNT];
} image_settings;

#define FIELD(flag) (offsetof(image_settings, given) + (flag) * sizeof(driver_settings))

/* Each list of choices is in the order of its enumeration. */
static const driver_flag flags[] = {
    [FORMAT] = {"--image", "INPUT=rgb|bgr|rgba|bgra|grey|nv12|nv21", driver_read_setting, FIELD(FORMAT),
                "take a frame's bytes for this input", "Camera input"},
    [FRAME] = {"--frame", "INPUT=1280x720", driver_read_setting, FIELD(FRAME),
               .help = "the frame's size (default: chosen at run time)"},
    [FIT] = {"--fit", "INPUT=stretch|crop|letterbox|corner", driver_read_setting, FIELD(FIT),
             .help = "how it is scaled to the input"},
    [FILL] = {"--fill", "INPUT=114", driver_read_setting, FIELD(FILL),
              .help = "the level of a letterbox's bars (default: 0)"},
    [YUV] = {"--yuv", "INPUT=bt601|bt709|bt601-full|bt709-full", driver_read_setting, FIELD(YUV),
             .help = "the colours of nv12 and nv21"},
    [CHANNELS] = {"--channels", "INPUT=rgb|bgr", driver_read_setting, FIELD(CHANNELS),
                  .help = "the order that the model wants"},
    [MEAN] = {"--mean", "INPUT=123.7,116.3,103.5", driver_read_setting, FIELD(MEAN),
              .help = "subtract this from the levels, which run to 255"},
    [DEVIATION] = {"--std", "INPUT=58.4,57.1,57.4", driver_read_setting, FIELD(DEVIATION),
                   .help = "then divide by this"},
    [FLAG_COUNT] = {0},
};

/* The flags of one input. */
typedef struct {
    ir_context *context;
    const image_settings *settings;
    const char *input;
} reader;

/* NULL if the flag was not given for this input. */
static const char *value_of(const reader *from, int flag) {
    return driver_setting_named(from->settings->given[flag], from->input);
}

static _Noreturn void refuse(const reader *from, int flag, const char *reason) {
    ir_fail_usage(from->context, "%s %s=%s: %s", flags[flag].name, from->input, value_of(from, flag), reason);
}

/* The first choice is the default. */
static int read_choice(const reader *from, int flag) {
    driver_flag choices = {.name = flags[flag].name, .value = strchr(flags[flag].value, '=') + 1};
    int choice = 0;
    if (value_of(from, flag)) driver_read_choice(from->context, &choices, value_of(from, flag), &choice);
    return choice;
}

/* Reads at most `most` numbers with a separator between them, and returns their count. */
static int read_numbers(const reader *from, int flag, const char *separator, int most, double *numbers) {
    const char *next = value_of(from, flag);
    for (int count = 0; next;) {
        size_t length = strcspn(next, separator);
        char *word = ir_format(from->context, "%.*s", (int)length, next), *end;
        double number = strtod(word, &end);
        if (count == most || end == word || *end || !(fabs(number) < 1e30))
            refuse(from, flag, ir_format(from->context, "write it as in %s %s", flags[flag].name, flags[flag].value));
        numbers[count++] = number;
        if (!next[length]) return count;
        next += length + 1;
    }
    return 0;
}

static int read_per_channel(const reader *from, int flag, double *numbers) {
    int count = read_numbers(from, flag, ",", 3, numbers);
    if (count == 2) refuse(from, flag, "give one number, or three");
    return count;
}

static void read_frame(const reader *from, image_request *request) {
    double sides[2] = {0};
    if (!read_numbers(from, FRAME, "x", 2, sides)) return;
    for (int i = 0; i < 2; i++)
        if (sides[i] < 1 || sides[i] > IMAGE_LONGEST_SIDE || sides[i] != floor(sides[i]))
            refuse(from, FRAME, ir_format(from->context, "give WIDTHxHEIGHT, each from 1 to %d", IMAGE_LONGEST_SIDE));
    request->width = (int64_t)sides[0];
    request->height = (int64_t)sides[1];
}

static image_request read_request(const reader *from) {
    image_request request = {0};
    request.format = (image_format)read_choice(from, FORMAT);
    request.yuv = (image_yuv)read_choice(from, YUV);
    request.fit = read_choice(from, FIT);
    request.wants_bgr = read_choice(from, CHANNELS) == 1;
    request.mean_count = read_per_channel(from, MEAN, request.mean);
    request.deviation_count = read_per_channel(from, DEVIATION, request.deviation);
    read_frame(from, &request);
    read_numbers(from, FILL, ",", 1, &request.fill);
    for (int i = 0; i < request.deviation_count; i++)
        if (fabs(request.deviation[i]) < 1e-30) refuse(from, DEVIATION, "it cannot be zero");
    if (value_of(from, YUV) && request.format < IMAGE_NV12) refuse(from, YUV, "it is only for nv12 and nv21");
    if (value_of(from, FILL) && request.fit < RT_FIT_LETTERBOX)
        refuse(from, FILL, "it is only for --fit letterbox and corner");
    return request;
}

static void declare(ir_buffer *out, const emit_interface *interface, void *user) {
    const image_settings *settings = user;
    ir_buffer_append(out, "\n/* Camera input. Strides count the bytes from one row to the next. For a part of a frame, "
                          "point at its first\n"
                          " * pixel and give its size; with a chroma plane, it must start at an even row and column.");
    for (int i = 0; i < settings->given[FORMAT].count; i++) {
        reader from = {interface->context, settings, settings->given[FORMAT].items[i].name};
        ir_buffer_printf(out, "\n *   \"%s\":", emit_comment_text(from.context, from.input));
        for (int flag = 0; flag < FLAG_COUNT; flag++)
            if (value_of(&from, flag))
                ir_buffer_printf(out, " %s %s", flags[flag].name,
                                 emit_comment_text(from.context, value_of(&from, flag)));
    }
    ir_buffer_append(out, " */\n");
}

/* Finds what is wrong with the flags before the model is read. */
static void configure(driver_run *run, void *user) {
    const image_settings *settings = user;
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        for (int i = 0; i < settings->given[flag].count; i++) {
            reader from = {run->context, settings, settings->given[flag].items[i].name};
            if (!value_of(&from, FORMAT))
                refuse(&from, flag, ir_format(run->context, "it needs --image %s=FORMAT", from.input));
            if (flag == FORMAT) read_request(&from);
        }
    }
    IR_PUSH(run->context, run->settings.extensions, (emit_extension){.declare = declare, .user = user});
}

static void attach_images(driver_run *run, void *user) {
    const image_settings *settings = user;
    for (int i = 0; i < settings->given[FORMAT].count; i++) {
        reader from = {run->context, settings, settings->given[FORMAT].items[i].name};
        image_request request = read_request(&from);
        request.by_rows = driver_goes_by_rows(run, from.input);
        request.saves_memory = request.by_rows || run->kernels.optimize_size;
        request.input = driver_find_input(run->passes.model, "--image", from.input);
        if (request.input >= 0) image_attach(run->passes.model, &request);
    }
}

const driver_feature image_feature = {flags, sizeof(image_settings), .configure = configure, .pass = "image",
                                      .edit = attach_images};
