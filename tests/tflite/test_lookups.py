"""Operators for sparse features, soft suppression, and MediaPipe's pools."""

import numpy as np
import pytest

from tests.support import DEFAULT, assert_close, build, random_array, refusal
from tests.tflite.litert import Graph, assert_within_steps, litert_session, options, seeded_inputs


def agree(net, folder, **given):
    path = net.save(folder)
    inputs = seeded_inputs(path) | given
    expected = litert_session(path, is_plain=True)(inputs)
    assert_within_steps(build(path, toolchain=DEFAULT).run(inputs), expected, 0)
    return list(expected.values())


def test_tables_by_key(tmp_path):
    net = Graph()
    wanted = net.input([24], np.int32)
    for count in (1, 2, 5, 8, 9):
        results = [net.tensor("rows", [], np.float32), net.tensor("hits", [], np.uint8)]
        net.operator("HASHTABLE_LOOKUP", [wanted, list(range(-3, 2 * count - 3, 2)), net.weights(count, 3)], results)
    agree(net, tmp_path, input_0=np.arange(-6, 18, dtype=np.int32))


def test_bags_of_rows(tmp_path):
    net = Graph()
    ids, weights, rows = net.input([5], np.int32), net.input([5]), net.weights(7, 2, 3)
    bags = [
        ([[0, 0], [0, 1], [2, 0], [3, 0], [3, 2]], [5, 3]),
        ([[0, 1, 0], [0, 1, 1], [1, 0, 0], [1, 2, 0], [1, 2, 1]], [2, 3, 2]),
    ]
    for indices, shape in bags:
        for combiner in range(3):
            given = options("EmbeddingLookupSparse", combiner=combiner)
            net.add("EMBEDDING_LOOKUP_SPARSE", ids, indices, shape, weights, rows, given=given, dtype=np.float32)
    agree(net, tmp_path, input_0=np.int32([6, 0, 3, 3, 1]))


def test_hashes_of_rows_of_every_length(tmp_path):
    net = Graph()
    seeds, weights = net.weights(3, 7), net.input([5])
    for length in (1, 3, 4, 12, 13, 28, 29, 60):
        x = net.input([5, length], np.int8)
        net.add("LSH_PROJECTION", seeds, x, weights, given=options("LSHProjection", type=1), dtype=np.int32)
        net.add("LSH_PROJECTION", seeds, x, given=options("LSHProjection", type=2), dtype=np.int32)
    agree(net, tmp_path)
    net.add("LSH_PROJECTION", seeds, net.input([2, 16]), given=options("LSHProjection", type=2), dtype=np.int32)
    assert "rows of over 60 bytes" in refusal(net.save(tmp_path))


def test_soft_suppression(tmp_path):
    net = Graph()
    boxes, scores, sigma = net.input([40, 4]), net.input([40]), net.input([])
    for limit, overlap, threshold in [(30, 1.0, 0.1), (5, 0.3, 0.0), (50, 0.5, -2.0)]:
        results = [net.tensor("kept", [], kind) for kind in (np.int32, np.float32, np.int32)]
        net.operator("NON_MAX_SUPPRESSION_V5", [boxes, scores, limit, overlap, threshold, sigma], results)
    hard, soft = (agree(net, tmp_path, input_2=np.float32(number))[1] for number in (0, 0.2))
    assert soft.sum() < hard.sum()


def pool_options(padding, strides, sides):
    return np.int32([padding, *strides[::-1], *sides[::-1], 0, 0, 0, 0, 0]).tobytes()


@pytest.mark.parametrize(("strides", "sides", "pads"), [((2, 3), (2, 3), (0, 0)), ((2, 1), (3, 3), (1, 1))])
def test_mediapipe_pools(strides, sides, pads, tmp_path):
    net, x = Graph(), np.round(random_array([2, 7, 6, 3]) * 3)
    given = pool_options(1 if any(pads) else 2, strides, sides)
    pooled = net.add("MaxPoolingWithArgmax2D", net.input(x.shape), given=given, count=2)
    net.returns(*pooled, net.add("MaxUnpooling2D", *pooled, given=pool_options(1, sides, sides)))
    best, places, spread = build(net.save(tmp_path), toolchain=DEFAULT).run({"input_0": x}).values()

    padded = np.pad(x, [(0, 0), (pads[0],) * 2, (pads[1],) * 2, (0, 0)], constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, sides, (1, 2))[:, :: strides[0], :: strides[1]]
    taps = windows.reshape(*windows.shape[:4], -1)
    assert_close(best, taps.max(-1))
    assert_close(places, np.float32(taps.argmax(-1) + 0.1))
    expected = np.zeros((2, best.shape[1] * sides[0], best.shape[2] * sides[1], 3), np.float32)
    for (image, row, column, channel), tap in np.ndenumerate(taps.argmax(-1)):
        down, across = divmod(tap, sides[1])
        expected[image, row * sides[0] + down, column * sides[1] + across, channel] = best[image, row, column, channel]
    assert_close(spread, expected)
