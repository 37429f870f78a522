"""Camera input, against NumPy written from the standards and against OpenCV."""

import re

import cv2
import numpy as np
import pytest

from tests.support import EVERY_TARGET, aotc, assert_close, build, graph, random_array, reference

PIXEL_BYTES = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "grey": 1, "nv12": 1, "nv21": 1}
MEAN, STD = np.array([120.0, 110, 100]), np.array([58.0, 57, 60])
NORMALISED = ("--mean", "x=120,110,100", "--std", "x=58,57,60")


def identity(shape, dtype="float"):
    return graph(f"({dtype}[{','.join(map(str, shape))}] x) => (y) {{ y = Identity(x) }}")


class Frame:
    """Noise, in planes with padding after each row but the last."""

    def __init__(self, form, width, height, padding=5):
        self.form, self.width, self.height, self.padding = form, width, height, padding
        self.pixels = random_array([height, width, PIXEL_BYTES[form]], "uint8", 0, 255)
        self.chroma = random_array([(height + 1) // 2, (width + 1) // 2, 2], "uint8", 0, 255, seed=1)

    def run(self, program):
        inputs, sizes = {}, {"x_width": self.width, "x_height": self.height}
        for name, plane in (("x", self.pixels), ("x_chroma", self.chroma)):
            rows = np.pad(plane.reshape(len(plane), -1), ((0, 0), (0, self.padding)))
            inputs[name], sizes[f"{name}_stride"] = rows.ravel()[: rows.size - self.padding], rows.shape[1]
        return program.run(inputs, **{size.name: sizes[size.name] for size in program.info.sizes})["y"]

    def rgb(self, yuv="bt601"):
        if self.form[:2] != "nv":
            return self.pixels[..., {"g": [0, 0, 0], "r": [0, 1, 2], "b": [2, 1, 0]}[self.form[0]]].astype(float)
        luma, pairs = self.pixels[..., 0].astype(float), self.chroma.repeat(2, 0).repeat(2, 1) - 128.0
        u, v = np.moveaxis(pairs[: self.height, : self.width, :: 1 if self.form == "nv12" else -1], 2, 0)
        if not yuv.endswith("full"):
            luma, u, v = np.maximum(luma - 16, 0) * 255 / 219, u * 255 / 224, v * 255 / 224
        rv, gu, gv, bu = (1.402, 0.344136, 0.714136, 1.772) if "601" in yuv else (1.5748, 0.187324, 0.468124, 1.8556)
        return np.stack([luma + rv * v, luma - gu * u - gv * v, luma + bu * u], 2).clip(0, 255)


def resize(picture, width, height):
    for axis, count in enumerate((height, width)):
        length = picture.shape[axis]
        places = (np.arange(count) + 0.5) * length / count - 0.5
        weights = np.stack([np.interp(places, np.arange(length), row) for row in np.eye(length)])
        picture = np.moveaxis(np.tensordot(picture, weights, (axis, 0)), -1, axis)
    return picture


def fitted(picture, width, height, fit, fill=0):
    rows, columns = picture.shape[:2]
    if fit == "stretch":
        return resize(picture, width, height)
    if fit == "crop":
        scale = min(columns / width, rows / height)
        across, down = (max(1, int(side * scale + 0.5 + 1e-9)) for side in (width, height))
        return resize(picture[(rows - down) // 2 :, (columns - across) // 2 :][:down, :across], width, height)
    scale = min(width / columns, height / rows)
    across, down = (max(1, int(side * scale + 0.5 + 1e-9)) for side in (columns, rows))
    top, left = ((height - down) // 2, (width - across) // 2) if fit == "letterbox" else (0, 0)
    result = np.full((height, width, picture.shape[2]), float(fill))
    result[top : top + down, left : left + across] = resize(picture, across, down)
    return result


def planar(picture):
    return picture.transpose(2, 0, 1)[None].astype(np.float32)


FRAMES = [(64, 36), (9, 40), (37, 11), (1, 1), (2, 300)]


@pytest.mark.parametrize(
    ("form", "fit", "yuv"),
    [
        ("rgb", "stretch", None),
        ("bgr", "crop", None),
        ("rgba", "corner", None),
        ("bgra", "letterbox", None),
        ("grey", "crop", None),
        ("nv12", "letterbox", "bt709"),
        ("nv21", "stretch", "bt601-full"),
        ("nv21", "crop", "bt709-full"),
    ],
)
def test_formats_and_fits(form, fit, yuv):
    flags = ["--image", f"x={form}", "--fit", f"x={fit}", *NORMALISED]
    flags += ["--yuv", f"x={yuv}"] * bool(yuv) + ["--fill", "x=114"] * (fit in ("letterbox", "corner"))
    program = build(identity([1, 3, 11, 37]), *flags)
    for frame in (Frame(form, *size) for size in FRAMES):
        assert_close(frame.run(program), planar((fitted(frame.rgb(yuv), 37, 11, fit, 114) - MEAN) / STD))


@pytest.mark.wide
@pytest.mark.parametrize("toolchain", EVERY_TARGET, ids=str)
def test_every_target(toolchain):
    program = build(identity([1, 3, 11, 37]), "--image", "x=nv12", "--fit", "x=letterbox", toolchain=toolchain)
    for frame in (Frame("nv12", *size) for size in FRAMES):
        assert_close(frame.run(program), planar(fitted(frame.rgb(), 37, 11, "letterbox")))


def test_a_frame_of_the_inputs_size_channels_last_and_reversed():
    program = build(identity([11, 37, 3]), "--image", "x=nv12", "--frame", "x=37x11", "--channels", "x=bgr")
    assert [size.name for size in program.info.sizes] == ["x_stride", "x_chroma_stride"]
    frame = Frame("nv12", 37, 11, padding=0)
    assert_close(frame.run(program), frame.rgb()[..., ::-1].astype(np.float32))


@pytest.mark.parametrize("form", ["bgr", "nv12"])
def test_a_model_of_one_channel(form):
    program = build(identity([1, 1, 8, 20]), "--image", f"x={form}")
    assert len(program.info.inputs) == 1
    frame = Frame(form, 33, 17)
    frame.chroma[:] = 128
    assert_close(frame.run(program), planar(resize(frame.rgb() @ [[0.299], [0.587], [0.114]], 20, 8)))


def test_a_model_of_bytes():
    frame = Frame("rgb", 9, 5)
    program = build(identity([1, 5, 9, 3], "int8"), "--image", "x=rgb", "--mean", "x=100")
    np.testing.assert_array_equal(frame.run(program)[0], (frame.rgb() - 100).clip(-128, 127))


def test_an_input_whose_size_is_chosen_at_run_time_on_two_threads():
    program = build(identity([1, 3, 64, "N"]), "--dim", "N=1..200", "--image", "x=rgb", "--threads", "2")
    frame = Frame("rgb", 50, 30)
    for width in (1, 16, 199):
        outputs = program.run({"x": frame.pixels.ravel()}, N=width, x_width=50, x_height=30, x_stride=150)
        assert_close(outputs["y"], planar(resize(frame.rgb(), width, 64)))


@pytest.mark.parametrize(("pad", "left"), [(0, []), (1, ["Add"])])
def test_normalisation_folds_into_the_first_layer_where_that_is_exact(pad, left):
    text = f"(float[1,3,12,12] x) => (y) {{ y = Conv<pads={[pad] * 4}>(x, w) }}"
    model, frame = graph(text, w=random_array([8, 3, 3, 3])), Frame("rgb", 30, 20)
    program = build(model, "--image", "x=rgb", *NORMALISED, "--dump", "lower")
    assert re.findall(r"\[1,3,12,12\] = (Add|Sub|Mul)", program.generated.stdout + program.generated.stderr) == left
    expected = reference(model, {"x": planar((resize(frame.rgb(), 12, 12) - MEAN) / STD)})["y"]
    assert_close(frame.run(program), expected)


@pytest.mark.parametrize("flags", ["x=nv21 --fit x=letterbox --fill x=7", "x=bgra --fit x=crop"])
def test_the_reference_evaluator_agrees(flags, tmp_path):
    (tmp_path / "model.onnx").write_bytes(identity([1, 3, 12, 12]).SerializeToString())
    done = aotc(
        "verify", "model.onnx", "--target", "portable", "--frame", "x=37x21", "--image", *flags.split(), folder=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_nv12_is_within_one_level_of_opencv():
    frame = Frame("nv12", 640, 360)
    expected = cv2.cvtColorTwoPlane(frame.pixels, frame.chroma, cv2.COLOR_YUV2RGB_NV12).astype(np.float32)
    for width, height in ((640, 360), (224, 224)):
        actual = frame.run(build(identity([height, width, 3]), "--image", "x=nv12"))
        assert np.abs(actual - cv2.resize(expected, (width, height))).max() < 1


def test_a_bad_frame_gives_a_status():
    program = build(identity([1, 3, 4, 4]), "--image", "x=nv12")
    inputs = {"x": np.zeros(15, np.uint8), "x_chroma": np.zeros(12, np.uint8)}
    good = {"x_width": 5, "x_height": 3, "x_stride": 5, "x_chroma_stride": 6}
    assert program.status(inputs, **good) == 0
    for name, value in (("x_width", 0), ("x_height", 8193), ("x_stride", 4), ("x_stride", -5), ("x_chroma_stride", 5)):
        assert program.status(inputs, **good | {name: value}) == 3


@pytest.mark.parametrize(
    ("shape", "flags", "complaint"),
    [
        ([1, 3, 4, 4], "--image x=yuyv", '"yuyv" is not one of rgb|bgr'),
        ([1, 3, 4, 4], "--image z=rgb", 'no input "z"'),
        ([1, 3, 4, 4], "--mean x=1", "it needs --image x=FORMAT"),
        ([1, 3, 4, 4], "--image x=rgb --std x=1,0,1", "cannot be zero"),
        ([1, 3, 4, 4], "--image x=rgb --mean x=1,2", "one number, or three"),
        ([1, 3, 4, 4], "--image x=rgb --mean x=1,2,3,4", "write it as in"),
        ([1, 3, 4, 4], "--image x=rgb --mean x=nan", "write it as in"),
        ([1, 3, 4, 4], "--image x=rgb --frame x=720", "WIDTHxHEIGHT"),
        ([1, 3, 4, 4], "--image x=rgb --yuv x=bt709", "only for nv12"),
        ([1, 3, 4, 4], "--image x=rgb --fill x=9", "only for --fit"),
        ([1, 1, 4, 4], "--image x=rgb --mean x=1,2,3", "one channel"),
        ([2, 3, 4, 4], "--image x=rgb", "not one picture"),
        ([1, 8], "--image x=rgb", "not one picture"),
    ],
)
def test_bad_usage(shape, flags, complaint, tmp_path):
    (tmp_path / "model.onnx").write_bytes(identity(shape).SerializeToString())
    done = aotc("model.onnx", "-o", "net.c", *flags.split(), folder=tmp_path)
    assert done.returncode == 2
    assert complaint in done.stderr


@pytest.mark.parametrize(
    ("form", "fit", "size"), [("nv12", "letterbox", None), ("bgra", "crop", None), ("rgb", "stretch", (40, 64))]
)
def test_lines_go_straight_in(form, fit, size):
    model = graph("(float[1,3,64,40] x) => (y) { y = Conv<strides=[8,8]>(x, w) }", w=random_array([4, 3, 3, 3]))
    flags = ["--image", f"x={form}", "--fit", f"x={fit}", *NORMALISED, *(["--frame", "x=40x64"] if size else [])]
    program = build(model, *flags, "--rows", "x", "--verify-ir")
    assert "net_bands" in program.generated.source
    assert not size or program.info.workspace_size < 64 * 40 * 3 * 4 / 3
    for width, height in [size] if size else [(23, 17), (51, 201)]:
        frame = Frame(form, width, height, padding=0)
        picture = (fitted(frame.rgb(), 40, 64, fit) - MEAN) / STD
        assert_close(frame.run(program), reference(model, {"x": picture.transpose(2, 0, 1)[None].astype("f")})["y"])
