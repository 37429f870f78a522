/* The totals behind steps.h. engines.py reads them. */
#define _POSIX_C_SOURCE 200809L
#include "steps.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

enum { MOST_STEPS = 1 << 16 };

typedef struct {
    const char *kernel, *source;
    double calls, seconds, flops, bytes;
} step;

int steps_recording;
static step steps[MOST_STEPS];
static int step_count;
static int64_t started;

static int64_t nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

void steps_start(void) {
    started = nanoseconds();
}

void steps_stop(int index, const char *kernel, const char *source, double flops, double bytes) {
    double seconds = 1e-9 * (double)(nanoseconds() - started);
    if (index >= MOST_STEPS) return;
    if (index >= step_count) step_count = index + 1;
    const step *old = &steps[index];
    steps[index] =
        (step){kernel, source, old->calls + 1, old->seconds + seconds, old->flops + flops, old->bytes + bytes};
}

/* What the clock adds to each step, in seconds. */
double steps_overhead(void) {
    enum { TRIALS = 1000 };
    int64_t first = nanoseconds();
    for (int i = 1; i < TRIALS; i++) nanoseconds();
    return 1e-9 * (double)(nanoseconds() - first) / TRIALS;
}

void steps_clear(void) {
    memset(steps, 0, (size_t)step_count * sizeof *steps);
}

/* Null past the last step. */
const step *steps_get(int index) {
    return index < step_count ? &steps[index] : NULL;
}
