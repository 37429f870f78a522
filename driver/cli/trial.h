/* Trials: a model compiled with some choices forced, built, and timed step by step against another such. */
#pragma once

#include "driver/cli/harness.h"
#include "kernels/kernel.h"

typedef struct {
    cli_invocation invocation; /* with a context of its own, which holds all of the trial */
    cli_harness_settings settings;
    cli_harness *harness;
    driver_call call;
    int given_forces; /* the last so many of its forces are the user's */
    const emit_steps *steps;
    const char *target; /* that ran */
    ir_tensor *outputs;
    const double *slacks; /* by output */
    double *nanoseconds;  /* by step: the least in the last race */
} cli_trial;

/* Those of aotc tune. They fill a cli_harness_settings. */
extern const driver_flag cli_trial_flags[];

/* Compiles what `command` names, in a folder that all trials share. Given the `target` that will run, it builds as few
 * others as leave the choices the same. */
cli_trial *cli_trial_create(const cli_invocation *command, const char *folder, kernel_forces forces,
                            const char *target);
void cli_trial_destroy(cli_trial *trial);
/* Runs it for a while. Sets the target and the outputs, and lowers the times. */
void cli_trial_run(cli_trial *trial);
/* Times the two in turns. `holder` has been set aside. */
void cli_trial_race(cli_trial *holder, cli_trial *challenger);
const ir_tensor *cli_trial_copy_outputs(ir_context *context, const cli_trial *trial);
bool cli_trial_agrees(const cli_trial *trial, const ir_tensor *expected);

/* How much less time the challenger took over the steps that compute a node, and those that they are fused with in
 * either trial. Sets `before` to the holder's time. A NULL node stands for all. */
double cli_trial_saving(const cli_trial *holder, const cli_trial *challenger, const char *node, double *before);

/* The kernels of a step: its stages, or else itself. */
static inline int cli_kernel_count(const kernel_plan *step) {
    return step->stages.count ? step->stages.count : 1;
}
static inline const kernel_plan *cli_kernel_at(const kernel_plan *step, int index) {
    return step->stages.count ? step->stages.items[index] : step;
}
