/* A run: neighbouring steps that go depth first, a band of rows at a time, so that what passes between them needs only
 * a ring of a few rows.
 *
 * A run keeps time in ticks, and each stage makes a band every `period` ticks, after a `delay`. As all of that is
 * periodic, the delays and the rings follow from the stages' reaches alone, and hold for any number of rows. */
#pragma once

#include "passes/bands/stage.h"

/* A stage reads what an earlier one writes. */
typedef struct {
    const band_access *writer, *reader;
} band_edge;

typedef struct {
    ir_context *context;
    band_stage *stages; /* by step */
    int first, end;
    int group_count;
    IR_LIST(band_edge) edges; /* in the order of their readers */
    /* The rest is set by band_run_time. */
    IR_LIST(band_tensor *) rings;
    int threads;
    int64_t flops, ring_bytes, scratch_bytes; /* the bytes are one thread's */
    double cycles;
    int whole_ports; /* of the tensors that its stages call for by rows, those that are not rings */
} band_run;

void band_run_start(band_run *run, int first);
/* Takes in the next step. False if no run from the same first step can hold it. */
bool band_run_extend(band_run *run);
/* Sets the stages' delays and the tensors' rings, and the run's costs. False if it cannot run as it stands. */
bool band_run_time(band_run *run);
