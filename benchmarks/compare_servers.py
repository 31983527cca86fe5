"""Times `mlc serve` beside llama-server, on eight chats at once and on single sentences from 32 clients.

Rounds alternate, and only one server runs at a time. A rate is the median round's, and latencies are those of
all rounds. Build the smollm2 workload first.
"""

import argparse
import base64
import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from compare import HERE, LEAST_COSINE, Failure, output_of
from compare_decode import GGUF_TYPES, REPOS
from http_load import Outcome, load, serving
from huggingface_hub import snapshot_download
from workload import LAB, folder_of

EMBEDDER, EMBEDDER_IN_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "hf:Xenova/all-MiniLM-L6-v2"
SENTENCES = [text[:400] for text in " ".join(" ".join(topics.values()).split()).split(". ")[:2000]]
CLIENTS, NEW_TOKENS = 32, 128
SUBJECTS = ["rivers", "bread", "the moon", "chess", "a lighthouse", "volcanoes", "the violin", "honey bees"]


def convert(llama: Path, repo: str, precision: str) -> str:
    """With llama.cpp's own converter, since the server needs the tokenizer too."""
    plain, narrow = (LAB / f"{Path(repo).name}.{kind}.gguf" for kind in ("f32", precision))
    if not plain.exists():
        source = snapshot_download(repo, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        command = [sys.executable, llama / "convert_hf_to_gguf.py", source, "--outtype=f32", f"--outfile={plain}"]
        output_of(list(map(str, command)), 1)
    if not narrow.exists():
        output_of([str(llama / "build/bin/llama-quantize"), str(plain), str(narrow), GGUF_TYPES[precision]], 1)
    return str(narrow)


class Servers:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.llama = Path(subprocess.check_output([HERE / "llama_server.sh"], text=True).strip())
        self.flags = [f"--threads={options.threads}", f"--precision={options.precision}"]

    def start_mlc(self, model: str) -> AbstractContextManager[int]:
        return serving([self.options.mlc, "serve", f"model={model}", *self.flags], "/v2/health/ready")

    def start_llama(self, repo: str, *flags: str) -> AbstractContextManager[int]:
        command = [str(self.llama / "build/bin/llama-server"), "--offline", "--log-disable", *flags]
        command += [
            "--model",
            convert(self.llama, repo, self.options.precision),
            "--threads",
            str(self.options.threads),
        ]
        return serving(command, "/health")


def report(name: str, unit: str, count: int, outcomes: list[Outcome]) -> float:
    rate = count / statistics.median(outcome.seconds for outcome in outcomes)
    p50, p99 = np.percentile([outcome.latencies for outcome in outcomes], [50, 99]) * 1e3
    print(f"  {name:24} {rate:7.0f} {unit}/s   p50 {p50:7.1f} ms   p99 {p99:7.1f} ms", flush=True)
    return rate


def chat(port: int, opening: str, clients: int, tokens: int = NEW_TOKENS) -> Outcome:
    """The bias keeps the model's end token away, so that all servers write as many tokens."""
    end = json.loads((folder_of("smollm2") / "config.json").read_text())["eos_token_id"]
    settings = {"model": "model", "temperature": 0, "max_tokens": tokens, "logit_bias": {end: -100}}
    questions = [[{"role": "user", "content": f"{opening} a long story about {subject}."}] for subject in SUBJECTS]
    outcome = load(port, "/v1/chat/completions", [settings | {"messages": one} for one in questions], clients)
    if any(answer["usage"]["completion_tokens"] != tokens for answer in outcome.answers):
        raise Failure("a chat ended early")
    return outcome


def texts_of(outcome: Outcome) -> list[str]:
    return [answer["choices"][0]["message"]["content"] for answer in outcome.answers]


def compare_chats(servers: Servers, rounds: int) -> list[float]:
    """The chats in turn come second, so a cached prompt can only lower the gain from batching."""
    together, in_turn, count = [], [], len(SUBJECTS)
    peers: dict[str, list[Outcome]] = {"on": [], "off": []}
    for _ in range(rounds):
        with servers.start_mlc(str(folder_of("smollm2"))) as port:
            chat(port, "Tell", count, 4)
            together.append(chat(port, "Write", count))
            in_turn.append(chat(port, "Write", 1))
        if texts_of(together[-1]) != texts_of(in_turn[-1]):
            raise Failure("chats at once differ from those in turn")
        for flash, outcomes in peers.items():
            flags = ["--parallel", str(count), "--ctx-size", "4096", "--flash-attn", flash]
            with servers.start_llama(REPOS["smollm2"], *flags) as port:
                chat(port, "Tell", count, 4)
                outcomes.append(chat(port, "Write", count))
    # In int8, compare_accuracy.py compares the two.
    starts = [[text[:40] for text in texts_of(outcome)] for outcome in (together[-1], peers["off"][-1])]
    if servers.options.precision == "f32" and starts[0] != starts[1]:
        raise Failure(f"the servers' answers start differently: {starts}")
    print(f"{count} chats of {NEW_TOKENS} tokens")
    own = report("mlc", "tokens", count * NEW_TOKENS, together)
    alone = report("mlc, in turn", "tokens", count * NEW_TOKENS, in_turn)
    peer = max(report(f"llama-server, flash {key}", "tokens", count * NEW_TOKENS, peers[key]) for key in peers)
    print(f"  {own / alone:.2f} times those in turn, and {own / peer:.2f} times llama-server")
    return [own / alone / 3, own / peer / 1.5]


def embed(port: int) -> Outcome:
    """In base64, as OpenAI's client asks."""
    bodies = [{"model": "model", "input": text, "encoding_format": "base64"} for text in SENTENCES]
    load(port, "/v1/embeddings", bodies[-4 * CLIENTS :], CLIENTS)
    return load(port, "/v1/embeddings", bodies, CLIENTS)


def least_cosine(outcome: Outcome, exact: Any) -> float:
    rows = [np.frombuffer(base64.b64decode(one["data"][0]["embedding"]), np.float32) for one in outcome.answers]
    return float((np.array(rows) * exact).sum(1).min())


def compare_sentences(servers: Servers, rounds: int) -> list[float]:
    options = servers.options
    served, command_seconds = [], []
    peers: dict[str, list[Outcome]] = {"on": [], "off": []}
    with tempfile.NamedTemporaryFile("w") as file:
        print(*SENTENCES, sep="\n", file=file, flush=True)
        command = [options.mlc, "embed", EMBEDDER_IN_ONNX, f"--text-file={file.name}", "--json"]
        exact = json.loads(output_of(command, options.threads))["embeddings"]
        for _ in range(rounds):
            timed = output_of([*command, *servers.flags, "--warmup"], options.threads)
            command_seconds.append(json.loads(timed)["run_ms"] / 1e3)
            with servers.start_mlc(EMBEDDER_IN_ONNX) as port:
                served.append(embed(port))
            for flash, outcomes in peers.items():
                flags = ["--embeddings", "--parallel", str(CLIENTS), "--ctx-size", str(512 * CLIENTS)]
                with servers.start_llama(EMBEDDER, *flags, "--flash-attn", flash) as port:
                    outcomes.append(embed(port))
    print(f"{len(SENTENCES)} sentences from {CLIENTS} clients")
    own = report("mlc", "texts", len(SENTENCES), served)
    peer = max(report(f"llama-server, flash {key}", "texts", len(SENTENCES), peers[key]) for key in peers)
    share = own * statistics.median(command_seconds) / len(SENTENCES)
    cosine, peer_cosine = least_cosine(served[-1], exact), least_cosine(peers["off"][-1], exact)
    print(f"  least cosine with f32: mlc {cosine:.5f}, llama-server {peer_cosine:.5f}")
    print(f"  {share:.0%} of `mlc embed`, and {own / peer:.2f} times llama-server")
    if cosine < LEAST_COSINE.get(options.precision, 0.99999):
        raise Failure("mlc's vectors are wrong")
    if round(cosine, 4) >= round(peer_cosine, 4):
        return [share / 0.8, own / peer / 1.5]
    print("  mlc is the less accurate, so that last ratio does not count")
    return [share / 0.8]


def main() -> int:
    loads = {"chats": compare_chats, "sentences": compare_sentences}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlc", type=os.path.abspath, required=True)
    parser.add_argument("--precision", default="f32", choices=["f32", "int8"])
    parser.add_argument("--only", choices=list(loads))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    servers = Servers(options)
    chosen = [loads[options.only]] if options.only else loads.values()
    shares_of_goals = [share for compare in chosen for share in compare(servers, options.rounds)]
    return int(min(shares_of_goals) < 1)


if __name__ == "__main__":
    sys.exit(main())
