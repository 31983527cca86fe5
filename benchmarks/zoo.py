"""Builds workloads under $MLC_LAB/zoo. usage: zoo.py [NAME...] (all by default; built ones are kept)"""

import shutil
import sys
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import scipy.io
import scipy.sparse
import skimage.data
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from workload import Workload, folder_of

HERE = Path(__file__).resolve().parent
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = (
    "A compiler sees a whole model at once. It knows the shape of every weight, which results "
    "are read only once, and how much cache the processor has. A library learns these things "
    "one call at a time, after the chance to use them has gone. "
)
Tensors = dict[str, torch.Tensor]


class FirstResult(torch.nn.Module):
    """Gives a transformers model positional inputs and one tensor result."""

    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *values: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, values, strict=True)))[0]


class Decoder(torch.nn.Module):
    """One decoding step with its cache as plain tensors, the signature that Optimum exports."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ids, mask, positions, *past = values
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        out = self.model(input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return out.logits, *[t for layer in out.past_key_values.layers for t in (layer.keys, layer.values)]


def photos(count: int = 1, size: int = 224) -> Tensors:
    tv = torchvision.transforms
    prepare = tv.Compose([tv.ToTensor(), tv.Resize(size * 8 // 7), tv.CenterCrop(size)])
    normalize = tv.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    sources = [skimage.data.chelsea, skimage.data.coffee, skimage.data.astronaut, skimage.data.rocket]
    return {"pixel_values": torch.stack([normalize(prepare(sources[i % 4]())) for i in range(count)])}


def sentences(repo: str, batch: int, length: int) -> Tensors:
    """Every row but the first is padded, so the mask matters."""
    texts = [(TEXT * 12)[: 5 * length * (2 * batch - row) // (2 * batch) + 40] for row in range(batch)]
    tokenizer = transformers.AutoTokenizer.from_pretrained(repo)
    got = tokenizer(texts, padding="max_length", truncation=True, max_length=length, return_tensors="pt")
    return {key: got[key] for key in ("input_ids", "attention_mask", "token_type_ids") if key in got}


def speech() -> np.ndarray:
    """Ten seconds of a voice-like hum that comes and goes. The time a step takes does not depend on it."""
    time = np.arange(160_000) / 16_000
    hum = sum(np.sin(2 * np.pi * 140 * harmonic * time) / harmonic for harmonic in range(1, 12))
    noise = np.random.default_rng(0).standard_normal(time.size)
    return (0.1 * hum * np.maximum(np.sin(5 * time), 0) + 0.003 * noise).astype(np.float32)


def seeded(make: Callable[[], torch.nn.Module], size: int = 224) -> torch.nn.Module:
    """An architecture with random weights, and batch statistics from real photos."""
    torch.manual_seed(0)
    model = make().train()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    model(photos(4, size)["pixel_values"])
    return model


def pruned(model: torch.nn.Module, zeros: float) -> torch.nn.Module:
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            size = layer.weight.abs()
            layer.weight[size <= size.flatten().kthvalue(int(zeros * size.numel())).values] = 0
    return model


def hub(repo: str, inputs: Tensors, kind: Any = transformers.AutoModel) -> torch.nn.Module:
    return FirstResult(kind.from_pretrained(repo, dtype=torch.float32), list(inputs))


def finish(name: str, model: str, inputs: dict[str, Any], results: list[Any], **more: Any) -> None:
    files = {key: key + (".mtx" if scipy.sparse.issparse(value) else ".npy") for key, value in inputs.items()}
    workload = Workload(name, model, files, len(results), **more)
    for key, value in inputs.items():
        write: Any = scipy.io.mmwrite if scipy.sparse.issparse(value) else np.save
        write(workload.path(files[key]), value)
    for index, result in enumerate(results):
        np.save(workload.path(f"expected.{index}.npy"), result)
    workload.save()


def exported(name: str, model: torch.nn.Module, inputs: Tensors, mlir: bool = False, **more: Any) -> None:
    """Exports with PyTorch's default ONNX exporter and, on request, with torch-mlir as well."""
    values = tuple(inputs.values())
    result = model.eval()(*values)
    results = [result[0] if isinstance(result, tuple) else result]
    path = folder_of(name) / "model.onnx"
    torch.onnx.export(model, values, path, input_names=list(inputs), verbose=False)
    if not mlir:
        return finish(name, "model.onnx", inputs, results, **more)
    from torch_mlir import fx

    for layer in model.modules():
        layer._non_persistent_buffers_set.clear()  # torch-mlir finds only buffers in the state dict
    module = fx.export_and_import(model, *values, output_type="linalg-on-tensors")
    path.with_suffix(".mlir").write_text(str(module))
    return finish(name, "model.mlir", inputs, results, onnx_twin="model.onnx", **more)


def encoder(name: str, repo: str, inputs: Tensors, mlir: bool = False) -> None:
    exported(name, hub(repo, inputs), inputs, mlir)


def published_minilm(name: str, file: str, batch: int, length: int, tolerance: float = 2e-4) -> None:
    path = shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), folder_of(name) / "model.onnx")
    inputs = {key: value.numpy() for key, value in sentences(MINILM, batch, length).items()}
    finish(name, "model.onnx", inputs, onnxruntime.InferenceSession(path).run(None, inputs), tolerance=tolerance)


def silero(name: str) -> None:
    source = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    session = onnxruntime.InferenceSession(shutil.copy(str(source), folder_of(name) / "model.onnx"))
    # Each frame is 512 new samples after 64 of context.
    frames = np.lib.stride_tricks.sliding_window_view(speech(), 576)[::512, None].copy()
    inputs = {"input": frames, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}
    feed, heard = dict(inputs), []
    for frame in frames:
        chance, feed["state"] = session.run(None, feed | {"input": frame})
        heard.append(chance)
    stream = {"state": {"stateN": "state"}, "steps": len(frames), "streamed": ["input"]}
    finish(name, "model.onnx", inputs, [np.stack(heard)], **stream)


def recurrent(name: str, kind: Any, **options: Any) -> None:
    torch.manual_seed(0)
    exported(name, kind(80, **options), {"features": torch.randn(100, 1, 80)})


def decoder(name: str, repo: str, prompt_length: int = 128, new_tokens: int = 64) -> None:
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(repo, dtype=torch.float32).eval()
    prompt = transformers.AutoTokenizer.from_pretrained(repo)(TEXT * 4, return_tensors="pt").input_ids
    prompt = prompt[:, :prompt_length]
    cache = model(prompt[:, :5].repeat(2, 1), use_cache=True).past_key_values
    past = [t for layer in cache.layers for t in (layer.keys, layer.values)]
    parts = [f"{layer}.{part}" for layer in range(len(cache.layers)) for part in ("key", "value")]
    values = (prompt[:, 5:8].repeat(2, 1), torch.ones(2, 8, dtype=torch.int64), torch.arange(5, 8).repeat(2, 1), *past)
    new, total, old = {0: "batch", 1: "sequence"}, {0: "batch", 1: "total"}, {0: "batch", 2: "past"}
    torch.onnx.export(
        Decoder(model).eval(),
        values,
        folder_of(name) / "model.onnx",
        input_names=["input_ids", "attention_mask", "position_ids", *[f"past_key_values.{p}" for p in parts]],
        output_names=["logits", *[f"present.{p}" for p in parts]],
        dynamic_shapes=((new, total, new, *[old] * len(past)),),
        verbose=False,
    )
    tokens = prompt
    for _ in range(new_tokens):
        tokens = torch.cat([tokens, model(tokens).logits[:, -1:].argmax(-1)], dim=1)
    for file in ("tokenizer.json", "tokenizer_config.json", "config.json"):
        shutil.copy(hf_hub_download(repo, file), folder_of(name))
    finish(name, "model.onnx", {"prompt": prompt[0]}, [tokens[0, prompt_length:]])


def citation_graph(nodes: int = 169_343, edges: int = 1_166_243) -> Any:
    """A random graph of ogbn-arxiv's size with heavy-tailed degrees, normalised for a GCN."""
    rng = np.random.default_rng(0)
    weight = rng.pareto(1.8, nodes) + 1
    ends = rng.integers(nodes, size=edges), rng.choice(nodes, edges, p=weight / weight.sum())
    links = scipy.sparse.csr_array((np.ones(edges), ends), shape=(nodes, nodes))
    links = (links + links.T + scipy.sparse.eye_array(nodes)).sign()
    scale = scipy.sparse.diags_array(links.sum(axis=1) ** -0.5)
    return (scale @ links @ scale).astype(np.float32).tocsr()


def sparse(name: str) -> None:
    shutil.copy(HERE / f"models/{name}.mlir", folder_of(name) / "model.mlir")
    rng = np.random.default_rng(0)
    if name == "spmv":
        line = scipy.sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(64, 64))
        a = scipy.sparse.kron(scipy.sparse.kron(line, line, "csr"), line, "csr")
        a.data, x = rng.standard_normal(a.nnz), rng.standard_normal(a.shape[1])
        return finish(name, "model.mlir", {"a": a, "x": x}, [a @ x])
    a = citation_graph()
    x, w1, w2 = (rng.standard_normal(s, np.float32) for s in [(a.shape[1], 128), (128, 256), (256, 40)])
    if name == "spmm":
        return finish(name, "model.mlir", {"a": a, "x": x}, [a @ x])
    return finish(name, "model.mlir", {"a": a, "x": x, "w1": w1, "w2": w2}, [a @ (np.maximum(a @ x @ w1, 0) @ w2)])


def bert(name: str, zeros: float = 0) -> None:
    inputs = sentences("google-bert/bert-base-uncased", 1, 128)
    model = hub("google-bert/bert-base-uncased", inputs)
    exported(name, pruned(model, zeros) if zeros else model, inputs, tolerance=1e-3 if zeros else 2e-4)


ZOO: dict[str, Callable[[str], None]] = {
    "resnet18": lambda n: exported(n, timm.create_model("resnet18.a1_in1k", pretrained=True), photos()),
    "resnet18_mlir": lambda n: exported(n, timm.create_model("resnet18.a1_in1k", pretrained=True), photos(), True),
    "resnet50": lambda n: exported(n, timm.create_model("resnet50.a1_in1k", pretrained=True), photos()),
    "mobilenetv2": lambda n: exported(n, seeded(torchvision.models.mobilenet_v2), photos()),
    "minilm": lambda n: published_minilm(n, "model.onnx", 1, 128),
    "minilm_short": lambda n: published_minilm(n, "model.onnx", 1, 16),
    "minilm_batch": lambda n: published_minilm(n, "model.onnx", 8, 100),
    "minilm_mlir": lambda n: encoder(n, MINILM, sentences(MINILM, 1, 128), True),
    "minilm_quantized": lambda n: published_minilm(n, "model_quantized.onnx", 1, 128, 0.1),
    "bert": bert,
    "bert_pruned": lambda n: bert(n, 0.9),
    "vit": lambda n: exported(
        n, hub("google/vit-base-patch16-224", photos(), transformers.AutoModelForImageClassification), photos()
    ),
    "lstm": lambda n: recurrent(n, torch.nn.LSTM, hidden_size=256, num_layers=2),
    "silero": silero,
    "spmv": sparse,
    "spmm": sparse,
    "gcn": sparse,
    "smollm2": lambda n: decoder(n, SMOLLM),
    "smollm2_360m": lambda n: decoder(n, SMOLLM.replace("135M", "360M")),
}


def build(zoo: dict[str, Callable[[str], None]], names: list[str]) -> None:
    for name in names or zoo:
        if not (folder_of(name) / "workload.json").exists():
            folder_of(name).mkdir(parents=True, exist_ok=True)
            with torch.no_grad():
                zoo[name](name)
        print(folder_of(name))


if __name__ == "__main__":
    build(ZOO, sys.argv[1:])
