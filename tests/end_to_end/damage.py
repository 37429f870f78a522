"""Seeded damage to a model file: to its bytes, or to its meaning with the encoding left sound."""

import random

import onnx

from tests.support import seed_for

AWKWARD = [0, 1, -1, 2, 3, -2, 7, 11, 64, 255, 65536, 2**31 - 1, 2**31, -(2**31), 2**40, 2**63 - 1, -(2**63)]
OPERATORS = sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain})


def structure_offsets(model: onnx.ModelProto, data: bytes) -> list[int]:
    """The offsets outside large weights, where damage changes only the answer."""
    offsets = set(range(len(data)))
    for tensor in model.graph.initializer:
        if len(tensor.raw_data) > 64:
            start = data.find(tensor.raw_data)
            offsets -= set(range(start, start + len(tensor.raw_data)))
    return sorted(offsets)


def damage_bytes(model: onnx.ModelProto, chance: random.Random) -> bytes:
    data = bytearray(model.SerializeToString())
    offsets = structure_offsets(model, bytes(data))
    if chance.random() < 0.2:
        return bytes(data[: chance.choice(offsets)])
    for offset in chance.sample(offsets, chance.choice([1, 1, 2, 8])):
        data[offset] = chance.choice([data[offset] ^ 1 << chance.randrange(8), chance.randrange(256), 0xFF])
    return bytes(data)


def damage_node(node: onnx.NodeProto, names: list[str], chance: random.Random) -> None:
    attribute = chance.choice(node.attribute) if node.attribute else None
    choice = chance.randrange(6)
    if attribute and attribute.HasField("g") and choice < 4:
        damage_graph(attribute.g, chance)
    elif attribute and attribute.ints and choice < 3:
        attribute.ints[chance.randrange(len(attribute.ints))] = chance.choice(AWKWARD)
    elif attribute and choice < 3:
        attribute.i = chance.choice(AWKWARD)
    elif choice == 3:
        node.op_type = chance.choice(OPERATORS)
    elif node.input and choice != 4:
        node.input[chance.randrange(len(node.input))] = chance.choice(names)
    elif lists := [field for field in (node.input, node.output, node.attribute, attribute and attribute.ints) if field]:
        chance.choice(lists).pop()


def damage_graph(graph: onnx.GraphProto, chance: random.Random) -> None:
    names = ["", *(name for node in graph.node for name in (*node.input, *node.output))]
    choice = chance.randrange(8)
    if choice == 0 and graph.input:
        tensor = chance.choice(graph.input).type.tensor_type
        if tensor.shape.dim and chance.random() < 0.7:
            chance.choice(tensor.shape.dim).dim_value = chance.choice(AWKWARD)
        else:
            tensor.elem_type = chance.randrange(26)
    elif choice == 1 and graph.initializer:
        weight = chance.choice(graph.initializer)
        if weight.data_type == onnx.TensorProto.INT64 and weight.raw_data:
            weight.raw_data = weight.raw_data[:-8] + chance.choice(AWKWARD).to_bytes(8, "little", signed=True)
        else:
            weight.dims[:] = chance.sample([*weight.dims, chance.choice(AWKWARD)], len(weight.dims))
    else:
        damage_node(chance.choice(graph.node), names, chance)


def damaged(model: onnx.ModelProto, seed: int) -> bytes:
    chance = random.Random(seed_for(seed))
    if chance.random() < 0.4:
        return damage_bytes(model, chance)
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    damage_graph(copy.graph, chance)
    if chance.random() < 0.1:
        copy.opset_import[0].version = chance.randrange(30)
    return copy.SerializeToString()
