/* The spread of a tensor's values over many samples, and the range of it that int8 should cover. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { QUANTIZE_BINS = 8192, QUANTIZE_STEPS = 255 };

/* It always holds 0. */
typedef struct {
    double low, high;
} quantize_range;

/* All zeros is empty. The bins cover -reach..reach, and reach doubles as often as the values need. */
typedef struct {
    bool is_seen;
    quantize_range extremes;
    double reach;
    double zeros; /* counted apart, as they lose nothing */
    double bins[QUANTIZE_BINS];
} quantize_histogram;

typedef enum { QUANTIZE_MSE, QUANTIZE_MIN_MAX, QUANTIZE_PERCENTILE, QUANTIZE_KL } quantize_method;

/* Infinities and NaN are left out. */
void quantize_histogram_add(quantize_histogram *histogram, const float *values, int64_t count);
/* `percentile` is the share of the values, in percent, that that method keeps within each end. */
quantize_range quantize_choose_range(const quantize_histogram *histogram, quantize_method method, double percentile);
