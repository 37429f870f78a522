#include "passes/bands/run.h"

#include <math.h>

/* At every tick, each stage is asked whether it is due. */
enum { LONGEST_PERIOD = 1 << 16, TICK_CYCLES = 4 };

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static kernel_band *band_of(const band_run *run, const band_access *access) {
    return &run->stages[access->step].band;
}

/* Whether the run alone uses it. */
static bool is_inner(const band_run *run, const kernel_buffer *buffer) {
    return buffer->storage == KERNEL_IN_WORKSPACE && buffer->first_step >= run->first && buffer->last_step < run->end;
}

void band_run_start(band_run *run, int first) {
    run->first = run->end = first;
    run->group_count = run->edges.count = 0;
}

/* Both ends of an edge must pass over its buffer at one pace. That fixes how two groups of stages keep time. */
static bool keep_pace(band_run *run, band_edge edge) {
    int writers = run->stages[edge.writer->step].group, readers = run->stages[edge.reader->step].group;
    int64_t slower = band_of(run, edge.writer)->period * edge.reader->advance;
    int64_t faster = band_of(run, edge.reader)->period * edge.writer->advance,
            factor = ir_common_factor(slower, faster);
    if (writers == readers) return slower == faster;
    run->group_count--;
    for (band_stage *stage = run->stages + run->first; stage < run->stages + run->end; stage++) {
        if (stage->group != writers && stage->group != readers) continue;
        stage->band.period *= (stage->group == readers ? slower : faster) / factor;
        stage->group = writers;
        if (stage->band.period > LONGEST_PERIOD) return false;
    }
    return true;
}

static bool overlap(const band_access *a, const band_access *b) {
    return a->channel < b->channel + b->channels && b->channel < a->channel + a->channels;
}

/* Within a run, an element is written and then read, and never the other way round. */
static bool add_edges(band_run *run, const band_access *access) {
    for (int i = 0; i < access->tensor->accesses.count; i++) {
        const band_access *other = access->tensor->accesses.items[i];
        if (other->step > access->step) break;
        if (other->step < run->first || other->operand->is_result == access->operand->is_result) continue;
        if (!other->is_in_rows || !access->is_in_rows || !keep_pace(run, (band_edge){other, access})) return false;
        if (!overlap(access, other)) continue;
        if (access->operand->is_result || other->step == access->step) return false;
        IR_PUSH(run->context, run->edges, (band_edge){other, access});
    }
    return true;
}

bool band_run_extend(band_run *run) {
    band_stage *stage = &run->stages[run->end];
    const kernel_plan *plan = stage->whole, *first = run->stages[run->first].whole;
    if (!plan || plan->node->graph != first->node->graph) return false;
    if (!size_equal(stage->band.images, run->stages[run->first].band.images)) return false;
    stage->band.period = 1;
    stage->group = run->end++;
    run->group_count++;
    for (int i = 0; i < stage->accesses.count; i++)
        if (!add_edges(run, stage->accesses.items[i])) return false;
    return true;
}

/* The ticks by which a reader must follow its writer, for every band to find its last row made. The two are ever
 * apart by whole steps, in rows and in ticks. */
static int64_t lag_of(const band_run *run, band_edge edge) {
    int64_t steps = floor_divide(edge.reader->last - edge.writer->first,
                                 ir_common_factor(edge.writer->advance, edge.reader->advance));
    return steps * ir_common_factor(band_of(run, edge.writer)->period, band_of(run, edge.reader)->period);
}

/* Whether a stage's result is cheaper to keep than what it reads of the run. */
static bool should_be_early(const band_run *run, int step) {
    int64_t balance = 0;
    for (int i = 0; i < run->stages[step].accesses.count; i++) {
        const band_access *access = run->stages[step].accesses.items[i];
        bool is_own = access->tensor->buffer->first_step >= run->first;
        balance += (access->operand->is_result ? -1 : is_own) * access->advance * access->tensor->row_bytes;
    }
    return balance > 0;
}

/* From the oldest row that any stage has still to read or write, to the newest that one has written. */
static int64_t ring_rows(const band_run *run, const band_tensor *tensor) {
    int64_t rows = 1, multiple = 1;
    for (int i = 0; i < tensor->accesses.count; i++) {
        const band_access *user = tensor->accesses.items[i];
        multiple = ir_common_multiple(multiple, band_of(run, user)->is_ragged ? user->scale : user->ring_multiple);
        for (int j = 0; j < tensor->accesses.count; j++) {
            const band_access *writer = tensor->accesses.items[j];
            if (!writer->operand->is_result) continue;
            int64_t ticks = band_of(run, user)->delay - band_of(run, writer)->delay - (user->step < writer->step);
            int64_t steps =
                floor_divide(ticks, ir_common_factor(band_of(run, user)->period, band_of(run, writer)->period));
            rows =
                ir_max(rows, writer->last - user->first + 1 + steps * ir_common_factor(user->advance, writer->advance));
        }
    }
    return ir_round_up(rows, multiple);
}

/* Of the rings that a stage reads. */
static int64_t rows_read(const band_run *run, const band_stage *stage) {
    int64_t rows = 0;
    for (int i = 0; i < stage->accesses.count; i++) {
        const band_access *access = stage->accesses.items[i];
        if (!access->operand->is_result && is_inner(run, access->tensor->buffer))
            rows += ring_rows(run, access->tensor);
    }
    return rows;
}

/* What other stages keep in a ring anyway can wait there, so an early stage may be later at no cost. */
static void put_off(const band_run *run, band_stage *stage, int64_t latest) {
    if (stage->band.delay == latest) return;
    int64_t rows = rows_read(run, stage), free = stage->band.delay;
    while (free < latest) {
        stage->band.delay = free + (latest - free + 1) / 2;
        if (rows_read(run, stage) == rows)
            free = stage->band.delay;
        else
            latest = stage->band.delay - 1;
    }
    stage->band.delay = free;
}

/* Every stage is as early as it can be; then one that makes more than it reads is as late as its readers allow. */
static void set_delays(const band_run *run) {
    int64_t *latest = IR_NEW_ARRAY(run->context, int64_t, run->end - run->first), earliest = 0;
    for (int step = run->first; step < run->end; step++)
        run->stages[step].band.delay = 0, latest[step - run->first] = INT64_MAX;
    for (int i = 0; i < run->edges.count; i++) {
        band_edge edge = run->edges.items[i];
        int64_t ready = band_of(run, edge.writer)->delay + lag_of(run, edge),
                *delay = &band_of(run, edge.reader)->delay;
        *delay = i && run->edges.items[i - 1].reader->step == edge.reader->step ? ir_max(*delay, ready) : ready;
    }
    for (int step = run->end - 1, i = run->edges.count - 1; step >= run->first; step--) {
        int64_t *delay = &run->stages[step].band.delay;
        if (latest[step - run->first] != INT64_MAX && !should_be_early(run, step)) *delay = latest[step - run->first];
        if (latest[step - run->first] != INT64_MAX) put_off(run, &run->stages[step], latest[step - run->first]);
        earliest = step == run->end - 1 ? *delay : ir_min(earliest, *delay);
        for (; i >= 0 && run->edges.items[i].reader->step == step; i--) {
            int64_t *limit = &latest[run->edges.items[i].writer->step - run->first];
            *limit = ir_min(*limit, *delay - lag_of(run, run->edges.items[i]));
        }
    }
    for (int step = run->first; step < run->end; step++) run->stages[step].band.delay -= earliest;
    ir_release(run->context, latest, sizeof *latest * (size_t)(run->end - run->first));
}

/* A thread that starts or stops in the middle of an image makes for itself the bands that its own ones read. */
static void set_overlaps(const band_run *run) {
    for (int step = run->first; step < run->end; step++) run->stages[step].band.lead = run->stages[step].band.trail = 0;
    for (int i = run->edges.count - 1; run->threads > 1 && i >= 0; i--) {
        const band_access *writer = run->edges.items[i].writer, *reader = run->edges.items[i].reader;
        kernel_band *early = band_of(run, writer), *late = band_of(run, reader);
        int64_t lowest = reader->first - late->lead * reader->advance,
                highest = reader->last + (late->trail - 1) * reader->advance;
        early->lead = ir_max(early->lead, floor_divide(writer->last - lowest, writer->advance));
        early->trail = ir_max(early->trail, floor_divide(highest - writer->first, writer->advance) + 1);
    }
}

static void clear_passing(band_tensor *tensor) {
    tensor->is_passed = false, tensor->ring_rows = 0;
}

/* Threads would race for the rows that they both make, unless each has those in a ring of its own. */
static bool set_rings(band_run *run) {
    run->rings.count = 0, run->ring_bytes = 0;
    for (int step = run->first; step < run->end; step++)
        for (int i = 0; i < run->stages[step].accesses.count; i++)
            clear_passing(run->stages[step].accesses.items[i]->tensor);
    for (int i = 0; i < run->edges.count; i++) {
        band_tensor *tensor = run->edges.items[i].writer->tensor;
        const kernel_buffer *buffer = tensor->buffer;
        if (tensor->is_passed) continue;
        tensor->is_passed = true;
        if (!is_inner(run, buffer) && run->threads > 1) return false;
        int64_t rows = is_inner(run, buffer) ? ring_rows(run, tensor) : 0;
        if (!rows || (run->threads == 1 && rows * tensor->row_bytes >= buffer->bytes)) continue;
        tensor->ring_rows = rows;
        run->ring_bytes += ir_round_up(rows * tensor->row_bytes, KERNEL_ALIGNMENT);
        IR_PUSH(run->context, run->rings, tensor);
    }
    return true;
}

/* The rings and all the weights compete for the cache, and the weights pass by once for each band. But a ring's newest
 * rows are read soon after they were written, and so are those of a whole tensor that the run makes. */
static double stage_cycles(const band_run *run, const band_stage *stage, double resident_bytes) {
    const kernel_core *core = stage->whole->options->core;
    double inner = kernel_byte_cycles(core, resident_bytes), outer = band_byte_cycles(stage->whole);
    double weights = (double)stage->weight_bytes * (inner - kernel_byte_cycles(core, (double)stage->weight_bytes)) / 2;
    int64_t bands = band_count(&stage->band) * size_high(stage->band.images) +
                    (run->threads - 1) * (stage->band.lead + stage->band.trail);
    double cycles = (double)bands * (stage->band_cycles + weights);
    for (int i = 0; i < stage->accesses.count; i++) {
        const band_access *access = stage->accesses.items[i];
        double ring_bytes = (double)(access->tensor->ring_rows * access->tensor->row_bytes);
        double each = access->operand->is_result ? inner : kernel_byte_cycles(core, ring_bytes);
        if (!ring_bytes) each = access->tensor->is_passed && !access->operand->is_result ? fmin(inner, outer) : outer;
        if (access->operand->reach.to) cycles += (double)ir_type_bytes(&access->operand->type) * each;
    }
    return cycles;
}

/* A sequential stage keeps its scratch, so it has its own. That of the others follows. */
static void lay_out_scratch(band_run *run) {
    int64_t kept = 0, shared = 0;
    for (band_stage *stage = run->stages + run->first; stage < run->stages + run->end; stage++) {
        int64_t bytes = ir_round_up(stage->scratch_bytes, KERNEL_ALIGNMENT);
        stage->band.scratch_offset = kept;
        if (stage->whole->is_sequential) kept += bytes;
        if (!stage->whole->is_sequential) shared = ir_max(shared, bytes);
    }
    for (band_stage *stage = run->stages + run->first; stage < run->stages + run->end; stage++)
        if (!stage->whole->is_sequential) stage->band.scratch_offset = kept;
    run->scratch_bytes = kept + shared;
}

static int count_whole_ports(const band_run *run) {
    int count = 0;
    for (const band_stage *stage = run->stages + run->first; stage < run->stages + run->end; stage++)
        for (int i = 0; stage->whole->calls_for_rows && i < stage->accesses.count; i++)
            count += stage->accesses.items[i]->operand->reach.to && !stage->accesses.items[i]->tensor->ring_rows;
    return count;
}

static void set_costs(band_run *run) {
    const band_stage *first = run->stages + run->first, *end = run->stages + run->end;
    int64_t weight_bytes = 0, round = 1, ticks = 0;
    run->cycles = 0;
    for (const band_stage *stage = first; stage < end; stage++) {
        weight_bytes += stage->weight_bytes;
        round = ir_min(ir_common_multiple(round, stage->band.period), INT32_MAX);
        ticks = ir_max(ticks, band_count(&stage->band) * stage->band.period);
    }
    for (const band_stage *stage = first; stage < end; stage++)
        run->cycles += stage_cycles(run, stage, (double)(run->ring_bytes + run->scratch_bytes + weight_bytes));
    run->cycles += TICK_CYCLES * (double)(ticks * (end - first)) * (double)size_high(first->band.images);
    /* Threads share whole rounds, after which every stage is at the start of a band. */
    int64_t rounds = ir_divide_up(ticks, round) * size_high(first->band.images);
    run->cycles *= round > LONGEST_PERIOD ? HUGE_VAL : (double)ir_round_up(rounds, run->threads) / (double)rounds;
}

bool band_run_time(band_run *run) {
    if (run->group_count > 1 || !run->edges.count) return false;
    kernel_plan shared = {.options = run->stages[run->first].whole->options, .has_tasks = true};
    for (int step = run->first; step < run->end; step++) {
        shared.flops += run->stages[step].whole->flops;
        shared.is_sequential |= run->stages[step].whole->is_sequential;
    }
    run->flops = shared.flops, run->threads = shared.is_sequential ? 1 : kernel_threads(&shared);
    set_delays(run);
    set_overlaps(run);
    if (!set_rings(run)) return false;
    lay_out_scratch(run);
    set_costs(run);
    run->cycles *= (double)kernel_threads(&shared) / run->threads; /* the others wait */
    run->whole_ports = count_whole_ports(run);
    return isfinite(run->cycles);
}
