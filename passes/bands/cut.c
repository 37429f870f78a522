/* Decides where to cut the steps into runs. Of the cuts that are about as quick as any, or under --optimize size of all
 * cuts, it takes the quickest of those that need the least memory. Given a limit, it takes the quickest within it.
 * Either way, a tensor that goes by rows is a ring if any such cut makes it one. */
#include <float.h>
#include <math.h>

#include "passes/bands/join.h"
#include "passes/pass.h"

/* The stages that all timings together may look at. It only shortens the runs of models with thousands of layers. */
enum { MOST_WORK = 8000000 };

/* Estimates that are within this ratio are as good as equal. */
static const double NOISE = 1.01;
/* Work that comes before the run that gives an output's rows holds back the first of them, so work inside counts less.
 */
static const double EARLY_ROWS = 0.5;

/* In the order of the choice's candidates. */
typedef enum { CHEAPEST_RUNS, NO_RUNS, LONGEST_RUNS } run_policy;

/* One step on its own, or a run. */
typedef struct {
    int first, end;
    double cycles;
    int64_t bytes;   /* of the workspace that is live through it */
    int whole_ports; /* as in a run */
} piece;

typedef struct {
    memory_plan *plan;
    memory_steps steps;
    run_policy policy;
    band_run run;
    int64_t *live, *born;  /* by step: the bytes of tensors */
    IR_LIST(piece) pieces; /* in the order of their first steps */
    const piece **last;    /* by step: see best_cut */
    double *costs;
    double port_cost; /* of a whole port: more than any cut's cycles */
} cutter;

static int64_t room_for(const kernel_buffer *buffer) {
    return buffer ? ir_round_up(buffer->bytes, KERNEL_ALIGNMENT) : 0;
}

static void count_bytes(cutter *self) {
    self->live = IR_NEW_ARRAY(self->plan->context, int64_t, self->steps.count + 1);
    self->born = IR_NEW_ARRAY(self->plan->context, int64_t, self->steps.count);
    for (int i = 0; i < self->plan->buffers.count; i++) {
        const kernel_buffer *buffer = self->plan->buffers.items[i];
        const kernel_plan *user = buffer->first_step < 0 ? NULL : self->steps.items[buffer->first_step];
        if (buffer->first_step < 0 || (user && user->scratch == buffer)) continue;
        self->born[buffer->first_step] += room_for(buffer);
        self->live[buffer->last_step + 1] -= room_for(buffer);
    }
    for (int step = 0; step < self->steps.count; step++)
        self->live[step] += self->born[step] + (step ? self->live[step - 1] : 0);
}

static piece step_alone(const cutter *self, int step) {
    const kernel_plan *plan = self->steps.items[step];
    piece alone = {step, step + 1, 0, self->live[step], plan && plan->calls_for_rows};
    if (!plan) return alone;
    alone.bytes += room_for(plan->scratch) - room_for(memory_overwritten(plan, step));
    alone.cycles = plan->cycles;
    for (int i = 0; i < plan->operands.count; i++)
        if (plan->operands.items[i].reach.to && plan->operands.items[i].view.buffer->storage != KERNEL_IN_KNOWN)
            alone.cycles += (double)ir_type_bytes(&plan->operands.items[i].type) * band_byte_cycles(plan);
    return alone;
}

/* A run must gain more than the estimates' noise. */
static void add_runs_from(cutter *self, int first, int longest) {
    band_run *run = &self->run;
    int64_t tensors = self->live[first] - self->born[first];
    band_run_start(run, first);
    while (run->end < self->steps.count && run->end - first < longest && band_run_extend(run)) {
        tensors += self->born[run->end - 1];
        if (!band_run_time(run)) continue;
        int64_t bytes = tensors + (run->ring_bytes + run->scratch_bytes) * run->threads;
        for (int i = 0; i < run->rings.count; i++) bytes -= room_for(run->rings.items[i]->buffer);
        double cycles = run->cycles * (run->stages[run->end - 1].whole->calls_for_rows ? EARLY_ROWS : NOISE);
        IR_PUSH(self->plan->context, self->pieces, (piece){first, run->end, cycles, bytes, run->whole_ports});
    }
}

/* The cheapest cut of which no piece needs more than so many bytes. Returns its cost, which is infinite if there is
 * none, and leaves in `last` the piece that ends before each step. */
static double best_cut(const cutter *self, int64_t most_bytes) {
    for (int step = 1; step <= self->steps.count; step++) self->costs[step] = HUGE_VAL;
    for (const piece *next = self->pieces.items; next < IR_END(self->pieces); next++) {
        double cost = self->costs[next->first] + (self->policy == LONGEST_RUNS ? 1 : next->cycles) +
                      next->whole_ports * self->port_cost;
        if (next->bytes <= most_bytes && cost < self->costs[next->end])
            self->last[next->end] = next, self->costs[next->end] = cost;
    }
    return self->costs[self->steps.count];
}

/* The least memory in which some cut costs no more than this. */
static int64_t least_bytes(const cutter *self, double most_cost) {
    int64_t low = 0, high = 0;
    for (int i = 0; i < self->pieces.count; i++) high = ir_max(high, self->pieces.items[i].bytes);
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (best_cut(self, middle) <= most_cost)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Sets the cost of a whole port. */
static int64_t allowed_bytes(cutter *self, bool saves_memory) {
    int64_t limit = self->plan->options->most_live_bytes;
    double dearest = 0;
    for (int i = 0; i < self->pieces.count; i++) dearest = fmax(dearest, self->pieces.items[i].cycles + 1);
    self->port_cost = dearest * self->steps.count;
    if (limit || saves_memory) return ir_max(limit, least_bytes(self, DBL_MAX));
    double cost = best_cut(self, INT64_MAX);
    return least_bytes(self, cost + fmod(cost, self->port_cost) * (NOISE - 1));
}

static bool has_rows(const memory_steps *steps) {
    for (int step = 0; step < steps->count; step++)
        if (steps->items[step] && steps->items[step]->calls_for_rows) return true;
    return false;
}

static run_policy choose_policy(memory_plan *plan) {
    plan->runs = (kernel_choice){.subject = KERNEL_RUNS};
    kernel_offer(plan->context, &plan->runs, 0, "cheapest");
    kernel_offer(plan->context, &plan->runs, 1, "none");
    kernel_offer(plan->context, &plan->runs, 1, "longest");
    return (run_policy)kernel_decide(plan->options, NULL, &plan->runs);
}

void pass_bands(pass_state *state) {
    memory_plan *plan = state->memory;
    run_policy policy = choose_policy(plan);
    if (policy == NO_RUNS) return;
    bool saves_memory = plan->options->optimize_size && policy == CHEAPEST_RUNS;
    cutter self = {plan, memory_find_lifetimes(plan), policy, .run.context = plan->context};
    bool is_eager = saves_memory || policy == LONGEST_RUNS || plan->options->most_live_bytes || has_rows(&self.steps);
    self.run.stages = band_find_stages(plan->context, &self.steps, is_eager);
    int stage_count = 1;
    for (int step = 0; step < self.steps.count; step++) stage_count += self.run.stages[step].whole != NULL;
    count_bytes(&self);
    for (int step = 0; step < self.steps.count; step++) {
        IR_PUSH(plan->context, self.pieces, step_alone(&self, step));
        add_runs_from(&self, step, 2 + (int)sqrt((double)MOST_WORK / stage_count));
    }
    const piece **last = self.last = IR_NEW_ARRAY(plan->context, const piece *, self.steps.count + 1);
    self.costs = IR_NEW_ARRAY(plan->context, double, self.steps.count + 1);
    best_cut(&self, allowed_bytes(&self, saves_memory));
    for (int end = self.steps.count; end; end = last[end]->first) {
        plan->cycles += last[end]->cycles;
        if (end - last[end]->first == 1) continue;
        for (band_run_start(&self.run, last[end]->first); self.run.end < end;) band_run_extend(&self.run);
        band_run_time(&self.run);
        band_join(plan, &self.run);
    }
}
