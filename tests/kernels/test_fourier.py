"""The vector kernel of the Fourier transform, against NumPy."""

import numpy as np
import pytest

from tests.support import EVERY_TARGET, NATIVE, Case, Dealer, check_all, generate, graph, random_array

LENGTHS = [32, 35, 48, 105, 128, 320, 400, 512, 960]


def pairs(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


FORMS = {
    "onesided = 1": (1, lambda x, length: pairs(np.fft.rfft(x.real, length))),
    "onesided = 0": (1, lambda x, length: pairs(np.fft.fft(x, length))),
    "inverse = 0": (2, lambda x, length: pairs(np.fft.fft(x, length))),
    "inverse = 1": (2, lambda x, length: pairs(np.fft.ifft(x, length))),
    "inverse = 1, onesided = 1": (2, lambda x, length: np.fft.irfft(x, length)[..., None]),
}


def cases(dealer, count):
    for _ in range(count):
        length, form = dealer.choice(LENGTHS), dealer.choice(list(FORMS))
        parts, transform = FORMS[form]
        x = random_array([dealer.choice([1, 3]), dealer.choice([length, length + 3, length // 2 + 1, 9]), parts])
        model = graph(f"(float{list(x.shape)} x) => (y) {{ y = DFT<{form}>(x, n) }}", n=length)
        y = transform(x[..., 0] + 1j * x[..., 1] if parts == 2 else x[..., 0], length)
        yield Case(f"{form}: {x.shape} to {length}", model, {"x": x}, {"y": y.astype(np.float32)})


def test_it_is_the_vector_kernel():
    assert "fourier_1" in generate(graph("(float[1,400,1] x) => (y) { y = DFT(x) }")).source


def test_forms_and_lengths():
    check_all(list(cases(Dealer("fourier"), 10)), toolchain=NATIVE)


@pytest.mark.wide
@pytest.mark.parametrize("toolchain", EVERY_TARGET, ids=str)
def test_on_every_target(toolchain):
    check_all(list(cases(Dealer(str(toolchain)), 5)), toolchain=toolchain)
