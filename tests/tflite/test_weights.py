"""The ways in which TensorFlow Lite stores weights small: sparse, packed, and quantised in blocks."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.support import assert_close, random_array, refusal
from tests.tflite.litert import Graph, check, options, seeded_inputs


def level(size=0, segments=None, indices=None, kind="Int32Vector"):
    made = schema.DimensionMetadataT()
    made.denseSize = size
    for field, values in [("arraySegments", segments), ("arrayIndices", indices)] if segments is not None else []:
        vector = getattr(schema, f"{kind}T")()
        vector.values = [int(value) for value in values]
        vars(made).update({"format": 1, field: vector, f"{field}Type": getattr(schema.SparseIndexVector, kind)})
    return made


def sparse_matrix(net, block, kind, by_columns=False):
    """[12, 280], as compressed rows, or columns, of blocks."""
    blocks = random_array([12 // block[0], 280 // block[1], *block])
    blocks = blocks.swapaxes(0, 1) if by_columns else blocks
    is_kept = blocks[:, :, 0, 0] > 0.7
    stored = net.constant(blocks[is_kept])
    sparsity = schema.SparsityParametersT()
    sparsity.blockMap = [axis for axis in (0, 1) if block[axis] > 1]
    sparsity.traversalOrder = [int(by_columns), int(not by_columns), *range(2, 2 + len(sparsity.blockMap))]
    rows = level(0, [0, *is_kept.sum(1).cumsum()], is_kept.nonzero()[1], kind)
    sparsity.dimMetadata = [level(len(blocks)), rows, *(level(size) for size in block if size > 1)]
    vars(net.source.tensors[-1]).update(shape=[12, 280], sparsity=sparsity)
    return stored


def test_sparse_weights(tmp_path):
    net = Graph()
    x = net.input([12, 280])
    for block, kind in [((1, 1), "Uint16Vector"), ((1, 4), "Int32Vector"), ((4, 2), "Uint8Vector")]:
        net.add("MUL", x, net.add("DENSIFY", sparse_matrix(net, block, kind)))
    net.add("MUL", x, net.add("DENSIFY", sparse_matrix(net, (1, 1), "Int32Vector", by_columns=True)))
    check(net, tmp_path)


@pytest.mark.parametrize("damage", ["index", "segment", "block", "order"])
def test_sparse_data_outside_its_tensor_is_refused(damage, tmp_path):
    net = Graph()
    weights = sparse_matrix(net, (1, 4), "Int32Vector")
    net.add("MUL", net.input([12, 280]), net.add("DENSIFY", weights))
    sparsity = net.source.tensors[weights.index].sparsity
    _, rows, block = sparsity.dimMetadata
    rows.arrayIndices.values[0] += 70 * (damage == "index")
    rows.arrayIndices.values.append(0)
    rows.arraySegments.values[-1] += damage == "segment"
    block.denseSize -= damage == "block"
    sparsity.traversalOrder[1] -= damage == "order"
    assert 'tensor "constant_0" has sparse data that does not fit' in refusal(net.save(tmp_path))


def packed(net, numbers, kind, quantisation=None):
    bits = int(kind[-1])
    fields = (numbers.reshape(-1, 8 // bits) % 2**bits) << np.arange(0, 8, bits)
    made = net.constant(fields.sum(1).astype(np.uint8), quantisation)
    vars(net.source.tensors[-1]).update(shape=list(numbers.shape), type=getattr(schema.TensorType, kind))
    return made


@pytest.mark.parametrize(("kind", "least", "most"), [("INT4", -8, 7), ("UINT4", 0, 15), ("INT2", -2, 1)])
def test_weights_and_results_of_under_8_bits(kind, least, most, tmp_path):
    net = Graph()
    x = net.input([6, 8])
    weights = packed(net, random_array([6, 8], np.int64, least, most), kind, (0.5, 0))
    net.add("MUL", x, net.add("DEQUANTIZE", weights, dtype=np.float32))
    if kind != "INT2":  # which LiteRT cannot quantise to
        narrow = net.add("QUANTIZE", x, dtype=np.int8, quantisation=(0.05, 1))
        net.source.tensors[narrow.index].type = getattr(schema.TensorType, kind)
        net.add("DEQUANTIZE", narrow, dtype=np.float32)
    check(net, tmp_path)


def test_weights_in_blocks(tmp_path):
    """LiteRT quantises the input too, so it is the looser of the two references."""
    net = Graph()
    numbers, scales = random_array([16, 64], np.int64, -8, 7), random_array([16, 2], np.float16, 0.1, 1)
    x, blocks = net.input([3, 64]), schema.BlockwiseQuantizationT()
    vars(blocks).update(scales=net.constant(scales).index, zeroPoints=-1, blockSize=32)
    weights, details = packed(net, numbers, "INT4"), schema.QuantizationParametersT()
    vars(details).update(detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=blocks)
    net.source.tensors[weights.index].quantization = details
    result = net.tensor("y", [3, 16], np.float32)
    net.operator("FULLY_CONNECTED", [x, weights, None], [result], options("FullyConnected"))
    program, inputs = check(net, tmp_path, slack=2e-2, is_plain=False), seeded_inputs(net.save(tmp_path))
    real = (numbers * scales.repeat(32, 1)).astype(np.float32)
    assert_close(program.run(inputs)["y_3"], inputs["input_0"] @ real.T)


def dense_bytes(net, rows, scales):
    return net.constant(random_array([rows, 64], np.int8, -127, 127, seed=rows), (scales, 0))


def test_a_product_of_one_row_keeps_its_8_bit_weights(tmp_path):
    net = Graph()
    weights = dense_bytes(net, 200, random_array([200], low=0.001, high=0.01))
    net.add("FULLY_CONNECTED", net.input([1, 64]), weights, net.weights(200), given=options("FullyConnected"))
    program = check(net, tmp_path, slack=2e-2)
    assert program.generated.weight_bytes < 1.25 * 200 * 64


def test_arithmetic_on_dequantised_weights_is_folded(tmp_path):
    net = Graph()
    real = net.add("DEQUANTIZE", dense_bytes(net, 8, 0.01), dtype=np.float32)
    net.add("ADD", net.input([8]), net.add("SUM", net.add("TANH", real), [1], given=options("Reducer")))
    assert check(net, tmp_path).generated.weight_bytes <= 64


def test_a_private_quantisation_scheme_is_refused(tmp_path):
    net = Graph()
    given = options("FullyConnected", quantSpec=list(b"scheme"))
    net.add("FULLY_CONNECTED", net.input([1, 64]), dense_bytes(net, 8, 0.01), None, given=given)
    assert "quant_spec is not supported" in refusal(net.save(tmp_path))


def test_signed_weights_that_an_early_quantiser_called_uint8(tmp_path):
    net = Graph()

    def weights(*shape):
        return net.constant(random_array(shape, np.int8, -127, 127).view(np.uint8), (0.01, 0))

    x, image = net.input([2, 8]), net.input([1, 5, 5, 4])
    net.add("FULLY_CONNECTED", x, weights(3, 8), None, given=options("FullyConnected"))
    net.add("CONV_2D", image, weights(3, 2, 2, 4), net.weights(3), given=options("Conv2D", strideH=1, strideW=1))
    net.add("ADD", x, net.add("EMBEDDING_LOOKUP", [2, 0], weights(3, 8), dtype=np.float32))
    net.add("RNN", x, weights(3, 8), weights(3, 3), net.weights(3), net.variable([2, 3]), given=options("RNN"))
    net.add(
        "SVDF", x, weights(4, 8), weights(4, 3), net.weights(2), net.variable([2, 12]), given=options("SVDF", rank=2)
    )
    check(net, tmp_path, calls=3, slack=3e-2)
