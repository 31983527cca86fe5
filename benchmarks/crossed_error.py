"""Compares the errors of crossed and plain products against f64, on each layer of pretrained models.

usage: crossed_error.py MLC

Any host will do, since it emulates a Zen 5. The text is Python's help, and the picture is smooth noise.
"""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import onnx
import timm
import torch
import transformers

TEXT_MODELS = (
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilgpt2",
    "google-t5/t5-small",
)
LEAST_ROWS, MOST_ROWS = 16, 200
Layer = tuple[str, np.ndarray, np.ndarray]


def record_layers(title: str, model: torch.nn.Module, **inputs: torch.Tensor) -> list[Layer]:
    """The activation and the weight of each matrix product and 1x1 convolution."""
    layers: list[Layer] = []

    def recorder(name: str) -> Callable[..., None]:
        def record(module: Any, given: tuple[torch.Tensor, ...]) -> None:
            rows, weight = given[0], module.weight.detach()
            if isinstance(module, torch.nn.Conv2d):
                rows = rows.permute(0, 2, 3, 1)
            if not isinstance(module, transformers.Conv1D):
                weight = weight.flatten(1).T
            rows = rows.flatten(0, -2)[:MOST_ROWS]
            if len(rows) >= LEAST_ROWS:
                layers.append((f"{title} {name}", rows.numpy().copy(), weight.numpy()))

        return record

    for name, module in model.named_modules():
        is_pointwise = isinstance(module, torch.nn.Conv2d) and module.kernel_size == (1, 1)
        if is_pointwise or isinstance(module, (torch.nn.Linear, transformers.Conv1D)):
            module.register_forward_pre_hook(recorder(name))
    with torch.no_grad():
        model.eval()(**inputs)
    return layers


def find_layers() -> Iterator[Layer]:
    for name in TEXT_MODELS:
        tokenize = transformers.AutoTokenizer.from_pretrained(name)
        ids = tokenize(topics["calls"], truncation=True, max_length=128, return_tensors="pt").input_ids
        model = transformers.AutoModel.from_pretrained(name)
        yield from record_layers(name, model.encoder if model.config.is_encoder_decoder else model, input_ids=ids)
    torch.manual_seed(0)
    picture = torch.nn.functional.interpolate(torch.randn(1, 3, 20, 20), size=224, mode="bicubic")
    yield from record_layers("resnet50", timm.create_model("resnet50.a1_in1k", pretrained=True), x=picture)
    vit = transformers.AutoModel.from_pretrained("google/vit-base-patch16-224")
    yield from record_layers("vit", vit, pixel_values=picture)


def measure_errors(mlc: str, rows: np.ndarray, weight: np.ndarray, folder: Path) -> list[float]:
    """Without strict math, and with it."""
    (count, depth), columns = rows.shape, weight.shape[1]
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 18]>
        layer (float[{count},{depth}] x) => (float[{count},{columns}] y) {{ y = MatMul(x, w) }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, folder / "layer.onnx")
    np.save(folder / "x.npy", rows)
    exact, errors = rows.astype(np.float64) @ weight, []
    for flags in ([], ["--strict-math"]):
        command = [mlc, "run", "layer.onnx", "--input=x=@x.npy", "--output=@y.npy", "--target-cpu=emulate:znver5"]
        subprocess.run([*command, "--no-cache", *flags], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        errors.append(float(np.linalg.norm(np.load(folder / "y.npy") - exact)))
    return errors


def main() -> None:
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, rows, weight in find_layers():
            crossed, plain = measure_errors(str(Path(sys.argv[1]).absolute()), rows, weight, Path(folder))
            # Equal errors mean that the planner did not cross it.
            if crossed != plain:
                ratios[name] = crossed / plain
    print(f"{len(ratios)} crossed layers, with a median of {statistics.median(ratios.values()):.2f}. The worst:")
    for name in sorted(ratios, key=ratios.__getitem__, reverse=True)[:5]:
        print(f"{ratios[name]:.2f} {name}")


if __name__ == "__main__":
    main()
