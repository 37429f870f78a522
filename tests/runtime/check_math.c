/* Measures the vector maths against libm in double, prints each function's worst error, and fails above its bound.
   VOCABULARY and MATHS name the headers. The argument is the step between the bit patterns tried: 1 tries all floats.
 */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include VOCABULARY
#include "runtime_min/vector/derived.h"
#include MATHS

static double sigmoid(double x) {
    return 1 / (1 + exp(-fmax(x, -700)));
}

static double softplus(double x) {
    return x > 40 ? x : log1p(exp(x));
}

static double silu(double x) {
    return x < -700 ? 0 : x * sigmoid(x);
}

static double gelu(double x) {
    return x < -30 ? 0 : x * erfc(-x / sqrt(2)) / 2;
}

static double gelu_tanh(double x) {
    return x < -30 ? 0 : x * sigmoid(2 * sqrt(2 / acos(-1)) * (x + 0.044715 * x * x * x));
}

static double mish(double x) {
    return x < -700 ? 0 : x * tanh(softplus(x));
}

/* An error is relative to the exact answer, or to `floor` where that is larger. */
#define FUNCTIONS(X)                                                                                                   \
    X(exp, 5e-7, 1e-30)                                                                                                \
    X(expm1, 5e-7, 1e-30)                                                                                              \
    X(log, 5e-7, 1e-30)                                                                                                \
    X(sigmoid, 1e-6, 1e-30)                                                                                            \
    X(silu, 1e-6, 1e-28)                                                                                               \
    X(tanh, 5e-7, 1e-30)                                                                                               \
    X(erf, 1e-6, 1e-30)                                                                                                \
    X(gelu, 1e-6, 0.5)                                                                                                 \
    X(gelu_tanh, 1e-6, 0.1)                                                                                            \
    X(sin, 5e-7, 0.01)                                                                                                 \
    X(cos, 5e-7, 0.01)                                                                                                 \
    X(softplus, 1e-6, 1e-30)                                                                                           \
    X(mish, 1e-6, 1e-28)

#define KERNEL(name, bound, floor)                                                                                     \
    VEC_KERNEL void run_##name(const float *x, float *y) {                                                             \
        vec_store(y, vec_##name(vec_load(x)));                                                                         \
    }
FUNCTIONS(KERNEL)

typedef struct {
    const char *name;
    void (*run)(const float *x, float *y);
    double (*exact)(double x);
    double bound, floor;
} function;

#define ROW(name, bound, floor) {#name, run_##name, name, bound, floor},
static const function functions[] = {FUNCTIONS(ROW)};

/* Under -ffast-math only finite numbers count, and without FMA the compiler may regroup the sums. */
#ifdef __FAST_MATH__
enum { only_finite = 1, loose = !VEC_FUSED };
#else
enum { only_finite = 0, loose = 0 };
#endif

/* NEON on ARMv7 always flushes denormals. */
#if defined(__arm__) || defined(__FAST_MATH__)
enum { has_denormals = 0 };
#else
enum { has_denormals = 1 };
#endif

static uint32_t magnitude(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits & 0x7fffffff;
}

static double error_at(const function *f, float x, float y) {
    const uint32_t infinity = 0x7f800000, least_normal = 0x800000;
    if (!has_denormals && magnitude(x) < least_normal) return 0;
    if (only_finite && (magnitude(x) >= infinity || (f->exact == log ? x < 0 : x > 88))) return 0;
    if (magnitude(x) > infinity) return magnitude(y) <= infinity;
    double exact = f->exact(x);
    if (magnitude((float)exact) > infinity) return magnitude(y) <= infinity;
    if (magnitude(y) > infinity) return 1;
    if (magnitude((float)exact) == infinity || magnitude(x) == infinity) return fabs(y - (float)exact) > 1e-30;
    double floor = loose ? 1 : f->floor;
    return fabs(y - exact) / (fabs(exact) > floor ? fabs(exact) : floor);
}

typedef struct {
    double error;
    float x;
} worst_case;

/* Tries VEC_LANES bit patterns from `first` on. */
static void try_lanes(const function *f, uint32_t first, uint32_t step, worst_case *worst) {
    float x[VEC_LANES], y[VEC_LANES];
    for (uint32_t i = 0; i < VEC_LANES; i++) memcpy(&x[i], &(uint32_t){first + i * step}, sizeof x[i]);
    f->run(x, y);
    for (int i = 0; i < VEC_LANES; i++) {
        double error = error_at(f, x[i], y[i]);
        if (error > worst->error) *worst = (worst_case){error, x[i]};
    }
}

int main(int argc, char **argv) {
    /* Zero, the least denormal and normal, one, either side of exp's overflow, the largest float, infinity, NaN. */
    static const uint32_t edges[] = {0,          1,          0x800000,   0x3f800000, 0x42b17210,
                                     0x42b17220, 0x7f7fffff, 0x7f800000, 0x7fc00000};
    uint32_t step = argc > 1 ? (uint32_t)strtoul(argv[1], NULL, 10) : 1;
    int failed = 0;
    for (const function *f = functions; f < functions + sizeof functions / sizeof *functions; f++) {
        worst_case worst = {0, 0};
        for (size_t i = 0; i < sizeof edges / sizeof *edges; i++) {
            try_lanes(f, edges[i], 0, &worst);
            try_lanes(f, edges[i] | 0x80000000u, 0, &worst);
        }
        for (uint64_t bits = 0; bits >> 32 == 0; bits += (uint64_t)step * VEC_LANES)
            try_lanes(f, (uint32_t)bits, step, &worst);
        int within = worst.error <= f->bound * (loose ? 10 : 1);
        printf("%-10s %.2e at %.9g%s\n", f->name, worst.error, worst.x, within ? "" : "  over its bound");
        failed |= !within;
    }
    return failed;
}
