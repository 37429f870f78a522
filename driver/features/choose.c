/* --choose: takes other candidates than the cheapest. */
#include <inttypes.h>

#include "driver/options/feature.h"
#include "ir/base/buffer.h"
#include "kernels/choice.h"

typedef struct {
    IR_LIST(const char *) texts;
    int force_count; /* they are the last of the run's */
} choose_settings;

static int subject_named(ir_context *context, const char *name) {
    if (kernel_subject_named(name) >= 0) return kernel_subject_named(name);
    ir_buffer known = {.context = context};
    for (int i = 0; kernel_subject_name(i); i++) ir_buffer_printf(&known, "%s, ", kernel_subject_name(i));
    ir_fail_usage(context, "--choose: there is no choice of \"%s\"\n  the choices: %sor any=SEED", name,
                  ir_buffer_text(&known));
}

/* A node's name may hold any character, so the text is split from its end. */
static void add_force(driver_run *run, const char *text) {
    ir_context *context = run->context;
    const char *equals = strrchr(text, '=');
    if (!equals || !equals[1])
        ir_fail_usage(context,
                      "--choose: \"%s\" names no candidate\n  write [NODE:]CHOICE=CANDIDATE, as in algorithm=direct",
                      text);
    char *node = (char *)ir_format(context, "%.*s", (int)(equals - text), text), *colon = strrchr(node, ':');
    if (strcmp(node, "any") == 0) {
        driver_read_count(context, &(driver_flag){.name = "--choose any"}, equals + 1, &run->kernels.choice_seed);
        return;
    }
    if (colon) *colon = '\0';
    int subject = subject_named(context, colon ? colon + 1 : node);
    IR_PUSH(context, run->kernels.forces, (kernel_force){colon ? node : NULL, subject, equals + 1, false});
}

static void configure(driver_run *run, void *user) {
    choose_settings *settings = user;
    for (int i = 0; i < settings->texts.count; i++) add_force(run, settings->texts.items[i]);
    settings->force_count = run->kernels.forces.count;
}

static void note_unused(const driver_run *run, void *user) {
    const choose_settings *settings = user;
    for (int i = run->kernels.forces.count - settings->force_count; i < run->kernels.forces.count; i++) {
        const kernel_force *force = &run->kernels.forces.items[i];
        if (!force->is_used)
            ir_note(run->context, "--choose: %s%s has no %s \"%s\"; --dump select lists the candidates",
                    force->node ? "node " : "the model", force->node ? force->node : "",
                    kernel_subject_name(force->subject), force->candidate);
    }
}

static const driver_flag flags[] = {
    {"--choose", "[NODE:]CHOICE=CANDIDATE", driver_read_item, offsetof(choose_settings, texts),
     "take this candidate of those that --dump select lists", "Code"},
    {0},
};

const driver_feature choose_feature = {flags, sizeof(choose_settings), .configure = configure,
                                       .after_planning = note_unused};
