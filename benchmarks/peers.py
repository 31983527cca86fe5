"""Times one peer on one workload and prints JSON. usage: peers.py PEER WORKLOAD THREADS SECONDS

Each peer gets its best case: static shapes where it can use them, its tuned flags, and results
left in its own buffers. The cost of calling it from Python is measured and taken off.
"""

import ctypes
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from workload import LAB, Workload

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
BIN = Path(sys.executable).parent
Arrays = dict[str, Any]
Call = Callable[[], Any]
"""One inference, or one pass over a stream. It returns the results."""


def onnx_of(workload: Workload) -> Path:
    return workload.path(workload.onnx_twin or workload.model)


def streaming(workload: Workload, inputs: Arrays, names: list[str], step: Callable[[Arrays], Any]) -> Call:
    def call() -> list[Any]:
        feed, firsts = dict(inputs), []
        for index in range(workload.steps):
            feed.update({name: inputs[name][index] for name in workload.streamed})
            results = step(feed)
            feed.update({into: results[names.index(out)] for out, into in workload.state.items()})
            firsts.append(results[0])
        return [firsts]

    return call


def one_step(workload: Workload, inputs: Arrays) -> Arrays:
    return {name: value[0] if name in workload.streamed else value for name, value in inputs.items()}


def onnxruntime(workload: Workload, inputs: Arrays, threads: int, model: Path) -> Call:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(model, options)
    names = [output.name for output in session.get_outputs()]
    if workload.steps > 1:
        return streaming(workload, inputs, names, partial(session.run, names))
    return lambda: session.run(names, inputs)


def onnxruntime_fused(workload: Workload, inputs: Arrays, threads: int, model: Path) -> Call:
    """After ONNX Runtime's offline transformer optimiser."""
    fused = workload.path("onnxruntime_fused.onnx")
    if model == onnx_of(workload):
        if not fused.exists():
            from onnxruntime.transformers.optimizer import optimize_model

            kind = "bert" if "input_ids" in inputs else "vit"
            optimize_model(str(model), kind, opt_level=1).save_model_to_file(str(fused))
        model = fused
    return onnxruntime(workload, inputs, threads, model)


def onnxruntime_int8(workload: Workload, inputs: Arrays, threads: int, model: Path) -> Call:
    """After ONNX Runtime's dynamic quantiser, which needs no calibration data."""
    narrow = workload.path("onnxruntime_int8.onnx")
    if model == onnx_of(workload):
        if not narrow.exists():
            import onnx
            from onnxruntime.quantization import quantize_dynamic

            graph = onnx.load(model)
            del graph.graph.value_info[:]
            quantize_dynamic(graph, narrow, op_types_to_quantize=["MatMul"], per_channel=True)
        model = narrow
    return onnxruntime(workload, inputs, threads, model)


def with_scalars_bound(workload: Workload, model: Path, scalars: Arrays, arrays: Arrays) -> bytes:
    """OpenVINO cannot read branches of unequal rank, so ONNX Runtime first removes those not taken."""
    import onnx
    import onnxruntime as ort

    graph = onnx.load(model)
    for given in [given for given in graph.graph.input if given.name in scalars]:
        graph.graph.input.remove(given)
        graph.graph.initializer.append(onnx.numpy_helper.from_array(scalars[given.name], given.name))
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(workload.path("bound.onnx"))
    ort.InferenceSession(graph.SerializeToString(), options)
    graph = onnx.load(options.optimized_model_filepath)
    for given in graph.graph.input:
        for dim, size in zip(given.type.tensor_type.shape.dim, arrays[given.name].shape, strict=True):
            dim.dim_value = size
    return bytes(graph.SerializeToString())


def openvino(workload: Workload, inputs: Arrays, threads: int, model: Path, precision: str = "f32") -> Call:
    import openvino as ov

    core = ov.Core()
    scalars = {name: value for name, value in inputs.items() if value.ndim == 0}
    inputs = {name: value for name, value in inputs.items() if name not in scalars}
    source = with_scalars_bound(workload, model, scalars, one_step(workload, inputs)) if scalars else model
    graph = core.read_model(source)
    graph.reshape({name: value.shape for name, value in one_step(workload, inputs).items()})
    config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": precision}
    compiled = core.compile_model(graph, "CPU", config)
    request = compiled.create_infer_request()
    if workload.steps > 1:
        names = [output.any_name for output in compiled.outputs]
        return streaming(workload, inputs, names, request.infer)
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)


def iree(workload: Workload, inputs: Arrays, threads: int, model: Path) -> Call:
    """Its flags are the fastest set found; without channels-last, ResNet-18 takes four times as long."""
    import iree.runtime as rt
    import onnx
    from onnx.tools.update_model_dims import update_inputs_outputs_dims

    compiled = model.with_name("iree.vmfb")
    if not compiled.exists():
        graph, pinned = onnx.load(model), compiled.with_suffix(".onnx")
        shapes = {name: list(value.shape) for name, value in one_step(workload, inputs).items()}
        free = {out.name: [-1] * len(out.type.tensor_type.shape.dim) for out in graph.graph.output}
        onnx.save(update_inputs_outputs_dims(graph, shapes, free), pinned)
        source = compiled.with_suffix(".mlir")
        upgrade = ["--opset-version=17"] if graph.opset_import[0].version < 17 else []
        subprocess.run([BIN / "iree-import-onnx", pinned, *upgrade, "-o", source], check=True)
        flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
        flags += ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3", "--iree-opt-data-tiling"]
        flags += ["--iree-preprocessing-pass-pipeline=builtin.module(iree-preprocessing-convert-conv-to-channels-last)"]
        flags += ["--iree-llvmcpu-stack-allocation-limit=131072"]
        subprocess.run([BIN / "iree-compile", source, *flags, "-o", compiled], check=True)
        source.unlink()
        pinned.unlink()
    rt.flags.parse_flags(f"--task_topology_group_count={threads}")
    config = rt.Config("local-task")
    module = rt.VmModule.mmap(config.vm_instance, str(compiled))
    entry = rt.load_vm_module(module, config)[next(n for n in module.function_names if "$" not in n)]

    def step(feed: Arrays) -> list[Any]:
        results = entry(*feed.values())
        return [result.to_host() for result in (results if isinstance(results, tuple) else [results])]

    if workload.steps > 1:
        return streaming(workload, inputs, [out.name for out in onnx.load(model).graph.output], step)
    return partial(step, {name: rt.asdevicearray(config.device, value) for name, value in inputs.items()})


def sparse_model(inputs: Arrays, product: Callable[[Any], Any], dense: Callable[[Any], Any] = np.asarray) -> Call:
    """The three models in models/, given a way to multiply by their sparse matrix."""
    x, *weights = (dense(value) for name, value in inputs.items() if name != "a")
    if not weights:
        return lambda: [product(x)]
    return lambda: [product((product(x) @ weights[0]).clip(min=0) @ weights[1])]


def scipy(workload: Workload, inputs: Arrays, threads: int, model: Path) -> Call:
    return sparse_model(inputs, inputs["a"].dot)


def pytorch(workload: Workload, inputs: Arrays, threads: int, model: Path) -> Call:
    """The reducing kernel is the one that PyTorch Geometric uses."""
    import torch

    a = inputs["a"]
    matrix = torch.sparse_csr_tensor(a.indptr, a.indices, a.data, a.shape)
    return sparse_model(
        inputs, lambda x: matrix @ x if x.ndim == 1 else torch.sparse.mm(matrix, x, "sum"), torch.from_numpy
    )


def mkl(workload: Workload, inputs: Arrays, threads: int, model: Path) -> Call:
    """Intel MKL's inspector-executor routines, after the inspector has run."""

    class Descriptor(ctypes.Structure):
        _fields_ = [(name, ctypes.c_int) for name in ("type", "mode", "diag")]

    library = ctypes.CDLL(str(next((BIN.parent / "lib").glob("libmkl_rt.so*"))))
    a, handle, general, plain, row_major = inputs["a"], ctypes.c_void_p(), Descriptor(20, 0, 0), 10, 101
    letter, real = ("s", ctypes.c_float) if a.dtype == np.float32 else ("d", ctypes.c_double)

    def run(name: str, *args: Any) -> None:
        plain_args = [ctypes.c_void_p(arg.ctypes.data) if isinstance(arg, np.ndarray) else arg for arg in args]
        if status := getattr(library, f"mkl_sparse_{name}")(*plain_args):
            raise RuntimeError(f"mkl_sparse_{name} returned {status}")

    run(f"{letter}_create_csr", ctypes.byref(handle), 0, *a.shape, a.indptr[:-1], a.indptr[1:], a.indices, a.data)
    if inputs["x"].ndim == 1:
        run("set_mv_hint", handle, plain, general, 10_000)
    else:
        run("set_mm_hint", handle, plain, general, row_major, inputs["x"].shape[1], 10_000)
    run("optimize", handle)
    results: dict[tuple[int, ...], np.ndarray] = {}

    def product(x: np.ndarray) -> np.ndarray:
        y = results.setdefault(x.shape, np.empty_like(x))
        if x.ndim == 1:
            run(f"{letter}_mv", plain, real(1), handle, general, x, real(0), y)
        else:
            width = x.shape[1]
            run(f"{letter}_mm", plain, real(1), handle, general, row_major, x, width, width, real(0), y, width)
        return y

    return sparse_model(inputs, product)


PEERS: dict[str, Callable[..., Call]] = {
    "onnxruntime": onnxruntime,
    "onnxruntime_fused": onnxruntime_fused,
    "onnxruntime_int8": onnxruntime_int8,
    "openvino": openvino,
    "openvino_bf16": partial(openvino, precision="bf16"),
    "iree": iree,
    "scipy": scipy,
    "pytorch": pytorch,
    "mkl": mkl,
}


def median_ms(call: Call, seconds: float) -> float:
    def sample(span: float) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + span
        while (start := time.perf_counter()) < end or len(times) < 2:
            call()
            times.append(time.perf_counter() - start)
        return times

    sample(seconds / 4)
    return 1e3 * statistics.median(sample(seconds))


def binding_ms(peer: str, threads: int) -> float:
    """What a call costs on a model that does nothing."""
    import onnx

    idle = LAB / "idle.onnx"
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), idle)
    call = PEERS[peer](Workload("", "", {}, 1), {"x": np.ones(1, np.float32)}, threads, idle)
    return median_ms(call, 0.05)


def load_input(workload: Workload, file: str) -> Any:
    if not file.endswith(".mtx"):
        return np.load(workload.path(file))
    from scipy.io import mmread

    return mmread(workload.path(file)).tocsr().astype(np.load(workload.path("x.npy"), "r").dtype)


def main(peer: str, name: str, threads: int, seconds: float) -> None:
    workload = Workload.load(name)
    inputs = {key: load_input(workload, file) for key, file in workload.inputs.items()}
    start = time.perf_counter()
    call = PEERS[peer](workload, inputs, threads, onnx_of(workload))
    first = call()
    results = [np.array(first[index]) for index in range(workload.results)]
    report = {"first_result_ms": 1e3 * (time.perf_counter() - start), "error": workload.error_of(results)}
    report["cosine"] = workload.cosine_of(results)
    report["median_ms"] = median_ms(call, seconds) / workload.steps
    if peer.startswith(("onnxruntime", "openvino")):
        report["median_ms"] -= binding_ms(peer, threads)
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
