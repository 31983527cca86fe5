"""Compares `mlc run` with ONNX Runtime on single nodes of its own operators, with random options.

A node that fails is saved as a folder that `mlc test` takes.
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from graph import largest, onnxruntime
from onnx import TensorProto, helper, numpy_helper


class Case:
    """A model of one node under construction."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.dtype = self.random.choice([np.float32, np.float32, np.float16])
        self.graph = onnx.GraphProto(name="main")
        self.inputs: dict[str, np.ndarray] = {}
        # Which sizes of the inputs are open: none, those with a name, or all.
        self.open = self.random.choice(["none", "named", "named", "all"])

    def pick(self, *options: Any) -> Any:
        return self.random.choice(options)

    def maybe(self, chance: float = 0.4) -> bool:
        return self.random.random() < chance

    def floats(self, *shape: int) -> np.ndarray:
        return self.numbers.uniform(-1, 1, shape).astype(self.dtype)

    def integers(self, stop: int, *shape: int, dtype: Any = np.uint8) -> np.ndarray:
        return self.numbers.integers(stop, size=shape).astype(dtype)

    def input(self, array: np.ndarray, names: Sequence[str | None] = (), fixed: bool = False) -> str:
        name = f"x{len(self.inputs)}"
        dims: list[int | str | None] = list(array.shape)
        if not fixed and self.open == "all":
            dims = [None] * array.ndim
        elif not fixed and self.open == "named":
            dims[: len(names)] = [given or size for given, size in zip(names, dims, strict=False)]
        self.inputs[name] = array
        self.graph.input.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), dims))
        return name

    def weight(self, array: np.ndarray, element: int | None = None) -> str:
        name = f"w{len(self.graph.initializer)}"
        if element:
            array = array.astype(helper.tensor_dtype_to_np_dtype(element))
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def node(
        self, kind: str, inputs: list[str], outputs: str = "y", domain: str = "com.microsoft", **attributes: Any
    ) -> None:
        names = outputs.split(",")
        self.graph.node.append(helper.make_node(kind, inputs, names, domain=domain, **attributes))
        for name in filter(None, names):
            dtype = np.dtype(np.float32 if name in ("mean", "inverse") else self.dtype)
            self.graph.output.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None))

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=10)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def mat_mul_n_bits(c: Case) -> None:
    bits, block = c.pick(2, 4, 4, 8), c.pick(16, 32, 64, 128, 256)
    columns, depth = c.pick(1, 5, 32), c.pick(block, 3 * block, 2 * block + 7, 10)
    blocks = ceil_div(depth, block)
    rows = (-1,) if c.maybe() else (columns, -1)
    zero = c.pick("", "packed", "float" if bits < 8 else "packed")
    if zero == "packed":
        zero = c.weight(c.integers(256, columns, ceil_div(blocks * bits, 8)).reshape(rows))
    elif zero == "float":
        zero = c.weight(((c.floats(columns, blocks) + 1) * 2 ** (bits - 1)).reshape(rows))
    reorders = bits == 4 and depth % block == 0 and c.maybe()
    batch = c.pick([], [3], [2, 5])
    inputs = [
        c.input(c.floats(*batch, depth), ["B", "S"][: len(batch)]),
        c.weight(c.integers(256, columns, blocks, block * bits // 8)),
        c.weight((c.floats(columns, blocks) / 2**bits).reshape(rows)),
        zero,
        c.weight(c.integers(blocks, depth, dtype=np.int32)) if reorders else "",
        c.weight(c.floats(columns)) if c.maybe() else "",
    ]
    c.node("MatMulNBits", inputs, K=depth, N=columns, bits=bits, block_size=block)


def gather_block_quantized(c: Case) -> None:
    element = c.pick(TensorProto.UINT8, TensorProto.UINT8, TensorProto.UINT4, TensorProto.INT4)
    in_bytes, block = element == TensorProto.UINT8, c.pick(16, 32)
    bits = c.pick(2, 4, 4, 8) if in_bytes else 4
    shape = [c.pick(3, 20), *c.pick([], [3]), c.pick(16, 48, 72, 96 if in_bytes else 37)]
    axis, gathered = (len(shape) - 1, 0) if in_bytes else c.random.choices(range(len(shape)), k=2)
    blocks = [*shape[:axis], ceil_div(shape[axis], block), *shape[axis + 1 :]]

    def codes(sizes: list[int]) -> str:
        if in_bytes:
            return c.weight(c.integers(256, *sizes[:-1], ceil_div(sizes[-1] * bits, 8)))
        return c.weight(c.integers(16, *sizes, dtype=np.int8) - 8 * (element == TensorProto.INT4), element)

    indices = c.integers(2 * shape[gathered], *c.pick([], [4], [2, 3]), dtype=c.pick(np.int32, np.int64))
    inputs = [
        codes(shape),
        c.input(np.asarray(indices - shape[gathered]), ["B", "S"]),
        c.weight(c.floats(*blocks)),
        codes(blocks) if c.maybe() else "",
    ]
    c.node("GatherBlockQuantized", inputs, bits=bits, block_size=block, gather_axis=gathered, quantize_axis=axis)


def dequantize_linear(c: Case) -> None:
    element, block = c.pick(TensorProto.UINT4, TensorProto.INT4), c.pick(4, 16)
    shape, axis = [c.pick(9, 32), c.pick(15, 48)], c.pick(0, 1)
    blocks = [ceil_div(size, block) if i == axis else size for i, size in enumerate(shape)]

    def codes(sizes: list[int]) -> str:
        return c.weight(c.integers(16, *sizes, dtype=np.int8) - 8 * (element == TensorProto.INT4), element)

    inputs = [codes(shape), c.weight(c.floats(*blocks)), codes(blocks) if c.maybe() else ""]
    c.node("DequantizeLinear", inputs, domain="", axis=axis, block_size=block)


def norm(c: Case) -> None:
    shape = [*c.pick([2, 3], [1, 5], [4]), c.pick(7, 32)]
    names = ["B", "S"][3 - len(shape) :]
    x, epsilon = c.input(c.floats(*shape), names), c.pick(None, 0.1)
    kind = c.pick("SimplifiedLayerNormalization", "SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
    if kind == "SimplifiedLayerNormalization":
        axis = c.pick(-1, -2)
        c.node(kind, [x, c.weight(c.floats(*shape[axis:]))], c.pick("y", "y,inverse"), "", axis=axis, epsilon=epsilon)
        return
    skip = c.pick(shape, shape[-2:], [1, *shape[-2:]] if len(shape) == 3 else shape)
    inputs = [x, c.input(c.floats(*skip), names if skip == shape else []), c.weight(c.floats(shape[-1]))]
    inputs += [c.weight(c.floats(shape[-1])) if c.maybe() else "" for _ in range(1 + ("Simplified" not in kind))]
    c.node(kind, inputs, c.pick("y", "y,,,sum", "y,mean,inverse,sum"), epsilon=epsilon)


def rotary_embedding(c: Case) -> None:
    batch, heads, count, features = c.pick(1, 2), c.pick(1, 3), c.pick(1, 5), c.pick(8, 16)
    width = c.pick(0, 0, 4, features)
    merged, standard = c.maybe(), c.maybe()
    if merged:
        x = c.input(c.floats(batch, count, heads * features), ["B", "S"])
    else:
        x = c.input(c.floats(batch, heads, count, features), ["B", None, "S"])
    pairs = (width or features) // 2
    tables = [c.weight(c.floats(20, pairs)) for _ in range(2)]
    attributes = {"interleaved": c.pick(0, 1), "rotary_embedding_dim": width}
    if width or (standard and merged) or c.maybe():
        attributes["num_heads"] = heads
    if not standard:
        shape = c.pick([1], [batch, count])
        positions = c.input(c.integers(15, *shape, dtype=np.int64), ["B", "S"] if len(shape) == 2 else [])
        c.node("RotaryEmbedding", [x, positions, *tables], scale=c.pick(None, 2.0), **attributes)
    elif c.maybe():
        angles = [c.input(c.floats(batch, count, pairs), ["B", "S"]) for _ in range(2)]
        c.node("RotaryEmbedding", [x, *angles], domain="", **attributes)
    else:
        positions = c.input(c.integers(20, batch, count, dtype=np.int64), ["B", "S"])
        c.node("RotaryEmbedding", [x, *tables, positions], domain="", **attributes)


def multi_head_attention(c: Case) -> None:
    c.dtype = np.float32
    batch, heads, count, features = c.pick(1, 2), c.pick(1, 3), c.pick(1, 5), c.pick(4, 16)
    by_head, new = c.maybe(0.2), c.pick(count, count, 7)
    past = None if by_head else c.pick(None, 0, 3)
    total = new + (past or 0)
    widths = [features, features if by_head or past is not None else c.pick(features, 6)]
    length = "S" if new == count else "L"
    inputs = [c.input(c.floats(batch, count, heads * features), ["B", "S"])]
    for width in widths:
        if by_head:
            inputs.append(c.input(c.floats(batch, heads, new, width), ["B", None, length]))
        else:
            inputs.append(c.input(c.floats(batch, new, heads * width), ["B", length]))
    inputs.append(c.weight(c.floats(heads * (features + sum(widths)))) if c.maybe() else "")
    mask = c.pick(None, None, [batch], [3 * batch + 2], [batch, total], [batch, count, total])
    inputs.append(c.input(c.integers(total + 1 if len(mask) == 1 else 2, *mask, dtype=np.int32)) if mask else "")
    inputs.append(c.input(c.floats(c.pick(1, batch), c.pick(1, heads), count, total)) if c.maybe() else "")
    if past is not None:
        inputs += [c.input(c.floats(batch, heads, past, width), ["B", None, "P"]) for width in widths]
    causal = c.pick(0, 1)
    # ONNX Runtime shows a hidden score as the lowest finite number.
    outputs = "y" if by_head else c.pick("y,k,v" if past is not None else "y", "y,k,v" if causal else "y,k,v,scores")
    attributes = {"scale": c.pick(None, 0.7), "mask_filter_value": c.pick(None, -3.0), "unidirectional": causal}
    c.node("MultiHeadAttention", inputs, outputs, num_heads=heads, **attributes)


def group_query_attention(c: Case) -> None:
    groups, members, features = c.pick(1, 2), c.pick(1, 3), c.pick(16, 32)
    heads, count, before = groups * members, c.pick(1, 5), c.pick(0, 0, 4)
    # ONNX Runtime takes several tokens after the prompt only for one row.
    batch = 1 if before and count > 1 else c.pick(1, 3)
    total, spare = before + count, c.pick(0, 0, 0, count, 6)
    lasts = np.full(batch, total - 1, np.int32)
    padded = c.maybe()
    if padded:
        lasts[1:] = c.numbers.integers(count - 1 if before else 0, total, batch - 1)
    if c.maybe():
        inputs = [c.input(c.floats(batch, count, (heads + 2 * groups) * features), ["B", "S"]), "", ""]
    else:
        inputs = [c.input(c.floats(batch, count, n * features), ["B", "S"]) for n in (heads, groups, groups)]
    fixed = bool(spare or (padded and before))
    for _ in range(2):
        past = c.floats(batch, groups, before + spare, features)
        inputs.append(c.input(past, ["B", None, "P", "D"], fixed) if before or spare or count > 1 else "")
    inputs += [c.input(lasts, ["B"]), c.input(np.array(total, np.int32).reshape(c.pick([], [1])))]
    rotates, pairs = c.maybe(0.6), c.pick(8, features // 2)
    inputs += [c.weight(c.floats(20, pairs)) if rotates else "" for _ in range(2)]
    inputs.append(c.input(c.integers(15, batch, count, dtype=np.int64), ["B", "S"]) if rotates and c.maybe() else "")
    inputs.append(c.input(c.floats(c.pick(1, batch), c.pick(1, heads), count, total)) if c.maybe() else "")
    inputs.append(c.weight(c.floats(heads) * 3) if c.maybe(0.2) else "")
    causal = c.pick(1, 1, 1, 0)
    attributes = {
        "causal": causal,
        "do_rotary": int(rotates),
        "local_window_size": c.pick(-1, 1, 3) if causal else -1,
        "rotary_interleaved": c.pick(0, 1),
        "scale": c.pick(None, 0.0, 0.7),
        "smooth_softmax": c.pick(None, None, 0, 1),
        "softcap": c.pick(None, 0.0, 0.5),
    }
    c.node("GroupQueryAttention", inputs, "y,k,v", num_heads=heads, kv_num_heads=groups, **attributes)


MAKERS: list[Callable[[Case], None]] = [
    mat_mul_n_bits,
    gather_block_quantized,
    dequantize_linear,
    norm,
    rotary_embedding,
    multi_head_attention,
    group_query_attention,
]


def find_fault(case: Case, expected: list[np.ndarray], folder: Path, command: list[str]) -> str | None:
    data = folder / "test_data_set_0"
    data.mkdir()
    onnx.save(case.model(), folder / "model.onnx")
    names = [output.name for output in case.graph.output]
    for kind, values in (("input", case.inputs.items()), ("output", zip(names, expected, strict=True))):
        for index, (name, array) in enumerate(values):
            onnx.save_tensor(numpy_helper.from_array(array, name), data / f"{kind}_{index}.pb")
    arguments = [f"--input={name}=@{data}/input_{index}.pb" for index, name in enumerate(case.inputs)]
    arguments += [f"--output=@{folder}/{name}.npy" for name in names]
    done = subprocess.run(
        [*command, str(folder / "model.onnx"), *arguments], capture_output=True, text=True, check=False
    )
    if done.returncode:
        return f"exit status {done.returncode}: {done.stderr.strip()[:300]}"
    for name, want in zip(names, expected, strict=True):
        got = np.load(folder / f"{name}.npy")
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
        tolerance = (4e-3 if case.dtype == np.float16 else 2e-5) * max(largest(want), 1)
        # Beside MultiHeadAttention's -10000 for padding, a score keeps three decimals.
        if case.graph.node[0].op_type == "MultiHeadAttention" and case.graph.node[0].input[4]:
            tolerance = 2e-3
        if not np.allclose(got, want, rtol=0, atol=tolerance):
            return f"{name} is off by {abs(got - want).max()}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mlc")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--only", choices=[make.__name__ for make in MAKERS])
    parser.add_argument("--flag", action="append", default=[], help="for mlc, as in --flag=-O0")
    parser.add_argument("--save", type=Path, default=Path("fuzz_failures"))
    options = parser.parse_args()
    makers = [make for make in MAKERS if options.only in (None, make.__name__)]
    command = ["timeout", "100", options.mlc, "run", "--no-cache", *options.flag]
    outcomes: Counter[str] = Counter()
    for seed in range(options.first, options.first + options.count):
        case, make = Case(seed), makers[seed % len(makers)]
        make(case)
        try:
            expected = onnxruntime(case.model())(case.inputs)
        except Exception as error:  # noqa: BLE001
            print(f"seed {seed}, {make.__name__}: ONNX Runtime refuses it: {str(error)[-200:].strip()}")
            outcomes["refused"] += 1
            continue
        with tempfile.TemporaryDirectory() as scratch:
            fault = find_fault(case, expected, Path(scratch), command)
            outcomes["failed" if fault else "passed"] += 1
            if fault:
                folder = shutil.copytree(scratch, options.save / f"{make.__name__}_{seed}", dirs_exist_ok=True)
                print(f"seed {seed}, in {folder}: {fault}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    return int(outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
