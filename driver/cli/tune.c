/* aotc tune: the search for candidates that are quicker than the cheapest.
 *
 * In each round, every step of the best build so far tries the most promising candidate that it has not tried. One
 * build serves them all, since steps are timed apart. */
#include <math.h>
#include <time.h>

#include "driver/cli/trial.h"
#include "driver/features/tuning.h"
#include "driver/files/output.h"
#include "kernels/band.h"

enum { DEFAULT_SECONDS = 300, MOST_TRIED = 2 /* of one choice's candidates that are alike */ };

/* A change must save this share of its steps' time. One that costs more than MOST_COST times the taken is not tried. */
static const double LEAST_GAIN = 0.02, MOST_COST = 2;
/* What a candidate without an estimate counts as costing. */
static const double UNKNOWN_COST = 1.15;

typedef struct {
    cli_invocation *invocation;
    ir_context *context;
    const char *folder, *target;
    cli_trial *best;
    const ir_tensor *expected; /* the outputs with no choice forced */
    kernel_forces tried;
    driver_findings findings;
    double first_nanoseconds, saved_share;
} search;

typedef struct {
    kernel_force force;
    double promise;
} proposal;

static bool is_same_choice(const kernel_force *a, const kernel_force *b) {
    return a->subject == b->subject && (!a->node || strcmp(a->node, b->node) == 0);
}

/* Candidates that differ only in their numbers. */
static bool are_alike(const char *a, const char *b) {
    return strncmp(a, b, strcspn(a, "0123456789")) == 0 && strncmp(a, b, strcspn(b, "0123456789")) == 0;
}

static bool is_open(const search *self, const kernel_force *force) {
    const kernel_options *options = &self->best->harness->run->kernels;
    for (int i = options->forces.count - self->best->given_forces; i < options->forces.count; i++)
        if (is_same_choice(&options->forces.items[i], force)) return false;
    int count = 0;
    for (const kernel_force *old = self->tried.items; old < IR_END(self->tried); old++)
        if (is_same_choice(old, force) && are_alike(old->candidate, force->candidate) &&
            (++count == MOST_TRIED || strcmp(old->candidate, force->candidate) == 0))
            return false;
    return true;
}

/* The more time that a kernel takes, and the nearer that a candidate's cost is to the taken one's, the better. */
static void consider(const search *self, const kernel_plan *kernel, const kernel_choice *choice, int place,
                     proposal *best) {
    const kernel_candidate *candidates = choice->candidates.items;
    double cost = candidates[place].cost / candidates[choice->taken].cost;
    cost = isfinite(cost) ? fmax(cost, 1) : UNKNOWN_COST;
    double promise = (double)(kernel->flops + 1) / pow(cost, 4);
    if (kernel->band) promise *= (double)size_high(kernel->band->extent) / (double)kernel->band->rows;
    if (place == choice->taken || cost > MOST_COST || promise <= best->promise) return;
    const char *name = kernel_candidate_name(self->context, choice, place);
    kernel_force force = {kernel->node->origin.name, (int)choice->subject, name, false};
    if (is_open(self, &force)) *best = (proposal){force, promise};
}

static bool is_written_for(const kernel_plan *kernel, const kernel_target *target) {
    for (int i = 0; i < kernel->targets.count; i++)
        if (kernel->targets.items[i] == target) return true;
    return false;
}

/* A target runs its parent's kernel where it has none of its own. */
static bool runs_here(const search *self, const kernel_plan *kernel, const kernel_target *target) {
    const kernel_targets *targets = &kernel->options->targets;
    const kernel_target *running = NULL;
    for (int i = 0; i < targets->count; i++)
        if (strcmp(targets->items[i]->name, self->target) == 0) running = targets->items[i];
    while (running && !is_written_for(kernel, running)) running = running->parent;
    return !target || target == running || kernel->targets.count == 1;
}

static void consider_kernel(const search *self, const kernel_plan *kernel, proposal *best) {
    if (!kernel->node->origin.name || !*kernel->node->origin.name) return;
    for (int i = 0; i < kernel->choices.count; i++) {
        const kernel_choice *choice = &kernel->choices.items[i];
        if (!runs_here(self, kernel, choice->target) || (choice->subject == KERNEL_BAND && !kernel->band)) continue;
        for (int j = 0; j < choice->candidates.count; j++) consider(self, kernel, choice, j, best);
    }
}

static bool has_node(kernel_forces forces, const char *node) {
    for (int i = 0; i < forces.count; i++)
        if (strcmp(forces.items[i].node, node) == 0) return true;
    return false;
}

static kernel_forces propose(search *self) {
    kernel_forces changes = {0};
    for (int i = 0; i < self->best->steps->count; i++) {
        const kernel_plan *step = self->best->steps->items[i].plan;
        proposal best = {.promise = 0};
        for (int j = 0; j < cli_kernel_count(step); j++) consider_kernel(self, cli_kernel_at(step, j), &best);
        if (best.promise == 0 || has_node(changes, best.force.node)) continue;
        best.force.node = ir_format(self->context, "%s", best.force.node);
        IR_PUSH(self->context, changes, best.force);
        IR_PUSH(self->context, self->tried, best.force);
    }
    return changes;
}

static cli_trial *build_with(const search *self, kernel_forces changes) {
    kernel_forces forces = driver_forces_of(self->context, self->findings);
    for (int i = 0; i < changes.count; i++) IR_PUSH(self->context, forces, changes.items[i]);
    int notes = self->context->notes.count;
    cli_trial *trial = cli_trial_create(self->invocation, self->folder, forces, self->target);
    if (self->best) self->context->notes.count = notes; /* only the first build's are about what the user asked for */
    return trial;
}

static void hold(search *self, cli_trial *trial) {
    if (self->best) cli_trial_destroy(self->best);
    self->best = trial;
    cli_harness_set_aside(trial->harness);
}

static void record(search *self, driver_finding found) {
    for (int i = 0; i < self->findings.count; i++) {
        driver_finding *old = &self->findings.items[i];
        if (!is_same_choice(&old->force, &found.force)) continue;
        *old = (driver_finding){found.force, .saved_nanoseconds = old->saved_nanoseconds + found.saved_nanoseconds};
        return;
    }
    IR_PUSH(self->context, self->findings, found);
}

/* Builds the changes, and returns the trial. Leaves those of them that gained. */
static cli_trial *sift(search *self, kernel_forces *changes) {
    cli_trial *trial = build_with(self, *changes);
    cli_trial_race(self->best, trial);
    int count = cli_trial_agrees(trial, self->expected) ? changes->count : 0;
    if (!count) ir_note(self->context, "some candidates changed the answer beyond the tolerance, and were left out");
    changes->count = 0;
    for (int i = 0; i < count; i++) {
        double before, saving = cli_trial_saving(self->best, trial, changes->items[i].node, &before);
        if (saving > LEAST_GAIN * before) changes->items[changes->count++] = changes->items[i];
    }
    return trial;
}

/* The winners run again without the losers, and are kept if the whole model gains. */
static void play_round(search *self, kernel_forces changes) {
    cli_trial_destroy(sift(self, &changes));
    if (!changes.count) return;
    cli_trial *trial = build_with(self, changes);
    cli_trial_race(self->best, trial);
    double before, unused, saving = cli_trial_saving(self->best, trial, NULL, &before);
    if (!cli_trial_agrees(trial, self->expected) || saving <= 0) {
        cli_trial_destroy(trial);
        return;
    }
    for (int i = 0; i < changes.count; i++)
        record(self, (driver_finding){changes.items[i], .saved_nanoseconds = cli_trial_saving(
                                                            self->best, trial, changes.items[i].node, &unused)});
    self->saved_share += (1 - self->saved_share) * saving / before;
    hold(self, trial);
}

/* Returns whether every candidate worth a try has had one. No round starts that the last one's time would not fit. */
static bool run_search(search *self, double seconds) {
    time_t start = time(NULL);
    cli_draw_progress("tuning", 0, (int)ceil(seconds));
    hold(self, build_with(self, (kernel_forces){0}));
    cli_trial_run(self->best);
    self->expected = cli_trial_copy_outputs(self->context, self->best);
    self->target = ir_format(self->context, "%s", self->best->target);
    for (int i = 0; i < self->best->steps->count; i++) self->first_nanoseconds += self->best->nanoseconds[i];
    for (double earlier = 0;;) {
        double spent = difftime(time(NULL), start);
        kernel_forces changes = propose(self);
        if (!changes.count || 2 * spent - earlier > seconds) return !changes.count;
        cli_draw_progress("tuning", (int)spent, (int)ceil(seconds));
        play_round(self, changes);
        earlier = spent;
    }
}

static void search_and_write(void *argument) {
    search *self = argument;
    const cli_harness_settings *settings = self->invocation->settings;
    bool is_complete = run_search(self, settings->seconds > 0 ? settings->seconds : DEFAULT_SECONDS);
    const driver_run *run = self->best->harness->run;
    const char *remark = ir_format(self->context, "On %s with %d thread%s, these saved %.1f%% of %.3g ms.",
                                   self->target, run->kernels.threads, run->kernels.threads == 1 ? "" : "s",
                                   100 * self->saved_share, self->first_nanoseconds / 1e6);
    ir_buffer text = {.context = self->context};
    driver_write_tuning(&text, self->findings, remark, run->passes.model->hash);
    driver_write_file(self->context, settings->output_path, text.data, text.length);
    ir_buffer_printf(&self->invocation->report.log, "%s: %d choice%s. %s\n", settings->output_path,
                     self->findings.count, self->findings.count == 1 ? "" : "s", remark);
    if (!is_complete) ir_note(self->context, "the time ran out before the candidates did: --seconds gives more");
}

static void tune(cli_invocation *invocation) {
    ir_context *context = invocation->context;
    const cli_harness_settings *settings = invocation->settings;
    if (!settings->output_path) ir_fail_usage(context, "no file was named\n  usage: aotc tune MODEL -o FILE");
    if (settings->seconds > 1e6) ir_fail_usage(context, "--seconds: the limit is a million");
    for (int i = 0; i < invocation->options.given.count; i++)
        if (strcmp(invocation->options.given.items[i].flag->name, "--tuning") == 0)
            ir_fail_usage(context, "tuning starts from the cheapest candidates\n  leave out --tuning");
    ir_depend_on(context, invocation->options.model_path);
    driver_check_output(context, settings->output_path);
    search self = {invocation, context, .folder = cli_harness_folder(context, settings->keep)};
    ir_status status = ir_protect(context, search_and_write, &self);
    cli_end_progress();
    if (status != IR_OK) ir_rethrow(context);
}

const driver_flag cli_trial_flags[] = {
    CLI_HARNESS_FLAGS,
    CLI_RANDOM_INPUT_FLAGS,
    {"-o", "FILE", driver_read_text, offsetof(cli_harness_settings, output_path), "the file to write, for --tuning",
     NULL},
    {"--seconds", "S", driver_read_number, offsetof(cli_harness_settings, seconds),
     "how long to search; 300 by default", NULL},
    {0},
};

const cli_command cli_tune_command = {
    "tune",          "MODEL [DATA] -o FILE [flags]", "Time each layer's best few candidates, for --tuning.",
    cli_trial_flags, sizeof(cli_harness_settings),   .run = tune};
