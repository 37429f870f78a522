"""Layout rules must not hand a Transpose back and forth between the operands of an integer operator."""

import itertools

import numpy as np

from tests.operators.test_integer import within_one_step
from tests.support import Case, check_all, graph, random_array

# Each makes NAME from the dequantised input d, in some layout.
BRANCHES = [
    "NAME = Identity(d)",
    "NAME = Conv(d, v)",
    "NAME = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(d)",
    "NAME = Transpose<perm=[0,1,3,2]>(d)",
    "NAME = Transpose<perm=[0,3,1,2]>(d)",
]
JOINS = ["Add", "Mul", "Concat<axis=1>"]


def in_steps(branch, name):
    text = f"{branch} NAME_q = QuantizeLinear(NAME, s, z) NAME_d = DequantizeLinear(NAME_q, s, z)"
    return text.replace("NAME", name)


def residual(left, right, join):
    text = f"""(int8[1,4,4,4] x) => (y) {{ d = DequantizeLinear(x, s, z) v = DequantizeLinear(w, s, z)
        {in_steps(left, "a")} {in_steps(right, "b")} r = {join}(a_d, b_d) y = QuantizeLinear(r, t, z) }}"""
    w = 32 * random_array([4, 4, 1, 1], np.int8)
    model = graph(text, s=1 / 32, t=0.0731, z=np.int8(0), w=w)
    inputs = {"x": random_array([1, 4, 4, 4], np.int8, -30, 30)}
    return Case(f"{join} of {left} and {right}", model, inputs, compare=within_one_step)


def test_quantised_branches_join_in_any_two_layouts():
    cases = [residual(*each) for each in itertools.product(BRANCHES, BRANCHES, JOINS)]
    check_all(cases, "--verify-ir", size=len(cases))
