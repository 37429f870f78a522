/* The benchmark's stopwatch, and its probes of the machine's limits. */
#define _POSIX_C_SOURCE 200809L
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__AVX512F__)
enum { LANES = 16, ACCUMULATORS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, ACCUMULATORS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, ACCUMULATORS = 24 };
#else
enum { LANES = 4, ACCUMULATORS = 12 };
#endif

typedef float vector __attribute__((vector_size(4 * LANES)));
typedef void *word;

static volatile float sink;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Seconds for each of `count` calls of a function that takes up to eight pointer-sized arguments. The C calling
 * conventions let a function ignore the ones that it lacks. */
double timer_repeat(void (*function)(word, word, word, word, word, word, word, word), const word *a, int64_t count) {
    double start = now();
    for (int64_t i = 0; i < count; i++) function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    return (now() - start) / (double)count;
}

/* Floating-point operations a second, from independent multiply-adds on the widest registers. */
double timer_peak_flops(void) {
    enum { ROUNDS = 1 << 20 };
    vector sums[ACCUMULATORS], factor = (vector){0} + 0.5f + sink * 0, term = factor * factor;
    for (int i = 0; i < ACCUMULATORS; i++) sums[i] = factor * (float)i;
    double start = now();
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 24
        for (int i = 0; i < ACCUMULATORS; i++) sums[i] = sums[i] * factor + term;
    }
    for (int i = 0; i < ACCUMULATORS; i++) sink = sums[i][0] + sums[i][LANES - 1];
    return 2.0 * LANES * ACCUMULATORS * ROUNDS / (now() - start);
}

/* Bytes a second when a buffer of this size is read again and again; 0 without the memory. */
double timer_read_bandwidth(int64_t bytes) {
    enum { STREAMS = 8 };
    int64_t count = (bytes / (int64_t)sizeof(vector) / STREAMS + 1) * STREAMS, passes = (1 << 22) / count + 2;
    vector *buffer = aligned_alloc(sizeof(vector), (size_t)count * sizeof(vector)), sums[STREAMS] = {{0}};
    if (!buffer) return 0;
    memset(buffer, 0x30, (size_t)count * sizeof(vector));
    double start = now();
    for (int64_t pass = 0; pass < passes; pass++) {
        for (int64_t at = 0; at < count; at += STREAMS) {
#pragma GCC unroll 8
            for (int i = 0; i < STREAMS; i++) sums[i] += buffer[at + i];
        }
    }
    for (int i = 0; i < STREAMS; i++) sink = sums[i][0] + sums[i][LANES - 1];
    double seconds = now() - start;
    free(buffer);
    return (double)(count * passes) * (double)sizeof(vector) / seconds;
}
