"""The page of aotc inspect --html and aotc bench --html, used in a browser."""

import re
import shutil

import onnx
import pytest
from playwright.sync_api import sync_playwright

from tests.commands.test_inspect import HOSTILE, network
from tests.support import aotc, graph, listed_models, random_array

pytestmark = pytest.mark.wide


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser, tmp_path):
    """The test fails if the page complains, or asks for anything but itself."""
    page, complaints = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.set_default_timeout(300_000)
    address = (tmp_path / "page.html").as_uri()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("request", lambda request: request.url == address or complaints.append(request.url))

    def show(model, *flags, command="inspect", status=0):
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, tmp_path / "model.onnx")
            model = "model.onnx"
        done = aotc(command, model, "--html", "page.html", "--target", "native", *flags, folder=tmp_path)
        assert done.returncode == status, done.stderr
        page.goto(address)
        return page

    yield show
    page.close()
    assert complaints == []


def label(page, name):
    return page.locator(".graph:visible g[data-vertex]").filter(has=page.get_by_text(name, exact=True))


def details(page):
    """The first value of each term in the side panel."""
    terms, values = (page.locator(f"#details {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(reversed(list(zip(terms, values))))


def find_and_zoom(page, name):
    """From a view of the whole graph, too small for labels, to the node's at full size in the middle."""
    page.get_by_role("button", name="Show all").click()
    assert label(page, name).count() == 0
    page.keyboard.press("/")
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    box, frame = label(page, name).bounding_box(), page.locator(".graph:visible").bounding_box()
    assert box["width"] > 200
    for start, length in (("x", "width"), ("y", "height")):
        assert box[start] + box[length] / 2 == pytest.approx(frame[start] + frame[length] / 2, abs=10)
    return box


def test_yolox(open_page):
    paths = [listed.path for listed in listed_models() if listed.path.name == "yolox_nano.onnx"]
    if not paths:
        pytest.skip("MODELS has no yolox_nano.onnx")
    page = open_page(paths[0])
    find_and_zoom(page, "Conv_162")
    assert "Conv 3×3 /2 depthwise" in label(page, "Conv_162").text_content()
    assert details(page).items() >= {"group": "128", "strides": "[2,2]", "result": "float32[1,128,13,13]"}.items()


def test_five_thousand_nodes_with_pan_and_zoom(open_page):
    blocks = " ".join(
        f"c{i} = Conv <pads=[{i % 3},1,{2 - i % 3},1]> (x{i}, w)  r{i} = Relu(c{i})  t{i} = Tanh(r{i})"
        f"  m{i} = Mul(t{i}, x0)  x{i + 1} = Add(m{i}, x{i})"
        for i in range(1000)
    )
    page = open_page(graph(f"(float[1,4,6,6] x0) => (x1000) {{ {blocks} }}", w=random_array([4, 4, 3, 3])))
    start = find_and_zoom(page, "c998")
    assert details(page)["pads"] == "[2,1,0,1]"
    assert re.search(r"-0\.\d+ to 0\.\d+, mean .*, deviation 0\.5", details(page)["input 1"])

    page.mouse.move(100, 400)
    page.mouse.down()
    page.mouse.move(150, 300, steps=2)
    page.mouse.up()
    dragged = label(page, "c998").bounding_box()
    assert (dragged["x"] - start["x"], dragged["y"] - start["y"]) == pytest.approx((50, -100), abs=1)
    page.keyboard.down("Control")
    page.mouse.wheel(0, 30)
    page.keyboard.up("Control")
    page.wait_for_function("() => shown.scale < 1")
    box = label(page, "t997").bounding_box()
    assert box["width"] < 0.8 * start["width"]
    page.mouse.click(box["x"] + 40, box["y"] + 8)
    assert details(page)["name"] == "t997"


def test_a_folded_node_leads_to_its_kernel_time_and_rules(open_page):
    page = open_page(network(HOSTILE), "--dim", "h=8", "--seconds", "0.01", command="bench")
    page.fill("#search", "BatchNorm")
    page.keyboard.press("Enter")
    page.get_by_role("button", name=re.compile(r"Conv 3×3 \+ Add")).click()
    facts = details(page)
    assert facts["name"] == HOSTILE and "conv_batchnorm" in facts["rules"]
    assert re.fullmatch(r"[\d.]+ .?s, by (arithmetic|memory): [\d.]+% reached", facts["limit"])
    for tab in ("Memory", "Kernels"):
        page.get_by_role("button", name=tab).click()
        assert page.locator(".marked:visible").count() >= 1
    page.locator("tbody tr", has_text="Softmax").click()
    assert details(page)["name"] == "y"
    assert page.locator("img").count() == 0 and page.title() == "model.onnx · aotc"


def test_a_model_that_cannot_be_compiled_has_a_page(open_page):
    page = open_page(network(), status=1)
    assert "has no size" in page.inner_text("pre")
    page.fill("#search", "maxpool")
    page.keyboard.press("Enter")
    assert details(page)["kernel_shape"] == "[2,2]"
