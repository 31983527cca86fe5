"""Times a call from Python of a model that does next to nothing, which is what the package itself costs.

Run it with a Python that has the wheel. It adds PyTorch's tensors and ONNX Runtime if those are installed.
"""

import importlib.util
import os
import timeit
from typing import Any

import mlc
import numpy as np

CALLS = 20_000


def write_model(shape: str, inputs: int) -> str:
    names = [f"x{index}" for index in range(inputs)]
    arguments = ", ".join(f"float[{shape}] {name}" for name in names)
    graph = f"main ({arguments}) => (float[{shape}] y) {{ y = Sum({', '.join(names)}) }}"
    return f'<ir_version: 8, opset_import: ["" : 18]> {graph}'


def report(label: str, session: Any, value: Any) -> None:
    feed = {each.name: value for each in session.get_inputs()}
    seconds = min(timeit.repeat(lambda: session.run(None, feed), number=CALLS, repeat=15))
    print(f"{1e6 * seconds / CALLS:5.2f} us  {label}")


def main() -> None:
    row = np.ones((1, 8), np.float32)
    fixed = write_model("1,8", 1)
    report("one input, fixed sizes", mlc.InferenceSession(fixed.encode()), row)
    report("one input, an open size", mlc.InferenceSession(write_model("N,8", 1).encode()), row)
    report("four inputs, an open size", mlc.InferenceSession(write_model("N,8", 4).encode()), row)
    stateful = write_model("1,8", 2).replace("y) {", "y, float[1,8] next) { next = Neg(x1)")
    report("one input, with state", mlc.InferenceSession(stateful.encode(), state={"next": "x1"}), row)
    if importlib.util.find_spec("torch"):
        import torch

        report("one input from PyTorch, fixed sizes", mlc.InferenceSession(fixed.encode()), torch.ones(1, 8))
    if importlib.util.find_spec("onnxruntime") and importlib.util.find_spec("onnx"):
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnx.parser
        import onnxruntime

        peer = onnxruntime.InferenceSession(onnx.parser.parse_model(fixed).SerializeToString())
        report("ONNX Runtime: one input, fixed sizes", peer, row)


if __name__ == "__main__":
    main()
