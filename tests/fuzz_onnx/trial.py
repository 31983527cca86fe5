"""Runs mlc on one model, from a folder that `mlc test` also takes."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

Arrays = dict[str, np.ndarray]


def try_model(
    command: list[str],
    folder: Path,
    model: onnx.ModelProto,
    inputs: Arrays,
    expected: Arrays,
    judge: Callable[[str, np.ndarray], str | None],
) -> str | None:
    """The first fault. `judge` gets the name and the value of each result whose shape and type are right."""
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for kind, arrays in (("input", inputs), ("output", expected)):
        for index, (name, array) in enumerate(arrays.items()):
            onnx.save_tensor(numpy_helper.from_array(array, name), data / f"{kind}_{index}.pb")
    arguments = [f"--input={name}=@{data}/input_{index}.pb" for index, name in enumerate(inputs)]
    arguments += [f"--output=@{folder}/{name}.npy" for name in expected]
    done = subprocess.run(
        ["timeout", "100", *command, str(folder / "model.onnx"), *arguments],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        return f"exit status {done.returncode}: {done.stderr.strip()[:300]}"
    for name, want in expected.items():
        got = np.load(folder / f"{name}.npy")
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
        if fault := judge(name, got):
            return f"{name} {fault}"
    return None
