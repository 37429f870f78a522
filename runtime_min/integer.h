/* Remainders, shifts and powers that C lacks, or leaves undefined for some operands. None of these traps. */
#pragma once

#include <math.h>
#include <stdint.h>

#include "runtime_min/platform.h"

/* Has the sign of a, or if asked, that of b. */
RT_INLINE int64_t rt_remainder(int64_t a, int64_t b, int follows_divisor) {
    const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return follows_divisor && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

RT_INLINE uint64_t rt_unsigned_remainder(uint64_t a, uint64_t b) {
    return b ? a % b : 0;
}

RT_INLINE uint64_t rt_shift_left(uint64_t a, uint64_t bits) {
    return bits < 64 ? a << bits : 0;
}

RT_INLINE uint64_t rt_shift_right(uint64_t a, uint64_t bits) {
    return bits < 64 ? a >> bits : 0;
}

RT_INLINE int64_t rt_signed_shift_right(int64_t a, uint64_t bits) {
    return a < 0 ? ~(int64_t)rt_shift_right((uint64_t)~a, bits) : (int64_t)rt_shift_right((uint64_t)a, bits);
}

/* Has the sign of b. */
RT_INLINE double rt_real_modulo(double a, double b) {
    const double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Exact, and wrapping, for a whole exponent that is not negative. */
RT_FUNCTION int64_t rt_integer_power(int64_t base, double exponent) {
    uint64_t power = 1, square = (uint64_t)base;
    if (!(exponent >= 0 && exponent < 1e18 && exponent == floor(exponent))) {
        const double real = pow((double)base, exponent);
        return fabs(real) < 9e18 ? (int64_t)real : 0;
    }
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square)
        if (bits & 1) power *= square;
    return (int64_t)power;
}
