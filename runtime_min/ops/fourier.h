/* The discrete Fourier transform of any length, by Stockham's self-sorting mixed-radix algorithm, in double. */
#pragma once

#include "runtime_min/ops/elements.h"

typedef struct {
    double re, im;
} rt_complex;

RT_INLINE rt_complex rt_complex_of(double re, double im) {
    rt_complex result = {re, im};
    return result;
}

RT_INLINE rt_complex rt_complex_add(rt_complex a, rt_complex b) {
    return rt_complex_of(a.re + b.re, a.im + b.im);
}

RT_INLINE rt_complex rt_complex_subtract(rt_complex a, rt_complex b) {
    return rt_complex_of(a.re - b.re, a.im - b.im);
}

RT_INLINE rt_complex rt_complex_multiply(rt_complex a, rt_complex b) {
    return rt_complex_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* One pass splits each of `width` interleaved transforms of length radix * count into `radix` of length `count`.
 * roots[step * i] is the i-th power of the root of unity for the longer length. */
typedef struct {
    const rt_complex *roots;
    ptrdiff_t step, radix, count, width;
} rt_fft_pass;

RT_FUNCTION void rt_fft_radix_2(rt_fft_pass pass, const rt_complex *RT_RESTRICT x, rt_complex *RT_RESTRICT y) {
    ptrdiff_t width = pass.width, half = pass.count * width;
    for (ptrdiff_t p = 0; p < pass.count; p++, x += width, y += 2 * width) {
        rt_complex root = pass.roots[p * pass.step];
        for (ptrdiff_t q = 0; q < width; q++) {
            y[q] = rt_complex_add(x[q], x[q + half]);
            y[q + width] = rt_complex_multiply(rt_complex_subtract(x[q], x[q + half]), root);
        }
    }
}

RT_FUNCTION void rt_fft_radix_4(rt_fft_pass pass, const rt_complex *RT_RESTRICT x, rt_complex *RT_RESTRICT y) {
    ptrdiff_t width = pass.width, quarter = pass.count * width;
    for (ptrdiff_t p = 0; p < pass.count; p++, x += width, y += 4 * width) {
        rt_complex root1 = pass.roots[p * pass.step], root2 = pass.roots[2 * p * pass.step];
        rt_complex root3 = pass.roots[3 * p * pass.step];
        for (ptrdiff_t q = 0; q < width; q++) {
            rt_complex a = x[q], b = x[q + quarter], c = x[q + 2 * quarter], d = x[q + 3 * quarter];
            rt_complex even = rt_complex_add(a, c), odd = rt_complex_add(b, d), rest = rt_complex_subtract(a, c);
            rt_complex turned = rt_complex_of(b.im - d.im, d.re - b.re);
            y[q] = rt_complex_add(even, odd);
            y[q + width] = rt_complex_multiply(rt_complex_add(rest, turned), root1);
            y[q + 2 * width] = rt_complex_multiply(rt_complex_subtract(even, odd), root2);
            y[q + 3 * width] = rt_complex_multiply(rt_complex_subtract(rest, turned), root3);
        }
    }
}

/* Results k and radix - k of a butterfly of odd radix, which share their products. k = 0 gives the sum twice. */
RT_INLINE void rt_fft_odd_pair(const rt_fft_pass *pass, const rt_complex *x, ptrdiff_t k, rt_complex *pair) {
    ptrdiff_t part = pass->count * pass->width, power = 0;
    rt_complex even = x[0], odd = {0, 0};
    for (ptrdiff_t j = 1; 2 * j < pass->radix; j++) {
        power += power + k < pass->radix ? k : k - pass->radix;
        rt_complex root = pass->roots[power * pass->count * pass->step];
        rt_complex a = x[j * part], b = x[(pass->radix - j) * part];
        even = rt_complex_add(even, rt_complex_of((a.re + b.re) * root.re, (a.im + b.im) * root.re));
        odd = rt_complex_add(odd, rt_complex_of((b.im - a.im) * root.im, (a.re - b.re) * root.im));
    }
    pair[0] = rt_complex_add(even, odd);
    pair[1] = rt_complex_subtract(even, odd);
}

RT_FUNCTION void rt_fft_odd_radix(rt_fft_pass pass, const rt_complex *RT_RESTRICT x, rt_complex *RT_RESTRICT y) {
    for (ptrdiff_t p = 0; p < pass.count; p++, x += pass.width, y += pass.radix * pass.width) {
        for (ptrdiff_t k = 0; 2 * k < pass.radix; k++) {
            ptrdiff_t mirror = k ? pass.radix - k : 0;
            rt_complex root = pass.roots[k * p * pass.step], mirror_root = pass.roots[mirror * p * pass.step], pair[2];
            for (ptrdiff_t q = 0; q < pass.width; q++) {
                rt_fft_odd_pair(&pass, x + q, k, pair);
                y[q + k * pass.width] = rt_complex_multiply(pair[0], root);
                y[q + mirror * pass.width] = rt_complex_multiply(pair[1], mirror_root);
            }
        }
    }
}

/* Transforms `length` numbers forwards, and returns whichever of `x` and `spare` holds the result. */
RT_FUNCTION rt_complex *rt_fft(rt_complex *x, rt_complex *spare, ptrdiff_t length, const rt_complex *roots,
                               ptrdiff_t step) {
    rt_fft_pass pass = {roots, step, 4, length, 1};
    while (pass.count > 1) {
        while (pass.count % pass.radix) pass.radix = pass.radix == 4 ? 2 : pass.radix == 2 ? 3 : pass.radix + 2;
        pass.count /= pass.radix;
        (pass.radix == 4 ? rt_fft_radix_4 : pass.radix == 2 ? rt_fft_radix_2 : rt_fft_odd_radix)(pass, x, spare);
        pass.step *= pass.radix;
        pass.width *= pass.radix;
        rt_complex *result = spare;
        spare = x;
        x = result;
    }
    return x;
}

/* The same for an even number of real numbers, packed in pairs: one transform of half the length, then untangled.
 * Only the results up to the middle one are made. */
RT_FUNCTION rt_complex *rt_real_fft(rt_complex *x, rt_complex *spare, ptrdiff_t length, const rt_complex *roots) {
    ptrdiff_t half = length / 2;
    rt_complex *y = rt_fft(x, spare, half, roots, 2);
    y[half] = y[0];
    for (ptrdiff_t k = 0; 2 * k <= half; k++) {
        rt_complex a = y[k], b = y[half - k];
        rt_complex even = rt_complex_of((a.re + b.re) / 2, (a.im - b.im) / 2);
        rt_complex odd = rt_complex_multiply(rt_complex_of((a.im + b.im) / 2, (b.re - a.re) / 2), roots[k]);
        y[k] = rt_complex_add(even, odd);
        y[half - k] = rt_complex_of(even.re - odd.re, odd.im - even.im);
    }
    return y;
}

/* Fills in the upper half of the spectrum of a real signal. */
RT_FUNCTION void rt_mirror_spectrum(rt_complex *x, ptrdiff_t length) {
    for (ptrdiff_t k = 1; 2 * k < length; k++) x[length - k] = rt_complex_of(x[k].re, -x[k].im);
}

/* Reads one signal, cut or padded with zeros to `length`. With `packed`, each complex number takes two real ones. */
RT_FUNCTION void rt_read_signal(rt_complex *to, rt_tensor x, int64_t signal, ptrdiff_t length, int packed) {
    int64_t parts = x.dims[x.rank - 1], given = x.dims[x.rank - 2], at = signal * given * parts;
    int64_t end = at + (given < length ? given : length) * parts;
    int paired = packed || parts == 2;
    for (ptrdiff_t i = 0; i < (packed ? length / 2 : length); i++, at += 1 + paired)
        to[i] = rt_complex_of(at < end ? rt_get_real(&x, at) : 0, paired && at + 1 < end ? rt_get_real(&x, at + 1) : 0);
}

/* An inverse transform is the forward one, read backwards and scaled. */
RT_FUNCTION void rt_write_signal(rt_tensor y, int64_t signal, const rt_complex *from, ptrdiff_t length, int inverse) {
    int64_t parts = y.dims[y.rank - 1], count = y.dims[y.rank - 2], at = signal * count * parts;
    double scale = inverse ? 1 / (double)length : 1;
    for (int64_t i = 0; i < count; i++, at += parts) {
        rt_complex value = from[inverse && i > 0 ? length - i : i];
        rt_set_real(&y, at, value.re * scale);
        if (parts == 2) rt_set_real(&y, at + 1, value.im * scale);
    }
}

/* aotc.Fourier(x, roots; inverse, onesided) transforms along the last axis but one. `roots` is float64[length, 2], and
 * holds exp(-2 pi i k / length). Scratch: 2 * length complex numbers. */
RT_FUNCTION int rt_fourier(const rt_call *call) {
    const rt_tensor *x = &call->inputs[0];
    const rt_complex *roots = (const rt_complex *)call->inputs[1].data;
    ptrdiff_t length = (ptrdiff_t)call->inputs[1].dims[0];
    rt_complex *buffer = (rt_complex *)call->scratch, *spare = buffer + length;
    int inverse = rt_int_attribute(call, 0) != 0, onesided = rt_int_attribute(call, 1) != 0;
    int packed = x->dims[x->rank - 1] == 1 && length % 2 == 0;
    for (int64_t signal = 0, signals = rt_span(x, 0, x->rank - 2); signal < signals; signal++) {
        rt_read_signal(buffer, *x, signal, length, packed);
        if (inverse && onesided) rt_mirror_spectrum(buffer, length);
        rt_complex *result =
            packed ? rt_real_fft(buffer, spare, length, roots) : rt_fft(buffer, spare, length, roots, 1);
        if (packed && !onesided) rt_mirror_spectrum(result, length);
        rt_write_signal(call->outputs[0], signal, result, length, inverse);
    }
    return RT_OK;
}
