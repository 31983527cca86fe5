"""Measures every figure of docs/performance.md, and rewrites that page's tables and its chart.

Each table stands under a comment that names it. A round passes over all the workloads, so that a busy minute on a
shared machine spoils at most one round of each.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import chart
import compare
import compare_decode
import more_models
import operators
import zoo
from workload import Workload

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"
THREADS, ROUNDS, SECONDS = 2, 5, 0.3
MAIN = ["resnet18", "resnet18_mlir", "resnet50", "mobilenetv2", "minilm", "minilm_mlir", "minilm_short"]
MAIN += ["minilm_batch", "bert", "vit", "whisper_encoder", "lstm", "silero"]
FURTHER = ["efficientnet", "convnext", "shufflenet", "swin", "googlenet_mlir", "ssdlite", "lraspp", "segformer"]
FURTHER += ["gpt2", "distilbert_mlir", "whisper", "wav2vec2"]
SPARSE = ["spmv", "spmm", "gcn", "bert_pruned", "minilm_quantized"]
NARROW = ["resnet50", "minilm", "bert"]
STARTED = ["resnet18", "resnet50", "mobilenetv2", "minilm", "bert"]
DECODED = [("f32", 128), ("bf16", 128), ("int8", 128), ("int8", 2048), ("int4", 128)]
PEERS = {
    "onnxruntime": "ONNX Runtime",
    "onnxruntime_fused": "ONNX Runtime, fused",
    "onnxruntime_int8": "ONNX Runtime, int8",
    "openvino": "OpenVINO",
    "openvino_bf16": "OpenVINO, bf16",
    "mkl": "MKL",
    "pytorch": "PyTorch",
    "scipy": "SciPy",
}


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}"


def describe_cpu() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    tuning = subprocess.run(["llc-22", "--version"], capture_output=True, text=True, check=True).stdout
    return f"It had {THREADS} threads on an {fields['model name']} (`{tuning.split('Host CPU:')[1].split()[0]}`)."


class Report:
    """Making a table measures one more round of it, and shows the best so far."""

    def __init__(self, mlc: str) -> None:
        self.mlc = mlc
        self.times: dict[tuple[str, str], compare.Times] = {}
        self.rates: dict[tuple[str, int], dict[str, compare_decode.Rates]] = {}
        self.runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in STARTED}

    def settings(self, precision: str = "f32", peers: str | None = None) -> argparse.Namespace:
        return argparse.Namespace(
            mlc=self.mlc, flags=[], peers=peers, precision=precision, threads=THREADS, rounds=1, seconds=SECONDS
        )

    def time(self, name: str, precision: str = "f32", peers: str | None = None) -> compare.Times:
        with tempfile.TemporaryDirectory() as scratch:
            earlier = self.times.get((name, precision))
            times = compare.measure(Workload.load(name), self.settings(precision, peers), Path(scratch), earlier)
        self.times[name, precision] = times
        print(times.describe(f"{name} {precision}"), flush=True)
        return times

    def cells(self, name: str, precision: str = "f32") -> list[str]:
        times = self.time(name, precision)
        peer = min(times.peers, key=times.peers.__getitem__)
        return [PEERS[peer], figure(times.peers[peer]), figure(times.own or 0), f"{times.ratio():.2f}"]

    def beside_peers(self, names: list[str]) -> str:
        return table(["workload", "fastest peer", "its time", "mlc", "ratio"], [[n, *self.cells(n)] for n in names])

    def narrow(self) -> str:
        rows = [[name, f"`{kind}`", *self.cells(name, kind)] for kind in ("bf16", "int8") for name in NARROW]
        return table(["workload", "precision", "fastest peer", "its time", "mlc", "ratio"], rows)

    def ratios(self, names: list[str], peers: str | None = None) -> str:
        ratios = {name: self.time(name, peers=peers).ratio() or 0 for name in names}
        ratios["**geometric mean**"] = statistics.geometric_mean(ratios.values())
        cells = [cell for name, ratio in ratios.items() for cell in (name, f"{ratio:.2f}")]
        cells += [""] * (-len(cells) % 6)
        return table(["workload", "ratio"] * 3, [cells[first : first + 6] for first in range(0, len(cells), 6)])

    def decoding(self) -> str:
        rows = []
        for precision, tokens in DECODED:
            earlier = self.rates.get((precision, tokens))
            rates = compare_decode.measure(Workload.load("smollm2"), self.mlc, precision, tokens, THREADS, 1, earlier)
            self.rates[precision, tokens] = dict(rates)
            own = rates.pop("mlc")
            row = [f"`{precision}`", f"{tokens:,}"]
            for part in (0, 1):
                best = max(peer[part] for peer in rates.values())
                row += [figure(best), figure(own[part]), f"{own[part] / best:.2f}"]
            print(*row, flush=True)
            rows.append(row)
        return table(["precision", "tokens", "prompt: peer", "mlc", "ratio", "decoding: peer", "mlc", "ratio"], rows)

    def run_once(self, name: str, cache: str) -> tuple[float, float]:
        """The seconds and the peak megabytes of a whole `mlc run`."""
        workload = Workload.load(name)
        inputs = {key: workload.path(file) for key, file in workload.inputs.items()}
        command = [self.mlc, "run", *compare.mlc_flags(workload, self.settings(), inputs)]
        # A child of this process would count this one's memory as its own peak.
        measured = ["/usr/bin/time", "--format=%M", *command]
        start = time.perf_counter()
        done = subprocess.run(measured, env=os.environ | {"XDG_CACHE_HOME": cache}, capture_output=True, check=True)
        return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024

    def starts(self) -> str:
        for name, runs in self.runs.items():
            with tempfile.TemporaryDirectory() as cache:
                runs.append((*self.run_once(name, cache), self.run_once(name, cache)[0]))
        cold, peak, cached = ([min(run[part] for run in runs) for runs in self.runs.values()] for part in range(3))
        rows = [
            ["seconds with an empty cache", *(f"{seconds:.2f}" for seconds in cold)],
            ["its peak memory, MB", *map(figure, peak)],
            ["seconds from the cache", *(f"{seconds:.2f}" for seconds in cached)],
        ]
        return table(["", *STARTED], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlc", type=os.path.abspath, required=True)
    report = Report(parser.parse_args().mlc)
    zoo.build(zoo.ZOO | more_models.MORE, [*MAIN, *FURTHER, *SPARSE, "smollm2"])
    zoo.build(operators.OPERATORS, [])
    parts: dict[str, Callable[[], str]] = {
        "cpu": describe_cpu,
        "starts": report.starts,
        "main": lambda: report.beside_peers(MAIN),
        "further": lambda: report.ratios(FURTHER),
        "sparse": lambda: report.beside_peers(SPARSE),
        "narrow": report.narrow,
        "operators": lambda: report.ratios(list(operators.OPERATORS), "onnxruntime"),
        "decoding": report.decoding,
    }
    for _ in range(ROUNDS):
        tables = {name: measure() for name, measure in parts.items()}
    for name, text in tables.items():
        marked = f"<!-- {name} -->\n{text}\n"
        PAGE.write_text(re.sub(rf"<!-- {name} -->\n(?:.+\n)*", marked, PAGE.read_text()))
    chart.main()


if __name__ == "__main__":
    main()
