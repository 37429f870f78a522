/* Checks each word of one target's vocabulary against scalar C. VOCABULARY names the target's header.
   It needs no test library, so that a cross-compiler can build it. */
#define _DEFAULT_SOURCE

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif
#include <unistd.h>

#include VOCABULARY
#include "runtime_min/cpu.h"
#include "runtime_min/float_mode.h"
#include "runtime_min/vector/derived.h"

#define CHECK(condition) check(condition, #condition)

/* Lane i of `vector` must be `scalar`. */
#define CHECK_LANES(vector, scalar)                                                                                    \
    do {                                                                                                               \
        vec_element lanes[VEC_LANES];                                                                                  \
        vec_store(lanes, vector);                                                                                      \
        for (int i = 0; i < VEC_LANES; i++) check(same(lanes[i], (vec_element)(scalar)), #vector);                     \
    } while (0)

#ifdef __FAST_MATH__
enum { only_finite = 1 };
#else
enum { only_finite = 0 };
#endif

static const int is_integer = (vec_element)0.5 == 0;

static void check(int holds, const char *what) {
    if (holds) return;
    printf("wrong: %s\n", what);
    exit(1);
}

static int same(vec_element a, vec_element b) {
    if (is_integer || only_finite) return a == b;
    return isnan((double)a) ? isnan((double)b) : memcmp(&a, &b, sizeof a) == 0;
}

/* Hides a number from the optimiser. */
static vec_element opaque(double x) {
    volatile vec_element hidden = is_integer ? (vec_element)(long long)x : (vec_element)x;
    return hidden;
}

VEC_KERNEL void check_arithmetic(int seed) {
    vec_element x[VEC_LANES], y[VEC_LANES], sum = 0, product = 1, most, least;
    for (int i = 0; i < VEC_LANES; i++) x[i] = opaque((seed * 7 + i * 5) % 23 - 11.0);
    for (int i = 0; i < VEC_LANES; i++) y[i] = opaque(((seed + i) % 4 ? 1 : -1) * ((seed + i) % 3 + 1));
    vec a = vec_load(x), b = vec_load(y), c = vec_splat(101);
    CHECK_LANES(vec_zero(), 0);
    CHECK_LANES(vec_broadcast(x), x[0]);
    CHECK_LANES(vec_add(a, b), x[i] + y[i]);
    CHECK_LANES(vec_sub(a, b), x[i] - y[i]);
    CHECK_LANES(vec_mul(a, b), x[i] * y[i]);
    CHECK_LANES(vec_fma(a, b, c), x[i] * y[i] + 101);
    CHECK_LANES(vec_fnma(a, b, c), 101 - x[i] * y[i]);
    CHECK_LANES(vec_max(a, b), x[i] > y[i] ? x[i] : y[i]);
    CHECK_LANES(vec_min(a, b), x[i] < y[i] ? x[i] : y[i]);
    CHECK_LANES(vec_neg(a), -x[i]);
    CHECK_LANES(vec_abs(a), x[i] > 0 ? x[i] : 0 - x[i]);
    CHECK_LANES(vec_select(vec_less(a, b), a, c), x[i] < y[i] ? x[i] : 101);
    CHECK_LANES(vec_select(vec_less_equal(a, b), a, c), x[i] <= y[i] ? x[i] : 101);
    CHECK_LANES(vec_select(vec_equal(a, b), a, c), x[i] == y[i] ? x[i] : 101);
    if (seed > 0) CHECK_LANES(vec_div(vec_splat(opaque(seed * 3)), vec_splat(opaque(seed))), 3);
    if (!only_finite) CHECK_LANES(vec_sqrt(vec_splat(opaque(seed % 11 * (seed % 11)))), seed % 11);

    most = least = x[0];
    for (int i = 0; i < VEC_LANES; i++) {
        sum += x[i];
        product *= y[i];
        most = x[i] > most ? x[i] : most;
        least = x[i] < least ? x[i] : least;
    }
    CHECK(vec_first(a) == x[0]);
    CHECK(vec_reduce_add(a) == sum);
    CHECK(vec_reduce_mul(b) == product);
    CHECK(vec_reduce_max(a) == most);
    CHECK(vec_reduce_min(a) == least);
}

VEC_KERNEL void check_integer_limits(void) {
    vec_element top_bit = (vec_element)(1ull << (8 * sizeof(vec_element) - 1));
    vec top = vec_splat(top_bit), minus_one = vec_splat(opaque(-1));
    CHECK_LANES(vec_add(top, top), 0);
    CHECK_LANES(vec_mul(top, top), 0);
    CHECK_LANES(vec_neg(top), top_bit);
    CHECK_LANES(vec_div(top, vec_splat(opaque(0))), 0);
    CHECK_LANES(vec_div(top, minus_one), opaque(-1) > 0 ? 0 : top_bit);
}

VEC_KERNEL void check_rounding(double x) {
    vec_element exact = opaque(x);
    CHECK_LANES(vec_round(vec_splat(exact)), rint((double)exact));
    CHECK_LANES(vec_floor(vec_splat(exact)), floor((double)exact));
    CHECK_LANES(vec_ceil(vec_splat(exact)), ceil((double)exact));
}

#ifndef __FAST_MATH__
VEC_KERNEL void check_nan(void) {
    vec_element nan = opaque(NAN);
    vec one = vec_splat(1), bad = vec_splat(nan);
    CHECK_LANES(vec_max(one, bad), nan);
    CHECK_LANES(vec_min(one, bad), nan);
    CHECK_LANES(vec_maximum(one, bad), nan);
    CHECK_LANES(vec_maximum(bad, one), nan);
    CHECK_LANES(vec_minimum(one, bad), nan);
    CHECK_LANES(vec_minimum(bad, one), nan);
    CHECK_LANES(vec_select(vec_less_equal(one, bad), bad, one), 1);
    for (int lane = 0; lane < VEC_LANES; lane++) {
        vec_element x[VEC_LANES] = {0};
        x[lane] = nan;
        CHECK(same(vec_reduce_max(vec_load(x)), nan));
        CHECK(same(vec_reduce_min(vec_load(x)), nan));
    }
    check_rounding(NAN);
    check_rounding(INFINITY);
    check_rounding(-INFINITY);
}
#endif

VEC_KERNEL void check_shuffles(void) {
    vec_element x[VEC_LANES * VEC_LANES + VEC_LANES];
    vec rows[VEC_LANES];
    for (int i = 0; i < VEC_LANES * VEC_LANES + VEC_LANES; i++) x[i] = opaque(i);
    vec a = vec_load(x), b = vec_load(x + VEC_LANES);
    CHECK_LANES(vec_zip_low(a, b), i / 2 + i % 2 * VEC_LANES);
    CHECK_LANES(vec_zip_high(a, b), (i + VEC_LANES) / 2 + (i + VEC_LANES) % 2 * VEC_LANES);
    for (int distance = 1; distance < VEC_LANES; distance *= 2) CHECK_LANES(vec_swap(a, distance), i ^ distance);
    for (int row = 0; row < VEC_LANES; row++) rows[row] = vec_load(x + row * VEC_LANES);
    vec_transpose(rows);
    for (int row = 0; row < VEC_LANES; row++) CHECK_LANES(rows[row], i * VEC_LANES + row);
}

VEC_KERNEL void check_bytes(void) {
    uint32_t words[VEC_LANES];
    for (int i = 0; i < VEC_LANES; i++) words[i] = 0x9e3779b9u * (uint32_t)(i + 1);
    for (int byte = 0; byte < 4; byte++) CHECK_LANES(vec_load_byte(words, byte), words[i] >> 8 * byte & 255);
}

/* n elements, `stride` apart, of which the last is just before an inaccessible page. */
VEC_KERNEL void check_partial(vec_element *end, int n, int stride) {
    enum { span = 4 * VEC_LANES };
    vec_element *start = end - span, *p = n ? end - 1 - (n - 1) * stride : end;
    int changed = 0;
    for (int i = 0; i < span; i++) start[i] = (vec_element)(i + 1);
    vec v = stride == 1 ? vec_load_part(p, n) : vec_load_strided(p, stride, n);
    CHECK_LANES(v, i < n ? p[i * stride] : 0);
    CHECK_LANES(vec_select(vec_mask_first(n), vec_splat(1), vec_zero()), i < n);
    if (n) CHECK_LANES(vec_load_strided(end - 1, -stride, n), i < n ? end[-1 - i * stride] : 0);
    vec_store_strided(p, stride, vec_add(v, vec_splat(1)), n);
    for (int i = 0; i < n; i++) CHECK(p[i * stride] == (vec_element)(p + i * stride - start + 2));
    for (int i = 0; i < span; i++) changed += start[i] != (vec_element)(i + 1);
    CHECK(changed == n);
}

/* An address with some memory before it and none after. */
static vec_element *end_of_memory(void) {
#if defined(__wasm__)
    return (vec_element *)((__builtin_wasm_memory_grow(0, 1) + 1) * 65536);
#elif !defined(__linux__)
    static vec_element unguarded[1024];
    return unguarded + 1024;
#else
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    return (vec_element *)(pages + page);
#endif
}

static void check_memory(void) {
    vec_element *end = end_of_memory();
    for (int stride = 1; stride <= 3; stride += 2)
        for (int n = 0; n <= VEC_LANES; n++) check_partial(end, n, stride);
}

static int denormals_survive(void) {
    volatile float small = 1e-30f;
    volatile float product = small * 1e-10f;
    volatile float restored = product * 1e10f; /* or the compiler may compute it after the mode has changed */
    return restored > 0;
}

static void check_float_mode(void) {
    int before = denormals_survive();
    rt_float_mode mode = rt_enter_float_mode(1);
    CHECK(denormals_survive() == !RT_FLUSH_BITS);
    rt_restore_float_mode(mode);
    CHECK(denormals_survive() == before);
    CHECK(before || only_finite);
}

int main(void) {
    static const double awkward[] = {0,   0.3,       0.49999997, 0.5,     1,   1.5, 2.5,
                                     2.7, 4194304.5, 8388607.5,  8388609, 3e9, 1e30};
    for (int seed = 0; seed < 40; seed++) check_arithmetic(seed);
    check_shuffles();
    check_bytes();
    check_memory();
    check_float_mode();
    if (is_integer) {
        check_integer_limits();
        return 0;
    }
    for (size_t i = 0; i < sizeof awkward / sizeof *awkward; i++) {
        check_rounding(awkward[i]);
        check_rounding(-awkward[i]);
    }
#ifndef __FAST_MATH__
    check_nan();
#endif
    return 0;
}
