"""The last, short vector of an input, whose lanes are then stored one by one: gcc 12.2 would load a whole one."""

import pytest

from tests.support import AVX512, check, graph


@pytest.mark.parametrize("count", [4, 8, 20, 24])
def test_nothing_is_read_past_the_end(count):
    check(graph(f"(float[{count},1] x, float[{count},1] z) => (y) {{ y = Concat<axis=1>(x, z) }}"), toolchain=AVX512)
