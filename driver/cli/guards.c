/* Running the program under the guards of guards.h.in. */
#include "driver/cli/guards.h"

enum { STEP_ENDED = -2, FAULT = -3, GUARD_AFTER = 1, GUARD_BEFORE = 2 };

static cli_trace_verdict run_guarded(const cli_harness *harness, const driver_call *call, int64_t side) {
    ir_context *context = harness->context;
    const emit_steps *steps = &harness->run->files->module->program->steps;
    cli_answer answer = cli_harness_run(harness, call, (cli_words){&(int64_t){-side}, 1, 1});
    const emit_step *step = NULL;
    while (answer.rest.length) {
        int64_t word = cli_answer_word(context, &answer);
        if (word == FAULT)
            return (cli_trace_verdict){
                step, .reason = ir_format(context, "%.*s", (int)answer.rest.length, (const char *)answer.rest.data)};
        if (word != STEP_ENDED && (word < 0 || word >= steps->count)) break;
        step = word == STEP_ENDED ? NULL : &steps->items[word];
    }
    if (!step || !answer.crash) return (cli_trace_verdict){0};
    return (cli_trace_verdict){step, .reason = ir_format(context, "the program %s there", answer.crash)};
}

cli_trace_verdict cli_guard(const cli_harness *harness, const driver_call *call) {
    cli_trace_verdict verdict = run_guarded(harness, call, GUARD_AFTER);
    return verdict.culprit ? verdict : run_guarded(harness, call, GUARD_BEFORE);
}
