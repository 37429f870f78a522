/* As much of <math.h> as generated code uses, for platforms whose own headers are not at hand. */
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define signbit(x) __builtin_signbit(x)

#define STUB_ONE(name)                                                                                                 \
    double name(double);                                                                                               \
    float name##f(float)
#define STUB_TWO(name)                                                                                                 \
    double name(double, double);                                                                                       \
    float name##f(float, float)

STUB_ONE(fabs);
STUB_ONE(sqrt);
STUB_ONE(rint);
STUB_ONE(floor);
STUB_ONE(ceil);
STUB_ONE(exp);
STUB_ONE(log);
STUB_ONE(tanh);
STUB_TWO(copysign);
STUB_TWO(fmax);
STUB_TWO(fmin);
STUB_TWO(pow);
double ldexp(double, int);
