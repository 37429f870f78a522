#include "passes/quantize/histogram.h"

#include <math.h>

enum { MIDDLE = QUANTIZE_BINS / 2, CANDIDATES = 100 };

static void double_reach(quantize_histogram *histogram) {
    double *bins = histogram->bins;
    for (int i = 0; i < MIDDLE; i++) {
        bool is_inner = i < MIDDLE / 2;
        bins[MIDDLE + i] = is_inner ? bins[MIDDLE + 2 * i] + bins[MIDDLE + 2 * i + 1] : 0;
        bins[MIDDLE - 1 - i] = is_inner ? bins[MIDDLE - 1 - 2 * i] + bins[MIDDLE - 2 - 2 * i] : 0;
    }
    histogram->reach *= 2;
}

static int bin_of(const quantize_histogram *histogram, double value) {
    double bin = floor(value / histogram->reach * MIDDLE) + MIDDLE;
    return bin < 0 ? 0 : bin >= QUANTIZE_BINS ? QUANTIZE_BINS - 1 : (int)bin;
}

/* Where a bin starts. */
static double edge_of(const quantize_histogram *histogram, double bin) {
    return (bin - MIDDLE) / MIDDLE * histogram->reach;
}

void quantize_histogram_add(quantize_histogram *histogram, const float *values, int64_t count) {
    quantize_range *extremes = &histogram->extremes;
    histogram->is_seen = true;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(values[i])) continue;
        if (values[i] < extremes->low) extremes->low = values[i];
        if (values[i] > extremes->high) extremes->high = values[i];
    }
    double largest = fmax(-extremes->low, extremes->high);
    if (histogram->reach == 0) histogram->reach = largest;
    while (histogram->reach < largest) double_reach(histogram);
    for (int64_t i = 0; i < count; i++) {
        if (values[i] == 0)
            histogram->zeros++;
        else if (isfinite(values[i]))
            histogram->bins[bin_of(histogram, values[i])]++;
    }
}

static double sum_of(const double *bins, int first, int end) {
    double sum = 0;
    for (int i = first; i < end; i++) sum += bins[i];
    return sum;
}

static quantize_range by_percentile(const quantize_histogram *histogram, double percentile) {
    const double *bins = histogram->bins;
    double spare = (sum_of(bins, 0, QUANTIZE_BINS) + histogram->zeros) * (100 - percentile) / 100;
    double below = 0, above = 0;
    int first = 0, end = QUANTIZE_BINS;
    while (first < MIDDLE && below + bins[first] <= spare) below += bins[first++];
    while (end > MIDDLE && above + bins[end - 1] <= spare) above += bins[--end];
    if (first == end) return histogram->extremes;
    return (quantize_range){fmax(edge_of(histogram, first), histogram->extremes.low),
                            fmin(edge_of(histogram, end), histogram->extremes.high)};
}

/* Rounding inside the range, and clipping outside it. */
static double squared_error(const quantize_histogram *histogram, quantize_range range) {
    double step = (range.high - range.low) / QUANTIZE_STEPS, sum = 0;
    for (int i = 0; i < QUANTIZE_BINS; i++) {
        if (histogram->bins[i] == 0) continue;
        double value = edge_of(histogram, i + 0.5), outside = fmax(fmax(range.low - value, value - range.high), 0);
        sum += histogram->bins[i] * (step * step / 12 + outside * outside);
    }
    return sum;
}

/* The Kullback-Leibler divergence between the values clipped to the range, and those inside it with each step's share
 * spread evenly over the bins that it holds. */
static double divergence(const quantize_histogram *histogram, quantize_range range) {
    const double *bins = histogram->bins;
    int first = bin_of(histogram, range.low), end = bin_of(histogram, range.high) + 1, levels = QUANTIZE_STEPS + 1;
    double total = sum_of(bins, 0, QUANTIZE_BINS), inside = sum_of(bins, first, end), sum = 0;
    if (end - first < levels || inside == 0) return INFINITY;
    double below = sum_of(bins, 0, first), above = sum_of(bins, end, QUANTIZE_BINS);
    for (int level = 0; level < levels; level++) {
        int start = first + (end - first) * level / levels, stop = first + (end - first) * (level + 1) / levels,
            used = 0;
        for (int i = start; i < stop; i++) used += bins[i] > 0;
        double merged = (used ? sum_of(bins, start, stop) / used : 1) / inside;
        for (int i = start; i < stop; i++) {
            double share = (bins[i] + (i == first ? below : 0) + (i == end - 1 ? above : 0)) / total;
            if (share > 0) sum += share * log(share / merged);
        }
    }
    return sum;
}

/* Draws in the high end while that costs less, and then the low end. */
static quantize_range cheapest(const quantize_histogram *histogram,
                               double (*cost)(const quantize_histogram *, quantize_range)) {
    quantize_range best = histogram->extremes;
    double least = cost(histogram, best);
    for (int turn = 0; turn < 2 * CANDIDATES; turn++) {
        double share = 1 - (double)(turn % CANDIDATES) / CANDIDATES;
        quantize_range range = turn < CANDIDATES ? (quantize_range){best.low, histogram->extremes.high * share}
                                                 : (quantize_range){histogram->extremes.low * share, best.high};
        double price = cost(histogram, range);
        if (price >= least) continue;
        least = price;
        best = range;
    }
    return best;
}

quantize_range quantize_choose_range(const quantize_histogram *histogram, quantize_method method, double percentile) {
    if (method == QUANTIZE_MIN_MAX || histogram->reach == 0) return histogram->extremes;
    if (method == QUANTIZE_PERCENTILE) return by_percentile(histogram, percentile);
    return cheapest(histogram, method == QUANTIZE_KL ? divergence : squared_error);
}
