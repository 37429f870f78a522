"""Fit the coefficients in runtime_min/vector/math.h, and print them with the error of each fit.

Every fit minimises the largest weighted error, by Lawson's reweighted least squares on Chebyshev points.
Coefficients are printed from the highest power down, the order in which Horner's rule uses them.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
HALF_LN2 = math.log(2) / 2 + 1e-4  # the reduced argument overshoots a little when x * log2(e) is rounded
ROUNDS = 400
TAIL_END = 5.75  # where the normal distribution's tail is taken to reach zero


def points(low: float, high: float) -> Array:
    return (low + high) / 2 - (high - low) / 2 * np.cos((np.arange(4000) + 0.5) * math.pi / 4000)


def apply(function: Callable[[float], float], x: Array) -> Array:
    return np.array([function(value) for value in x])


def fit(x: Array, y: Array, weight: Array, top: int, bottom: int = 0) -> tuple[Array, Array, float]:
    """Return P, Q with Q(0) = 1, of the degrees given, and the largest of |weight * (P(x) / Q(x) - y)|."""
    columns = np.hstack([np.vander(x, top + 1), -y[:, None] * np.vander(x, bottom + 1)[:, :-1]])
    scale = np.abs(columns).max(axis=0)
    emphasis = np.ones_like(x)
    q = np.ones(1)
    for _ in range(ROUNDS):
        rows = np.sqrt(emphasis) * weight / np.polyval(q, x)
        solution = np.linalg.lstsq(columns / scale * rows[:, None], y * rows, rcond=None)[0] / scale
        p, q = solution[: top + 1], np.append(solution[top + 1 :], 1)
        error = np.abs(weight * (np.polyval(p, x) / np.polyval(q, x) - y))
        emphasis *= np.sqrt(error / error.max()) + 1e-12
        emphasis /= emphasis.max()
    return p, q, float(error.max())


def show(form: str, p: Array, q: Array, error: float) -> None:
    print(f"{form}: error {error:.1e}")
    for name, coefficients in (("P", p), ("Q", q)):
        if len(coefficients) > 1:
            print(f"  {name}:", ", ".join(f"{np.float32(value)!s}f" for value in coefficients))


def main() -> None:
    r = points(-HALF_LN2, HALF_LN2)
    p, q, error = fit(r, np.expm1(r) / r, r / np.exp(r), 4)
    show("2 exp(r) = 2 + r P(r)", 2 * p, q, error)
    show("expm1(r) = r + r^2 P(r)", *fit(r, (np.expm1(r) - r) / r**2, r**2 / np.expm1(r), 4))

    r = points(0, HALF_LN2)
    p, q, error = fit(r**2, np.tanh(r / 2) / r, 2 * r, 0, 1)
    print(f"exp(r) = (r^2 + a + b r) / (r^2 + a - b r): error {error:.1e}\n  a: {1 / q[0]:.9}f, b: {p[0] / q[0]:.9}f")

    f = points(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    show("log(1 + f) = f + f^2 P(f)", *fit(f, (np.log1p(f) - f) / f**2, f**2 / np.log1p(f), 6))
    u = points(0, 1)
    show("log(1 + u) = u P(u)", *fit(u, np.log1p(u) / u, u / np.log1p(u), 7))

    x = points(0, 9)
    show("tanh(x) = x P(x^2) / Q(x^2)", *fit(x**2, np.tanh(x) / x, x / np.tanh(x), 4, 4))
    x = points(0, 3.9)
    y = apply(math.erf, x)
    show("erf(x) = x P(x^2) / Q(x^2)", *fit(x**2, y / x, x / y, 5, 4))

    r = points(0, math.pi / 2 + 0.02)  # as with ln 2, the reduced argument overshoots
    show("sin(r) = r + r^3 P(r^2)", *fit(r**2, (np.sin(r) - r) / r**3, r**3 / np.sin(r), 3))

    a = points(0, TAIL_END - 1e-3)
    tail = apply(math.erfc, a / math.sqrt(2)) / 2
    y = np.sqrt(tail) / (TAIL_END - a)
    p, q, error = fit(a, y, 2 * tail / y * np.maximum(a, 1), 4, 4)
    show(f"normal tail(a) = (({TAIL_END} - a) P(a) / Q(a))^2", p / q[0], q / q[0], error)


if __name__ == "__main__":
    main()
