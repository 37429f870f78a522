"""Damaged prototxts and weights."""

import re

import pytest

from tests.caffe.nets import caffemodel
from tests.caffe.test_detection import ssd_net, yolo_net
from tests.caffe.test_layers import IN_OPENCV, net_of
from tests.end_to_end.test_robustness import fault_with
from tests.support import Dealer


def damaged(chance):
    """The text and weights of a small network, with one of them damaged."""
    ssd, settings = ssd_net("keep_top_k: 9 nms_param { top_k: 20 }")
    ssd.add("DetectionOutput", "offsets scores priors", "y", settings)
    net = chance.choice([ssd, yolo_net(), *(net_of(chance.sample(IN_OPENCV, 3)) for _ in range(6))])
    files = [bytearray(net.text.encode()), bytearray(caffemodel(net.weights, chance.randrange(3)))]
    victim, kind = chance.choice(files), chance.randrange(4)
    if kind == 0:
        del victim[chance.randrange(len(victim)) :]
    elif kind == 1:
        victim[chance.randrange(min(len(victim), 900))] = chance.randrange(256)
    else:
        number = chance.choice(list(re.finditer(rb"(?<=: )[\d.]+", files[0]))[-12:])
        files[0][slice(*number.span())] = b"%d" % chance.choice([0, 1, -1, 2, 7, 65536, 2**31 - 1, -(2**31)])
    return files


@pytest.mark.parametrize("first", [0, *(pytest.param(at, marks=pytest.mark.wide) for at in range(30, 300, 30))])
def test_damaged_files_end_in_a_message_or_in_valid_code(first, tmp_path):
    for seed in range(first, first + 30):
        text, weights = damaged(Dealer(seed))
        (tmp_path / "model.caffemodel").write_bytes(weights)
        assert not fault_with(text, tmp_path), seed
