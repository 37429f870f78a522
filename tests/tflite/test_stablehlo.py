"""The StableHLO operators that PyTorch's converter leaves in TensorFlow Lite models, against LiteRT."""

import numpy as np
from flatbuffers import flexbuffers

from tests.support import refusal
from tests.tflite.litert import Graph, check, options


def test_a_composite_is_its_decomposition(tmp_path):
    net = Graph()
    body = net.subgraph()
    body.add("MUL", body.add("TANH", body.input([4])), body.input([4]))
    given = options("StableHLOComposite", name="odml.gate", decompositionSubgraphIndex=body.index)
    given.compositeAttributes = list(flexbuffers.Dumps({}))
    net.add("STABLEHLO_COMPOSITE", net.input([4]), net.input([4]), given=given)
    check(net, tmp_path)


def combiner(net, name):
    body = net.subgraph()
    old, new = body.input([]), body.input([])
    body.returns(body.add(name, old, new) if name else new)
    return body.index


def test_pads_and_windows(tmp_path):
    net = Graph()
    x = net.input([2, 3, 9, 8])
    given = options("StablehloPad", edgePaddingLow=[0, 1, -2, 0], edgePaddingHigh=[0, 0, 3, 1])
    given.interiorPadding = [0, 0, 1, 2]
    net.add("STABLEHLO_PAD", x, 0.5, given=given)
    for name, start, window in [
        ("MAXIMUM", 0.3, [1, 2, 2, 3]),
        ("MINIMUM", 9.0, [1, 1, 3, 1]),
        ("ADD", 0.25, [1, 1, 2, 2]),
    ]:
        given = options("StablehloReduceWindow", windowDimensions=window, bodySubgraphIndex=combiner(net, name))
        given.windowStrides, given.windowDilations, given.baseDilations = [1, 1, 2, 1], [1, 1, 1, 2], [1, 1, 2, 1]
        given.padding = [0, 0, 0, 0, 1, 2, 0, 1]
        net.add("STABLEHLO_REDUCE_WINDOW", x, start, given=given)
    check(net, tmp_path)


def scatter(net, x, name, **changes):
    fields = {"updateWindowDims": [1], "insertedWindowDims": [0], "scatterDimsToOperandDims": [0], "indexVectorDim": 1}
    given = options("StablehloScatter", updateComputationSubgraphIndex=combiner(net, name), **(fields | changes))
    net.add("STABLEHLO_SCATTER", x, [[4], [1]], net.input([2, 3]), given=given)


def test_gather_and_scatter(tmp_path):
    net = Graph()
    x = net.input([5, 3])
    for name in [None, "STABLEHLO_ADD", "STABLEHLO_MAXIMUM"]:
        scatter(net, x, name)
    given = options("StablehloGather", offsetDims=[1], collapsedSliceDims=[0], startIndexMap=[0], indexVectorDim=1)
    given.sliceSizes = [1, 3]
    net.operator("STABLEHLO_GATHER", [x, [[3], [0], [9]]], [net.tensor("rows", [3, 3], np.float32)], given)
    check(net, tmp_path)


def test_other_forms_are_refused(tmp_path):
    for name, changes, complaint in [("SUB", {}, "by SUB"), (None, {"updateWindowDims": [0]}, "the leading axes")]:
        net = Graph()
        scatter(net, net.input([5, 3]), name, **changes)
        assert complaint in refusal(net.save(tmp_path))
