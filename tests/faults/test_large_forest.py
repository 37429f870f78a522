"""The memory that aotc takes for a tree ensemble."""

import numpy as np
import onnx

from tests.support import AOTC, graph
from tests.support.compiler import execute


def test_a_node_takes_a_few_hundred_bytes(tmp_path):
    trees, nodes = 2000, np.arange(127)
    is_branch, leaves = nodes < 63, nodes[63:]
    lists = {
        "nodes_nodeids": nodes,
        "nodes_featureids": nodes % 8,
        "nodes_modes": np.where(is_branch, "BRANCH_LEQ", "LEAF"),
        "nodes_values": nodes / 127,
        "nodes_hitrates": np.ones(127),
        "nodes_missing_value_tracks_true": nodes % 2,
        "nodes_truenodeids": (2 * nodes + 1) * is_branch,
        "nodes_falsenodeids": (2 * nodes + 2) * is_branch,
        "target_nodeids": leaves,
        "target_ids": 0 * leaves,
        "target_weights": leaves / 100,
    }
    lists = {name: one_tree.tolist() * trees for name, one_tree in lists.items()}
    for prefix, count in [("nodes", len(nodes)), ("target", len(leaves))]:
        lists[f"{prefix}_treeids"] = np.arange(trees).repeat(count).tolist()
    model = graph("(float[1,8] x) => (y) { y = ai.onnx.ml.TreeEnsembleRegressor(x) }")
    model.graph.node[0].attribute.extend(onnx.helper.make_attribute(*pair) for pair in lists.items())
    onnx.save(model, tmp_path / "forest.onnx")
    limit = (40 << 20) + 480 * trees * len(nodes)
    done = execute([AOTC, "forest.onnx", "-o", "net.c"], tmp_path, memory_bytes=limit)
    assert done.returncode == 0, done.stderr
