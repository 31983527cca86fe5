"""Builds workloads of one operator each, from those that are easily slow. usage: operators.py [NAME...]

Compare them with `compare.py --peers=onnxruntime`, whose results they expect.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
import zoo
from workload import folder_of

Arrays = dict[str, np.ndarray]


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def below(limit: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(limit, size=shape)


def save(name: str, nodes: Any, inputs: Arrays, constants: dict[str, Any]) -> None:
    """The result is the one called y."""
    given = [
        onnx.helper.make_tensor_value_info(key, onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for key, value in inputs.items()
    ]
    weights = [onnx.numpy_helper.from_array(np.asarray(value), key) for key, value in constants.items()]
    graph = onnx.helper.make_graph(nodes, name, given, [onnx.ValueInfoProto(name="y")], weights)
    opsets = [onnx.helper.make_opsetid("", 20), onnx.helper.make_opsetid("ai.onnx.ml", 3)]
    path = folder_of(name) / "model.onnx"
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    # ONNX Runtime's own transform of a prime length is off by 4e-4.
    zoo.finish(name, "model.onnx", inputs, onnxruntime.InferenceSession(path).run(None, inputs), tolerance=1e-3)


def graph(body: str, inputs: Callable[[], Arrays], **constants: Any) -> Callable[[str], None]:
    return lambda name: save(name, onnx.parser.parse_graph(f"g () => () {{ {body} }}").node, inputs(), constants)


def unary(body: str, *shape: int, **constants: Any) -> Callable[[str], None]:
    return graph(body, lambda: {"x": normal(*shape)}, **constants)


def resize(mode: str, shape: list[int], sizes: list[int]) -> Callable[[str], None]:
    return unary(f'y = Resize<mode = "{mode}">(x, "", "", sizes)', *shape, sizes=sizes)


def boxes() -> Arrays:
    corners = 100 * normal(1, 8400, 2)
    return {"boxes": np.concatenate([corners, corners + 40], axis=2), "scores": normal(1, 80, 8400)}


def forest(trees: int, depth: int, rows: int, features: int = 40) -> Callable[[str], None]:
    """Full trees with random splits."""

    def build(name: str) -> None:
        splits, size = 2**depth - 1, 2 ** (depth + 1) - 1
        tree, node = np.divmod(np.arange(trees * size), size)
        is_leaf = node >= splits
        ensemble = onnx.helper.make_node(
            "TreeEnsembleRegressor",
            ["x"],
            ["y"],
            domain="ai.onnx.ml",
            n_targets=1,
            nodes_treeids=tree,
            nodes_nodeids=node,
            nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
            nodes_featureids=below(features, len(node)),
            nodes_values=normal(len(node)),
            nodes_truenodeids=np.where(is_leaf, 0, 2 * node + 1),
            nodes_falsenodeids=np.where(is_leaf, 0, 2 * node + 2),
            target_treeids=tree[is_leaf],
            target_nodeids=node[is_leaf],
            target_ids=0 * node[is_leaf],
            target_weights=normal(is_leaf.sum()),
        )
        save(name, [ensemble], {"x": normal(rows, features)}, {})

    return build


OPERATORS: dict[str, Callable[[str], None]] = {
    "sort": unary("y, places = TopK(x, k)", 300_000, k=[300_000]),
    "sort_rows": unary("y, places = TopK(x, k)", 1000, 300, k=[300]),
    "top_k": unary("y, places = TopK(x, k)", 8, 50_000, k=[20]),
    "unique": graph("y = Unique(x)", lambda: {"x": below(20_000, 100_000)}),
    "suppress": graph(
        "y = NonMaxSuppression(boxes, scores, most, overlap, least)",
        boxes,
        most=[100],
        overlap=np.array([0.5], np.float32),
        least=np.array([2], np.float32),
    ),
    "cumsum_rows": unary("y = CumSum(x, axis)", 1000, 1000, axis=1),
    "cumsum_columns": unary("y = CumSum(x, axis)", 1000, 1000, axis=0),
    "scatter_rows": graph(
        'y = ScatterND<reduction = "add">(x, at, rows)',
        lambda: {"x": normal(5000, 64), "at": np.argsort(normal(5000))[:, None], "rows": normal(5000, 64)},
    ),
    "scatter_elements": graph(
        'y = ScatterElements<axis = 1, reduction = "add">(x, at, values)',
        lambda: {"x": normal(200, 1000), "at": below(1000, 200, 2000), "values": normal(200, 2000)},
    ),
    "dft": unary("y = DFT<onesided = 1>(x)", 8, 4096, 1),
    "dft_prime": unary("y = DFT<onesided = 1>(x)", 8, 4801, 1),
    "stft": unary("y = STFT(x, step, window)", 1, 48_000, 1, step=160, window=np.hanning(512).astype(np.float32)),
    "log": unary("size = Abs(x)  y = Log(size)", 1000, 1000),
    "sin": unary("y = Sin(x)", 1000, 1000),
    "pow": unary("size = Abs(x)  y = Pow(size, power)", 1000, 1000, power=np.float32(1.7)),
    "upsample": resize("linear", [1, 64, 64, 64], [1, 64, 128, 128]),
    "upsample_nhwc": resize("linear", [1, 64, 64, 64], [1, 128, 128, 64]),
    "shrink": resize("linear", [1, 3, 480, 640], [1, 3, 224, 224]),
    "shrink_nhwc": resize("linear", [1, 480, 640, 3], [1, 224, 224, 3]),
    "resize_nearest": resize("nearest", [1, 64, 50, 50], [1, 64, 113, 113]),
    "forest_shallow": forest(500, 6, 10_000),
    "forest_deep": forest(50, 12, 10_000),
    "forest_one_row": forest(500, 6, 1),
}

if __name__ == "__main__":
    zoo.build(OPERATORS, sys.argv[1:])
