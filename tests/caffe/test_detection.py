"""The detection layers: SSD against OpenCV; RefineDet, YOLO and Proposal against NumPy."""

import re

import numpy as np
import pytest

from tests.caffe.nets import Net, detections, opencv
from tests.support import SANITIZED, assert_agree, assert_close, build, generate, random_array, refusal

PRIORS, CLASSES = 60, 4
VARIANCES = np.float32([0.1, 0.1, 0.2, 0.2])


def corners_of(centres, sides):
    return np.concatenate([centres - sides / 2, centres + sides / 2], -1)


def ssd_net(settings, images=2, sets=1):
    net = Net()
    priors = corners_of(random_array([PRIORS, 2], low=0), random_array([PRIORS, 2], low=0.2, high=0.7, seed=1))
    net.input("offsets", random_array([images, PRIORS * sets * 4]))
    net.input("scores", random_array([images, PRIORS * CLASSES], low=0))
    net.input("priors", np.stack([priors, np.tile(VARIANCES, (PRIORS, 1))]).reshape(1, 2, -1))
    return net, f"detection_output_param {{ num_classes: {CLASSES} confidence_threshold: 0.3 {settings} }}"


@pytest.mark.parametrize(
    "settings",
    [
        "code_type: CENTER_SIZE share_location: true background_label_id: 0 keep_top_k: 25 "
        "nms_param { nms_threshold: 0.4 top_k: 30 }",
        "code_type: CORNER share_location: false background_label_id: 1 keep_top_k: 200 clip: true "
        "nms_param { nms_threshold: 0.2 }",
    ],
)
def test_ssd(settings, tmp_path):
    net, text = ssd_net(settings, sets=CLASSES if "share_location: false" in settings else 1)
    net.add("DetectionOutput", "offsets scores priors", "y", text)
    program = net.build(tmp_path)
    expected = detections(opencv(tmp_path / "net.prototxt", net.inputs, ["y"])["y"])
    assert expected.shape[2] >= 40
    assert_close(program.run(net.inputs)["y"], expected)
    assert program.run(net.inputs | {"scores": net.inputs["scores"] / 4})["y"].shape == (1, 1, 0, 7)


def test_heads_write_straight_into_the_decoders_operands(tmp_path):
    net = Net()
    for level, side in enumerate((6, 3)):
        net.input(f"x{level}", random_array([1, 64, side, side]))
        net.add("PriorBox", f"x{level} x0", f"priors{level}", "prior_box_param { min_size: 2 aspect_ratio: 2 }")
        for name, width in (("offsets", 12), ("scores", 6)):
            top, settings = f"{name}{level}", f"convolution_param {{ num_output: {width} kernel_size: 1 }}"
            net.add("Convolution", f"x{level}", f"{top}a", settings, [width, 64, 1, 1], [width])
            net.add("Permute", f"{top}a", f"{top}b", "permute_param { order: [0, 2, 3, 1] }")
            net.add("Flatten", f"{top}b", top)
    for name, axis in (("offsets", 1), ("scores", 1), ("priors", 2)):
        net.add("Concat", f"{name}0 {name}1", name, f"concat_param {{ axis: {axis} }}")
    net.add("DetectionOutput", "offsets scores priors", "y", "detection_output_param { num_classes: 2 }")
    source = generate(net.write(tmp_path), "--target", "portable").source
    assert set(re.findall(r"^/\* (\w+) [^\n]*: float32", source, re.MULTILINE)) == {"Convolution", "DetectionOutput"}


def overlap(a, b):
    shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def suppress(rows, threshold):
    kept = []
    for row in sorted(rows, key=lambda row: -row[2]):
        if all(overlap(np.array(row[3:]), np.array(other[3:])) <= threshold for other in kept):
            kept.append(row)
    return kept


def decode(boxes, offsets):
    offsets, sides = offsets.reshape(-1, 4) * VARIANCES, boxes[:, 2:] - boxes[:, :2]
    return corners_of(boxes[:, :2] + sides * (0.5 + offsets[:, :2]), sides * np.exp(offsets[:, 2:]))


def test_refinedet(tmp_path):
    net, text = ssd_net("code_type: CENTER_SIZE objectness_score: 0.4 nms_param { nms_threshold: 0.45 }", images=1)
    net.input("objectness", random_array([1, PRIORS * 2], low=0))
    net.input("refinements", random_array([1, PRIORS * 4], seed=2))
    net.add("DetectionOutput", "offsets scores priors objectness refinements", "y", text)
    given = net.inputs
    boxes = decode(decode(given["priors"][0, 0].reshape(-1, 4), given["refinements"]), given["offsets"])
    scores = given["scores"].reshape(-1, CLASSES) * (given["objectness"].reshape(-1, 2)[:, 1:] >= 0.4)
    rows = []
    for label in range(1, CLASSES):
        rows += suppress([[0, label, score, *box] for score, box in zip(scores[:, label], boxes) if score > 0.3], 0.45)
    assert_close(net.build(tmp_path).run(given)["y"], np.float32([[rows]]))


def yolo_net():
    net = Net()
    net.input("coarse", random_array([1, 16, 2, 3], low=-2, high=2))
    net.input("fine", random_array([1, 16, 4, 6], low=-2, high=2))
    settings = """yolov3_detection_output_param { num_classes: 3 num_box: 2 confidence_threshold: 0.3 nms_threshold: 0.3
        biases: [10, 14, 23, 27, 37, 58, 60, 40] mask: [2, 3, 0, 1] anchors_scale: [32, 16] mask_group_num: 2 }"""
    net.add("Yolov3DetectionOutput", "coarse fine", "y", settings)
    return net


def test_yolov3(tmp_path):
    net, rows = yolo_net(), []
    for head, anchors in zip(net.inputs.values(), ([[37, 58], [60, 40]], [[10, 14], [23, 27]])):
        raw = head.reshape(2, 8, *head.shape[2:])
        for anchor, row, column in np.ndindex(2, *head.shape[2:]):
            cell = raw[anchor, :, row, column]
            squashed = 1 / (1 + np.exp(-cell))
            centre = (squashed[:2] + [column, row]) / head.shape[:1:-1]
            box = corners_of(centre, np.exp(cell[2:4]) * anchors[anchor] / [96, 64])
            rows += [[0, i + 1, score, *box] for i, score in enumerate(squashed[5:] * squashed[4]) if score > 0.3]
    assert_close(net.build(tmp_path).run(net.inputs)["y"], np.float32([[suppress(rows, 0.3)]]))


def test_yolov2(tmp_path):
    net, rows, anchors = Net(), [], [[1, 1.5], [2.5, 2]]
    net.input("head", random_array([1, 16, 4, 4], low=-2, high=2))
    settings = "num_classes: 3 coords: 4 num_box: 2 confidence_threshold: 0.2 biases: [1, 1.5, 2.5, 2]"
    net.add("YoloDetectionOutput", "head", "y", f"yolo_detection_output_param {{ {settings} }}")
    for anchor, row, column in np.ndindex(2, 4, 4):
        cell = net.inputs["head"].reshape(2, 8, 4, 4)[anchor, :, row, column]
        squashed, powers = 1 / (1 + np.exp(-cell)), np.exp(cell)
        box = corners_of(squashed[:2] + [column, row], powers[2:4] * anchors[anchor]) / 4
        rows.append([0, powers[5:].argmax() + 1, squashed[4] * powers[5:].max() / powers[5:].sum(), *box])
    expected = suppress([row for row in rows if row[2] > 0.2], 0.45)
    assert_close(net.build(tmp_path).run(net.inputs)["y"], np.float32([[expected]]))


def proposal_net(kind, settings):
    net = Net()
    net.input("scores", random_array([1, 18, 9, 12], low=0))
    net.input("deltas", random_array([1, 36, 9, 12], low=-0.5, high=0.5))
    net.input("image", np.array([[144, 192, 1]]))
    net.add(kind, "scores deltas image", "regions", settings)
    return net


def proposals(scores, deltas, image, scales, most):
    """As py-faster-rcnn has it, in whole pixels."""
    shapes = [np.array(sides) * scale for sides in ((23, 12), (16, 16), (11, 22)) for scale in scales]
    rows = []
    for row, column, anchor in np.ndindex(9, 12, 9):
        delta, sides = deltas[0, 4 * anchor : 4 * anchor + 4, row, column], shapes[anchor]
        centre = 16 * np.array([column, row]) + 8 + delta[:2] * sides
        box = corners_of(centre, sides * np.exp(delta[2:])).clip(0, np.tile(image[0, 1::-1] - 1, 2)) + [0, 0, 1, 1]
        if (box[2:] - box[:2]).min() >= 16:
            rows.append([0, 0, scores[0, 9 + anchor, row, column], *box])
    return np.float32([[0, *row[3:5], row[5] - 1, row[6] - 1] for row in suppress(rows, 0.7)[:most]])


@pytest.mark.parametrize(
    "kind, settings, most",
    [
        ("Proposal", "proposal_param { scale: [1, 2, 4] post_nms_topn: 50 }", 50),
        (
            "Python",
            """python_param { layer: 'ProposalLayer' param_str: "'feat_stride': 16\\n'scales': [1, 2, 4]" }""",
            300,
        ),
    ],
)
def test_proposal(kind, settings, most, tmp_path):
    net = proposal_net(kind, settings)
    net.input("features", random_array([1, 3, 9, 12]))
    net.add(
        "ROIPooling", "features regions", "pooled", "roi_pooling_param { pooled_h: 2 pooled_w: 2 spatial_scale: .0625 }"
    )
    net.add("InnerProduct", "pooled", "y", "inner_product_param { num_output: 5 }", [5, 12], [5])
    found = net.build(tmp_path, "--output", "regions", "--output", "y").run(net.inputs)
    assert_close(found["regions"], proposals(*list(net.inputs.values())[:3], (1, 2, 4), most))
    assert found["y"].shape == (most, 5)


def test_param_str_is_read_whole(tmp_path):
    def python(text):
        return proposal_net("Python", f"""python_param {{ layer: 'ProposalLayer' param_str: "{text}" }}""")

    plain = proposal_net("Proposal", "proposal_param { feat_stride: 8 ratio: [1, 2, 3] scale: [1, 2, 4] }")
    written = python(r"feat_stride: 8\n'ratios': !!python/tuple [1, 2., 3]\nscales:\n- 1\n- 2\n- 4")
    assert_agree(written.build(tmp_path).run(plain.inputs), plain.build(tmp_path).run(plain.inputs))
    assert 'param_str has "allowed_border"' in refusal(python("'allowed_border': 1").write(tmp_path))


@pytest.mark.wide
def test_scratch_is_enough_when_nothing_is_suppressed(tmp_path):
    net, text = ssd_net("background_label_id: -1 keep_top_k: 200 nms_param { nms_threshold: 1 }")
    net.add("DetectionOutput", "offsets scores priors", "y", text)
    found = build(net.write(tmp_path), toolchain=SANITIZED).run(net.inputs | {"scores": net.inputs["scores"] + 1})
    assert found["y"].shape == (1, 1, 400, 7)
