/* Building a model with the user's C compiler, and running it: what aotc verify, run, bench and tune share. */
#pragma once

#include "driver/cli/data.h"

/* The settings of all these commands. */
typedef struct {
    driver_settings inputs, sizes;
    const char *runner, *keep, *output_folder, *output_path, *html_path;
    double tolerance, seconds, sample_rate; /* 0 if not given */
    int64_t seed;
} cli_harness_settings;

/* The rows that each of their tables starts with. */
/* clang-format off */
#define CLI_HARNESS_FLAGS                                                                                              \
    {"--input", "NAME=FILE", driver_read_setting, offsetof(cli_harness_settings, inputs),                              \
     "an input's data, from a .npy, .wav or .pb file", "Flags"},                                                         \
    {"--runner", "COMMAND", driver_read_text, offsetof(cli_harness_settings, runner),                                  \
     "run the program through this, such as an emulator", NULL},                                                       \
    {"--keep", "FOLDER", driver_read_text, offsetof(cli_harness_settings, keep),                                       \
     "build in this folder, and leave the files", NULL}
#define CLI_RANDOM_INPUT_FLAGS                                                                                         \
    {"--size", "NAME=N", driver_read_setting, offsetof(cli_harness_settings, sizes),                                   \
     "a size that is chosen at run time", NULL},                                                                       \
    {"--seed", "N", driver_read_count, offsetof(cli_harness_settings, seed), "of the inputs that have no data", NULL}
/* clang-format on */

typedef struct {
    ir_context *context;
    const cli_harness_settings *settings;
    driver_run *run;
    const char *folder;
    IR_LIST(driver_call) calls; /* those that the user gave data for; some of their inputs may lack it */
    bool lacks_compiler;        /* set when building fails for that reason */
    bool is_set_aside;
    cli_sound sound;
} cli_harness;

/* Makes the folder to build in: `keep`, or with NULL a temporary one. */
const char *cli_harness_folder(ir_context *context, const char *keep);
/* Makes the folder, and starts the compilation. */
cli_harness *cli_harness_create(cli_invocation *invocation);
/* The same, but it reads the user's data, and compiles the model as far as the reference. Shapes that are missing come
 * from the data. */
cli_harness *cli_harness_start(cli_invocation *invocation);
/* A call with no data, at the sizes that the flags give. */
driver_call cli_harness_blank_call(const cli_harness *harness, const char *label);

/* The first that the user gave data for, or else a blank one, completed with seeded inputs. */
driver_call cli_harness_timed_call(const cli_harness *harness);

typedef enum { CLI_HARNESS_PLAIN, CLI_HARNESS_TRACES, CLI_HARNESS_TIMES } cli_harness_kind;

/* Finishes the compilation, and builds the program. */
void cli_harness_build(cli_harness *harness, cli_harness_kind kind);
/* Renames the program and its weights, so that it still runs after another is built in its folder. */
void cli_harness_set_aside(cli_harness *harness);

typedef struct {
    const char *crash;   /* how the program ended, if not well */
    frontend_bytes rest; /* of the answer: what has not been read */
    /* Set by cli_harness_read_result. */
    int status, self_test_status;
    const char *target;
    ir_tensor *outputs; /* by port; those of states have no data */
} cli_answer;

typedef IR_LIST(int64_t) cli_words;

/* Runs the program on a complete call. `extra` ends the request, as harness.c.in reads it for the kind. */
cli_answer cli_harness_run(const cli_harness *harness, const driver_call *call, cli_words extra);
/* Reads the status and the outputs, which follow any trace. Returns NULL, or else why there are no outputs. */
const char *cli_harness_read_result(const cli_harness *harness, cli_answer *answer);
/* NULL for NET_OK. */
const char *cli_status_problem(ir_context *context, int status);
/* These fail if the answer is cut short. */
const void *cli_answer_take(ir_context *context, cli_answer *answer, int64_t bytes);
int64_t cli_answer_word(ir_context *context, cli_answer *answer);
/* Its data lies in the answer, at any alignment. */
ir_tensor cli_answer_output(ir_context *context, cli_answer *answer, const emit_tensor *output);
