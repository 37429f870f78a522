"""Camera input beside OpenCV, on one thread: a 1280x720 NV12 frame to a normalised 1x3x224x224 input."""

import ctypes
import statistics
import time
from collections.abc import Callable

import cv2
import numpy as np

from tests.support import generate, graph, random_array
from tests.support.compiler import succeed

WIDTH, HEIGHT, SIDE = 1280, 720, 224
MEAN, STD = (123.675, 116.28, 103.53), 57.6

CALLER = f"""#include "net.h"
int convert(const uint8_t *frame, float *result) {{
    static char workspace[NET_WORKSPACE_SIZE];
    net_inputs in = {{.x = frame, .x_chroma = frame + {WIDTH * HEIGHT}, .x_width = {WIDTH}, .x_height = {HEIGHT},
                     .x_stride = {WIDTH}, .x_chroma_stride = {WIDTH}}};
    net_outputs out = {{.y = result}};
    return net_run(workspace, &in, &out);
}}
"""


def with_aotc(frame: np.ndarray) -> Callable[[], np.ndarray]:
    model = graph(f"(float[1,3,{SIDE},{SIDE}] x) => (y) {{ y = Identity(x) }}")
    generated = generate(model, "--image", "x=nv12", "--mean", f"x={','.join(map(str, MEAN))}", "--std", f"x={STD}")
    (generated.folder / "caller.c").write_text(CALLER)
    succeed(["cc", "-O2", "-shared", "-fPIC", "net.c", "caller.c", "-lm", "-o", "net.so"], generated.folder)
    convert = ctypes.CDLL(str(generated.folder / "net.so")).convert
    result = np.zeros((3, SIDE, SIDE), np.float32)
    pointers = ctypes.c_void_p(frame.ctypes.data), ctypes.c_void_p(result.ctypes.data)

    def run() -> np.ndarray:
        convert(*pointers)
        return result

    return run


def with_opencv(frame: np.ndarray) -> Callable[[], np.ndarray]:
    """Every buffer is made beforehand, and each plane is normalised in one pass."""
    cv2.setNumThreads(1)
    whole, small = np.zeros((HEIGHT, WIDTH, 3), np.uint8), np.zeros((SIDE, SIDE, 3), np.uint8)
    planes, result = list(np.zeros((3, SIDE, SIDE), np.uint8)), np.zeros((3, SIDE, SIDE), np.float32)

    def run() -> np.ndarray:
        cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12, whole)
        cv2.split(cv2.resize(whole, (SIDE, SIDE), small), planes)
        for plane, mean, out in zip(planes, MEAN, result):
            cv2.addWeighted(plane, 1 / STD, plane, 0, -mean / STD, out, cv2.CV_32F)
        return result

    return run


def main() -> None:
    frame = random_array([HEIGHT * 3 // 2, WIDTH], "uint8", 0, 255)
    runners = {"aotc": with_aotc(frame), f"OpenCV {cv2.__version__}": with_opencv(frame)}
    ours, theirs = (run() for run in runners.values())
    levels = np.abs(ours - theirs).max() * STD
    assert levels < 2, f"the answers are {levels:.2f} levels apart"  # OpenCV rounds to bytes twice
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(1000):
        for name, run in runners.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    for name, taken in times.items():
        print(f"{name}: {statistics.median(taken) * 1e6:.0f} us")
    print(f"largest difference: {levels:.2f} levels")


if __name__ == "__main__":
    main()
