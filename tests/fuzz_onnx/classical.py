"""Single nodes of ai.onnx.ml."""

from collections import defaultdict
from typing import Any

import numpy as np
from case import Case, maker
from onnx import numpy_helper

FEATURES = 4
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]


def rows(c: Case, missing: bool = False, step: float = 0.25) -> str:
    """In whole steps, so that they tie with thresholds."""
    c.dtype = np.float32
    x = np.round(4 * c.floats(c.pick(1, 7, 300), FEATURES)) * step
    x[c.numbers.random(x.shape) < 0.1 * missing] = np.nan
    return c.input(x, ["N"])


def reals(c: Case, count: int) -> list[float]:
    return [c.random.uniform(-1, 1) for _ in range(count)]


def add_node(c: Case, kind: str, inputs: list[str], outputs: str = "y", **attributes: Any) -> None:
    c.node(kind, inputs, outputs, "ai.onnx.ml", **attributes)


def named_trees(c: Case, prefix: str, targets: int) -> dict[str, list[Any]]:
    lists: dict[str, list[Any]] = defaultdict(list)
    modes, votes_for_all = c.pick(MODES, MODES[:1], MODES[1:2]), c.maybe()

    def grow(tree: int, node: int, depth: int) -> int:
        """Returns the next unused id."""
        is_leaf = depth == 0 or c.maybe(0.2)
        fields = {
            "treeids": tree,
            "nodeids": node,
            "modes": "LEAF" if is_leaf else f"BRANCH_{c.pick(*modes)}",
            "featureids": c.random.randrange(FEATURES),
            "values": c.random.randint(-4, 4) / 4,
            "missing_value_tracks_true": c.pick(0, 1),
            "truenodeids": 0 if is_leaf else node + 1,
            "falsenodeids": 0,
        }
        for name, value in fields.items():
            lists[f"nodes_{name}"].append(value)
        if not is_leaf:
            place = len(lists["nodes_falsenodeids"]) - 1
            lists["nodes_falsenodeids"][place] = second = grow(tree, node + 1, depth - 1)
            return grow(tree, second, depth - 1)
        for target in range(targets) if votes_for_all else [tree % targets]:
            for name, value in {"treeids": tree, "nodeids": node, "ids": target, "weights": reals(c, 1)[0]}.items():
                lists[f"{prefix}_{name}"].append(value)
        return node + 1

    for tree in range(c.pick(3, 40)):
        grow(tree, 0, c.pick(1, 4, 13 if tree < 2 else 2))
    return lists


@maker
def tree_regressor(c: Case) -> None:
    targets = c.pick(1, 3)
    options = {
        "aggregate_function": c.pick("SUM", "AVERAGE", "MIN", "MAX"),
        "base_values": c.pick(None, reals(c, targets)),
        "post_transform": c.pick("NONE", "SOFTMAX", "LOGISTIC") if targets > 1 else "NONE",
    }
    trees = named_trees(c, "target", targets)
    add_node(c, "TreeEnsembleRegressor", [rows(c, missing=True)], n_targets=targets, **trees, **options)


@maker
def tree_classifier(c: Case) -> None:
    classes = c.pick([5, 2], [7, 8, 1])
    scores = 1 if len(classes) == 2 else 3
    trees = named_trees(c, "class", scores)
    trees["class_weights"][0] = -1.0
    options = {
        "base_values": c.pick(None, reals(c, scores)),
        "classlabels_int64s": classes,
        "post_transform": c.pick("NONE", "LOGISTIC", "SOFTMAX" if scores > 1 else "NONE"),
    }
    add_node(c, "TreeEnsembleClassifier", [rows(c, missing=True)], "label,y", **trees, **options)


@maker
def tree_ensemble(c: Case) -> None:
    """Each tree is a chain of decisions, whose other children are leaves."""
    c.opsets["ai.onnx.ml"] = 5
    trees, depth, targets = c.pick(1, 9), c.pick(1, 5), c.pick(1, 2)
    count = trees * depth
    modes = c.integers(7, count)
    members = [value for _ in range(sum(modes == 6)) for value in (*c.random.sample([-1, 0, 1, 2], 2), np.nan)]
    is_last = [int(node % depth == depth - 1) for node in range(count)]
    options = {
        "aggregate_function": c.pick(0, 1, 2, 3),
        "leaf_targetids": c.integers(targets, count + trees).tolist(),
        "leaf_weights": numpy_helper.from_array(np.array(reals(c, count + trees), np.float32)),
        "membership_values": numpy_helper.from_array(np.array(members, np.float32)) if members else None,
        "n_targets": targets,
        "nodes_falseleafs": is_last,
        "nodes_falsenodeids": [count + node // depth if last else node + 1 for node, last in enumerate(is_last)],
        "nodes_featureids": c.integers(FEATURES, count).tolist(),
        "nodes_missing_value_tracks_true": c.integers(2, count).tolist(),
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_splits": numpy_helper.from_array(c.integers(4, count, dtype=np.float32)),
        "nodes_trueleafs": [1] * count,
        "nodes_truenodeids": list(range(count)),
        "tree_roots": list(range(0, count, depth)),
    }
    # ONNX Runtime cuts a feature to an integer before it looks for it in a set.
    add_node(c, "TreeEnsemble", [rows(c, missing=True, step=1)], **options)


@maker
def linear_model(c: Case) -> None:
    count = c.pick(2, 3)
    options = {
        "coefficients": reals(c, count * FEATURES),
        "intercepts": reals(c, count),
        "post_transform": c.pick("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"),
    }
    if c.maybe():
        add_node(c, "LinearRegressor", [rows(c)], targets=count, **options)
    else:
        add_node(c, "LinearClassifier", [rows(c)], "label,y", classlabels_ints=[9, 4, 6][:count], **options)


@maker
def vector_machine(c: Case) -> None:
    counts = [c.pick(1, 4) for _ in range(c.pick(2, 3, 4))]
    vectors, contests = sum(counts), len(counts) * (len(counts) - 1) // 2
    options = {
        "kernel_params": [0.5, 0.3, 3.0],
        "kernel_type": c.pick("LINEAR", "POLY", "RBF", "SIGMOID"),
        "support_vectors": reals(c, vectors * FEATURES),
    }
    if c.maybe():
        options |= {"coefficients": reals(c, vectors), "one_class": c.pick(0, 1), "rho": reals(c, 1)}
        add_node(c, "SVMRegressor", [rows(c)], n_supports=vectors, **options)
        return
    if c.maybe():
        # An iteration more or less, where rounding decides that, moves a probability this far.
        c.tolerance = 3e-3
        options |= {"prob_a": reals(c, contests), "prob_b": reals(c, contests)}
    options |= {"coefficients": reals(c, (len(counts) - 1) * vectors), "rho": reals(c, contests)}
    classes = [9, 4, 6, 1][: len(counts)]
    add_node(c, "SVMClassifier", [rows(c)], "label,y", classlabels_ints=classes, vectors_per_class=counts, **options)


@maker
def features(c: Case) -> None:
    count = c.pick(1, FEATURES)
    choices: dict[str, dict[str, Any]] = {
        "ArrayFeatureExtractor": {},
        "Binarizer": {"threshold": 0.25},
        "FeatureVectorizer": {"inputdimensions": [c.pick(2, 4, 6)]},
        "Imputer": {"imputed_value_floats": reals(c, count), "replaced_value_float": c.pick(0.25, np.nan)},
        "LabelEncoder": {"keys_floats": [0.0, 0.5, np.nan], "values_int64s": [3, 4, 5]},
        "Normalizer": {"norm": c.pick("MAX", "L1", "L2")},
        "OneHotEncoder": {"cats_int64s": [1, 0]},
        "Scaler": {"offset": reals(c, count), "scale": reals(c, count)},
    }
    kind = c.pick(*choices)
    columns = [c.weight(np.array([3, 0, 3]))] if kind == "ArrayFeatureExtractor" else []
    add_node(c, kind, [rows(c, missing=kind in ("Imputer", "LabelEncoder")), *columns], **choices[kind])
