#include "driver/cli/trial.h"

#include "driver/features/profile.h"
#include "ir/eval/sample.h"
#include "ir/tensor.h"

enum { TURNS = 3, TURN_NANOSECONDS = 100000000 };

/* Features keep a compilation's state in their settings, so each trial reads the flags again. */
static void copy_options(cli_trial *trial, const cli_invocation *command) {
    ir_context *context = trial->invocation.context;
    driver_options *options = &trial->invocation.options;
    for (int i = 0; i < command->options.given.count; i++) {
        driver_given given = command->options.given.items[i];
        const char *word = given.value ? ir_format(context, "%s=%s", given.flag->name, given.value) : given.flag->name;
        driver_parse_words(context, 1, &word, options, (driver_extra_flags){cli_trial_flags, &trial->settings});
    }
    options->operands = command->options.operands;
    options->model_path = command->options.model_path;
    options->weights = EMIT_WEIGHTS_EXTERNAL; /* which the C compiler need not read */
    driver_feature_settings(context, options, &driver_profile_feature);
}

/* With float16 arithmetic, the steps depend on which targets there are. */
static void keep_targets(kernel_options *kernels, const char *running) {
    if (kernels->arithmetic == ARITHMETIC_FLOAT16) return;
    const kernel_target *parent = NULL;
    int count = 0;
    for (int i = 0; i < kernels->targets.count; i++) {
        const kernel_target *target = kernels->targets.items[i];
        bool is_kept = target == parent || target == kernels->lead || strcmp(target->name, running) == 0;
        if (is_kept) kernels->targets.items[count++] = target;
        if (is_kept && target->parent) parent = target->parent;
    }
    kernels->targets.count = count;
}

cli_trial *cli_trial_create(const cli_invocation *command, const char *folder, kernel_forces forces,
                            const char *target) {
    ir_context *context = ir_context_create_child(command->context, command->options.model_path);
    cli_trial *trial = IR_NEW(context, cli_trial);
    trial->invocation = (cli_invocation){context, .settings = &trial->settings, .report.log.context = context};
    copy_options(trial, command);
    trial->settings.keep = folder;
    cli_harness *harness = trial->harness = cli_harness_start(&trial->invocation);
    trial->call = cli_harness_timed_call(harness);
    trial->slacks = driver_slacks(harness->run);
    trial->given_forces = harness->run->kernels.forces.count;
    kernel_force_weakly(context, &harness->run->kernels, forces);
    if (target) keep_targets(&harness->run->kernels, target);
    cli_harness_build(harness, CLI_HARNESS_TIMES);
    trial->steps = &harness->run->interface->module->program->steps;
    trial->nanoseconds = IR_NEW_ARRAY(context, double, trial->steps->count);
    return trial;
}

void cli_trial_destroy(cli_trial *trial) {
    ir_context_destroy(trial->invocation.context);
}

/* Whatever else the machine does can only add to a time, so the least is the steadiest. */
void cli_trial_run(cli_trial *trial) {
    ir_context *context = trial->invocation.context;
    cli_words request = {0};
    IR_PUSH(context, request, TURN_NANOSECONDS);
    IR_PUSH(context, request, 0); /* nothing of the machine is to be measured */
    cli_answer answer = cli_harness_run(trial->harness, &trial->call, request);
    const char *problem = cli_harness_read_result(trial->harness, &answer);
    if (problem) ir_fail(context, "%s\n  if random inputs are at fault, give data", problem);
    trial->target = answer.target, trial->outputs = answer.outputs;
    for (int64_t whole_runs = cli_answer_word(context, &answer); whole_runs > 0; whole_runs--)
        cli_answer_word(context, &answer);
    while (trial->steps->count && answer.rest.length) {
        for (int i = 0; i < trial->steps->count; i++) {
            double time = (double)cli_answer_word(context, &answer);
            if (trial->nanoseconds[i] == 0 || time < trial->nanoseconds[i]) trial->nanoseconds[i] = time;
        }
        cli_answer_take(context, &answer, trial->steps->count * (int64_t)sizeof(int64_t)); /* the counts of calls */
    }
}

bool cli_trial_agrees(const cli_trial *trial, const ir_tensor *expected) {
    for (int i = 0; i < trial->harness->run->passes.model->outputs.count; i++) {
        ir_comparison how = {.slack = trial->slacks[i]};
        if (expected[i].data && ir_compare_tensors(trial->invocation.context, &how, &expected[i], &trial->outputs[i]))
            return false;
    }
    return true;
}

const ir_tensor *cli_trial_copy_outputs(ir_context *context, const cli_trial *trial) {
    int count = trial->harness->run->passes.model->outputs.count;
    ir_tensor *copies = ir_copy(context, trial->outputs, (size_t)count * sizeof *copies);
    for (int i = 0; i < count; i++)
        if (copies[i].data) copies[i].data = ir_copy(context, copies[i].data, ir_tensor_bytes(&copies[i]));
    return copies;
}

void cli_trial_race(cli_trial *holder, cli_trial *challenger) {
    memset(holder->nanoseconds, 0, (size_t)holder->steps->count * sizeof *holder->nanoseconds);
    for (int turn = 0; turn < TURNS; turn++) {
        cli_trial_run(holder);
        cli_trial_run(challenger);
    }
}

/* Passes from some steps to the next that start at another node. */
typedef struct {
    const cli_trial *trial;
    int next, last_node;
    double time;
    bool has_node;
} cursor;

static void advance(cursor *self, const char *node) {
    const emit_steps *steps = self->trial->steps;
    do {
        const kernel_plan *step = steps->items[self->next].plan;
        for (int i = 0; i < cli_kernel_count(step); i++) {
            const char *name = cli_kernel_at(step, i)->node->origin.name;
            self->has_node |= !node || (name && strcmp(name, node) == 0);
        }
        self->last_node = step->node->id;
        self->time += self->trial->nanoseconds[self->next++];
    } while (self->next < steps->count && cli_kernel_at(steps->items[self->next].plan, 0)->node->id == self->last_node);
}

/* Brings a cursor to the end of this node's steps, if they end a step of its trial too. */
static bool catch_up(cursor *self, int last_node, const char *node) {
    for (cursor ahead = *self; ahead.next < ahead.trial->steps->count;) {
        advance(&ahead, node);
        if (ahead.last_node != last_node) continue;
        *self = ahead;
        return true;
    }
    return false;
}

double cli_trial_saving(const cli_trial *holder, const cli_trial *challenger, const char *node, double *before) {
    cursor old = {.trial = holder}, new = {.trial = challenger};
    double saving = *before = 0;
    while (old.next < holder->steps->count) {
        advance(&old, node);
        bool is_last = old.next == holder->steps->count;
        if (!is_last && !catch_up(&new, old.last_node, node)) continue;
        while (is_last && new.next < challenger->steps->count) advance(&new, node);
        if (old.has_node || new.has_node) *before += old.time, saving += old.time - new.time;
        old.time = new.time = 0, old.has_node = new.has_node = false;
    }
    return saving;
}
