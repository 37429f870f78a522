"""What an audio callback needs of a stream."""

from pathlib import Path

import pytest

from tests.support import generate, graph, random_array
from tests.support.compiler import execute, succeed

NO_SANDBOX = 3


def test_it_works_in_place_and_makes_no_system_call():
    """The last step reads the input again, and more than its own sample of it."""
    model = graph(
        """(float[1,1,n] x) => (y) { h = Conv<pads = [6, 0], dilations = [3]>(x, w)  t = Tanh(h)  s = Conv(t, v)
            m = MaxPool<kernel_shape = [3], pads = [2, 0]>(x)  y = Add(s, m) }""",
        w=random_array([8, 1, 3]),
        v=random_array([1, 8, 1]),
    )
    generated = generate(model, "--stream", "n", "--dim", "n=1..100", "--target", "native")
    succeed(["cc", "-O2", "-I.", Path(__file__).with_name("callback.c"), "net.c", "-lm"], generated.folder)
    status = execute([generated.folder / "a.out"]).returncode
    if status == NO_SANDBOX:
        pytest.skip("in place it is right, but this system cannot forbid system calls")
    assert status == 0
