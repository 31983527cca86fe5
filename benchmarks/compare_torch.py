"""Checks torch.compile's results with mlc and with Inductor, then times them beside eager PyTorch.

Each engine runs in a process of its own, which is stopped while another is timed, so that its threads
cannot spin. Rounds are interleaved, and each time is the best round's median. The ratio is the fastest
peer's time over mlc's, so above 1 mlc is ahead. mlc's wheel must be installed.
"""

import argparse
import multiprocessing
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from compare import Failure
from peers import median_ms

TOLERANCE = 2e-4
WORKLOADS = ("resnet50", "bert")
# Inductor's freezing folds and packs the weights, and its C++ wrapper takes Python out from between the kernels.
INDUCTOR = {"freezing": True, "cpp_wrapper": True}
ENGINES: dict[str, dict[str, Any] | None] = {
    "eager": None,
    "inductor": {"options": INDUCTOR},
    "inductor_tuned": {"options": INDUCTOR | {"max_autotune": True}},
    "mlc": {"backend": "mlc"},
}


def load(workload: str) -> tuple[Any, list[Any]]:
    """The models and inputs of zoo.py's workloads of these names."""
    import timm
    import torch
    import zoo

    if workload == "bert":
        inputs = zoo.sentences("google-bert/bert-base-uncased", 1, 128)
        return zoo.hub("google-bert/bert-base-uncased", inputs).eval(), list(inputs.values())
    # oneDNN's convolutions are fastest with the channels last.
    model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval().to(memory_format=torch.channels_last)
    return model, [zoo.photos()["pixel_values"].contiguous(memory_format=torch.channels_last)]


def serve(engine: str, workload: str, options: argparse.Namespace, parent: Connection) -> None:
    """Sends the first result's error and seconds, and then a round's time whenever it is asked."""
    # Dynamo reads this too, so the option alone does not freeze.
    os.environ["TORCHINDUCTOR_FREEZING"] = str(int(engine.startswith("inductor")))
    import torch

    warnings.filterwarnings("error", "mlc ")
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    model, inputs = load(workload)
    want = model(*inputs)
    start = time.perf_counter()
    settings = ENGINES[engine]
    run: Callable[..., Any] = model if settings is None else torch.compile(model, fullgraph=True, **settings)
    run(*inputs)
    seconds = time.perf_counter() - start
    parent.send((((run(*inputs) - want).abs().max() / want.abs().max()).item(), seconds))
    while parent.recv():
        parent.send(median_ms(lambda: run(*inputs), options.seconds))


class Engine:
    """A process that has compiled the workload and got it right. It runs only within `time`."""

    def __init__(self, name: str, workload: str, options: argparse.Namespace) -> None:
        context = multiprocessing.get_context("spawn")
        self.name = name
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(name, workload, options, other_end))
        self.process.start()
        other_end.close()
        self.error, self.first_seconds = self.receive()

    def receive(self) -> Any:
        try:
            answer = self.pipe.recv()
        except EOFError:
            raise Failure(f"{self.name} has ended") from None
        self.signal(signal.SIGSTOP)
        return answer

    def signal(self, number: int) -> None:
        if self.process.is_alive() and self.process.pid:
            os.kill(self.process.pid, number)

    def time(self) -> float:
        self.signal(signal.SIGCONT)
        self.pipe.send(True)
        return self.receive()

    def close(self) -> None:
        self.signal(signal.SIGCONT)
        if self.process.is_alive():
            self.pipe.send(False)
        self.process.join()


def compare(workload: str, options: argparse.Namespace) -> float:
    """Prints the workload's lines, and returns its ratio."""
    engines: list[Engine] = []
    try:
        for name in [*options.peers.split(","), "mlc"]:
            engines.append(Engine(name, workload, options))
            if not engines[-1].error <= TOLERANCE:
                raise Failure(f"{name}: wrong result: error {engines[-1].error:.1e}, allowed {TOLERANCE:.0e}")
        rounds = [[engine.time() for engine in engines] for _ in range(options.rounds)]
    finally:
        for engine in engines:
            engine.close()
    times = [min(column) for column in zip(*rounds, strict=True)]
    ratio = min(times[:-1]) / times[-1]
    cells = [f"{engine.name} {ms:.4g}" for engine, ms in zip(engines, times, strict=True)]
    print(f"{workload:18}{f'{ratio:.2f}x':8}ms: {', '.join(cells)}")
    print(f"{'':26}first call, s: {', '.join(f'{e.name} {e.first_seconds:.1f}' for e in engines)}", flush=True)
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, metavar="WORKLOAD", help=" or ".join(WORKLOADS))
    parser.add_argument("--peers", default=",".join(list(ENGINES)[:-1]), help="default: %(default)s")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2.0)
    parser.add_argument("--least", type=float, default=1.0, help="the least ratio")
    options = parser.parse_args()
    if unknown := {*options.workloads} - {*WORKLOADS} | {*options.peers.split(",")} - {*ENGINES}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    short = False
    for workload in options.workloads:
        try:
            short |= compare(workload, options) < options.least
        except Failure as failure:
            print(f"{workload:18}FAILS {failure}", flush=True)
            short = True
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
