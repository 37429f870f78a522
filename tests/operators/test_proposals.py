"""Caffe2's operators for two-stage detectors, against NumPy written box by box."""

import numpy as np
import pytest

from tests.support import assert_close, build, graph, random_array

DOMAIN = "org.pytorch._caffe2"
IMAGES = np.float32([[90, 120, 1.5], [80, 100, 1]])
ANCHORS = np.float32([[-8, -8, 23, 23], [-20, -4, 35, 19], [2, 2, 13, 13]])
SCORES, OFFSETS = random_array([2, 3, 6, 8], low=0), random_array([2, 12, 6, 8]) / 2
CLASS_SCORES, CLASS_OFFSETS, WEIGHTS = random_array([24, 4], low=0), random_array([24, 16]) * 3, [10.0, 10.0, 5.0, 5.0]


def moved(box, offsets, height, width, one):
    sides = box[2:] - box[:2] + one
    centre, sides = box[:2] + sides / 2 + offsets[:2] * sides, sides * np.exp(offsets[2:])
    return np.clip([*centre - sides / 2, *centre + sides / 2 - one], 0, np.array([width, height] * 2) - one)


def suppressed(entries, overlap, one):
    """Of tuples that start with a score and a box."""

    def area(near, far):
        return np.prod(np.maximum(far - near + one, 0))

    def is_covered(a, b):
        shared = area(np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:]))
        return shared > overlap * (area(a[:2], a[2:]) + area(b[:2], b[2:]) - shared)

    kept = []
    for entry in sorted(entries, key=lambda entry: -entry[0]):
        kept += [entry] * all(not is_covered(entry[1], other[1]) for other in kept)
    return kept


def proposals(image, one):
    (height, width, scale), found = IMAGES[image], []
    for anchor, row, column in sorted(np.ndindex(3, 6, 8), key=lambda at: -SCORES[image, *at])[:70]:
        offsets = OFFSETS[image, 4 * anchor : 4 * anchor + 4, row, column]
        box = moved(ANCHORS[anchor] + 16 * np.array([column, row] * 2), offsets, height, width, one)
        sides = box[2:] - box[:2] + one
        if min(sides) >= 10 * scale and all(box[:2] + sides / 2 < [width, height]):
            found.append((SCORES[image, anchor, row, column], box, image))
    return suppressed(found, 0.3, one)[:12]


def refined(region, offsets, one):
    _, box, image = region
    height, width, scale = IMAGES[image]
    extent = int(height / scale + 0.5), int(width / scale + 0.5)
    return [moved(box / scale, own / WEIGHTS, *extent, one) * scale for own in offsets.reshape(4, 4)]


def detections(boxes, rows, first_class, one):
    found = []
    for label in range(3):
        likely = [row for row in rows if CLASS_SCORES[row, label + first_class] > 0.4]
        entries = [
            (CLASS_SCORES[row, label + first_class], boxes[row, label + first_class], label + 1) for row in likely
        ]
        found += suppressed(entries, 0.05, one)
    least = sorted(entry[0] for entry in found)[-9:][0]
    return [entry for entry in found if entry[0] >= least]


@pytest.mark.parametrize("is_legacy", [1, 0])
def test_from_maps_to_detections(is_legacy):
    one = f"legacy_plus_one = {is_legacy}"
    text = f"""(float[2,3,6,8] s, float[2,12,6,8] d, float[2,3] info, float[24,4] cs, float[24,16] cd) =>
               (regions, odds, boxes, counts, scores, found, classes, found_counts) {{
        regions, odds = {DOMAIN}.GenerateProposals<pre_nms_topN = 70, post_nms_topN = 12, nms_thresh = 0.3,
                                                  min_size = 10.0, {one}>(s, d, info, anchors)
        boxes, counts = {DOMAIN}.BBoxTransform<weights = {WEIGHTS}, {one}>(regions, cd, info)
        scores, found, classes, found_counts = {DOMAIN}.BoxWithNMSLimit<score_thresh = 0.4, nms = 0.05,
            detections_per_im = 9, input_boxes_include_bg_cls = {is_legacy}, {one}>(cs, boxes, counts)
    }}"""
    program = build(graph(text, domains={DOMAIN: 1}, anchors=ANCHORS))
    actual = program.run({"s": SCORES, "d": OFFSETS, "info": IMAGES, "cs": CLASS_SCORES, "cd": CLASS_OFFSETS})

    regions = proposals(0, is_legacy) + proposals(1, is_legacy)
    boxes = np.array([refined(*pair, is_legacy) for pair in zip(regions, CLASS_OFFSETS, strict=True)])
    each = [detections(boxes, rows, is_legacy, is_legacy) for rows in (range(12), range(12, 24))]
    expected = [
        [[image, *box] for _, box, image in regions],
        [score for score, _, _ in regions],
        boxes.reshape(24, 16),
        [12, 12],
        *zip(*each[0], *each[1]),
        [len(found) for found in each],
    ]
    for (name, got), wanted in zip(actual.items(), expected, strict=True):
        assert_close(got, np.float32(wanted), name)
